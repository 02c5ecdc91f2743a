"""The interval on a ratio, and the verdict that it supports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, stdtrit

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


def spread(values: Sequence[float]) -> tuple[float, float, float]:
    """The median distance from the median, as a share of it, with the sign test's 95% interval."""
    # The nearest only says where the median is.
    found = np.sort(np.abs(deviations(values)))[1:]
    rank = int(np.sum(bdtr(np.arange(len(found)), len(found), 0.5) <= 0.025)) - 1
    return float(np.median(found)), float(found[rank]), float(found[-1 - rank])


def _log_gap(values: Sequence[float]) -> tuple[float, float]:
    """The mean logarithm of the gap between two trials, and its variance by the jackknife.

    Gaps need no centre, which a skew would make uncertain, and logarithms keep a few disturbed starts
    from deciding the answer, as they would in the F test.
    """
    shares, count = np.array(deviations(values)), len(values)
    gaps = np.abs(np.subtract.outer(shares, shares))
    # A coarse clock makes ties, which count as the least gap that it can show.
    logs = np.log(np.maximum(gaps, gaps[gaps > 0].min()))
    np.fill_diagonal(logs, 0)
    without_each = (logs.sum() - 2 * logs.sum(axis=1)) / ((count - 1) * (count - 2))
    return float(without_each.mean()), float(without_each.var() * (count - 1))


def typical_gap(values: Sequence[float]) -> float:
    """The geometric mean gap between two trials, as a share of the median."""
    return math.exp(_log_gap(values)[0])


def spread_ratio(variant: Sequence[float], baseline: Sequence[float]) -> tuple[float, float, float]:
    (ours, our_variance), (theirs, their_variance) = _log_gap(variant), _log_gap(baseline)
    reach = float(stdtrit(2 * len(variant) - 2, 0.975)) * math.sqrt(our_variance + their_variance)
    return math.exp(ours - theirs), math.exp(ours - theirs - reach), math.exp(ours - theirs + reach)


def has_spread(values: Sequence[float]) -> bool:
    return len(values) >= SPREAD_TRIALS and min(values) > 0 and spread(values)[0] > 0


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
