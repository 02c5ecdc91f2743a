"""The 95% intervals that the lab prints, and the verdict that an interval on a ratio supports.

A measurement's *resolution* is the least step that it can show, such as one request among those counted.
A few trials can agree more closely than that by luck, so no interval reaches less far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import quantile_test

from swiftlab.model.records import Floats
from swiftlab.model.stopping import USUAL_LEVEL
from swiftlab.model.summary import Verdict

# An estimate, and the low and high ends of its interval.
Interval = tuple[float, float, float]
MAX_TRIALS = 1000
# With fewer, an interval on a spread covers the truth too seldom.
SPREAD_TRIALS = 10
# Enough that the random weights of `_possible_means` move an interval's ends by about a percent.
DRAWS = 100_000
# How far an unseen trial may exceed the best one seen. All of a few can lie under their mean by chance.
HEADROOM = 1.1


def _reach(deviation: float, count: int, level: float) -> float:
    """Half the width of Student's interval on the mean of `count` values with that standard deviation."""
    return float(stdtrit(count - 1, 1 - level / 2)) * deviation / math.sqrt(count)


@dataclass(frozen=True)
class Estimate:
    """A ratio of variant over baseline.

    `spread` is the standard deviation of the trials' log-ratios, and `resolution` is a share of the ratio.
    """

    ratio: float
    spread: float
    trials: int
    resolution: float = 0
    level: float = USUAL_LEVEL

    def interval(self, trials: int | None = None) -> tuple[float, float]:
        reach = max(_reach(self.spread, trials or self.trials, self.level), math.log1p(self.resolution))
        return self.ratio * math.exp(-reach), self.ratio * math.exp(reach)


def estimate(
    variant: Sequence[float], baseline: Sequence[float], resolution: float = 0, level: float = USUAL_LEVEL
) -> Estimate:
    """Student's t on paired log-ratios, one pair for each fresh start. Needs two pairs or more.

    Pairing cancels whatever the host did to both sides. Seconds within a trial are not replicates:
    they share one process start and its offset.
    """
    logs = np.log(variant) - np.log(baseline)
    return Estimate(math.exp(logs.mean()), float(logs.std(ddof=1)), len(logs), resolution, level)


def judge(low: float, high: float, margin: float, higher_is_better: bool) -> Verdict:
    """The verdict that an interval on a ratio supports."""
    # "Same" comes first: a difference can be certain and still too small to matter.
    if low >= 1 / (1 + margin) and high <= 1 + margin:
        return "same"
    if low <= 1 <= high:
        return "inconclusive"
    return "better" if (low > 1) == higher_is_better else "worse"


def trials_to_settle(found: Estimate, margin: float) -> int | None:
    """How many trials would give a verdict, if the ratio and the spread stayed as they are."""
    counts = range(found.trials + 1, MAX_TRIALS + 1)
    return next((n for n in counts if judge(*found.interval(n), margin, True) != "inconclusive"), None)


def mean_interval(values: Sequence[float], resolution: float = 0, level: float = USUAL_LEVEL) -> Interval:
    """The mean of two or more trials' values, with Student's interval. `resolution` is in their unit."""
    mean, reach = float(np.mean(values)), _reach(float(np.std(values, ddof=1)), len(values), level)
    return mean, mean - max(reach, resolution), mean + max(reach, resolution)


def skewed_mean_interval(values: Sequence[float]) -> Interval:
    """The mean of durations, with an interval that is even on a log scale to allow for their long tail."""
    mean, _, high = mean_interval(values)
    factor = math.exp((high - mean) / mean) if mean else 1
    return mean, mean / factor, mean * factor


def _possible_means(values: Sequence[float], extreme: float, seed: int) -> Floats:
    """Random weightings of the values and of one more, as extreme as an unseen trial could be.

    Their quantiles bound the mean whatever the distribution's shape: see Gaffke, "Three Test Statistics for
    a Nonparametric One-Sided Hypothesis on the Mean of a Nonnegative Variable" (2005). For values that are
    all or nothing, this is Clopper and Pearson's interval.
    """
    rng, sums, totals = np.random.default_rng(seed), np.zeros(DRAWS), np.zeros(DRAWS)
    for value in extreme, *sorted(values):
        weights = rng.standard_exponential(DRAWS)
        sums += weights * value
        totals += weights
    return sums / totals


