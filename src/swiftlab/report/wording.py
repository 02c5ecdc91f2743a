"""The sentences and table rows that the terminal, HTML and Markdown reports share."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from swiftlab.analysis.unfinished import notice
from swiftlab.model.errors import typed
from swiftlab.model.metrics import Figure, Metric
from swiftlab.model.plan import Plan
from swiftlab.model.summary import CellResult, Comparison, Summary, VariantResult
from swiftlab.report import tuning
from swiftlab.report.units import figure_range, quantity, ratio_ends

METRIC_NAMES: dict[Metric, str] = {
    "throughput": "Throughput",
    "bytes_per_second": "Bytes per second",
    "cpu_per_request": "CPU per request",
    "latency_mean": "Latency, mean",
    "latency_p50": "Latency, median",
    "latency_p90": "Latency, 90th pct",
    "latency_p99": "Latency, 99th pct",
    "raw_latency_mean": "Raw latency, mean",
    "raw_latency_p50": "Raw latency, median",
    "raw_latency_p90": "Raw latency, 90th pct",
    "raw_latency_p99": "Raw latency, 99th pct",
    "tokens_issued": "Tokens issued",
    "tokens_validated": "Tokens validated",
    "wall_time": "Wall time",
    "spread": "Spread of the wall time",
    "user_time": "User time",
    "system_time": "System time",
    "context_switches": "Context switches",
    "sender_cpu_per_kb": "Sender's CPU per KB",
    "receiver_cpu_per_kb": "Receiver's CPU per KB",
}
FIGURE_NAMES: dict[Figure, str] = {
    "slower_s": "Slower than the baseline for (a worker's CPU time)",
    "slower_requests": "Slower than the baseline for (requests per worker)",
    "plateau_s": "Levels off after (a worker's CPU time)",
    "plateau_requests": "Levels off after (requests per worker)",
    "good_per_s": "Good requests per second",
    "scatter": "Their scatter from second to second",
    "error_share": "Requests that failed",
    "memcached_timeouts": "memcached time-outs in the log",
    "memcached_lockouts": "memcached lock-outs in the log",
    "leaks": "Leaks",
    "failed_checks": "Failed checks",
    "interpreter_share": "CPU in the interpreter",
    "eval_loop_share": "CPU in its eval loop alone",
    "kernel_share": "CPU in the kernel",
    "socket_share": "CPU opening and closing back-end sockets",
    "controller_socket_share": "The same, of the CPU in Swift's proxy controllers",
    "frontend_stall_share": "Stalled in the CPU's front end",
    "typical_deviation": "Typical deviation from the median",
    "keystone_share": "Keystone's use of its CPU allowance",
    "largest_deviation": "Largest deviation from the median",
    "instructions_per_add": "Instructions for an addition",
    "instructions_per_statement": "Instructions for all of a = a + b",
}
LIMITS = {
    "proxy": "The proxy was the limit",
    "storage": "Storage was the limit",
    "generator": "The load generator was the limit",
    "memcached": "memcached was the limit",
    "keystone": "Keystone was the limit",
    "disk": "The disk was the limit",
    "none": "No tier was saturated",
    "unknown": "The bottleneck is unknown",
}
SMOKE = "The smoke preset gives no verdict: its proxies are cold, and the figures below mean nothing."
MODES = {"duet": "loaded at once on the same CPUs (duet)", "solo": "loaded one at a time (solo)"}


@dataclass(frozen=True)
class Table:
    head: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class CellText:
    title: str
    headlines: list[str]
    tables: list[Table]
    facts: list[str]
    warnings: list[str]
    # `tables` has one for each headline, or none. These follow them.
    details: list[Table] = field(default_factory=list)

    def leads(self) -> list[tuple[str, Table | None]]:
        return list(zip_longest(self.headlines, self.tables))


def ratio(value: float | None) -> str:
    if value is None:
        return "-"
    if 0 < value < 0.01:
        return f"{value:.4f}x"
    return f"{value:.3f}x" if value < 1.2 else f"{value:.2f}x" if value < 1000 else f"{value:.1e}x"


def interval(low: float | None, high: float | None) -> str:
    return "none" if low is None or high is None else ratio_ends(low, high, lambda end: ratio(end)[:-1])


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def _factor(name: str, value: Any, brief: bool) -> str:
    if name == "crud_profile":
        used = [
            kind for kind, weight in zip(("WRITE", "READ", "UPDATE", "DELETE"), value, strict=True) if weight
        ]
        if brief and len(used) == 1:
            return used[0]
        value = ":".join(f"{weight:g}" for weight in value)
    if brief and name == "object_size":
        unit, scale = next(((u, s) for u, s in (("MB", 2**20), ("KB", 2**10)) if value >= s), ("B", 1))
        return f"{value / scale:.3g} {unit}"
    if brief and name == "user_count":
        return "1 user" if value == 1 else f"{value:,} users"
    if brief and name == "runtime":
        return str(value)
    return f"{name} = {str(value).lower() if isinstance(value, bool) else value}"


def cell_title(factors: Mapping[str, Any], brief: bool = False) -> str:
    return ", ".join(_factor(name, value, brief) for name, value in factors.items())


def varying(cells: Sequence[Mapping[str, Any]]) -> list[str]:
    """Titles without the factors that all the cells share."""
    same = {key for key, value in cells[0].items() if all(cell.get(key) == value for cell in cells)}
    return [
        cell_title({key: value for key, value in cell.items() if key not in same}, brief=True)
        for cell in cells
    ]


def unfinished(summary: Summary) -> str:
    """The sentence that comes first in every report of a run that has not finished, or nothing."""
    return notice(summary.trials, summary.planned_trials, summary.stop)


def own_reason(found: Comparison, summary: Summary) -> str:
    """A comparison's reason, for a report that has already said that the run has not finished."""
    return found.reason.removeprefix(unfinished(summary)).strip()


