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

from swiftlab.analysis.requests import served_by
from swiftlab.records import Floats, Records
from swiftlab.saved import Telemetry, proxy_source

Shape = Literal["flat", "warm-up", "slowdown", "no steady state", "too short"]
MIN_POINTS = 8
# A segment spans this share of the series or more, so that a passing stall is not a level.
SEGMENT_SHARE = 0.1
# Segments this close to the last one count as the same level. Wide, since the host's own changes of
# speed are in the series too; the check for drift while measuring is the fine one.
TOLERANCE = 0.25
# The last level must have held for this share of the series.
STEADY_SHARE = 0.25
PENALTY = 3
CATCH_UP_POINTS = 7


@dataclass(frozen=True)
class Curve:
    shape: Shape
    steady_from: int | None = None


@dataclass(frozen=True)
class Timeline:
    """One proxy in each whole second since the load began."""

    served: Floats
    cpu_s: Floats

    @classmethod
    def of(
        cls, variant: int, records: Records, telemetry: Telemetry, start_s: float, end_s: float
    ) -> "Timeline":
        seconds = start_s + np.arange(math.floor(end_s - start_s) + 1)
        column = f"{proxy_source(variant)}.cpu_s"
        # An existing cluster shows no CPU time, so its cost is the time between its answers.
        cpu_s = telemetry.at(column, seconds) if column in telemetry.columns else seconds
        return cls(np.diff(served_by(records, seconds)), np.diff(cpu_s))

    @property
    def cost_s(self) -> Floats:
        """CPU per request, NaN for a second with next to no work."""
        busy = (self.served > 0.05 * np.median(self.served[self.served > 1e-3].tolist() or [1])) & (
            self.cpu_s > 0
        )
        return np.divide(self.cpu_s, self.served, out=np.full_like(self.cpu_s, np.nan), where=busy)


def _levels(logs: Floats) -> list[tuple[int, float]]:
    """Each segment's end and median."""
    # The median step between neighbours measures noise without counting the changes themselves.
    noise = max(float(np.median(np.abs(np.diff(logs)))) / (0.6745 * math.sqrt(2)), 0.005)
    shortest = max(3, round(SEGMENT_SHARE * len(logs)))
    search = ruptures.KernelCPD(kernel="linear", min_size=shortest).fit(logs / noise)
    ends: list[int] = search.predict(pen=PENALTY * math.log(len(logs)))
    return [(end, float(np.median(logs[start:end]))) for start, end in itertools.pairwise([0, *ends])]


def _trend(logs: Floats) -> float:
    """The change from end to end, by the medians of the two halves. Segments hide a steady slope."""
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


def payback_second(variant: Timeline, baseline_cost_s: float) -> int | None:
    """From when the variant has used less CPU in all than the baseline needs for as many requests."""
    saved = np.cumsum(variant.served * baseline_cost_s - variant.cpu_s)
    behind = np.flatnonzero(saved <= 0)
    second = int(behind[-1]) + 2 if len(behind) else 1
    return second if second <= len(saved) else None


@dataclass(frozen=True)
class ColdStart:
    """A warm-up on the clocks of one worker, which owe nothing to how it shared its core or waited.

    `cpu_s` and `requests` are totals at the start of each second, and at the end of the last.
    """

    cpu_s: Floats
    requests: Floats
    gain: Floats

    @classmethod
    def of(cls, timeline: Timeline, seconds: int, baseline_cost_s: float, workers: int) -> "ColdStart":
        cpu_s, requests = (np.cumsum([0, *x[:seconds]]) / workers for x in (timeline.cpu_s, timeline.served))
        return cls(cpu_s, requests, baseline_cost_s / timeline.cost_s[:seconds])

    def catches_up(self) -> int | None:
        """The first second from which it mostly matches the baseline. One lucky second does not count."""
        ahead = self.gain >= 1
        starts = range(len(ahead) - CATCH_UP_POINTS + 1)
        return next((s for s in starts if ahead[s] and ahead[s : s + CATCH_UP_POINTS].mean() > 0.5), None)

    def spent(self, second: int | None) -> tuple[float, float]:
        return (math.nan, math.nan) if second is None else (self.cpu_s[second], self.requests[second])
