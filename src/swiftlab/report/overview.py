"""Charts over a whole run's cells. They are also a suite's figures."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.readings import measured_seconds
from swiftlab.model.claim import Factors, picks
from swiftlab.model.metrics import Metric, is_figure
from swiftlab.model.summary import ClaimResult, Comparison
from swiftlab.report.blocks import Chart
from swiftlab.report.charts import COLOURS, GREY, MARKERS, render_svg
from swiftlab.report.wording import METRIC_NAMES, cell_title, varying

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def dots(axes: Axes, series: int, x: object, y: object, label: str, size: int = 3) -> None:
    colour, marker = COLOURS[series % len(COLOURS)], MARKERS[series % len(MARKERS)]
    # The space keeps a name that starts with an underscore in the legend.
    axes.plot(
        np.asarray(x), np.asarray(y), marker, color=colour, markersize=size, alpha=0.7, label=f" {label}"
    )


def scatter(analysis: Analysis, wanted: Factors, title: str = "Good requests in each second") -> Chart | None:
    if not (found := next((own for own in analysis.cells if picks(wanted, own.cell.factors)), None)):
        return None
    cell, trials = found.cell, found.trials

    def paint(axes: Axes) -> None:
        for variant, name in enumerate(analysis.plan.names):
            served = np.concatenate([measured_seconds(trial, variant) for trial in trials])
            dots(axes, variant, np.arange(len(served)), served, name)
        axes.set(xlabel="measured seconds, trial after trial", ylabel="good requests per second")
        top = max(axes.get_ylim()[1], 1)
        axes.set_ylim(-0.04 * top, top)

    return Chart(title, f"Each dot is one second. {cell_title(cell.factors)}", render_svg(paint, 3.4))


def _interval(
    axes: Axes, row: int, value: float | None, low: float | None, high: float | None, series: int
) -> None:
    if value:
        reach = [[max(0, value - (low or value))], [max(0, (high or value) - value)]]
        colour, marker = COLOURS[series % len(COLOURS)], MARKERS[series % len(MARKERS)]
        axes.errorbar(value, row, xerr=reach, marker=marker, color=colour, capsize=4)


def ratios(analysis: Analysis, metric: Metric, title: str = "") -> Chart | None:
    rows: list[Comparison] = [c for c in analysis.summary.comparisons if c.metric == metric and c.ratio]
    names = analysis.plan.names
    if not rows:
        return None

    def paint(axes: Axes) -> None:
        labels = []
        for row, (found, label) in enumerate(zip(rows, varying([c.cell for c in rows]), strict=True)):
            _interval(axes, row, found.ratio, found.low, found.high, names.index(found.variant))
            words = [found.variant] * (len(names) > 2 or not label) + [label]
            labels.append(
                textwrap.fill(" ".join(words), 30) + ("\n(invalid)" if found.verdict == "invalid" else "")
            )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(rows)), labels, fontsize=9)
        axes.set_xlim(0, min(axes.get_xlim()[1], 2 * max(1, *(c.ratio or 0 for c in rows))))
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"ratio to {analysis.plan.baseline}")

    caption = f"{METRIC_NAMES[metric]}. Bars are 95% intervals."
    title = title or METRIC_NAMES[metric] + " by cell" * (len(analysis.plan.cells) > 1)
    return Chart(title, caption, render_svg(paint, 1.4 + 0.4 * len(rows)))


def _paint_claims(claims: Sequence[ClaimResult], axes: Axes) -> None:
    rows = [(claim, part) for claim in claims for part in claim.parts if not is_figure(part.metric)]
    for row, (_, part) in enumerate(rows):
        ends = [part.claimed, part.claimed_to or part.claimed]
        marker = {"about": "|", "above": ">", "below": "<"}[part.rule]
        axes.plot(
            ends,
            [row, row],
            marker=marker,
            color=GREY,
            markersize=9,
            markeredgewidth=2,
            linewidth=6,
            alpha=0.6,
        )
        _interval(axes, row, part.measured, part.low, part.high, 1)
        answers = f"effect {part.effect}\nsize {part.verdict}"
        axes.text(1.02, row, answers, transform=axes.get_yaxis_transform(), va="center", fontsize=9)
    if any(part.unfinished for claim in claims for part in claim.parts):
        axes.set_title("Not every run has finished", color=COLOURS[1], fontweight="bold")
    axes.plot([], [], "|", color=GREY, markersize=9, markeredgewidth=2, label="claimed")
    axes.plot([], [], MARKERS[1], color=COLOURS[1], label="ours")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    ticks = [0.25, 1, 4]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.minorticks_off()
    for row, (_, part) in enumerate(rows):
        if part.measured and part.measured > 5:
            axes.text(5, row, f"{part.measured:,.0f}x →", ha="right", va="center", color=COLOURS[1])
        elif part.measured and part.measured < 0.1:
            axes.text(0.1, row, f"← {part.measured:.2g}x", va="center", color=COLOURS[1])
    labels = [
        claim.id + f": {part.label}" * (len(claim.parts) > 1) + " (our limit)" * (not part.published)
        for claim, part in rows
    ]
    axes.set_yticks(range(len(rows)), [textwrap.fill(label, 26) for label in labels], fontsize=9)
    axes.set(xlim=(0.1, 5), ylim=(len(rows) - 0.5, -0.5))


def claims_chart(claims: Sequence[ClaimResult]) -> Chart | None:
    if not (count := sum(not is_figure(part.metric) for claim in claims for part in claim.parts)):
        return None
    caption = "Bars are 95% intervals. A grey arrow is a claim of more, or less, than where it stands."
    return Chart(
        "Claimed ratios and ours", caption, render_svg(partial(_paint_claims, claims), 1.2 + 0.4 * count)
    )
