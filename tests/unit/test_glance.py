"""What a first look at a run says, on the page and in the terminal."""

import re

import numpy as np
import pytest
from support.gallery import RUNS, simulate
from support.reports import page_of
from support.simulated import Speed
from support.synthetic import (
    ENVIRONMENT,
    PAIR,
    SCENARIO,
    analysis_of,
    changed,
    closed_loop,
    plan_from,
    trial_data,
    write_experiment,
)

from swiftlab import studies
from swiftlab.app.reporting import analyse, analyse_folder
from swiftlab.report import closing, glance
from swiftlab.report.blocks import Forest, Mark
from swiftlab.report.scales import Axis
from swiftlab.store.folders import RunFolder
from swiftlab.text import hiding

SPEED = studies.find("speed")


def saved(gallery, kind):
    return analyse_folder(RunFolder(gallery[kind].parent))


@pytest.mark.parametrize("kind", [*RUNS, "suite", "bisect"])
def test_the_closing_verdict_fits_half_a_screen_and_verbose_has_more(command, gallery, kind):
    status, output = command("report", gallery[kind].parent)
    *lines, report = output.partition("\n\n" if kind == "suite" else "\n")[2].splitlines()
    assert status == 0 and report == f"Report: {gallery[kind]}"
    assert 3 <= len(lines) <= 11 and max(map(len, lines)) <= 80
    assert "Verdict" not in output and "──" in command("report", gallery[kind].parent, "--verbose")[1]


def test_long_names_and_many_warnings_do_not_overflow_it(tmp_path):
    text = f"scenario = 'read-4k.scenario'\nvariants.cpython = {{}}\nvariants.{'x' * 60}.extends = 'pypy'"
    analysis = analysis_of(plan_from(tmp_path, text))
    summary = analysis.summary.model_copy(
        update={"warnings": tuple(f"Too long {n}. " * 30 for n in range(9))}
    )
    first = glance.of_run(type(analysis)(**vars(analysis) | {"summary": summary}), SPEED)
    lines = [line for line, _ in closing.lines(first)]
    assert len(lines) <= 11 and max(map(len, lines)) <= 80
    assert "2.00x" in " ".join(lines) and "read 9 warnings" in " ".join(lines)


def test_the_default_run_at_a_glance(gallery):
    first = glance.of_run(saved(gallery, "speed"), SPEED)
    assert re.fullmatch(
        r"pypy is faster than cpython: it serves [\d.]+x .* \(95% interval .*\)\.", first.answer.sentence
    )
    assert first.answer.tone == "good" and "nursery" in first.answer.note
    assert (
        first.compared
        == "pypy (PyPy 7.3.11 for Python 2.7.18) against cpython (CPython 2.7.18), on Swift 2.15.2."
    )
    assert first.load.startswith("256 users; READ of 4 KB objects; on real storage")
    assert re.match(r"2023-11-14 22:\d\d UTC", first.when)
    assert first.sureness.tone == "good" and "may bias it" in first.sureness.note
    assert first.sureness.note.startswith("4 trials, with no failed request. Bottleneck: proxy.")


def test_a_mixed_load_is_given_by_its_shares_of_the_requests(tmp_path):
    sizes = [
        *SCENARIO["sizes"],
        {"name": "big", "size_min": 2**20, "size_max": 2**24, "crud_profile": [1, 1, 0, 0]},
    ]
    plan = plan_from(tmp_path, PAIR, SCENARIO | {"sizes": sizes, "initial_files": {"tiny": 6, "big": 4}})
    assert (
        "4 users; 80% READ, 20% WRITE of 10 B to 16 MB objects"
        in glance.of_run(analysis_of(plan), SPEED).load
    )


@pytest.mark.parametrize(
    ("options", "preset", "words"),
    [
        ({"warmed": False}, "quick", "had not finished warming up"),
        ({"records": [closed_loop(100), closed_loop(100, outcome=1)]}, "quick", "is invalid"),
        ({}, "smoke", "only checks that the lab works"),
    ],
)
def test_a_result_that_cannot_be_relied_on_says_so_and_is_not_green(tmp_path, options, preset, words):
    first = glance.of_run(analysis_of(plan_from(tmp_path, preset=preset), **options), SPEED)
    assert first.sureness.sentence.startswith("Not sure") and words in first.sureness.sentence
    assert first.answer.tone == "unsure" and (first.picture is None) == (preset == "smoke")


