"""Sets results files side by side. Each is one run, so there is no interval and no verdict."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from swiftlab.model.metrics import Metric
from swiftlab.report.blocks import Table
from swiftlab.report.units import quantity
from swiftlab.report.wording import METRIC_NAMES, ratio
from swiftlab.ssbench.figures import Figures

PERCENTILE = 90
MAX_DRIFT = 0.10
MAX_ERROR_SHARE = 0.001
LIMITS = (
    "No verdict: each file is a single run, which cannot show",
    "- an interval. Every start of a proxy has a speed of its own, and a host changes speed between runs;",
    "- whether the proxy was the limit, and not storage or ssbench itself;",
    "- whether a JIT had warmed up, or what a request cost in CPU.",
    "`swiftlab run` measures all of these, also with `--driver ssbench`.",
)


def _latency(statistic: str, kind: str = "last_byte") -> Callable[[Figures], float | None]:
    return lambda run: getattr(run.total.latency[kind], statistic, None)


ROWS: list[tuple[str, Metric, Callable[[Figures], float | None]]] = [
    (METRIC_NAMES["throughput"], "throughput", lambda run: run.total.requests_per_second),
    ("Without ramp and drain", "throughput", lambda run: run.steady_requests_per_second),
    (METRIC_NAMES["bytes_per_second"], "bytes_per_second", lambda run: run.total.bytes_per_second),
    (METRIC_NAMES["latency_mean"], "latency_mean", _latency("mean")),
    (METRIC_NAMES["latency_p50"], "latency_p50", _latency("median")),
    (METRIC_NAMES["latency_p90"], "latency_p90", _latency("percentile")),
    (METRIC_NAMES["latency_p99"], "latency_p99", _latency("p99")),
    ("Corrected latency, median", "latency_p50", _latency("median", "corrected")),
    ("Corrected latency, 99th pct", "latency_p99", _latency("p99", "corrected")),
]


def table(runs: dict[str, Figures]) -> Table:
    """A column of figures for each run, with their ratios to the first run's."""
    rows = []
    for title, metric, value_of in ROWS:
        first, *others = map(value_of, runs.values())
        cells = [quantity(metric, v) + (f" ({ratio(v / first)})" if v and first else "") for v in others]
        if first or any(others):
            rows.append([title, quantity(metric, first), *cells])
    for title, key in ("Good operations", "count"), ("Errors", "errors"), ("Retries", "retries"):
        rows.append([title, *(f"{getattr(run.total, key):,}" for run in runs.values())])
    return Table(["", *runs], rows)


def _conditions(run: Figures) -> dict[str, Any]:
    header, extras = run.header, run.header.swiftlab
    return {
        "users": header.user_count,
        "workers": run.worker_count,
        "containers": header.container_count,
        "length": f"{header.run_seconds} s" if header.run_seconds else f"{header.operation_count} operations",
        "delete_after": header.delete_after or "none",
        "generator": f"swiftlab {extras.version}" if extras else f"ssbench {header.version}",
        "rate": f"{extras.rate:g} a second" if extras and extras.rate else "a closed loop",
        "bodies": extras.body if extras else "fill",
        "verification": "on" if extras and extras.verify else "off",
        "warm-up": f"{extras.warm_up_s if extras else 0:g} s",
        "policy": (extras and extras.policy) or "not recorded",
    }


def warnings(runs: dict[str, Figures]) -> Iterator[str]:
    conditions = [_conditions(run) for run in runs.values()]
    for key in conditions[0]:
        if len(set(values := [str(own[key]) for own in conditions])) > 1:
            yield f"The runs differ in {key}: {', '.join(values)}."
    if len({run.header.scenario.model_dump_json(exclude={"name"}) for run in runs.values()}) > 1:
        yield "The scenarios differ in sizes or mix, so the runs did different work."
    for name, run in runs.items():
        yield from (f"{name}: {warning}" for warning in run.warnings)
        if run.total.count and not run.total.latency["last_byte"]:
            yield f"{name}: It was a --noop run, which sent nothing."
        if run.total.errors > MAX_ERROR_SHARE * (run.total.count + run.total.errors):
            causes = ", ".join(f"{count:,} {cause}" for cause, count in run.errors_by_cause.items())
            yield f"{name}: With so many errors ({causes}), its figures say nothing of a healthy proxy."
        # By chance alone, the halves of n requests differ by about 2 / sqrt(n).
        if run.drift is not None and abs(run.drift - 1) > max(MAX_DRIFT, 6 / math.sqrt(run.total.count)):
            yield f"{name}: Its rate moved {run.drift - 1:+.0%} between the halves, so it was not steady."
