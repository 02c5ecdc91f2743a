"""The names of what the lab measures. A metric is compared as a ratio; a figure stands by itself."""

from typing import Literal, get_args

Study = Literal["speed", "warm-up", "errors", "soak", "checks", "profile"]
Metric = Literal[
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
]

FIGURES: dict[Study, tuple[Figure, ...]] = {
    "speed": (),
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
    ),
}
RATIOS: dict[Study, tuple[Metric, ...]] = {"speed": get_args(Metric), "errors": ("throughput",)}


def is_figure(name: str) -> bool:
    return any(name in figures for figures in FIGURES.values())
