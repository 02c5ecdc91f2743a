"""Whether a proxy's memory or descriptors grow with the requests that it serves."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import theilslopes

from swiftlab.model.records import Floats

Resource = Literal["memory", "descriptors"]
Verdict = Literal["leak", "no leak", "inconclusive"]
# For each request. Slower growth is beyond what minutes of load can resolve.
LIMITS: dict[Resource, float] = {"memory": 1000, "descriptors": 0.005}
# The least change that can be seen: a page of memory, or one descriptor.
STEPS: dict[Resource, float] = {"memory": 4096, "descriptors": 1}
BLOCKS = 12
# A collector's rhythm makes neighbouring floors alike, so it takes this to cover the truth 95% of the time.
NOMINAL_LEVEL = 0.99
# A JIT and its heap grow for long after warm-up, but by less than this, and ever more slowly.
LEAK_GROWTH = 0.25
LEAK_PACE = 0.5


@dataclass(frozen=True)
class Trend:
    verdict: Verdict
    reason: str
    first: float | None = None
    last: float | None = None
    per_request: float | None = None
    low: float | None = None
    high: float | None = None


def trend(resource: Resource, served: Floats, held: Floats) -> Trend:
    """Judges growth from samples of the requests served so far, and of what the proxy held then."""
    if len(held) < BLOCKS or not np.all(np.isfinite(held)) or served[-1] - served[0] < BLOCKS:
        return Trend("inconclusive", "there are too few samples")
    # Garbage and open requests come and go. What leaks raises the floor beneath them.
    floors = np.array([block.min() for block in np.array_split(held, BLOCKS)])
    requests = np.array([block[0] for block in np.array_split(served, BLOCKS)])
    fit = theilslopes(floors, requests, NOMINAL_LEVEL)
    half, limit = BLOCKS // 2, LIMITS[resource]
    early, late = (theilslopes(floors[part], requests[part]).slope for part in (np.s_[:half], np.s_[half:]))
    step = STEPS[resource] / (served[-1] - served[0])
    low, high = min(fit.low_slope, fit.slope - step), max(fit.high_slope, fit.slope + step)
    figures = [floors[0], floors[-1], fit.slope, low, high]
    if not np.all(np.isfinite([*figures, early, late])):
        return Trend("inconclusive", "the proxy served nothing for long stretches")

    verdict: Verdict = "inconclusive"
    reason = "it varies too much to tell"
    if high < limit and late < limit:
        verdict, reason = "no leak", "any growth is below the limit"
    elif low > limit:
        reason = "it grows, but as little or as fadingly as a heap that is still settling"
        if late > LEAK_PACE * early and floors[-1] > floors[0] * (1 + LEAK_GROWTH):
            verdict, reason = "leak", "it grows with every request, and does not level off"
    return Trend(verdict, reason, *map(float, figures))
