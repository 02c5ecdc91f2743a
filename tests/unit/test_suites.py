"""Suites, and the sharing of proxies between cells and between runs."""

import json
from collections import Counter

import pytest
from rich.console import Console
from support.simulated import Speed
from support.synthetic import ENVIRONMENT, PAIR, TWO_CPUS, changed, plan_from, trial_data, write_experiment

from swiftlab.app import suites
from swiftlab.app.reporting import publish_suite
from swiftlab.engine.run import unfinished_starts
from swiftlab.model.errors import BadInput
from swiftlab.model.saved import Stop
from swiftlab.store.folders import RunFolder, SuiteFolder

SHARED = PAIR + "share_proxies = true\n[sweep.overrides]\n"
SHARED += "crud_profile = [[0, 1, 0, 0], [1, 0, 0, 0]]\nuser_count = [1, 2, 3]\n"
FIGURE = 'experiments = ["read"]\nfigures = [{title = "t", %s}]'


def test_shared_proxies_serve_one_mix_and_every_cell_has_every_place(tmp_path):
    starts = plan_from(tmp_path, SHARED).starts()
    assert [(number, sorted(cells)) for number, cells in starts] == [
        (number, cells) for cells in ([0, 1, 2], [3, 4, 5]) for number in range(6)
    ]
    assert set(Counter(pair for _, cells in starts for pair in enumerate(cells)).values()) == {2}


def test_cells_that_shared_proxies_with_an_unfinished_one_are_measured_again(tmp_path):
    plan = plan_from(tmp_path, SHARED)
    folder = RunFolder.create(tmp_path / "run", plan, ENVIRONMENT)
    for number, cell, seed in (0, 0, 1), (0, 1, 1), (0, 2, 1), (1, 0, 1), (1, 0, 2):
        folder.save_trial(changed(trial_data(number), cell=cell, seed=seed))
    assert unfinished_starts(plan, folder.trials()) == plan.starts()[1:]
    assert [trial.seed for trial in folder.trials() if trial.number == 1] == [2]


def run_suite(command, folder, **experiments):
    for name, text in experiments.items():
        (folder / f"{name}.toml").write_text(
            PAIR + "presets.quick = {trials = 2, warm_factor = 0.05}\n" + text
        )
    (folder / "all.toml").write_text(f"experiments = {[f'{name}.toml' for name in experiments]}")
    return command("run", "all.toml", "--out", "out")


@pytest.mark.parametrize(
    ("later", "changes", "shared"),
    [
        ("overrides.user_count = 32", {}, True),
        ("", {"free_memory": 0}, False),
        ("", {"speeds": {"pypy": Speed(failing=0.01)}}, False),
        ("overrides.crud_profile = [1, 0, 0, 0]", {}, False),
        ("sweep.settings.DEFAULT.backlog = [9]", {}, False),
        ('study = "warm-up"', {}, False),
    ],
)
def test_a_later_run_gets_warm_proxies_only_if_they_are_fit_for_it(
    command, world, tmp_path, later, changes, shared
):
    vars(world).update(changes)
    assert run_suite(command, tmp_path, first='study = "warm-up"', later=later)[0] == 0
    assert [trial.came_warm for trial in RunFolder(tmp_path / "out/later").trials()] == [shared] * 2
    assert len(world.started) == (4 if shared else 8)
    world.assert_tidy()


def test_a_run_that_fails_does_not_stop_the_suite_and_is_all_that_a_resume_measures(command, world, tmp_path):
    world.speeds["bad"] = Speed(starts=False)
    (tmp_path / "broken.toml").write_text(
        PAIR.replace('["cpython", "pypy"]', '{cpython = {}, bad.extends = "pypy"}')
    )
    write_experiment(tmp_path)
    (tmp_path / "all.toml").write_text('experiments = ["broken.toml", "own.toml"]')
    status, output = command("run", "all.toml", "--preset", "smoke", "--out", "out")
    assert status == 1 and "broken stopped. The proxy 'bad' did not start" in output
    world.speeds.clear()
    status, output = command("run", "--resume", "out")
    assert status == 0 and "broken, trial 2/2" in output and "own, trial" not in output


