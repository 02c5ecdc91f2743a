"""The names of what the lab measures. A metric is compared as a ratio; a figure stands by itself."""

from typing import Literal, get_args

LoadMetric = Literal[
    "throughput",
    "bytes_per_second",
    "cpu_per_request",
    "latency_mean",
    "latency_p50",
    "latency_p90",
    "latency_p99",
    "raw_latency_mean",
    "raw_latency_p50",
    "raw_latency_p90",
    "raw_latency_p99",
]
# What a workload may report, in the order of the report.
Measure = Literal[
    "tokens_issued",
    "tokens_validated",
    "throughput",
    "wall_time",
    "user_time",
    "system_time",
    "context_switches",
    "sender_cpu_per_kb",
    "receiver_cpu_per_kb",
    "bytes_per_second",
    "cpu_per_request",
]
Metric = Literal[LoadMetric, Measure, "spread"]
# Each study names its own figures.
Figure = str

RATES: tuple[Metric, ...] = ("throughput", "bytes_per_second", "tokens_issued", "tokens_validated")
MEASURES: tuple[Metric, ...] = get_args(Measure)
# The figures that a workload may report. The lab works out its others.
COUNTS: tuple[Figure, ...] = ("instructions_per_add", "instructions_per_statement")


def is_figure(name: str) -> bool:
    return name not in get_args(Metric)