def headline(found: Comparison, summary: Summary, rate: float | None = None) -> str:
    variant, baseline, reason = found.variant, found.baseline, own_reason(found, summary)
    if found.verdict == "invalid":
        return f"No verdict on {variant} against {baseline}: the measurement is invalid. {reason}"
    if summary.preset == "smoke":
        return f"{variant} and {baseline} both served requests. {SMOKE}"
    figures = f"it serves {ratio(found.ratio)} the {'good ' * (summary.study == 'errors')}requests per second"
    if rate:
        figures = f"at {rate:,g} requests per second it has {ratio(found.ratio)} the 90th percentile latency"
    figures += "" if found.low is None else f" (95% interval {interval(found.low, found.high)})"
    if found.lacks_trials:
        count = f"{found.trials} of its {found.planned_trials} trials"
        return f"No verdict on {variant} against {baseline} from {count}. So far {figures}. {reason}".strip()
    sentence = {
        "better": f"{variant} is faster than {baseline}: {figures}.",
        "worse": f"{variant} is slower than {baseline}: {figures}.",
        "same": f"{variant} is as fast as {baseline}, within {summary.margin * 100:g}%: {figures}.",
        "inconclusive": f"It is not clear whether {variant} differs from {baseline}: {figures}.",
    }[found.verdict]
    sentence = f"{sentence} {reason}".strip()
    expected = summary.study == "errors" or found.bottleneck == ("none" if rate else "proxy")
    return sentence if expected else f"{sentence} {LIMITS[found.bottleneck]}."


def comparison_head(found: Comparison) -> list[str]:
    return [found.baseline, found.variant, "Ratio", "95% interval", "Verdict"]


def comparison_cells(found: Comparison) -> list[str]:
    values = (quantity(found.metric, value) for value in (found.baseline_value, found.variant_value))
    return [*values, ratio(found.ratio), interval(found.low, found.high), found.verdict]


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


