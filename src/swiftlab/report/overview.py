"""Charts over a whole run's cells. They are also a suite's figures."""

import textwrap
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from swiftlab.analysis import workloads
from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.readings import cold_start, measured_seconds
from swiftlab.model.claim import Factors, picks
from swiftlab.model.metrics import Metric, is_figure
from swiftlab.model.summary import ClaimResult, Comparison
from swiftlab.report.charts import COLOURS, GREY, MARKERS, Chart, render_svg
from swiftlab.report.wording import METRIC_NAMES, cell_title, varying
from swiftlab.stats import intervals


def _dots(axes: Axes, series: int, x: object, y: object, label: str, size: int = 3) -> None:
    colour, marker = COLOURS[series % len(COLOURS)], MARKERS[series % len(MARKERS)]
    # The space keeps a name that starts with an underscore in the legend.
    axes.plot(
        np.asarray(x), np.asarray(y), marker, color=colour, markersize=size, alpha=0.7, label=f" {label}"
    )


def scatter(analysis: Analysis, wanted: Factors, title: str = "Good requests in each second") -> Chart | None:
    cell, trials = next(((c, t) for c, t in analysis.cells if picks(wanted, c.factors)), (None, []))
    if cell is None:
        return None

    def paint(axes: Axes) -> None:
        for variant, name in enumerate(analysis.plan.names):
            served = np.concatenate([measured_seconds(trial, variant) for trial in trials])
            _dots(axes, variant, np.arange(len(served)), served, name)
        axes.set(xlabel="measured seconds, trial after trial", ylabel="good requests per second")
        top = max(axes.get_ylim()[1], 1)
        axes.set_ylim(-0.04 * top, top)

    return Chart(title, f"Each dot is one second. {cell_title(cell.factors)}", render_svg(paint, 3.4))


def gain(
    analysis: Analysis, by_requests: bool = False, title: str = "Gain from a cold start"
) -> Chart | None:
    plan = analysis.plan
    baseline = plan.names.index(plan.baseline)
    others = [index for index in range(len(plan.names)) if index != baseline]
    if not analysis.cells:
        return None

    def paint(axes: Axes) -> None:
        labels = varying([cell.factors for cell, _ in analysis.cells])
        series = [
            (label, *cell, v) for label, cell in zip(labels, analysis.cells, strict=True) for v in others
        ]
        for at, (label, cell, trials, variant) in enumerate(series):
            starts = [cold_start(trial, cell, variant, baseline) for trial in trials]
            x = np.concatenate([(start.requests if by_requests else start.cpu_s)[1:] for start in starts])
            y = np.concatenate([start.gain for start in starts])
            _dots(axes, at, x, (y - 1) * 100, f"{plan.names[variant]} {label}")
        axes.axhline(0, color="black", linewidth=0.8)
        clock = "requests per worker" if by_requests else "seconds of a worker's CPU time"
        axes.set(xlabel=clock, ylabel=f"gain over {plan.baseline}, %", xlim=(0, None))

    caption = (
        "Each dot is one second of one trial: requests for equal CPU, against the baseline's measured cost."
    )
    return Chart(title, caption, render_svg(paint, 3.4))


def deviations(analysis: Analysis, wanted: Factors, title: str = "Deviation from the median") -> Chart | None:
    plan = analysis.plan
    at = next(at for at, cell in enumerate(plan.cells) if picks(wanted, cell.factors))
    trials = [trial for trial in analysis.unloaded if trial.cell == at]
    times = [workloads.values(trials, variant, "wall_time") for variant in range(len(plan.names))]
    if not all(map(intervals.has_spread, times)):
        return None

    def paint(axes: Axes) -> None:
        for variant, name in enumerate(plan.names):
            shares = np.array(intervals.deviations(times[variant]))
            _dots(axes, variant, np.arange(len(shares)) + 1, shares * 100, name, size=5)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xlabel="process start", ylabel="wall time against its median, %")

    caption = f"Each dot is one process start. {cell_title(plan.cells[at].factors)}"
    return Chart(title, caption, render_svg(paint, 3.4))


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
    axes.xaxis.set_minor_locator(NullLocator())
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


def of_run(analysis: Analysis) -> list[Chart]:
    charts = []
    if analysis.plan.study == "warm-up":
        charts = [gain(analysis), gain(analysis, by_requests=True, title="The same, by requests")]
    elif analysis.plan.study == "speed" and len(analysis.cells) > 1:
        charts = [ratios(analysis, "throughput"), ratios(analysis, "latency_p90")]
    elif analysis.plan.workload:
        charts = [deviations(analysis, cell.factors) for cell in analysis.plan.cells]
        metrics = dict.fromkeys(found.metric for found in analysis.summary.comparisons)
        charts += [ratios(analysis, metric) for metric in metrics]
    return [chart for chart in charts if chart]
