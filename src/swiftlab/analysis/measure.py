"""Reduces one trial's records and telemetry to the figures that verdicts and charts need."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from swiftlab.analysis import hosts, requests
from swiftlab.analysis.bottleneck import Pressure, pressure
from swiftlab.analysis.hosts import support_tiers
from swiftlab.analysis.kinds import Census, Kind, KindMeasure
from swiftlab.analysis.stalls import Stall, find_stalls
from swiftlab.analysis.warmup import Timeline, whole_seconds
from swiftlab.model.metrics import Metric
from swiftlab.model.plan import Cell
from swiftlab.model.records import Floats, Requests, chunks
from swiftlab.model.saved import LoadData, Span, Trial, proxy_source
from swiftlab.stats.changepoints import Curve, classify

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99, 99.9)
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
    """One variant's figures in one trial. `metrics` are NaN if it served nothing."""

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
    kinds: dict[Kind, KindMeasure]


@dataclass(frozen=True)
class TrialMeasure:
    """One trial's figures. `usage` has a row for each variant's proxy and for each support tier."""

    trial: Trial
    sides: list[SideMeasure]
    pressure: Pressure
    usage: dict[str, dict[str, float]]
    host: dict[str, float]
    stalls: tuple[Stall, ...] = ()
    hosts: dict[str, dict[str, float]] = field(default_factory=dict)
    # The fullest of a rig's links while the proxies warmed up with no quota: its share, and its host.
    free_link: tuple[float, str] = (0, "")


@dataclass
class _Tally:
    """What one variant's records add up to. Each pair of latencies is a mean and the PERCENTILES."""

    served: requests.Served
    attempts: int = 0
    reconnects: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    all_errors: Counter[str] = field(default_factory=Counter)
    census: Census = field(default_factory=Census)
    latencies_s: tuple[float, Floats] = field(init=False)
    raw_latencies_s: tuple[float, Floats] = field(init=False)


def _tally(records: Requests, spans: list[Span], served: requests.Served) -> _Tally:
    tally, latencies, any_late = _Tally(served), requests.Latencies("due_ns", len(records)), False
    for chunk in chunks(records):
        measured, due = requests.overlaps(chunk, spans), requests.is_due_in(chunk, spans)
        served.add(chunk)
        latencies.add(chunk, due)
        tally.census.add(chunk, measured, due)
        tally.attempts += int(measured.sum())
        # A reconnect comes at a request's start. Swift hangs up on users who rest while a JIT warms.
        tally.reconnects += int(chunk["reconnects"][due].sum())
        if causes := requests.error_causes(chunk):
            tally.all_errors += causes
            tally.errors += requests.error_causes(chunk[measured])
        any_late |= bool((chunk["due_ns"] != chunk["start_ns"]).any())
    tally.latencies_s = tally.raw_latencies_s = latencies.summarise(PERCENTILES)
    if any_late:
        # A second reading, so that only one kind of latency is in memory at a time.
        latencies = requests.Latencies("start_ns", len(records))
        for chunk in chunks(records):
            latencies.add(chunk, requests.is_due_in(chunk, spans))
        tally.raw_latencies_s = latencies.summarise(PERCENTILES)
    return tally


def _halves(spans: list[Span]) -> tuple[list[Span], list[Span]]:
    pieces = [piece for a, b in spans for piece in ((a, (a + b) / 2), ((a + b) / 2, b))]
    return pieces[: len(spans)], pieces[len(spans) :]


def _latency_figures(mean_s: float, percentiles_s: Floats) -> list[float]:
    return [mean_s, *(float(percentiles_s[PERCENTILES.index(rank)]) for rank in (50, 90, 99))]