def _facts(cell: CellResult, found: list[Comparison], summary: Summary) -> Iterator[str]:
    yield f"{LIMITS[cell.bottleneck]}: {cell.evidence}."
    quota = f"a quota of {cell.quota:g} cores each" if cell.quota else "no quota"
    errors = sum(sum(variant.errors.values()) for variant in cell.variants)
    trials = "1 trial" if cell.trials == 1 else f"{cell.trials} trials"
    how = f", {MODES[summary.mode]}," if len(cell.variants) > 1 else ""
    remotes = [variant.name for variant in cell.variants if variant.remote]
    yield f"{trials}{'' if remotes else ' of fresh proxies'}{how} with {quota}. Errors: {errors:,}."
    if remotes:
        yield (
            f"On an existing cluster ({', '.join(remotes)}) the lab cannot see CPU time, memory, logs, the "
            "bottleneck or other users' load, and sets no quota. It cannot start it afresh either, so the "
            "interval leaves out the differences between starts, and warm-up is judged by throughput."
        )
    if cell.rate:
        yield (
            f"Each variant was offered {cell.rate:,g} requests per second. Latency counts from when a "
            "request was due, and raw latency from when it was sent."
        )
    if summary.driver == "ssbench":
        yield "The load came from upstream ssbench."
    if cell.quota and summary.preset != "smoke":
        yield "The quota holds rates down and latencies up, so read the ratios, not the absolute figures."
    if cell.came_warm:
        yield f"In {cell.came_warm} of them the proxies came warm from another cell."
    for variant in cell.variants if summary.study != "errors" and cell.came_warm < cell.trials else ():
        yield _warm_up(variant, cell.trials - cell.came_warm)
    for r in (r for r in summary.readings if r.cell == cell.cell and r.figure == "typical_deviation"):
        yield (
            f"From start to start, {r.variant}'s ratio of CPU per request typically strays "
            f"{figure_range(r.figure, r.value, r.low, r.high)} from its median."
        )
    for variant in cell.variants:
        yield from tuning.sentences(variant)
        cost = next((c for c in found if (c.variant, c.metric) == (variant.name, "cpu_per_request")), None)
        if variant.planted_share is not None and cost and cost.ratio:
            yield (
                f"Planted cost: by its own clock {variant.name} burnt {variant.planted_share:+.1%} CPU. "
                f"The lab estimates {cost.ratio - 1:+.1%}."
            )


def _nurseries(cell: CellResult, found: Comparison) -> str:
    """A setting of the lab's own that moves a ratio by a quarter or more belongs beside that ratio."""
    pair = [variant for variant in cell.variants if variant.name in (found.variant, found.baseline)]
    if len({variant.nursery for variant in pair}) == 1:
        return ""
    pinned = " and ".join(f"{v.nursery} for {v.name}" for v in pair if v.nursery)
    return f" That depends on the size of PyPy's nursery, which is pinned at {pinned}."


def describe_cell(cell: CellResult, summary: Summary) -> CellText:
    found = [comparison for comparison in summary.comparisons if comparison.cell == cell.cell]
    # A fixed rate leaves throughput nothing to say.
    leading = [c for c in found if c.metric == ("latency_p90" if cell.rate else "throughput")]
    headlines = [
        headline(c, summary, cell.rate)
        + _nurseries(cell, c) * (c.verdict != "invalid" and summary.preset != "smoke")
        for c in leading
    ]
    return CellText(
        title=cell_title(cell.cell),
        headlines=headlines,
        tables=[_table([c for c in found if c.variant == first.variant]) for first in leading],
        facts=list(_facts(cell, found, summary)),
        warnings=[warning for warning in cell.warnings if not any(warning in line for line in headlines)],
    )


def describe_stop(summary: Summary) -> str | None:
    """That the run has not finished, with the cause and the remedy."""
    if summary.status == "complete":
        return None
    stop = summary.stop
    return f"{unfinished(summary)} {f'{stop.cause} {stop.remedy}' if stop else ''}".strip()


def describe_gate(summary: Summary) -> str | None:
    if not (gate := summary.gate):
        return None
    lead = {
        "passed": "The gate passed",
        "failed": "The gate failed",
        "inconclusive": "The gate is inconclusive",
    }
    return (
        f"{lead[gate.outcome]}, at a limit of {gate.fail_if_slower * 100:g}% slower: {' '.join(gate.reasons)}"
    )


def repeat_command(plan: Plan) -> str:
    command = plan.command or ("profile" if plan.study == "profile" else "run", plan.source)
    words = [typed(), *command, "--preset", plan.preset, "--seed", str(plan.seed)]
    words += [] if plan.fail_if_slower is None else ["--fail-if-slower", f"{plan.fail_if_slower * 100:g}%"]
    words += ["--driver", plan.driver] if plan.driver != "builtin" else []
    return shlex.join(words + (["--ssbench-master", plan.ssbench_master] if plan.ssbench_master else []))
