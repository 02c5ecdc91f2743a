"""What a report says about each cell, in the terms of the run's study."""

from collections.abc import Iterable
from dataclasses import replace

from swiftlab.analysis.leaks import LIMITS
from swiftlab.model.metrics import Figure
from swiftlab.model.summary import CellResult, Growth, Reading, Summary
from swiftlab.report import workloads
from swiftlab.report.units import figure_range
from swiftlab.report.wording import FIGURE_NAMES, SMOKE, CellText, Table, describe_cell


def _shown(reading: Reading | None) -> str:
    if reading is None or reading.value is None:
        return "unknown" if reading else "-"
    return figure_range(reading.figure, reading.value, reading.low, reading.high)


def _readings_table(readings: list[Reading]) -> Table:
    names = list(dict.fromkeys(reading.variant for reading in readings))
    found = {(reading.figure, reading.variant): reading for reading in readings}
    figures = dict.fromkeys(reading.figure for reading in readings)
    rows = [
        [FIGURE_NAMES[figure], *(_shown(found.get((figure, name))) for name in names)] for figure in figures
    ]
    return Table(["Mean (95% interval)", *names], rows)


def _sentence(name: str, readings: list[Reading], clauses: dict[Figure, str]) -> str:
    own = {r.figure: r for r in readings if r.variant == name and r.figure in clauses}
    known = [clauses[figure].format(_shown(r)) for figure, r in own.items() if r.value is not None]
    doubts = dict.fromkeys(r.doubt for r in own.values() if r.doubt and r.value is not None)
    warning = f" Do not rely on it: {'; '.join(doubts)}." if doubts else ""
    return f"{name} {', and '.join(known) or 'gave no figure'}.{warning}"


def _growth_table(found: list[Growth]) -> Table:
    def row(growth: Growth) -> list[str]:
        scale, unit = (2**20, " MB") if growth.resource == "memory" else (1, "")
        pace = 1000 / scale
        held = slope = "-"
        if None not in (numbers := (growth.first, growth.last, growth.per_request, growth.low, growth.high)):
            first, last, per_request, low, high = (number or 0 for number in numbers)
            held = f"{first / scale:,.0f} to {last / scale:,.0f}{unit}"
            slope = f"{per_request * pace:.2f}{unit} ({low * pace:.2f} to {high * pace:.2f})"
        limit = f"{LIMITS[growth.resource] * pace:.2g}{unit}"
        return [
            f"{growth.variant} {growth.resource}",
            f"{growth.requests:,.0f}",
            held,
            slope,
            limit,
            growth.verdict,
        ]

    return Table(
        ["", "Requests", "Floor", "Growth in 1,000 requests", "Limit", "Verdict"], list(map(row, found))
    )


def _leak_sentence(name: str, found: Iterable[Growth]) -> str:
    own = [growth for growth in found if growth.variant == name]
    if leaking := [growth.resource for growth in own if growth.verdict == "leak"]:
        return f"{name} leaks {' and '.join(leaking)}."
    if unclear := [growth for growth in own if growth.verdict == "inconclusive"]:
        return f"It is not clear whether {name} leaks {unclear[0].resource}: {unclear[0].reason}."
    return f"{name} shows no leak of memory or descriptors."


def _for_study(cell: CellResult, summary: Summary) -> CellText:
    text = describe_cell(cell, summary)
    readings = [reading for reading in summary.readings if reading.cell == cell.cell]
    names = list(dict.fromkeys(reading.variant for reading in readings))
    if summary.study == "speed":
        return text
    if summary.study == "errors":
        return replace(text, details=[_readings_table(readings)])
    if summary.study == "soak":
        growth = [found for found in summary.growth if found.cell == cell.cell]
        headlines, table = [_leak_sentence(name, growth) for name in names], _growth_table(growth)
    else:
        clauses: dict[Figure, str] = {
            "slower_s": "is slower for the first {} of a worker's CPU time",
            "plateau_s": "levels off after {}",
            "interpreter_share": "spends {} of its CPU time in the interpreter",
            "socket_share": "{} opening and closing sockets to storage",
        }
        headlines, table = [_sentence(name, readings, clauses) for name in names], _readings_table(readings)
    headlines = [SMOKE] if summary.preset == "smoke" else headlines
    lacking = [f"Not measurable on this host: {why}." for why in summary.unavailable.values()]
    return replace(text, headlines=headlines, details=[table], facts=text.facts + lacking)


def _checks(summary: Summary) -> CellText:
    found = {(check.name, check.variant): check.passed for check in summary.checks}
    names = list(dict.fromkeys(check.variant for check in summary.checks))
    outcomes = {True: "passed", False: "failed", None: "-"}
    rows = [
        [check, *(outcomes[found.get((check, name))] for name in names)]
        for check in dict.fromkeys(check.name for check in summary.checks)
    ]
    failures = [f"{c.variant} failed '{c.name}': {c.detail}" for c in summary.checks if not c.passed]
    outcome = (
        f"{len(failures)} of {len(found)} checks failed" if failures else f"All {len(found)} checks passed"
    )
    headline = f"{outcome}, on {', '.join(names)}."
    return CellText("", [headline], [], [], failures, [Table(["Check", *names], rows)])


def describe(summary: Summary) -> list[CellText]:
    """One for each of `summary.cells`, or one for a study with no load."""
    if summary.study == "workload":
        return workloads.describe(summary)
    return [_checks(summary)] if summary.checks else [_for_study(cell, summary) for cell in summary.cells]
