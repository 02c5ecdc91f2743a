"""Words the figures that ssbench's report lacks. They go to standard error, which no script parses."""

from collections.abc import Iterator

from swiftlab.report.units import quantity
from swiftlab.ssbench.figures import Figures

LATENCY_NAMES = {
    "last_byte": "Latency of the last attempt",
    "end_to_end": "Latency with connecting and retries",
    "corrected": "Latency from the intended start (corrected)",
}


def _by_cause(counts: dict[str, int]) -> str:
    ordered = sorted(counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{count:,} {cause}" for cause, count in ordered) or "none"


def describe(figures: Figures) -> Iterator[str]:
    total, extras = figures.total, figures.header.swiftlab
    yield f"Errors: {_by_cause(figures.errors_by_cause)}."
    reconnects = f" Reconnects, which are not retries: {figures.reconnects:,}." if extras else ""
    yield f"Retries: {_by_cause(figures.retries_by_cause)}.{reconnects}"
    if total.bytes_per_second:
        yield f"Data moved: {quantity('bytes_per_second', total.bytes_per_second)}."
    if figures.steady_requests_per_second is not None:
        drift = f"; second half against first: {figures.drift - 1:+.1%}" if figures.drift is not None else ""
        yield f"Without ramp and drain: {figures.steady_requests_per_second:,.1f} requests per second{drift}."
    for key, name in LATENCY_NAMES.items():
        if series := total.latency[key]:
            median, p99 = (quantity("latency_mean", value) for value in (series.median, series.p99))
            yield f"{name}: median {median}, 99th percentile {p99}."
    if attempts := total.count + total.errors:
        shares = {name: (b.count + b.errors) / attempts for name, b in list(figures.operations.items())[1:]}
        mix = ", ".join(f"{share:.0%} {name.upper()}" for name, share in shares.items())
        yield f"Achieved mix: {mix}."
    if figures.achieved_concurrency is not None:
        yield f"Users busy on average: {figures.achieved_concurrency:,.1f} of {figures.header.user_count:,}."
    if extras and extras.generator_cpu_s is not None and extras.generator_wall_s:
        cores = extras.generator_cpu_s / extras.generator_wall_s
        yield f"Generator: swiftlab {extras.version}, seed {extras.seed}, {cores:.2f} cores of CPU."
    if not (extras and extras.rate):
        yield "The load was a closed loop, so a stall also held back the requests that would have shown it."
