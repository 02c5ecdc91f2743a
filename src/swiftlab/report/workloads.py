"""What a report says about a workload: a sentence and a table for each metric, over all the cells."""

from collections import Counter

from swiftlab.model.summary import Comparison, Reading, Summary
from swiftlab.report import wording
from swiftlab.report.units import figure_range
from swiftlab.report.wording import FIGURE_NAMES, METRIC_NAMES, CellText, Table

SMOKE = "The smoke preset gives no verdict, and the figures below mean nothing."
MODES = {"duet": "at once on the same CPUs (duet)", "solo": "one at a time, in balanced order (solo)"}


def _sentence(found: list[Comparison]) -> str:
    first = found[0]
    lead = f"{METRIC_NAMES[first.metric]}, {first.variant} against {first.baseline}"
    if len(found) > 1:
        counts = Counter(c.verdict for c in found).most_common()
        return f"{lead}: {', '.join(f'{verdict} in {n}' for verdict, n in counts)} of {len(found)} cells."
    bounds = wording.interval(first.low, first.high)
    return f"{lead}: {first.verdict}, at {wording.ratio(first.ratio)} (95% interval {bounds})."


def _ratios(found: list[Comparison]) -> Table:
    rows = [
        [title or METRIC_NAMES[c.metric], *wording.comparison_cells(c)]
        for c, title in zip(found, wording.varying([c.cell for c in found]), strict=True)
    ]
    first = found[0]
    return Table(
        [METRIC_NAMES[first.metric] if len(found) > 1 else "", *wording.comparison_head(first)], rows
    )


def _shown(reading: Reading) -> str:
    return figure_range(reading.figure, reading.value, reading.low, reading.high)


def _figures(readings: tuple[Reading, ...]) -> Table:
    rows: dict[str, dict[str, str]] = {}
    for reading, title in zip(readings, wording.varying([r.cell for r in readings]), strict=True):
        row = rows.setdefault(f"{reading.variant}, {title}".removesuffix(", "), {})
        row[FIGURE_NAMES[reading.figure]] = _shown(reading)
    names = list(dict.fromkeys(FIGURE_NAMES[reading.figure] for reading in readings))
    return Table(["", *names], [[title, *(row.get(n, "-") for n in names)] for title, row in rows.items()])


def describe(summary: Summary) -> list[CellText]:
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for found in summary.comparisons:
        groups.setdefault((found.variant, found.metric), []).append(found)
    headlines, tables = list(map(_sentence, groups.values())), list(map(_ratios, groups.values()))
    if summary.readings and not groups:
        lead = summary.readings[0].figure
        own = [r for r in summary.readings if r.figure == lead]
        each = (f"{_shown(r)} on {r.variant} {wording.cell_title(r.cell, brief=True)}".strip() for r in own)
        headlines = [f"{FIGURE_NAMES[lead]}: {', '.join(each)}."]
    headlines += [f"Not measurable on this host: {why}." for why in summary.unavailable.values()]
    details = [_figures(summary.readings)] if summary.readings else []
    if summary.preset == "smoke" and (groups or details):
        headlines, tables, details = [SMOKE], [], tables + details

    facts = []
    if summary.comparisons:
        trials = max(found.trials for found in summary.comparisons)
        facts = [f"{trials} trial{'s' * (trials > 1)} of fresh processes, run {MODES[summary.mode]}."]
    reasons = (wording.own_reason(c, summary) for c in summary.comparisons if not (c.steady and c.ratio))
    warnings = list(dict.fromkeys(filter(None, reasons)))
    return [CellText("", headlines, tables, facts, warnings, details)] if headlines else []
