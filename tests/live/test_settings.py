"""A variant's own middleware and settings, as a real proxy loads them."""

import re

import pytest

pytestmark = pytest.mark.live
EXPERIMENT = """
scenario = "read-4k.scenario"
overrides = {user_count = 4, container_count = 2, initial_files = 2}
cpu.quota = "off"
presets.smoke.trials = 1
sweep.settings."proxy-server:policy:0".sorting_method = ["timing"]
[variants.cpython]
[variants.mine]
extends = "cpython"
middleware_folder = "code"
middleware = ["probe"]
settings.DEFAULT.shared = "MARKER-fetched"
settings."app:proxy-server"."set node_timeout" = 55
settings."filter:probe" = {"set log_level" = "ERROR", "get password" = "shared", a = "5%"}
"""
PROBE = """
import sys
from swift.common.storage_policy import POLICIES

def filter_factory(global_conf, **local_conf):
    def wrap(app):
        proxy = app.app
        seen = [proxy.get_policy_options(POLICIES[index]).sorting_method for index in (0, 1)]
        seen += [proxy.node_timeout, global_conf["log_level"], local_conf["password"]]
        seen.append(local_conf["a"])
        sys.stderr.write("probe: %s %s %d %s %s %s\\n" % tuple(seen))
        return app
    return wrap
"""


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """The tests share one middleware folder, so that its image is built once."""
    code = tmp_path_factory.mktemp("code")
    (code / "probe.py").write_text(PROBE)
    (code / "broken.py").write_text("import not_there")
    return EXPERIMENT.replace('"code"', f'"{code}"')


def test_set_get_and_a_policys_section_take_effect_and_a_logged_secret_is_hidden(
    lab, launch, tmp_path, experiment
):
    (tmp_path / "mine.toml").write_text(experiment)
    assert "MARKER" not in launch("run", "mine.toml", "--preset", "smoke", "--out", "out").finish()
    log = (tmp_path / "out/trials/cell000-trial000/proxy1.log").read_text()
    assert "probe: timing shuffle 55 ERROR <hidden> 5%" in log
    assert not any(b"MARKER" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    lab.assert_tidy()


def test_a_variant_that_fails_to_start_shows_why(lab, launch, tmp_path, experiment):
    (tmp_path / "mine.toml").write_text(experiment.replace('["probe"]', '["probe", "broken"]'))
    output = launch("run", "mine.toml", "--preset", "smoke").finish(1)
    assert re.search(r"mine \| .*No module named not_there", output)
    lab.assert_tidy()
