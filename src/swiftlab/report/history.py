"""The history of a folder of runs, as index.html and as a list for the terminal."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from swiftlab.analysis.history import Changes, Line, Trend
from swiftlab.analysis.ratios import leading
from swiftlab.model.bisection import BisectSummary
from swiftlab.model.summary import SuiteSummary, Summary
from swiftlab.model.tuning import TuneSummary
from swiftlab.report import answers, gate
from swiftlab.report.blocks import Answer, Chart, Flag, Series, Table
from swiftlab.report.pages import fill
from swiftlab.report.wording import METRIC_NAMES, count, interval, listed, ratio, varying
from swiftlab.stats.shifts import Shift
from swiftlab.store.listing import Entry

MINUTE, SECOND = "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"
# More labels would cover the chart. The list of runs still has every change.
MOST_FLAGS = 12


@dataclass(frozen=True)
class Row:
    when: str
    experiment: str
    outcome: Answer
    folder: str
    link: str
    changed: str


def _tally(words: Sequence[str]) -> str:
    return listed([f"{number} {word}" for word, number in Counter(words).most_common()])


def _of_run(summary: Summary) -> Answer:
    found = leading(summary)
    if summary.gate:
        return Answer(f"gate {summary.gate.outcome}", gate.TONES[summary.gate.outcome])
    if len(found) == 1 and found[0].verdict != "invalid":
        (own,) = found
        figures = f"{own.variant} {ratio(own.ratio)} ({interval(own.low, own.high)})"
        what = f" {METRIC_NAMES[own.metric].lower()}" * (own.metric != "throughput")
        return Answer(own.verdict, answers.TONES[own.verdict], figures + what)
    if found:
        return Answer(_tally([own.verdict for own in found]), answers.tone_of(found))
    words: list[str] = [growth.verdict for growth in summary.growth]
    words += ["passed" if check.passed else "failed" for check in summary.checks]
    if faults := [word for word in words if word in ("leak", "failed")]:
        return Answer(_tally(faults), "bad", f"of {len(words)} judged")
    return Answer(_tally(words) or "complete")


def _outcome(entry: Entry) -> Answer:
    if not (summary := entry.summary):
        return Answer("not read", "bad", entry.problem)
    if summary.status != "complete":
        return Answer("unfinished", "unsure")
    if summary.preset == "smoke":
        return Answer("smoke run", "unsure")
    if isinstance(summary, BisectSummary):
        return Answer(count(len(summary.steps), "step"))
    if isinstance(summary, TuneSummary):
        gain = summary.gain if summary.outcome == "gain" else None
        return Answer(f"{gain.ratio:.2f}x", "good") if gain else Answer(summary.outcome)
    if isinstance(summary, SuiteSummary):
        return Answer("suite", "even", _tally([claim.effect for claim in summary.claims]))
    return _of_run(summary)


def _changed(changes: Changes) -> list[str]:
    return [f"{kind}: {', '.join(names)}" for kind, names in changes.items()]


def _name(entry: Entry, folder: Path) -> str:
    """A folder's name need not be valid text."""
    return os.fsencode(entry.path.relative_to(folder).as_posix()).decode(errors="replace")


def rows(folder: Path, entries: Sequence[Entry], trends: Sequence[Trend]) -> list[Row]:
    changes = {entry.path: own for trend in trends for entry, own in trend.changes}
    return [
        Row(
            f"{entry.started:{MINUTE}}",
            entry.summary.experiment if entry.summary else "-",
            _outcome(entry),
            _name(entry, folder),
            quote(os.fsencode(entry.path.relative_to(folder) / "report.html")) * entry.has_report,
            "; ".join(_changed(changes.get(entry.path, {}))),
        )
        for entry in entries
    ]


def table(found: Sequence[Row]) -> Table:
    return Table(
        ["Began (UTC)", "Folder", "Outcome"], [[row.when, row.folder, _words(row.outcome)] for row in found]
    )


