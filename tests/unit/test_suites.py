"""Suites, and the sharing of proxies between cells and between runs."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from rich.console import Console
from support.synthetic import ENVIRONMENT, PAIR, TWO_CPUS, changed, plan_from, trial_data

from swiftlab.app import suites
from swiftlab.backend.docker.cluster import Member
from swiftlab.engine import shelf
from swiftlab.engine.proxies import Proxies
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


class Engine:
    def __init__(self):
        self.paused, self.kept = {}, None

    def set_paused(self, member, paused):
        self.paused[member.id] = paused

    def tidy(self, keep):
        self.kept = keep


@pytest.mark.parametrize("spare", [2**40, 0])
def test_the_shelf_hands_proxies_only_to_the_same_trial_variants_and_mix(tmp_path, monkeypatch, spare):
    monkeypatch.setattr(shelf, "_spare_bytes", lambda: spare)
    plan, member, engine = plan_from(tmp_path, SHARED), Member("id", "n", "proxy", 1, ""), Engine()
    proxies = Proxies(plan.cells[0], [0, 1], members={0: member}, caches=[member], warmed={"work": [True]})
    kept = shelf.Shelf(engine)
    kept.expect([plan])
    kept.offer(replace(proxies, failed_requests=True), 1)
    kept.offer(proxies, 0)
    kept.tidy()
    assert (engine.kept, engine.paused) == (({"id"}, {"id": True}) if spare else (set(), {}))

    tuned = plan_from(tmp_path, SHARED + "[sweep.settings.DEFAULT]\nbacklog = [9]")
    cold = plan.model_copy(update={"study": "warm-up"})
    for other, cell, number in (plan, 0, 1), (plan, 3, 0), (tuned, 0, 0), (cold, 0, 0):
        assert kept.take(other, other.cells[cell], number) is None
    assert kept.take(plan, plan.cells[2], 0) is (proxies if spare else None)
    assert not any(engine.paused.values())


@pytest.mark.parametrize("preset", ["smoke", "quick", "full", "paper"])
def test_the_paper_has_a_rule_for_every_claim_and_a_verdict_even_if_little_ran(tmp_path, preset):
    suite, plans = suites.plan_suite("paper", preset, TWO_CPUS, 1)
    folder = SuiteFolder.create(tmp_path / "paper", suite, plans, ENVIRONMENT)
    runs = folder.runs()
    runs["profile-cpython"].save_stop(Stop(kind="unavailable", cause="No perf.", remedy=""))
    for number in range(runs["read"].plan().timing.trials * (preset == "quick")):
        runs["read"].save_trial(trial_data(number, (100, 220 + number)))
    assert not suites.publish(Console(quiet=True), folder)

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
        ('experiments = ["read"]\nclaims = ["read-thruput"]', "Did you mean 'read-throughput'"),
        (FIGURE % 'experiment = "read", chart = "scatter", cell.user_count = 3', "matches none"),
        (FIGURE % 'experiment = "aa", chart = "ratios"', "lacks"),
        (FIGURE % 'experiment = "read", chart = "gain"', "warm-up"),
    ],
)
def test_a_broken_suite_names_the_file_and_the_fix(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(BadInput, match=f"(?s)mine.toml.*{message}"):
        suites.plan_suite(str(path), "quick", TWO_CPUS, 1)
