"""The names of what the lab measures. A metric is compared as a ratio; a figure stands by itself."""

from typing import Literal, get_args

Study = Literal["speed", "warm-up", "errors", "soak", "checks", "profile", "workload"]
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
Figure = Literal[
    "slower_s",
    "slower_requests",
    "plateau_s",
    "plateau_requests",
    "good_per_s",
    "scatter",
    "error_share",
    "memcached_timeouts",
    "memcached_lockouts",
    "leaks",
    "failed_checks",
    "interpreter_share",
    "eval_loop_share",
    "kernel_share",
    "socket_share",
    "controller_socket_share",
    "frontend_stall_share",
    "keystone_share",
    "typical_deviation",
    "largest_deviation",
    "instructions_per_add",
    "instructions_per_statement",
]

RATES: tuple[Metric, ...] = ("throughput", "bytes_per_second", "tokens_issued", "tokens_validated")
MEASURES: tuple[Metric, ...] = get_args(Measure)
# The figures that a workload may report. The lab works out its others.
COUNTS: tuple[Figure, ...] = ("instructions_per_add", "instructions_per_statement")
FIGURES: dict[Study, tuple[Figure, ...]] = {
    "speed": ("typical_deviation", "keystone_share"),
    "warm-up": ("slower_s", "slower_requests", "plateau_s", "plateau_requests"),
    "errors": ("good_per_s", "scatter", "error_share", "memcached_timeouts", "memcached_lockouts"),
    "soak": ("leaks",),
    "checks": ("failed_checks",),
    "profile": (
        "interpreter_share",
        "eval_loop_share",
        "kernel_share",
        "socket_share",
        "controller_socket_share",
        "frontend_stall_share",
    ),
    "workload": ("typical_deviation", "largest_deviation", *COUNTS),
}
RATIOS: dict[Study, tuple[Metric, ...]] = {
    "speed": get_args(LoadMetric),
    "errors": ("throughput",),
    "workload": (*MEASURES, "spread"),
}


def is_figure(name: str) -> bool:
    return any(name in figures for figures in FIGURES.values())
