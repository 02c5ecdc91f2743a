"""Intervals that keep their confidence although they are looked at after every trial.

Each look uses Student's t at one lower level, as in Pocock, "Group Sequential Methods in the Design and
Analysis of Clinical Trials" (1977). His tables take the variance as known, which a few trials do not
allow, so the level is found by a seeded simulation of the very looks that a plan can have.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import stdtrit

from swiftlab.model.records import Floats

# The simulated chance of a miss is then within about a twentieth of itself.
RUNS = 20_000
# Later looks change the level by less than the simulation can tell.
MOST_LOOKS = 100
BISECTIONS = 9
LOWEST_SHARE = 0.02
# The widths that may be asked for, in standard deviations of a trial. The worst of them decides.
WIDTHS = np.geomspace(0.4, 3, 7)


def _looks(least: int, most: int) -> tuple[Floats, Floats, Floats]:
    """The degrees of freedom of each look, and each simulated run's error and standard error at it."""
    count = min(most, least + MOST_LOOKS)
    draws, counts = np.random.default_rng(0).standard_normal((RUNS, count)), np.arange(least, count + 1.0)
    means, squares = (np.cumsum(values, axis=1)[:, least - 1 :] / counts for values in (draws, draws**2))
    return counts - 1, np.abs(means), np.sqrt((squares - means**2) / (counts - 1))


def _highest_level(misses: Callable[[float], float], chance: float) -> float:
    low, high = chance * LOWEST_SHARE, chance
    for _ in range(BISECTIONS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if misses(middle) <= chance else (low, middle)
    return float(f"{low:.3g}")


@cache
def level_for_any_stop(least: int, most: int, chance: float) -> float:
    """The level at which any of the looks' intervals misses with that chance, so a run may stop at will.

    These are the repeated confidence intervals of Jennison and Turnbull, "Interim Analyses" (1989).
    """
    if least >= most:
        return chance
    degrees, errors, steps = _looks(least, most)
    return _highest_level(
        lambda level: (errors > steps * stdtrit(degrees, 1 - level / 2)).any(axis=1).mean(), chance
    )


@cache
def level_for_narrow_stop(least: int, most: int, chance: float) -> float:
    """The level for a run that stops once its interval is narrow enough, wherever that interval lies.

    Such a run tends to stop when its trials agree by luck, which costs far less than stopping on a verdict.
    """
    if least >= most:
        return chance
    degrees, errors, steps = _looks(least, most)

    def misses(level: float) -> float:
        reaches = steps * stdtrit(degrees, 1 - level / 2)
        missed, runs = errors > reaches, np.arange(RUNS)
        reaches[:, -1] = 0
        return float(max(missed[runs, (reaches <= width).argmax(axis=1)].mean() for width in WIDTHS))

    return _highest_level(misses, chance)


def best_window_s(start_s: float, within: float, between: float) -> float:
    """How long to measure in each trial, to get the narrowest interval for the time.

    `start_s` is what a trial costs before it measures. `within` is the variance of a one-second window, and
    `between` that of starts. See Kalibera and Jones, "Rigorous Benchmarking in Reasonable Time" (2013).
    """
    return math.sqrt(start_s * within / between) if between > 0 else math.inf
