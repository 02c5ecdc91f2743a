"""Warm-up, judged by CPU per request, which shows the JIT's progress even while storage is the limit.

The classes follow Barrett, Bolz-Tereick, Killick, Mount and Tratt, "Virtual Machine Warmup Blows Hot
and Cold" (2017): PELT changepoints cut the series into segments, and each is compared with the last.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import ruptures

from swiftlab.records import Floats

Shape = Literal["flat", "warm-up", "slowdown", "no steady state", "too short"]
MIN_POINTS = 8
MIN_SEGMENT = 2
# Segments this close to the last one count as the same level.
TOLERANCE = 0.10
# The last level must have held for this share of the series.
STEADY_SHARE = 0.25
PENALTY = 3


@dataclass(frozen=True)
class Curve:
    shape: Shape
    steady_from: int | None = None


def _segments(logs: Floats) -> list[tuple[int, int]]:
    # The median step between neighbours measures noise without counting the changes themselves.
    noise = max(float(np.median(np.abs(np.diff(logs)))) / (0.6745 * math.sqrt(2)), 0.005)
    search = ruptures.KernelCPD(kernel="linear", min_size=MIN_SEGMENT).fit(logs / noise)
    ends: list[int] = search.predict(pen=PENALTY * math.log(len(logs)))
    return list(itertools.pairwise([0, *ends]))


def classify(cost: Floats) -> Curve:
    """`cost` is CPU per request at equal steps of time."""
    if len(cost) < MIN_POINTS:
        return Curve("too short")
    logs = np.log(cost)
    # A lone odd second is the host's doing. The first is kept, as warm-up may be that short.
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(logs, 3), axis=1)
    noise = float(np.median(np.abs(np.diff(logs))))
    cleaned = logs.copy()
    odd = np.abs(logs[1:-1] - smooth) > 3 * noise
    cleaned[1:-1][odd] = smooth[odd]

    levels = [(end, float(np.median(cleaned[start:end]))) for start, end in _segments(cleaned)]
    final = levels[-1][1]
    different = [(end, level) for end, level in levels if abs(level - final) > math.log1p(TOLERANCE)]
    if not different:
        return Curve("flat", 0)
    steady_from = different[-1][0]
    if steady_from > (1 - STEADY_SHARE) * len(cost):
        return Curve("no steady state")
    return Curve("slowdown" if any(level < final for _, level in different) else "warm-up", steady_from)


def has_settled(requests: Floats, cpu_s: Floats) -> bool:
    """From running totals, once a second."""
    done, spent = np.diff(requests), np.diff(cpu_s)
    busy = (done > 0) & (spent > 0)
    return classify(spent[busy] / done[busy]).steady_from is not None


def payback(requests: Floats, cpu_s: Floats, base_requests: Floats, base_cpu_s: Floats) -> int | None:
    """The index from which a variant has spent less CPU than the baseline needs for as many requests.

    Beyond the baseline's own count, its last half's cost per request is carried on.
    """
    half = len(base_requests) // 2
    served = base_requests[-1] - base_requests[half]
    if served <= 0:
        return None
    beyond = np.maximum(0, requests - base_requests[-1]) * (base_cpu_s[-1] - base_cpu_s[half]) / served
    behind = np.flatnonzero(cpu_s >= np.interp(requests, base_requests, base_cpu_s) + beyond)
    last = int(behind[-1]) if len(behind) else -1
    return last + 1 if last + 1 < len(requests) else None
