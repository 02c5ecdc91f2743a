"""What a report says about a cell under Swift load."""

from collections.abc import Iterator, Mapping, Sequence

from swiftlab.analysis.ratios import leading_metric
from swiftlab.model.metrics import Figure
from swiftlab.model.settings import gives_verdicts
from swiftlab.model.summary import CellResult, Comparison, Reading, Summary, VariantResult
from swiftlab.report import answers, filters, loads, method
from swiftlab.report.blocks import Section, Table
from swiftlab.report.units import figure_range
from swiftlab.report.wording import (
    LIMITS,
    METRIC_NAMES,
    MODES,
    comparison_cells,
    comparison_head,
    reading_text,
)


def _table(found: list[Comparison]) -> Table:
    return Table(
        ["", *comparison_head(found[0])], [[METRIC_NAMES[c.metric], *comparison_cells(c)] for c in found]
    )


def _warm_up(variant: VariantResult, trials: int) -> str:
    warm = variant.warm_up
    when = f"{warm.seconds or 0:.0f} s and {warm.requests_per_worker or 0:,.0f} requests per worker"
    text = {
        "flat": "was steady from the start",
        "warm-up": f"was steady after {when}",
        "slowdown": f"slowed down, and was steady after {when}",
        "no steady state": "reached no steady state",
        "too short": "was warmed too briefly to classify",
    }[warm.shape]
    text = f"Warm-up: {variant.name} {text} ({warm.shapes[warm.shape]} of {trials} trials)."
    if warm.payback_seconds is not None:
        text += (
            f" It had repaid the CPU that warming cost after {warm.payback_seconds:.0f} s"
            f" and {warm.payback_requests_per_worker:,.0f} requests per worker."
        )
    return text


def _facts(cell: CellResult, found: list[Comparison], summary: Summary, warmed: bool) -> Iterator[str]:
    yield f"{LIMITS[cell.bottleneck]}: {cell.evidence}."
    quota = f"a quota of {cell.quota:g} cores each" if cell.quota else "no quota"
    errors = sum(sum(variant.errors.values()) for variant in cell.variants)
    trials = "1 trial" if cell.trials == 1 else f"{cell.trials} trials"
    how = f", {MODES[cell.mode]}," if len(cell.variants) > 1 else ""
    remotes = [variant.name for variant in cell.variants if variant.remote]
    yield f"{trials}{'' if remotes else ' of fresh proxies'}{how} with {quota}. Errors: {errors:,}."
    if remotes:
        yield (
            f"On an existing cluster ({', '.join(remotes)}) the lab cannot see CPU time, memory, logs, the "
            "bottleneck or other users' load, and sets no quota. It cannot start it afresh either, so the "
            "interval leaves out the differences between starts, and warm-up is judged by throughput."
        )
    yield from method.storage(cell.cluster, bool(cell.hosts))
    if cell.users:
        yield f"It had {cell.users:,} users. The lab adds them until the baseline fails, or up to the limit."
    if cell.parallel:
        yield "Trials were measured side by side, each on CPUs of its own."
    if cell.rate:
        yield (
            f"Each variant was offered {cell.rate:,g} requests per second. Latency counts from when a "
            "request was due, and raw latency from when it was sent."
        )
    if summary.driver == "ssbench":
        yield "The load came from upstream ssbench."
    if cell.quota and gives_verdicts(summary.preset):
        yield "The quota holds rates down and latencies up, so read the ratios, not the absolute figures."
    if gives_verdicts(summary.preset):
        yield from method.bias(cell)
    if cell.came_warm:
        yield f"In {cell.came_warm} of them the proxies came warm from another cell."
    for variant in cell.variants if warmed and cell.came_warm < cell.trials else ():
        yield _warm_up(variant, cell.trials - cell.came_warm)
    for name, own in ((variant.name, variant.sharing) for variant in cell.variants if variant.sharing):
        yield (
            f"While measured, each of {name}'s {own.workers} workers used from {own.least_share:.0%} to "
            f"{own.most_share:.0%} of an even share of the CPU time."
        )
    for r in (r for r in summary.readings if r.cell == cell.cell and r.figure == "typical_deviation"):
        yield (
            f"From start to start, {r.variant}'s ratio of CPU per request typically strays "
            f"{figure_range(r.figure, r.value, r.low, r.high)} from its median."
        )
    for variant in cell.variants:
        yield from filters.sentences(variant)
        cost = next((c for c in found if (c.variant, c.metric) == (variant.name, "cpu_per_request")), None)
        if variant.planted_share is not None and cost and cost.ratio:
            yield (
                f"Planted cost: by its own clock {variant.name} burnt {variant.planted_share:+.1%} CPU. "
                f"The lab estimates {cost.ratio - 1:+.1%}."
            )


def describe_cell(cell: CellResult, summary: Summary, lock_outs: bool = False) -> Section:
    """The section of one cell. With `lock_outs`, failed requests are the finding, and nothing was warmed."""
    found = [comparison for comparison in summary.comparisons if comparison.cell == cell.cell]
    leading = [c for c in found if c.metric == leading_metric(cell)]
    headlines = [str(answers.of_comparison(c, summary, lock_outs)) for c in leading]
    return Section(
        title=loads.title(cell.cell, summary),
        headlines=headlines,
        tables=[_table([c for c in found if c.variant == first.variant]) for first in leading],
        facts=list(_facts(cell, found, summary, not lock_outs)),
        warnings=[warning for warning in cell.warnings if not any(warning in line for line in headlines)],
    )


def readings_table(readings: Sequence[Reading], titles: Mapping[Figure, str]) -> Table:
    names = list(dict.fromkeys(reading.variant for reading in readings))
    found = {(reading.figure, reading.variant): reading for reading in readings}
    rows = [
        [titles[figure], *(reading_text(found.get((figure, name))) for name in names)]
        for figure in dict.fromkeys(reading.figure for reading in readings)
    ]
    return Table(["Mean (95% interval)", *names], rows)


def readings_sentence(name: str, readings: Sequence[Reading], clauses: Mapping[Figure, str]) -> str:
    """Each clause has a {} for its figure."""
    own = [r for r in readings if r.variant == name and r.figure in clauses and r.value is not None]
    known = [clauses[r.figure].format(reading_text(r)) for r in own]
    doubts = dict.fromkeys(r.doubt for r in own if r.doubt)
    warning = f" Do not rely on it: {'; '.join(doubts)}." if doubts else ""
    return f"{name} {', and '.join(known) or 'gave no figure'}.{warning}"
