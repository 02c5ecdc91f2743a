"""The report's charts, as SVG. Series differ in dash or marker as well as in colour."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.measure import PERCENTILES
from swiftlab.model.records import Floats
from swiftlab.report.blocks import Chart
from swiftlab.report.wording import METRIC_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which holds up under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("--", "-", "-.", ":")
MARKERS = "sD^vPXo"
GREY = "#555555"
# Narrow, so that the text is still readable when a phone scales the chart down.
WIDTH_IN = 4.8
STYLE: Any = {
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Users' names are text, even with a $ in them, and the browser has fonts for their scripts.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "swiftlab",
}
Kind = Literal["ratios", "throughput", "gain", "cost", "latency", "cpu", "memory", "descriptors"]
# These are drawn from a proxy's own counters.
NEED_COUNTERS: set[Kind] = {"gain", "cost", "cpu", "memory", "descriptors"}


class CellCharts:
    def __init__(self, analysis: Analysis, at: int) -> None:
        plan, result, trials = analysis.plan, analysis.summary.cells[at], analysis.cells[at].trials
        self._result, self._trials, self._observed = result, trials, plan.observed
        self._comparisons = [found for found in analysis.summary.comparisons if found.cell == result.cell]
        self._names, self._baseline, self._others = plan.names, plan.baseline_at, plan.others
        # Trials warm for different times, so an average over them would blur every phase.
        by_length = sorted(trials, key=lambda trial: len(trial.sides[0].timeline.served))
        self._shown = by_length[(len(trials) - 1) // 2]

    def _line(self, axes: Axes, variant: int, x: Floats, y: Floats, marker: str = "") -> None:
        colour, dash = COLOURS[variant % len(COLOURS)], DASHES[variant % len(DASHES)]
        # The space keeps a name that starts with an underscore in the legend.
        label = f" {self._names[variant]}"
        axes.plot(x, y, color=colour, linestyle=dash, marker=marker, markersize=4, linewidth=1.6, label=label)

    def _mark_phases(self, axes: Axes, unit: str) -> None:
        trial = self._shown.trial
        spans = [(0.0, trial.warm_end_s - trial.load_start_s, "warm-up")]
        spans.append(
            (
                trial.windows[0].start_s - trial.load_start_s,
                trial.windows[-1].end_s - trial.load_start_s,
                "measured",
            )
        )
        axes.axvspan(*spans[0][:2], color="#e8e8e8", linewidth=0, zorder=0)
        axes.axvline(spans[1][0], color=GREY, linewidth=0.8)
        warmed_here = not trial.came_warm and trial.proxies[0].warm_end_s > trial.load_start_s
        for start, end, label in spans if warmed_here else spans[1:]:
            axes.text(
                (start + end) / 2, 1.01, label, transform=axes.get_xaxis_transform(), ha="center", color=GREY
            )
        axes.set(xlabel="seconds since the load began", ylabel=unit, xlim=(0, spans[1][1]), ylim=(0, None))

    def _per_second(self, axes: Axes, value: Callable[[int], Floats], unit: str) -> None:
        for variant in range(len(self._names)):
            values = value(variant)
            self._line(axes, variant, np.arange(len(values)) + 0.5, values)
        self._mark_phases(axes, unit)

    def _cost_ms(self, variant: int) -> Floats:
        """CPU per request under steady load. While users leave or return, the two are out of step."""
        trial, cost = self._shown.trial, self._shown.sides[variant].timeline.cost_s
        starts = trial.load_start_s + np.arange(len(cost))
        spans = [(trial.load_start_s, trial.proxies[variant].warm_end_s), *trial.spans(variant)]
        loaded = np.logical_or.reduce([(starts >= start) & (starts + 1 <= end) for start, end in spans])
        return np.where(loaded, cost * 1000, np.nan)

    def _ratios(self, axes: Axes) -> None:
        rows = [c for c in self._comparisons if c.metric in ("throughput", "cpu_per_request", "latency_p90")]
        for row, found in enumerate(rows):
            variant = self._names.index(found.variant)
            axes.plot(found.trial_ratios, [row + 0.22] * len(found.trial_ratios), "|", color=GREY)
            if found.ratio and found.low and found.high:
                axes.errorbar(
                    found.ratio,
                    row,
                    xerr=[[max(0, found.ratio - found.low)], [max(0, found.high - found.ratio)]],
                    marker=MARKERS[variant % len(MARKERS)],
                    color=COLOURS[variant % len(COLOURS)],
                    capsize=4,
                )
        many = len(self._others) > 1
        labels = [
            (f"{c.variant}\n" if many else "") + f"{METRIC_NAMES[c.metric]}\n({c.verdict})" for c in rows
        ]
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(rows)), labels)
        seen = [1.0, *(value for c in rows for value in c.trial_ratios)]
        # A wild interval from two or three trials would squeeze everything else into a dot.
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, 0), min(right, 2 * max(seen)))
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"ratio to {self._names[self._baseline]}")
        axes.locator_params(axis="x", nbins=5)

    def _throughput(self, axes: Axes) -> None:
        self._per_second(axes, lambda v: self._shown.sides[v].timeline.served, "good requests per second")

    def _cost(self, axes: Axes) -> None:
        self._per_second(axes, self._cost_ms, "CPU ms per request")
        for variant, side in enumerate(self._shown.sides):
            if second := side.curve.steady_from:
                cost = side.timeline.cost_s[second] * 1000
                axes.plot(
                    second + 0.5, cost, "o", color=COLOURS[variant % len(COLOURS)], markeredgecolor="black"
                )

    def _gain(self, axes: Axes) -> None:
        base = self._shown.sides[self._baseline]
        # While the baseline rests, or is paused, its measured cost stands in.
        base_cost = np.nan_to_num(self._cost_ms(self._baseline), nan=base.metrics["cpu_per_request"] * 1000)
        for variant in self._others:
            gain = base_cost / self._cost_ms(variant)
            self._line(axes, variant, np.arange(len(gain)) + 0.5, gain)
        axes.axhline(1, color="black", linewidth=0.8)
        self._mark_phases(axes, "gain for equal CPU")

    def _latency(self, axes: Axes) -> None:
        positions = np.arange(len(PERCENTILES), dtype=np.float64)
        for variant in range(len(self._names)):
            typical = np.median([trial.sides[variant].percentiles_s for trial in self._trials], axis=0)
            self._line(axes, variant, positions, typical * 1000, MARKERS[variant % len(MARKERS)])
        axes.set_xticks(positions, [f"{percentile:g}" for percentile in PERCENTILES])
        axes.set(xlabel="percentile", ylabel="latency, ms", ylim=(0, None))

    def _cpu(self, axes: Axes) -> None:
        tiers = self._result.tiers
        rows = [variant.usage for variant in self._result.variants] + list(tiers.values())
        labels = [f"{name} proxy" for name in self._names] + list(tiers)
        colours = [COLOURS[v % len(COLOURS)] for v in range(len(self._names))] + ["#999999"] * len(tiers)
        bars = axes.barh(
            range(len(rows)), [row["cores"] or 0 for row in rows], color=colours, tick_label=labels
        )
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xlabel("cores in use while measured")

    def _memory(self, axes: Axes) -> None:
        self._per_second(axes, lambda v: self._shown.sides[v].memory_bytes / 2**20, "proxy memory, MB")

    def _descriptors(self, axes: Axes) -> None:
        self._per_second(axes, lambda v: self._shown.sides[v].descriptors, "open descriptors")

    def draw(self, kinds: Sequence[Kind]) -> Iterator[Chart]:
        one = f"Trial {self._shown.trial.number + 1}."
        rests = "Warm-up has no quota, and a warm proxy rests. Compare rates only where measured."
        stands_in = "Where the baseline rests, its measured cost stands in, so host noise shows."
        queue = "In a closed loop it is mostly time in the queue."
        each, typical = "of all the proxy's processes.", "Median over the trials."
        charts: dict[Kind, tuple[Callable[[Axes], None], str, str]] = {
            "ratios": (self._ratios, "Ratios", "Bars are 95% intervals. Each tick beneath is one trial."),
            "throughput": (self._throughput, "Throughput", f"{one} {rests}"),
            "gain": (self._gain, "Gain per second", f"{one} {stands_in}"),
            "cost": (self._cost, "Warm-up", f"{one} A dot marks where a proxy that changed became steady."),
            "latency": (self._latency, "Latency", f"{typical} {queue}"),
            "cpu": (self._cpu, "CPU by tier", f"{typical} The generator's figure includes telemetry."),
            "memory": (self._memory, "Memory", f"{one} Anonymous memory {each}"),
            "descriptors": (self._descriptors, "Descriptors", f"{one} Open files and sockets {each}"),
        }
        for kind in kinds:
            if (kind == "cost" and self._shown.trial.came_warm) or (
                kind in NEED_COUNTERS and not self._observed
            ):
                continue
            paint, title, caption = charts[kind]
            height = 1.2 + 1.7 * len(self._others) if kind == "ratios" else 2.9 + 0.15 * len(self._names)
            yield Chart(title, caption, render_svg(paint, max(height, 3.2)))


def render_svg(paint: Callable[[Axes], None], height_in: float) -> str:
    # Imported late: it adds a second to the start of every command.
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
        axes = figure.subplots()
        paint(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=2)
        out = io.StringIO()
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = out.getvalue()
    return svg[svg.index("<svg") :]