def test_the_measured_chart_has_no_warm_up_and_the_warm_up_no_rest(gallery):
    analysis = saved(gallery, "speed")
    charts = {chart.title: chart for chart in SPEED.illustrate_cell(analysis, 0)}
    found = analysis.summary.comparisons[0]
    for series in charts["Throughput"].series:
        assert series.y == pytest.approx(
            found.variant_value if series.name == "pypy" else found.baseline_value, rel=0.15
        )
    cpython, pypy = charts["CPU per request"].series[:2]
    assert len(cpython.y) < len(pypy.y) / 2 and np.nanmax(pypy.y) > 2.5 * pypy.y[-1]


@pytest.mark.parametrize(
    ("marks", "options", "first", "last"),
    [
        ([(0.995, 0.98, 1.01)], {"limit": 0.95, "in_percent": True}, "-4%", "0%"),
        ([(2.4, 2.3, 2.5), (0.41, 0.4, 0.42)], {"margin": 0.02}, "0.5x", "2x"),
        ([(2000, 900, 5000)], {}, "1x", "1000x"),
        ([(0.3, 0.2, 0.4)], {"figure": "error_share"}, "0%", "40%"),
    ],
)
def test_an_axis_fits_its_data(marks, options, first, last):
    axis = Axis(Forest("", "", [Mark("", "", *mark) for mark in marks], **options))
    labels = [label for _, label in axis.ticks()]
    assert (labels[0], labels[-1]) == (first, last)
    places = [
        axis.place(value)
        for mark in marks
        for value in (*mark, axis.origin, options.get("limit", axis.origin))
    ]
    assert (min(places), max(places)) == (5, 95)


def test_half_and_double_lie_equally_far_from_1_and_a_wild_interval_is_cut():
    axis = Axis(Forest("", "", [Mark("", "", 2, 1e-9, 1e9), Mark("", "", 0.5)]))
    assert axis.place(2) - axis.place(1) == pytest.approx(axis.place(1) - axis.place(0.5), abs=0.02)
    assert axis.place(2) - axis.place(0.5) > 20 and axis.place(1e9) == 100


def test_saving_a_page_hides_secrets_in_its_data_and_leaves_its_code(tmp_path):
    page = page_of(analysis_of(plan_from(tmp_path)))
    assert hiding.in_file("report.html", page) == page
    data = r'<script type="application/json">{"name":"a\u003c/b x://me:pw@h"}</script>'
    assert hiding.in_file("report.html", data) == data.replace("me:pw", r"\u003chidden>")


def test_withheld_verdicts_of_a_sweep_are_not_called_no_difference(tmp_path):
    plan = plan_from(tmp_path, PAIR + "sweep.overrides.user_count = [4, 8, 64]")
    trials = [changed(trial_data(number), cell=cell) for cell in (0, 1) for number in (0, 1)]
    first = glance.of_run(analyse(plan, ENVIRONMENT, None, trials), SPEED)
    assert (
        "pypy is without a verdict in both cases" in first.answer.sentence and "so far" in first.answer.note
    )
    assert first.answer.tone == "unsure" and first.load.startswith("4 to 64 users")


def test_a_regression_among_several_variants_is_named_and_red(tmp_path):
    plan = plan_from(
        tmp_path,
        PAIR.replace('"pypy"]', '"pypy", "cpython311"]') + "presets.quick = {trials = 3, measure_s = 2}",
    )
    speeds = {"pypy": Speed(cost_s=0.002), "cpython311": Speed(cost_s=0.008)}
    answer = glance.of_run(analyse_folder(simulate(tmp_path / "run", plan, speeds)), SPEED).answer
    assert "pypy is faster and cpython311 is slower" in answer.sentence and answer.tone == "bad"


def test_a_rare_operation_is_not_rounded_away(tmp_path):
    plan = plan_from(tmp_path, PAIR, SCENARIO | {"crud_profile": [1, 299, 0, 0]})
    assert "over 99% READ, under 1% WRITE" in glance.of_run(analysis_of(plan), SPEED).load


def test_a_budget_is_given_as_it_was_typed_and_named_where_it_ends_the_run(command, world, tmp_path):
    output = command("run", write_experiment(tmp_path), "--precision", "0.01%", "--budget", "90s")[1]
    assert "the budget of 90 s" in output and "The budget ended it." in " ".join(output.split())