def _measure_side(data: LoadData, variant: int) -> SideMeasure:
    trial, source = data.trial, proxy_source(variant)
    spans, seconds = trial.spans(variant), whole_seconds(trial.load_start_s, trial.windows[-1].end_s)
    halves, seconds_measured = _halves(spans), sum(end - start for start, end in spans)
    served = requests.Served(seconds, *halves)
    tally = _tally(data.records[variant], spans, served)

    def cpu_per_request(within: list[Span]) -> float:
        count = served.within(within)
        return data.telemetry.growth(f"{source}.cpu_s", within) / count if count else math.nan

    metrics: dict[Metric, float] = {
        "throughput": served.within(spans) / seconds_measured or math.nan,
        "bytes_per_second": served.within(spans, in_bytes=True) / seconds_measured or math.nan,
        "cpu_per_request": cpu_per_request(spans),
    }
    metrics |= zip(LATENCIES, _latency_figures(*tally.latencies_s), strict=True)
    metrics |= zip(RAW_LATENCIES, _latency_figures(*tally.raw_latencies_s), strict=True)

    timeline = Timeline.of(variant, np.diff(served.by(seconds)), data.telemetry, seconds)
    # Only its own warm-up is classified: the quota that follows changes the cost of a request.
    warm_s = math.floor(trial.proxies[variant].warm_end_s - trial.load_start_s)
    first, second = map(cpu_per_request, halves)
    return SideMeasure(
        metrics=metrics,
        percentiles_s=tally.latencies_s[1],
        attempts=tally.attempts,
        reconnects=tally.reconnects,
        errors=tally.errors,
        other_errors=tally.all_errors - tally.errors,
        timeline=timeline,
        memory_bytes=data.telemetry.at(f"{source}.memory_bytes", seconds[:-1]),
        descriptors=data.telemetry.at(f"{source}.descriptors", seconds[:-1]),
        curve=classify(timeline.cost_s[:warm_s]),
        # A frozen proxy may have used no CPU time in a whole half.
        drift=second / first if first else math.nan,
        kinds=tally.census.measure(data.records[variant], spans, metrics),
    )


def _usage(data: LoadData, sources: list[str], spans: list[Span]) -> dict[str, float]:
    telemetry = data.telemetry

    def total(counter: str) -> float:
        return sum(telemetry.rate(f"{source}.{counter}", spans) for source in sources)

    return {
        "cores": total("cpu_s"),
        "throttled_share": total("throttled_periods") / max(total("periods"), 1e-9),
        "memory_bytes": sum(telemetry.peak(f"{source}.memory_bytes") for source in sources),
        "descriptors": sum(telemetry.peak(f"{source}.descriptors") for source in sources),
    } | {f"{counter}_per_s": total(counter) for counter in COUNTERS}


def _host(
    data: LoadData, cell: Cell, spans: list[Span], of_hosts: dict[str, dict[str, float]]
) -> dict[str, float]:
    telemetry = data.telemetry
    steal, other = hosts.disturbance(telemetry, cell, spans)
    return {
        "steal_share": steal,
        # The lab's other trials would count too.
        "other_load_share": math.nan if data.trial.parallel else other,
        "disk_busy_share": hosts.disk_busy_share(telemetry, of_hosts, spans),
        "runner_cores": telemetry.rate("host.runner_cpu_s", spans),
        "memcached_gets_per_s": telemetry.rate("cache.cmd_get", spans),
        "memcached_misses_per_s": telemetry.rate("cache.get_misses", spans),
        "memcached_connections": telemetry.peak("cache.curr_connections"),
    }


def measure_trial(data: LoadData, cell: Cell) -> TrialMeasure:
    trial, variants = data.trial, range(len(cell.variants))
    spans = [(window.start_s, window.end_s) for window in trial.windows]
    usage = {proxy_source(v): _usage(data, [proxy_source(v)], trial.spans(v)) for v in variants}
    usage |= {tier: _usage(data, data.telemetry.sources(tier), spans) for tier in support_tiers(cell)}
    of_hosts, warming = hosts.figures(data.telemetry, cell, spans), (trial.ramp_end_s, trial.warm_end_s)
    unlimited = hosts.figures(data.telemetry, cell, [warming]) if warming[0] < warming[1] else {}
    return TrialMeasure(
        trial=trial,
        sides=[_measure_side(data, variant) for variant in variants],
        pressure=pressure(data.telemetry, trial.windows, cell, trial.quota),
        usage=usage,
        host=_host(data, cell, spans, of_hosts),
        hosts=of_hosts,
        free_link=hosts.worst(unlimited, "link_share"),
        stalls=tuple(find_stalls(data.telemetry, trial, [variant.name for variant in cell.variants])),
    )
