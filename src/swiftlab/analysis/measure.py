"""Reduces one trial's records and telemetry to the figures that verdicts and charts need."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from swiftlab.analysis import requests, warmup
from swiftlab.analysis.bottleneck import SUPPORT_TIERS, Pressure, pressure, spare_cores, tier_cores
from swiftlab.inputs.experiment import Metric
from swiftlab.plan import Cell
from swiftlab.records import Floats
from swiftlab.saved import Span, Trial, TrialData, proxy_source

PERCENTILES = (1, 10, 25, 50, 75, 90, 95, 99, 99.9)
COUNTERS = ("disk_read_bytes", "disk_write_bytes", "received_bytes", "sent_bytes")


@dataclass(frozen=True)
class Timeline:
    """Running totals at each whole second since the load began."""

    served: Floats
    cpu_s: Floats
    memory_bytes: Floats


@dataclass(frozen=True)
class SideMeasure:
    """`metrics` are NaN for a variant that served nothing."""

    metrics: dict[Metric, float]
    percentiles_s: Floats
    attempts: int
    errors: Counter[str]
    other_errors: Counter[str]
    timeline: Timeline
    curve: warmup.Curve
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


def _measure_side(data: TrialData, variant: int) -> SideMeasure:
    trial, records, source = data.trial, data.records[variant], proxy_source(variant)
    spans = trial.spans(variant)
    measured = requests.overlapping(records, spans)
    latencies = requests.latencies_s(requests.started_in(records, spans))
    if not len(latencies):
        latencies = np.array([math.nan])
    percentiles = np.percentile(latencies, PERCENTILES)
    metrics: dict[Metric, float] = {
        "throughput": requests.served_in(records, spans) / sum(b - a for a, b in spans) or math.nan,
        "cpu_per_request": _cpu_per_request(data, variant, spans),
        "latency_mean": float(latencies.mean()),
        "latency_p50": float(percentiles[PERCENTILES.index(50)]),
        "latency_p90": float(percentiles[PERCENTILES.index(90)]),
        "latency_p99": float(percentiles[PERCENTILES.index(99)]),
    }

    seconds = trial.load_start_s + np.arange(math.floor(trial.windows[-1].end_s - trial.load_start_s) + 1)
    cpu_s = data.telemetry.at(f"{source}.cpu_s", seconds)
    timeline = Timeline(
        requests.served_by(records, seconds),
        cpu_s - cpu_s[0],
        data.telemetry.at(f"{source}.memory_bytes", seconds),
    )
    errors = requests.error_causes(measured)
    first, second = (_cpu_per_request(data, variant, half) for half in _halves(spans))
    return SideMeasure(
        metrics=metrics,
        percentiles_s=percentiles,
        attempts=len(measured),
        errors=errors,
        other_errors=requests.error_causes(records) - errors,
        timeline=timeline,
        curve=_curve(trial, timeline),
        drift=second / first,
    )


def warm_seconds(trial: Trial) -> int:
    return math.floor(trial.warm_end_s - trial.load_start_s)


def _curve(trial: Trial, timeline: Timeline) -> warmup.Curve:
    """Only the warm-up is classified: the quota that follows changes the cost of a request."""
    end = warm_seconds(trial) + 1
    served, spent = np.diff(timeline.served[:end]), np.diff(timeline.cpu_s[:end])
    busy = np.flatnonzero((served > 1e-3) & (spent > 0))
    curve = warmup.classify(spent[busy] / served[busy])
    return warmup.Curve(curve.shape, int(busy[curve.steady_from])) if curve.steady_from else curve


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
    ours = tier_cores(telemetry, "proxy", spans) + sum(tier_cores(telemetry, t, spans) for t in SUPPORT_TIERS)
    return {
        "steal_share": steal / count,
        "other_load_share": max(0, count - steal - spare - ours) / count,
        "runner_cores": telemetry.rate("host.runner_cpu_s", spans),
        "memcached_gets_per_s": telemetry.rate("cache.cmd_get", spans),
        "memcached_misses_per_s": telemetry.rate("cache.get_misses", spans),
        "memcached_connections": telemetry.peak("cache.curr_connections"),
    }


def measure_trial(data: TrialData, cell: Cell) -> TrialMeasure:
    trial, variants = data.trial, range(len(cell.variants))
    spans = [(window.start_s, window.end_s) for window in trial.windows]
    usage = {proxy_source(v): _usage(data, [proxy_source(v)], trial.spans(v)) for v in variants}
    usage |= {tier: _usage(data, data.telemetry.sources(tier), spans) for tier in SUPPORT_TIERS}
    return TrialMeasure(
        trial=trial,
        sides=[_measure_side(data, variant) for variant in variants],
        pressure=pressure(data.telemetry, trial.windows, cell, trial.quota),
        usage=usage,
        host=_host(data, cell, spans),
    )
