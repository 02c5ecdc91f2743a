"""Reduces one trial's records and telemetry to the figures that verdicts and charts need."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from swiftlab.analysis import requests
from swiftlab.analysis.bottleneck import Pressure, pressure, spare_cores, support_tiers, tier_cores
from swiftlab.analysis.warmup import Curve, Timeline, classify
from swiftlab.metrics import Metric
from swiftlab.plan import Cell
from swiftlab.records import Floats
from swiftlab.saved import Span, Trial, TrialData, proxy_source

PERCENTILES = (1, 10, 25, 50, 75, 90, 95, 99, 99.9)
LATENCIES: tuple[Metric, ...] = ("latency_mean", "latency_p50", "latency_p90", "latency_p99")
RAW_LATENCIES: tuple[Metric, ...] = (
    "raw_latency_mean",
    "raw_latency_p50",
    "raw_latency_p90",
    "raw_latency_p99",
)
COUNTERS = ("disk_read_bytes", "disk_write_bytes", "received_bytes", "sent_bytes")


@dataclass(frozen=True)
class SideMeasure:
    """`metrics` are NaN for a variant that served nothing."""

    metrics: dict[Metric, float]
    percentiles_s: Floats
    attempts: int
    reconnects: int
    errors: Counter[str]
    other_errors: Counter[str]
    timeline: Timeline
    memory_bytes: Floats
    descriptors: Floats
    curve: Curve
    # CPU per request in the second half of the measurement over that in the first.
    drift: float


@dataclass(frozen=True)
class TrialMeasure:
    """`usage` has a row for each variant's proxy and for each support tier."""

    trial: Trial
    sides: list[SideMeasure]
    pressure: Pressure
    usage: dict[str, dict[str, float]]
    host: dict[str, float]


def _cpu_per_request(data: TrialData, variant: int, spans: list[Span]) -> float:
    served = requests.served_in(data.records[variant], spans)
    return data.telemetry.growth(f"{proxy_source(variant)}.cpu_s", spans) / served if served else math.nan


def _halves(spans: list[Span]) -> tuple[list[Span], list[Span]]:
    pieces = [piece for a, b in spans for piece in ((a, (a + b) / 2), ((a + b) / 2, b))]
    return pieces[: len(spans)], pieces[len(spans) :]


def _latency_figures(latencies: Floats) -> list[float]:
    return [float(value) for value in (latencies.mean(), *np.percentile(latencies, (50, 90, 99)))]


def _measure_side(data: TrialData, variant: int) -> SideMeasure:
    trial, records, source = data.trial, data.records[variant], proxy_source(variant)
    spans = trial.spans(variant)
    measured = requests.overlapping(records, spans)
    due, seconds_measured = requests.due_in(records, spans), sum(end - start for start, end in spans)
    latencies = requests.latencies_s(due, since="due_ns")
    metrics: dict[Metric, float] = {
        "throughput": requests.served_in(records, spans) / seconds_measured or math.nan,
        "bytes_per_second": requests.served_in(records, spans, in_bytes=True) / seconds_measured or math.nan,
        "cpu_per_request": _cpu_per_request(data, variant, spans),
    }
    metrics |= zip(LATENCIES, _latency_figures(latencies), strict=True)
    metrics |= zip(RAW_LATENCIES, _latency_figures(requests.latencies_s(due, since="start_ns")), strict=True)

    timeline = Timeline.of(variant, records, data.telemetry, trial.load_start_s, trial.windows[-1].end_s)
    # Only its own warm-up is classified: the quota that follows changes the cost of a request.
    warm_s = math.floor(trial.proxies[variant].warm_end_s - trial.load_start_s)
    seconds = trial.load_start_s + np.arange(len(timeline.served))
    errors = requests.error_causes(measured)
    first, second = (_cpu_per_request(data, variant, half) for half in _halves(spans))
    return SideMeasure(
        metrics=metrics,
        percentiles_s=np.percentile(latencies, PERCENTILES),
        attempts=len(measured),
        # A reconnect comes at a request's start. Swift hangs up on users who rest while a JIT warms.
        reconnects=int(due["reconnects"].sum()),
        errors=errors,
        other_errors=requests.error_causes(records) - errors,
        timeline=timeline,
        memory_bytes=data.telemetry.at(f"{source}.memory_bytes", seconds),
        descriptors=data.telemetry.at(f"{source}.descriptors", seconds),
        curve=classify(timeline.cost_s[:warm_s]),
        drift=second / first,
    )


def _usage(data: TrialData, sources: list[str], spans: list[Span]) -> dict[str, float]:
    telemetry = data.telemetry

    def total(counter: str) -> float:
        return sum(telemetry.rate(f"{source}.{counter}", spans) for source in sources)

    return {
        "cores": total("cpu_s"),
        "throttled_share": total("throttled_periods") / max(total("periods"), 1e-9),
        "memory_bytes": sum(telemetry.peak(f"{source}.memory_bytes") for source in sources),
        "descriptors": sum(telemetry.peak(f"{source}.descriptors") for source in sources),
    } | {f"{counter}_per_s": total(counter) for counter in COUNTERS}


def _host(data: TrialData, cell: Cell, spans: list[Span]) -> dict[str, float]:
    telemetry, cpus = data.telemetry, cell.cpus
    sides = {"proxy": cpus.proxy} if cpus.shared else {"proxy": cpus.proxy, "support": cpus.support}
    count = sum(map(len, sides.values()))
    steal = sum(telemetry.rate(f"host.{side}_steal_s", spans) for side in sides)
    spare = sum(spare_cores(telemetry, side, spans) for side in sides)
    ours = tier_cores(telemetry, "proxy", spans)
    ours += sum(tier_cores(telemetry, tier, spans) for tier in support_tiers(cell))
    return {
        "steal_share": steal / count,
        "other_load_share": max(0, count - steal - spare - ours) / count,
        "disk_busy_share": telemetry.rate("host.disk_busy_s", spans),
        "runner_cores": telemetry.rate("host.runner_cpu_s", spans),
        "memcached_gets_per_s": telemetry.rate("cache.cmd_get", spans),
        "memcached_misses_per_s": telemetry.rate("cache.get_misses", spans),
        "memcached_connections": telemetry.peak("cache.curr_connections"),
    }


def measure_trial(data: TrialData, cell: Cell) -> TrialMeasure:
    trial, variants = data.trial, range(len(cell.variants))
    spans = [(window.start_s, window.end_s) for window in trial.windows]
    usage = {proxy_source(v): _usage(data, [proxy_source(v)], trial.spans(v)) for v in variants}
    usage |= {tier: _usage(data, data.telemetry.sources(tier), spans) for tier in support_tiers(cell)}
    return TrialMeasure(
        trial=trial,
        sides=[_measure_side(data, variant) for variant in variants],
        pressure=pressure(data.telemetry, trial.windows, cell, trial.quota),
        usage=usage,
        host=_host(data, cell, spans),
    )
