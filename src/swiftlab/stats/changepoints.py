"""Classifies a series of costs: did it warm up, slow down, stay flat or never settle?

The classes follow Barrett, Bolz-Tereick, Killick, Mount and Tratt, "Virtual Machine Warmup Blows Hot
and Cold" (2017): PELT changepoints cut the series into segments, and each is compared with the last.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import ruptures

from swiftlab.model.records import Floats
from swiftlab.model.summary import Shape

MIN_POINTS = 8
# A segment spans this share of the series or more, so that a passing stall is not a level.
SEGMENT_SHARE = 0.1
# Segments this close to the last one count as the same level. The tolerance is wide because the host's own
# changes of speed are in the series too. A finer check looks for drift while measuring.
TOLERANCE = 0.25
# The last level must have held for this share of the series.
STEADY_SHARE = 0.25
PENALTY = 3
# The search's time grows with the square of the points, so a longer series is averaged down to this many.
MAX_POINTS = 3600


@dataclass(frozen=True)
class Curve:
    """The shape of a series, and the index from which it stays at its last level."""

    shape: Shape
    steady_from: int | None = None


def _levels(logs: Floats) -> list[tuple[int, float]]:
    """Each segment's end and median."""
    firsts = np.arange(0, len(logs), math.ceil(len(logs) / MAX_POINTS))
    edges = np.append(firsts, len(logs))
    points = np.add.reduceat(logs, firsts) / np.diff(edges)
    # The median step between neighbours measures noise without counting the changes themselves.
    noise = max(float(np.median(np.abs(np.diff(points)))) / (0.6745 * math.sqrt(2)), 0.005)
    shortest = max(3, round(SEGMENT_SHARE * len(points)))
    search = ruptures.KernelCPD(kernel="linear", min_size=shortest).fit(points / noise)
    ends: list[int] = edges[search.predict(pen=PENALTY * math.log(len(points)))].tolist()
    return [(end, float(np.median(logs[start:end]))) for start, end in itertools.pairwise([0, *ends])]


def _trend(logs: Floats) -> float:
    """The change from end to end, by the medians of the two halves. Segments would miss a steady slope."""
    half = len(logs) // 2
    return float(np.median(logs[-half:]) - np.median(logs[:half])) * len(logs) / (len(logs) - half)


def classify(cost: Floats) -> Curve:
    known = np.flatnonzero(np.isfinite(cost))
    if len(known) < MIN_POINTS:
        return Curve("too short")
    logs = np.log(cost[known])
    levels, limit = _levels(logs), math.log1p(TOLERANCE)
    final = levels[-1][1]
    different = [(end, level) for end, level in levels if abs(level - final) > limit]
    steady_from = different[-1][0] if different else 0
    if steady_from > (1 - STEADY_SHARE) * len(logs) or abs(_trend(logs[steady_from:])) > limit:
        return Curve("no steady state")
    if not different:
        return Curve("flat", 0)
    slower = any(level < final for _, level in different)
    return Curve("slowdown" if slower else "warm-up", int(known[steady_from]))
