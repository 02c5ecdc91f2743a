"""A resumed run measures what it began to, with its real secrets, or is refused."""

import json
import shutil
from pathlib import Path

import pytest
from support.checkout import LEAST_SWIFT, commit
from support.commands import as_first_release_saved, save_run
from support.synthetic import ENVIRONMENT, PAIR, TWO_CPUS, plan_from

from swiftlab.app import running, suites
from swiftlab.app.resuming import plan_again, resume_command
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.store.folders import SuiteFolder

pytestmark = pytest.mark.usefixtures("command")
LATER = (
    PAIR
    + """[[sweeps]]
overrides.user_count = [4]
[[sweeps]]
settings."filter:tempauth".user_a_b = ["one .admin", "two .admin"]
"""
)
CLAIM = '[[claims]]\nid = "a"\nsource = "s"\nvariant = "pypy"\ncell.user_count = 4\nclaimed = %s\n'


def test_a_secret_in_a_later_cell_is_read_again(tmp_path):
    plan = plan_from(tmp_path, LATER)
    assert plan_again(folder := save_run(tmp_path / "run", plan), None) == plan
    assert resume_command(folder).endswith(f"run {tmp_path}/own.toml --resume --out {tmp_path}/run")


def test_without_its_file_a_run_with_secrets_asks_for_it(tmp_path):
    folder = save_run(tmp_path / "run", plan := plan_from(tmp_path, LATER))
    moved = (tmp_path / "own.toml").rename(tmp_path / "moved.toml")
    with pytest.raises(BadInput, match="run FILE --resume --out"):
        plan_again(folder, None)
    (tmp_path / "else").mkdir()
    assert plan_again(folder, str(moved.rename(tmp_path / "else/own.toml"))).cells == plan.cells


def test_a_run_without_secrets_needs_no_file(tmp_path):
    folder = save_run(tmp_path / "run", plan := plan_from(tmp_path))
    (tmp_path / "own.toml").unlink()
    assert plan_again(folder, None) == plan


def test_new_claims_and_words_do_not_refuse_it_and_the_saved_ones_stay(tmp_path):
    folder = save_run(tmp_path / "run", plan := plan_from(tmp_path, LATER + CLAIM % 2))
    plan_from(tmp_path, 'description = "New"\n' + LATER + CLAIM % 3)
    assert plan_again(folder, None) == plan


@pytest.mark.parametrize(("old", "new"), [("[4]", "[5]"), ("@h", "@i"), ("u:one", "u:two")])
def test_a_change_that_shows_beside_the_secrets_is_refused(tmp_path, old, new):
    text = """scenario = "read-4k.scenario"\nsweep.overrides.user_count = [4]
    variants.cpython.environment.DSN = "x://u:one@h"\nvariants.pypy.environment.DSN = "x://u:two@h"\n"""
    folder = save_run(tmp_path / "run", plan_from(tmp_path, text))
    plan_from(tmp_path, text.replace(old, new))
    with pytest.raises(BadInput, match="other cells"):
        plan_again(folder, None)


def test_a_run_that_the_first_release_hid_by_its_own_rules_resumes(tmp_path):
    text = PAIR + 'sweep.settings.DEFAULT = {url = ["x://u:a@h", "x://u:b@h"], token_life = [60]}'
    folder = save_run(tmp_path / "run", plan := plan_from(tmp_path, text))
    as_first_release_saved(folder, plan, hidden=["user_system_root", "token_life"])
    again = plan_again(folder, None)
    assert [cell.variants for cell in again.cells] == [cell.variants for cell in plan.cells]
    assert again.cells[1].factors == {"DEFAULT.url": "x://<hidden 2>@h", "DEFAULT.token_life": "<hidden>"}
    # What that release left in the plan needs no file, as it did not then.
    as_first_release_saved(folder, plan, hidden=["user_system_root"])
    (tmp_path / "own.toml").unlink()
    assert plan_again(folder, None).cells == plan.cells


@pytest.mark.parametrize("name", ["format-1-suite", "format-1-profile", "format-1-workload"])
def test_the_first_releases_own_runs_resume(command, monkeypatch, tmp_path, name):
    copy = shutil.copytree(Path(__file__).parents[1] / "data" / name, tmp_path / name)
    # swift-conf/ as it was then, since a change to it rightly refuses a resume.
    conf = json.loads(min(copy.rglob("plan.json")).read_text())["proxy_conf"]
    conf["filter:tempauth"]["user_system_root"] = "testpass .admin"
    monkeypatch.setattr(catalog, "proxy_conf", lambda: conf)
    status, said = command("run", "--resume", copy, "--dry-run")
    assert status == 0 and "Preset" in said, said


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("words", ["profile keystone-auth", "gate swift --on keystone-auth"])
def test_a_profile_or_gate_gets_its_shipped_password(command, monkeypatch, tmp_path, words, is_old):
    commit(tmp_path / "swift", LEAST_SWIFT)
    plans = []
    monkeypatch.setattr(running, "run", lambda _, plan, *rest: plans.append(plan) or 0)
    command(*words.split())
    folder = save_run(tmp_path / "run", plans[0])
    if is_old:
        as_first_release_saved(folder, plans[0], hidden=["user_system_root", "password", "user_domain_id"])
    assert command("run", "--resume", "run") == (0, "")
    assert plans[1] == plans[0]
    assert plans[1].cells[0].variants[0].settings["filter:authtoken"]["password"] == "testpass"
    assert "no run of 'read'" in command("run", "read", "--resume", "--out", "run")[1]


def test_a_suite_with_such_a_profile_resumes_with_its_own_flags(command, tmp_path):
    (tmp_path / "all.toml").write_text('experiments = ["aa"]\nprofiles = ["keystone-auth"]')
    SuiteFolder.create(tmp_path / "run", *suites.plan_suite("all.toml", "smoke", TWO_CPUS, 7), ENVIRONMENT)
    resume = "run", "all.toml", "--resume", "--out", "run", "--dry-run"
    assert command(*resume, "--preset", "smoke", "--seed", 7)[0] == 0
    assert "began with --seed 7" in command(*resume, "--seed", 8)[1]


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        ("", None),
        ("--preset smoke --seed 1 --driver builtin", None),
        ("--preset quick", "began with --preset smoke"),
        ("--seed 0", "began with --seed 1"),
        ("--driver ssbench", "began with --driver builtin"),
        ("--ssbench-master own.toml", "began without --ssbench-master"),
        ("--fail-if-slower 0%", "began without --fail-if-slower"),
    ],
)
def test_a_flag_must_repeat_what_the_run_began_with(command, tmp_path, flags, refusal):
    save_run(tmp_path / "run", plan_from(tmp_path, preset="smoke"))
    status, said = command("run", "own.toml", "--resume", "--out", "run", "--dry-run", *flags.split())
    assert status == (2 if refusal else 0) and (refusal or "Preset smoke") in said
