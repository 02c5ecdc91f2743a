"""Warm-up, judged by CPU per request, which shows the JIT's progress even while storage is the limit."""

import math
from dataclasses import dataclass

import numpy as np

from swiftlab.analysis.requests import SHORTEST_NS, Served
from swiftlab.model.records import Floats, Requests, chunks
from swiftlab.model.saved import Telemetry, proxy_source

CATCH_UP_POINTS = 7


def whole_seconds(start_s: float, end_s: float) -> Floats:
    """The edges of the whole seconds from `start_s` that end by `end_s`."""
    return start_s + np.arange(math.floor(end_s - start_s) + 1, dtype=np.float64)


@dataclass(frozen=True)
class Timeline:
    """One proxy in each whole second since the load began."""

    served: Floats
    cpu_s: Floats

    @classmethod
    def of(cls, variant: int, served: Floats, telemetry: Telemetry, seconds: Floats) -> "Timeline":
        """Sets the proxy's CPU time beside the requests `served` between each two of the `seconds`."""
        column = f"{proxy_source(variant)}.cpu_s"
        # An existing cluster shows no CPU time, so its cost is the time between its answers.
        cpu_s = telemetry.at(column, seconds) if column in telemetry.columns else seconds
        return cls(served, np.diff(cpu_s))

    @property
    def cost_s(self) -> Floats:
        """CPU per request, NaN for a second with next to no work."""
        busy = (self.served > 0.05 * np.median(self.served[self.served > 1e-3].tolist() or [1])) & (
            self.cpu_s > 0
        )
        return np.divide(self.cpu_s, self.served, out=np.full_like(self.cpu_s, np.nan), where=busy)


class Watch:
    """Follows one proxy's warm-up while it runs, with a count for each second. No record is read twice."""

    def __init__(self, variant: int, start_s: float) -> None:
        self._variant, self.start_s = variant, start_s
        self._served = np.zeros(0)
        self.seen = 0

    def _reach(self, seconds: int) -> None:
        self._served = np.pad(self._served, (0, max(0, seconds - len(self._served))))

    def add(self, records: Requests) -> None:
        """Counts the records that follow those `seen` so far."""
        for chunk in chunks(records):
            first = max(0, math.floor(chunk["start_ns"].min() / 1e9 - self.start_s))
            last = max(first, math.ceil((chunk["end_ns"].max() + SHORTEST_NS) / 1e9 - self.start_s))
            seconds = self.start_s + np.arange(first, last + 1, dtype=np.float64)
            served = Served(seconds)
            served.add(chunk)
            self._reach(last)
            self._served[first:last] += np.diff(served.by(seconds))
            self.seen += len(chunk)

    def timeline(self, telemetry: Telemetry, end_s: float) -> Timeline:
        seconds = whole_seconds(self.start_s, max(end_s, self.start_s))
        self._reach(len(seconds))
        return Timeline.of(self._variant, self._served[: len(seconds) - 1].copy(), telemetry, seconds)


def payback_second(variant: Timeline, baseline_cost_s: float) -> int | None:
    """The second from which the variant has used less CPU in all than the baseline would for its requests."""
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