def bounded_mean_interval(values: Sequence[float], most: float) -> Interval:
    """The mean of values from 0 to `most`, with an interval that holds even if trials lie at the ends."""
    low = np.quantile(_possible_means(values, 0, seed=0), 0.025)
    high = np.quantile(_possible_means(values, most, seed=0), 0.975)
    return float(np.mean(values)), float(low), float(high)


def ceiling(*variants: Sequence[float]) -> float:
    """An upper limit for a rate or count that has no natural one: a little over the best of all trials."""
    return HEADROOM * max(map(max, variants))


def ratio_with_zeros(variant: Sequence[float], baseline: Sequence[float]) -> Interval:
    """The ratio of two mean rates, where a lock-out can take a trial's rate down to next to nothing.

    A few trials often meet no lock-out though lock-outs are common, so Student's interval would be far too
    narrow. This one allows for those that were not seen. It combines each side's bounds as in Fay, Proschan
    and Brittain, "Combining One-Sample Confidence Procedures for Inference in the Two-Sample Case" (2015).
    """
    most = ceiling(variant, baseline)
    lows = _possible_means(variant, 0, seed=0) / _possible_means(baseline, most, seed=1)
    highs = _possible_means(variant, most, seed=1) / _possible_means(baseline, 0, seed=0)
    ratio = float(np.mean(variant) / np.mean(baseline))
    return ratio, float(np.quantile(lows, 0.025)), float(np.quantile(highs, 0.975))


def weighted_sum(terms: Sequence[tuple[float, Interval]]) -> Interval:
    """Adds independent estimates, each times its weight, whose intervals may be lopsided.

    See Zou and Donner, "Construction of Confidence Limits about Effect Measures" (2008).
    """
    total = sum(weight * value for weight, (value, _, _) in terms)
    reaches = [sorted((w * (low - value), w * (high - value))) for w, (value, low, high) in terms]
    down, up = (math.hypot(*side) for side in zip(*reaches, strict=True))
    return total, total - down, total + up


def deviations(values: Sequence[float]) -> list[float]:
    """Each value's distance from the median, as a signed share of it."""
    return [float(share) for share in np.divide(values, np.median(values)) - 1]


@cache
def _sign_test_ranks(count: int) -> tuple[int, int]:
    """Which two of `count` sorted values bound their median, with 95% confidence. It takes six or more."""
    # SciPy's type stubs take the interval for one number.
    ranks: Any = quantile_test(np.arange(count)).confidence_interval(0.95)
    return int(ranks.low), int(ranks.high)


def spread(values: Sequence[float], resolution: float = 0) -> Interval:
    """The median distance from the median, as a share of it, with the sign test's interval.

    Where the values are skewed, the distances depend on where the median is. So the interval takes in those
    of every centre within a standard error of it.
    """
    shares, count = np.array(deviations(values)), len(values)
    centres = np.quantile(shares, 0.5 + np.linspace(-0.5, 0.5, 9) / math.sqrt(count))
    # The nearest value is left out, since it only marks where the centre is.
    distances = np.sort(np.abs(np.subtract.outer(centres, shares)))[:, 1:]
    low_rank, high_rank = _sign_test_ranks(count - 1)
    typical = float(np.median(np.sort(np.abs(shares))[1:]))
    low = min(float(distances[:, low_rank].min()), max(0, typical - resolution))
    return typical, low, max(float(distances[:, high_rank].max()), typical + resolution)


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


def spread_ratio(variant: Sequence[float], baseline: Sequence[float]) -> Interval:
    """The ratio of two sides' typical gaps, with its interval."""
    (ours, our_variance), (theirs, their_variance) = _log_gap(variant), _log_gap(baseline)
    # One side's degrees of freedom, since nearly all of the variance may be that side's.
    reach = float(stdtrit(len(variant) - 1, 0.975)) * math.sqrt(our_variance + their_variance)
    return math.exp(ours - theirs), math.exp(ours - theirs - reach), math.exp(ours - theirs + reach)


def has_spread(values: Sequence[float]) -> bool:
    """Whether the values are enough, and differ enough, for their spread to be judged."""
    return len(values) >= SPREAD_TRIALS and min(values) > 0 and spread(values)[0] > 0