CLAIMED = """
scenario = "read-4k.scenario"
variants.cpython = {}
variants.other.extends = "cpython"
variants.mine = {extends = "cpython", environment.PASSWORD = "hunter22"}
sweep.overrides.user_count = [8, 16, 32]
presets = {quick.trials = 2, smoke.trials = 1}
[[claims]]
id = "same"
source = "A talk"
variant = "mine"
claimed = 1
cell.user_count = 8
against.user_count = 32
"""


@pytest.mark.parametrize(
    ("preset", "runs", "users", "names"),
    [
        ("quick", ["claimed"], [8, 32], ["cpython", "mine"]),
        ("smoke", ["claimed", "own"], [8, 16, 32], ["cpython", "other", "mine"]),
    ],
)
def test_a_suite_can_keep_to_its_claims_and_still_resume(
    command, world, tmp_path, preset, runs, users, names
):
    (tmp_path / "claimed.toml").write_text(CLAIMED)
    write_experiment(tmp_path)
    (tmp_path / "all.toml").write_text('experiments = ["claimed.toml", "own.toml"]\nclaims_only = ["quick"]')
    world.speeds["mine"] = Speed(starts=False)
    assert command("run", "all.toml", "--preset", preset, "--out", "out")[0] == 1
    world.speeds.clear()
    status, output = command("run", "--resume", "out")
    assert status == 0, output
    found = SuiteFolder(tmp_path / "out").runs()
    plan = found["claimed"].plan()
    assert (list(found), [cell.scenario.user_count for cell in plan.cells], plan.names) == (
        runs,
        users,
        names,
    )


@pytest.mark.parametrize("preset", ["smoke", "quick", "full", "paper"])
def test_the_paper_has_a_rule_for_every_claim_and_a_verdict_even_if_little_ran(tmp_path, preset):
    suite, plans = suites.plan_suite("paper", preset, TWO_CPUS, 1)
    folder = SuiteFolder.create(tmp_path / "paper", suite, plans, ENVIRONMENT)
    runs = folder.runs()
    runs["profile-cpython"].save_stop(Stop(kind="unavailable", cause="No perf.", remedy=""))
    for number in range(runs["read"].plan().timing.trials * (preset == "quick")):
        runs["read"].save_trial(trial_data(number, (100, 220 + number)))
    assert not publish_suite(Console(quiet=True), folder)

    summary = json.loads((folder.path / "summary.json").read_text())
    assert tuple(claim["id"] for claim in summary["claims"]) == suite.suite.claims
    expected = dict.fromkeys(suite.suite.claims, "inconclusive")
    expected |= dict.fromkeys(["interpreter-share", "socket-churn", "frontend-stalls"], "not-measurable")
    expected |= {"read-throughput": "reproduced"} if preset == "quick" else {}
    assert len(expected) == 23 and {claim["id"]: claim["verdict"] for claim in summary["claims"]} == expected
    for name in "report.md", "report.html":
        text = (folder.path / name).read_text()
        assert text.index("The suite has not finished") < text.index("read-throughput")
    assert "Not every run has finished" in (folder.path / "scorecard.svg").read_text()
    assert "No perf" in (folder.path / "report.html").read_text()
    assert "| socket-churn | unknown | not-measurable |" in (folder.path / "report.md").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('experiments = ["raed"]', "Did you mean 'read'"),
        ('experiment = ["read"]', "Did you mean 'experiments'"),
        ('experiments = ["read", "read"]', "each experiment once"),
        ("experiments = []", "at least 1"),
        ('experiments = ["aa"]\nclaims_only = ["quick"]', "leaves nothing"),
        ('experiments = ["read"]\nclaims = ["read-thruput"]', "Did you mean 'read-throughput'"),
        (FIGURE % 'experiment = "read", chart = "scatter", cell.user_count = 3', "matches none"),
        (FIGURE % 'experiment = "aa", chart = "ratios"', "lacks"),
        (FIGURE % 'experiment = "read", chart = "gain"', "does not draw"),
    ],
)
def test_a_broken_suite_names_the_file_and_the_fix(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(BadInput, match=f"(?s)mine.toml.*{message}"):
        suites.plan_suite(str(path), "quick", TWO_CPUS, 1)