def _words(outcome: Answer) -> str:
    return ", ".join(filter(None, [outcome.sentence, outcome.note]))


def _labelled(trend: Trend) -> Iterator[tuple[str, Line]]:
    for line, title in zip(trend.lines, varying([line.cell for line in trend.lines]), strict=True):
        yield ", ".join(filter(None, [line.variant, title])), line


def _shift(trend: Trend, label: str, line: Line, shift: Shift, changes: Changes, folder: Path) -> str:
    entry, way = line.points[shift.at].entry, "rose" if shift.factor > 1 else "fell"
    cause = (
        f"The {listed(list(changes))} changed there too."
        if changes
        else "Host, images and plan were the same."
    )
    return (
        f"In {trend.experiment}, the ratio of {label} to {trend.like.baseline} {way} by "
        f"{abs(shift.factor - 1):.0%} at {_name(entry, folder)}. "
        f"{cause}{' No later run has confirmed it yet.' * (not shift.confirmed)}"
    )


def shifts(folder: Path, trends: Sequence[Trend]) -> list[str]:
    """A sentence for each shift, the latest first."""
    found = [
        (line.points[shift.at].entry.started, _shift(trend, label, line, shift, changes, folder))
        for trend in trends
        for label, line in _labelled(trend)
        for shift, changes in line.shifts
    ]
    return [sentence for _, sentence in sorted(found, reverse=True)]


def _chart(trend: Trend, folder: Path) -> Chart:
    series, changes = list[Series](), trend.changes[-MOST_FLAGS:]
    flags = [Flag(f"{e.started:{SECOND}}", ", ".join(own), "\n".join(_changed(own))) for e, own in changes]
    for label, line in _labelled(trend):
        dates = [f"{point.entry.started:{SECOND}}" for point in line.points]
        ratios, lows, highs = np.array([(point.ratio, point.low, point.high) for point in line.points]).T
        notes = [f"{_name(p.entry, folder)}\n95% interval {interval(p.low, p.high)}" for p in line.points]
        series.append(Series(label, len(series), dates, ratios, None, "lines+markers", lows, highs, notes))
        for shift, _ in line.shifts:
            text = f"{'shift' if shift.confirmed else 'possible shift'} {shift.factor - 1:+.0%}"
            flags.append(Flag(dates[shift.at], text, label, strong=True))
    title = f"{trend.experiment}: {METRIC_NAMES[trend.like.metric]} over {trend.like.baseline}"
    caption = "Bars are 95% intervals. A dotted line marks a change of host, image or plan."
    caption += f" Only the last {MOST_FLAGS} are drawn." * (len(changes) < len(trend.changes))
    return Chart(title, caption, "began (UTC)", "ratio", series, log_y=True, flags=flags)


def headline(entries: Sequence[Entry], trends: Sequence[Trend]) -> Answer:
    found = [shift.confirmed for trend in trends for line in trend.lines for shift, _ in line.shifts]
    runs = sum(not isinstance(entry.summary, SuiteSummary) for entry in entries)
    moves = [count(sum(found), "shift"), *[count(found.count(False), "possible shift")] * (not all(found))]
    unread = sum(not entry.summary for entry in entries)
    note = f"{unread} could not be read." * bool(unread)
    followed = any(
        len(line.points) > 1 for trend in trends for line in trend.lines if trend.experiment != "gate"
    )
    what = f"with {listed(moves)} in their ratios" if followed else "with no experiment measured twice"
    return Answer(f"{count(runs, 'run').capitalize()}, {what}.", "unsure" if found else "even", note)


def render(folder: Path, entries: Sequence[Entry], trends: Sequence[Trend]) -> str:
    return fill(
        "history.html",
        answer=headline(entries, trends),
        shifts=shifts(folder, trends),
        charts=[_chart(trend, folder) for trend in trends if any(len(own.points) > 1 for own in trend.lines)],
        rows=rows(folder, entries, trends)[::-1],
    )
