"""Paste's `set` and `get`, and Swift's sections for one storage policy."""

import pytest
from support.synthetic import PAIR, plan_from

from swiftlab import studies
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.model.saved import Image

SPEED = studies.find("speed")
MINE = 'scenario = "read-4k.scenario"\n[variants.cpython]\n[variants.pypy.settings]\n'


def test_the_forms_are_taken_in_variants_and_in_sweeps(tmp_path):
    text = """"proxy-server:policy:0".sorting_method = "timing"
    "filter:cache" = {"set  log_level" = "INFO", "get tries" = "max_clients"}
    [sweep.settings]
    "proxy-server:policy:0".read_affinity = ["r1=100"]
    "app:proxy-server"."set workers" = [3]
    """
    plan = plan_from(tmp_path, MINE + text)
    assert plan.cells[0].variants[1].settings == {
        "proxy-server:policy:0": {"sorting_method": "timing", "read_affinity": "r1=100"},
        "filter:cache": {"set log_level": "INFO", "get tries": "max_clients"},
        "app:proxy-server": {"set workers": "3"},
    }
    assert plan.cells[0].workers(1) == 3
    assert not list(SPEED.doubts(plan, {}))


@pytest.mark.parametrize(
    "text",
    [
        MINE + '"app:proxy-server"."set node_timeout" = 5',
        PAIR + 'sweep.settings."app:proxy-server"."set node_timeout" = [5]',
    ],
)
def test_a_set_also_replaces_the_labs_plain_key_which_would_win(tmp_path, text):
    plan = plan_from(tmp_path, text)
    assert plan.cells[0].variants[1].settings["app:proxy-server"]["node_timeout"] == "5"
    assert not list(SPEED.doubts(plan, {}))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"proxy-server:policy:ec".sorting_method = "timing"', "the policy's index"),
        ('"app:proxy-server:policy:1".sorting_method = "timing"', "Write proxy-server:policy:N"),
        ('"proxy-server:policy:1"."set sorting_method" = "timing"', "without Paste"),
        ('"filter:cache"."get tries" = "nothing"', "names no setting of"),
        ('"filter:cache"."put tries" = 1', 'after any "set "'),
    ],
)
def test_forms_that_cannot_work_are_refused(tmp_path, line, message):
    with pytest.raises(BadInput, match=f"(?s)own.toml.*{message}"):
        plan_from(tmp_path, MINE + line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('"filter:cache".log_level = "INFO"', 'Write it as "set log_level"'),
        ('"app:proxy-server".workers = 4', 'Write it as "set workers"'),
        ('"filter:cache" = {tries = 1, "set tries" = 2}', "'tries' in [filter:cache] replaces it"),
        ('DEFAULT."set node_timeout" = 2', "'node_timeout' in [app:proxy-server] replaces it"),
        ('"filter:cache" = {tries = 1, "get tries" = "user"}', "'get tries' replaces it"),
        ('"proxy-server:policy:0".node_timeout = 1', "does not read 'node_timeout'"),
        ('"proxy-server:policy:0".concurrent_gets = true', "Swift 2.15.2 does not read"),
        ('"proxy-server:policy:1".sorting_method = "timing"', "the load goes to the default one"),
    ],
)
def test_a_setting_without_effect_draws_a_warning(tmp_path, line, words):
    plan = plan_from(tmp_path, MINE + line)
    images = {"proxy:pypy": Image(name="n", id="i", base="b", software={"swift": "2.15.2"})}
    (warning,) = SPEED.doubts(plan, images)
    assert warning.startswith("In 'pypy'") and words in warning


def test_no_shipped_variant_has_a_setting_without_effect(tmp_path):
    names = list(catalog.shipped_variants())
    plan = plan_from(
        tmp_path, f'scenario = "read-4k.scenario"\ncluster.storage = "memory"\nvariants = {names}'
    )
    assert not list(SPEED.doubts(plan, {}))
