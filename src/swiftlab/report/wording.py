"""The sentences and table rows that the terminal, HTML and Markdown reports share."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from swiftlab.analysis.withholding import notice
from swiftlab.model.errors import typed
from swiftlab.model.metrics import Metric
from swiftlab.model.plan import Plan
from swiftlab.model.records import CRUD
from swiftlab.model.stopping import Pace
from swiftlab.model.summary import Comparison, Reading, Summary
from swiftlab.report.blocks import Presenter
from swiftlab.report.units import figure_range, quantity, ratio_ends, size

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
SMOKE = "The smoke preset gives no verdict: its proxies are cold, and the figures below mean nothing."
LIMITS = {
    "proxy": "The proxy was the limit",
    "storage": "Storage was the limit",
    "generator": "The load generator was the limit",
    "memcached": "memcached was the limit",
    "keystone": "Keystone was the limit",
    "disk": "The disk was the limit",
    "network": "The network was the limit",
    "none": "No tier was saturated",
    "unknown": "The bottleneck is unknown",
}
GATE_LEADS = {
    "passed": "The gate passed",
    "failed": "The gate failed",
    "inconclusive": "The gate is inconclusive",
}
# As the article names them.
OPERATION_NAMES = {"create": "WRITE", "read": "READ", "update": "UPDATE", "delete": "DELETE"}
OPERATION_NAMES |= {
    "head": "HEAD",
    "post": "POST",
    "range": "ranged READ",
    "conditional": "conditional READ",
    "read-missing": "READ (404)",
    "head-missing": "HEAD (404)",
    "list": "listing",
    "list-account": "account listing",
    "head-container": "container HEAD",
    "head-account": "account HEAD",
    "put-container": "container PUT",
    "copy": "COPY",
    "segment": "segment",
    "begin-upload": "start of an upload",
}
MODES = {"duet": "loaded at once on the same CPUs (duet)", "solo": "loaded one at a time (solo)"}


def ratio(value: float | None) -> str:
    if value is None:
        return "-"
    if 0 < value < 0.01:
        return f"{value:.4f}x"
    return f"{value:.3f}x" if value < 1.2 else f"{value:.2f}x" if value < 1000 else f"{value:.1e}x"


def interval(low: float | None, high: float | None) -> str:
    return "none" if low is None or high is None else ratio_ends(low, high, lambda end: ratio(end)[:-1])


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{f'{number:,}' if number else 'no'} {noun}{'s' * (number > 1)}"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def _factor(name: str, value: Any, brief: bool) -> str:
    if name == "crud_profile" and isinstance(value, list | tuple) and len(value) == len(CRUD):
        used = [OPERATION_NAMES[kind] for kind, weight in zip(CRUD, value, strict=True) if weight]
        if brief and len(used) == 1:
            return used[0]
        value = ":".join(f"{weight:g}" for weight in value)
    if name == "operations" and isinstance(value, dict):
        return listed([OPERATION_NAMES[own] + f" {weight:g}" * (not brief) for own, weight in value.items()])
    if brief and name == "object_size":
        return size(value)
    if brief and name == "quota":
        return {"auto": "a calibrated quota", "off": "no quota"}.get(value, f"a quota of {value} cores")
    if brief and name == "user_count":
        return "1 user" if value == 1 else f"{value:,} users"
    if brief and name == "max_users":
        return f"or up to {value:,}"
    if brief and name in ("runtime", "mode"):
        return str(value)
    if brief and name == "storage":
        return f"{value} storage"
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


def comparison_head(found: Comparison) -> list[str]:
    return [found.baseline, found.variant, "Ratio", "95% interval", "Verdict"]


def comparison_cells(found: Comparison) -> list[str]:
    values = (quantity(found.metric, value) for value in (found.baseline_value, found.variant_value))
    return [*values, ratio(found.ratio), interval(found.low, found.high), found.verdict]


def describe_stop(summary: Summary) -> str | None:
    """The sentences that say that the run has not finished, with the cause and the remedy."""
    if summary.status == "complete":
        return None
    stop = summary.stop
    return f"{unfinished(summary)} {f'{stop.cause} {stop.remedy}' if stop else ''}".strip()


def describe_gate(summary: Summary) -> str | None:
    if not (gate := summary.gate):
        return None
    limit = f"at a limit of {gate.fail_if_slower * 100:g}% slower"
    return f"{GATE_LEADS[gate.outcome]}, {limit}: {' '.join(gate.reasons)}"


def pace_flags(pace: Pace) -> dict[str, str]:
    """Each flag's value as it would be typed, or nothing if it was not given."""
    return {
        "--trials": str(pace.trials or ""),
        "--precision": f"{pace.precision * 100:g}%" if pace.precision else "",
        "--budget": f"{pace.budget_s:g}s" if pace.budget_s else "",
    }


def repeat_command(plan: Plan, study: Presenter) -> str:
    command = plan.command or (study.command, plan.source)
    words = [typed(), *command, "--preset", plan.preset, "--seed", str(plan.seed)]
    words += [] if plan.fail_if_slower is None else ["--fail-if-slower", f"{plan.fail_if_slower * 100:g}%"]
    words += [word for pair in pace_flags(plan.pace).items() if pair[1] for word in pair]
    words += ["--explain"] * (plan.explain and command[0] in ("run", "gate"))
    words += ["--hosts", plan.hosts.source] if plan.hosts else []
    words += ["--driver", plan.driver] if plan.driver != "builtin" else []
    return shlex.join(words + (["--ssbench-master", plan.ssbench_master] if plan.ssbench_master else []))


def reading_text(reading: Reading | None) -> str:
    if reading is None or reading.value is None:
        return "unknown" if reading else "-"
    return figure_range(reading.figure, reading.value, reading.low, reading.high)


def unavailable(summary: Summary) -> list[str]:
    return [f"Not measurable on this host: {why}." for why in summary.unavailable.values()]
