"""The interval on a ratio, and the verdict that it supports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

Verdict = Literal["better", "worse", "same", "inconclusive", "invalid"]
MAX_TRIALS = 1000
# With fewer, an interval on a spread covers the truth too seldom.
SPREAD_TRIALS = 10


@dataclass(frozen=True)
class Estimate:
    """Of variant over baseline. `spread` is the standard deviation of the trials' log-ratios."""

    ratio: float
    spread: float
    trials: int

    def interval(self, trials: int | None = None) -> tuple[float, float]:
        count = trials or self.trials
        reach = float(stdtrit(count - 1, 0.975)) * self.spread / math.sqrt(count)
        return self.ratio * math.exp(-reach), self.ratio * math.exp(reach)


def estimate(variant: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """Student's t on paired log-ratios, one pair for each fresh start. Needs two pairs or more.

    Pairing cancels whatever the host did to both sides. Seconds within a trial are not replicates:
    they share one process start and its offset.
    """
    logs = np.log(variant) - np.log(baseline)
    return Estimate(math.exp(logs.mean()), float(logs.std(ddof=1)), len(logs))


def judge(low: float, high: float, margin: float, higher_is_better: bool) -> Verdict:
    # "Same" comes first: a difference can be certain and still too small to matter.
    if low >= 1 / (1 + margin) and high <= 1 + margin:
        return "same"
    if low <= 1 <= high:
        return "inconclusive"
    return "better" if (low > 1) == higher_is_better else "worse"


def trials_to_settle(found: Estimate, margin: float) -> int | None:
    """The count that would give a verdict, if the ratio and the spread stayed as they are."""
    counts = range(found.trials + 1, MAX_TRIALS + 1)
    return next((n for n in counts if judge(*found.interval(n), margin, True) != "inconclusive"), None)


def mean_interval(values: Sequence[float]) -> tuple[float, float | None, float | None]:
    """The mean of one value for each trial, with Student's 95% interval if there are two or more."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return mean, None, None
    reach = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(len(values))
    return mean, mean - reach, mean + reach


def deviations(values: Sequence[float]) -> list[float]:
    """Each value's distance from the median, as a signed share of it."""
    return [float(share) for share in np.divide(values, np.median(values)) - 1]


def _log_spread(values: Sequence[float]) -> tuple[float, float]:
    """The logarithm of the mean absolute deviation, and its variance. Not all values may be equal.

    From Bonett and Seier, "Confidence Intervals for Mean Absolute Deviations" (2003). Unlike the F
    test, it holds up under the long tails that timings have.
    """
    shares, count = np.array(deviations(values)), len(values)
    spread = float(np.abs(shares).mean())
    variance = ((shares.mean() / spread) ** 2 + shares.var(ddof=1) / spread**2 - 1) / count
    return math.log(spread * count / (count - 1)), float(variance)


def _around(log: float, variance: float, freedom: int) -> tuple[float, float, float]:
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return math.exp(log), math.exp(log - reach), math.exp(log + reach)


def spread(values: Sequence[float]) -> tuple[float, float, float]:
    """The mean distance from the median, as a share of it, with its 95% interval."""
    return _around(*_log_spread(values), len(values) - 1)


def spread_ratio(variant: Sequence[float], baseline: Sequence[float]) -> tuple[float, float, float]:
    (ours, our_variance), (theirs, their_variance) = _log_spread(variant), _log_spread(baseline)
    return _around(ours - theirs, our_variance + their_variance, len(variant) - 1)


def has_spread(values: Sequence[float]) -> bool:
    return len(values) >= SPREAD_TRIALS and 0 < min(values) < max(values)


def ratio_with_zeros(variant: Sequence[float], baseline: Sequence[float]) -> tuple[float, float, float]:
    """For rates of which one side may be next to nothing in some trials, where logarithms would explode.

    The interval is on the slower side's share of the faster one's rate, and reaches no lower than the
    least share seen, or a thousandth.
    """
    inverted = sum(variant) > sum(baseline)
    shares = np.divide(baseline, variant) if inverted else np.divide(variant, baseline)
    mean, low, high = mean_interval(shares.tolist())
    assert low is not None and high is not None
    low = max(low, min(float(shares.min()), 0.001))
    return (1 / mean, 1 / high, 1 / low) if inverted else (mean, low, high)
