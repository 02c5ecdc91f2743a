"""A run that lacks some of its planned trials says so first, everywhere, and gives no verdict on them."""

import csv
import io
import re

import pytest
from rich.console import Console
from support.reports import markdown_of, page_of
from support.synthetic import ENVIRONMENT, PAIR, changed, plan_from, trial_data

from swiftlab import studies
from swiftlab.analysis.compare import changes
from swiftlab.app.reporting import analyse
from swiftlab.model.saved import Stop
from swiftlab.report import exports, scorecard, terminal

CLAIM = '[[claims]]\nid = "c"\nsource = "s"\nvariant = "pypy"\nclaimed = 2\n'
STOP = Stop(kind="interrupted", cause="It was interrupted.", remedy="")


def first_lines(analysis):
    summary, screen = analysis.summary, io.StringIO()
    terminal.show_summary(Console(file=screen), summary, studies.find(summary.study))
    return [
        screen.getvalue().strip(),
        markdown_of(analysis.plan, summary).split("\n\n")[1].strip("*"),
        re.sub("<[^>]*>", "", page_of(analysis).partition("<body>")[2]).strip(),
        *(row["reason"] for row in csv.DictReader(io.StringIO(exports.comparisons_csv(summary)))),
        *map(scorecard.describe_claim, summary.claims),
        *(claim.reason.capitalize() for claim in summary.claims),
    ]


@pytest.mark.parametrize(("stop", "words"), [(STOP, "stopped after 3 of its 6"), (None, "it has 3 of its 6")])
def test_a_stopped_run_keeps_its_figures_and_gives_no_verdict(tmp_path, stop, words):
    trials = [trial_data(number, (100, 200 + number)) for number in range(3)]
    analysis = analyse(plan_from(tmp_path, PAIR + CLAIM), ENVIRONMENT, stop, trials)
    summary, lines = analysis.summary, first_lines(analysis)
    assert all(line.startswith("The run has not finished") for line in lines)
    assert words in lines[0] and "So far it serves 2.01x" in lines[0] and "is faster" not in lines[0]
    assert {found.verdict for found in (*summary.comparisons, *summary.claims)} == {"inconclusive"}
    assert (summary.claims[0].effect, summary.trials, summary.planned_trials) == ("unknown", 3, 6)
    row = next(csv.DictReader(io.StringIO(exports.comparisons_csv(summary))))
    assert (row["status"], row["trials"], row["planned_trials"]) == ("partial", "3", "6")


def test_a_cell_that_has_all_its_trials_keeps_its_verdict_behind_the_notice(tmp_path):
    plan = plan_from(tmp_path, f"{PAIR}sweep.overrides.user_count = [8, 16]\n{CLAIM}cell.user_count = 8")
    trials = [changed(trial_data(n), cell=cell) for cell, count in enumerate([6, 2]) for n in range(count)]
    analysis = analyse(plan, ENVIRONMENT, STOP, trials)
    verdicts = [c.verdict for c in analysis.summary.comparisons if c.metric == "throughput"]
    assert (verdicts, analysis.summary.claims[0].verdict) == (["better", "inconclusive"], "reproduced")
    assert all(line.startswith("The run has not finished") for line in first_lines(analysis))


def test_compare_gives_no_interval_on_a_cell_that_lacks_trials(tmp_path):
    plan = plan_from(tmp_path)
    trials = [trial_data(number, (100, 200 + number)) for number in range(6)]
    whole, part = (analyse(plan, ENVIRONMENT, None, trials[:count]) for count in (6, 4))
    assert changes(whole, whole)[0].bounds and not changes(whole, part)[0].bounds


def test_a_finished_run_says_nothing_of_it(tmp_path):
    analysis = analyse(plan_from(tmp_path, PAIR + CLAIM), ENVIRONMENT, None, map(trial_data, range(6)))
    assert not any("not finished" in line for line in first_lines(analysis))
