"""Seeded simulations: each kind of 95% interval that the lab prints covers the truth about that often.

The two arms differ in noise, as CPython and PyPy do. A method that is conservative by design may cover more,
and must then also show that it narrows enough to decide something.
"""

import math

import numpy as np
import pytest
from support.synthetic import plan_from

from swiftlab.analysis import leaks
from swiftlab.analysis.claims import ours
from swiftlab.analysis.findings import Findings
from swiftlab.model.claim import Part
from swiftlab.model.summary import Comparison, Reading
from swiftlab.stats import intervals

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "long tails": lambda rng, n: rng.laplace(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "slow spells": lambda rng, n: rng.normal(size=n) + 6 * (rng.random(n) < 0.3),
}


def coverage(interval, truth, repeats=3000):
    return np.mean([low <= truth <= high for *_, low, high in (interval() for _ in range(repeats))])


def rates(rng, trials, solo=False):
    """Mean rates of a JIT and of a steadier baseline over 12 slices, on a host that drifts and stalls."""
    shape = trials, 12
    host = np.exp(np.cumsum(rng.normal(0, 0.03, shape)).reshape(shape) % 0.5)
    host *= np.where(rng.random(shape) < 0.03, rng.uniform(0.3, 0.8, shape), 1)
    base = host * np.exp(rng.normal(0, 0.008, (trials, 1)) + rng.normal(0, 0.01, shape))
    jit = 2.2 * host * np.exp(rng.normal(0, 0.025, (trials, 1)) + rng.normal(0, 0.04, shape))
    # Major collections dent its rate, and now and then a start compiles badly.
    jit *= np.where(rng.random(shape) < 0.15, 0.8, 1) * np.where(rng.random((trials, 1)) < 0.03, 0.9, 1)
    mine = rng.integers(2, size=(trials, 3)).repeat(4, axis=1) == np.tile([0, 1, 1, 0], 3)
    return jit.mean(axis=1, where=mine if solo else True), base.mean(axis=1, where=~mine if solo else True)


def true_ratio(solo=False):
    return intervals.estimate(*rates(np.random.default_rng(0), 100_000, solo)).ratio


@pytest.mark.parametrize("solo", [False, True])
@pytest.mark.parametrize("trials", [3, 4, 8, 24])
def test_a_ratio(trials, solo):
    rng = np.random.default_rng(trials)
    found = coverage(
        lambda: intervals.estimate(*rates(rng, trials, solo), 0.001).interval(), true_ratio(solo)
    )
    assert 0.93 <= found <= 0.97


def comparison(users, ratio, low, high, trial_ratios):
    known = {"cell": {"users": users}, "baseline": "a", "variant": "b", "metric": "throughput", "errors": 0}
    known |= {"bottleneck": "proxy", "verdict": "better", "trials": len(trial_ratios)}
    return Comparison(ratio=ratio, low=low, high=high, trial_ratios=trial_ratios, **known)


def claimed(plan, comparisons=(), readings=(), **keys):
    findings = Findings(comparisons, readings, lock_outs=plan.study == "errors")
    found = ours.find(Part(variant="b", claimed=1, **keys), findings, plan.stopping.level)
    return found.low, found.high


@pytest.mark.parametrize("against", [False, True])
def test_a_claim_over_cells_that_share_their_starts(tmp_path, against):
    rng, plan = np.random.default_rng(1), plan_from(tmp_path)
    keys = {"cell": {"users": 2}, "against": {"users": 1}} if against else {}

    def interval():
        starts = rng.normal(0, 0.03, 4)
        cells = [
            (1, 2 * np.exp(starts + rng.normal(0, 0.01, 4))),
            (2, 3 * np.exp(starts + rng.normal(0, 0.04, 4))),
        ]
        return claimed(plan, [comparison(users, 1, 1, 1, list(each)) for users, each in cells], **keys)

    assert 0.93 <= coverage(interval, 1.5 if against else math.sqrt(6)) <= 0.97


@pytest.mark.parametrize("trials", [3, 6])
@pytest.mark.parametrize(("samples", "between_starts"), [(1200, 0.05), (6000, 0.15)])
def test_a_profiles_share(trials, samples, between_starts):
    rng = np.random.default_rng(trials)

    def interval():
        return intervals.mean_interval(
            rng.binomial(samples, 0.05 * rng.normal(1, between_starts, trials)) / samples
        )

    assert 0.93 <= coverage(interval, 0.05) <= 0.97


@pytest.mark.parametrize("trials", [3, 4, 6])
@pytest.mark.parametrize("noise", [0.1, 0.4])
def test_a_warm_ups_length(trials, noise):
    rng = np.random.default_rng(trials)
    found = coverage(
        lambda: intervals.skewed_mean_interval(rng.lognormal(3, noise, trials)), math.exp(3 + noise**2 / 2)
    )
    assert 0.93 <= found <= 0.97


def kept(rng, trials, chance, most):
    """The share of each window that was served. A lasting lock-out sets in within the first `most` of it."""
    return np.where(rng.random(trials) < chance, rng.uniform(0, most, trials), 1)


def mean_kept(chance, most):
    return 1 - chance + chance * most / 2


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(intervals, "DRAWS", 2000)


@pytest.mark.usefixtures("few_draws")
@pytest.mark.parametrize("trials", [2, 4, 12])
@pytest.mark.parametrize(
    ("chances", "most"), [((0, 0), 0), ((0.25, 0), 0), ((0, 0.25), 0), ((0.25, 0.25), 1), ((0.05, 0.75), 0.4)]
)
def test_rates_with_lock_outs(trials, chances, most):
    rng = np.random.default_rng(trials)
    means = [rate * mean_kept(chance, most) for rate, chance in zip((100, 50), chances, strict=True)]

    def arms():
        return [
            np.maximum(rate * rng.normal(1, noise, trials) * kept(rng, trials, chance, most), 0.04)
            for rate, noise, chance in zip((100, 50), (0.06, 0.02), chances, strict=True)
        ]

    def mean_rate():
        both = arms()
        return intervals.bounded_mean_interval(both[0], intervals.ceiling(*both))

    assert coverage(lambda: intervals.ratio_with_zeros(*arms()), means[0] / means[1], 300) >= 0.93
    assert coverage(mean_rate, means[0], 300) >= 0.93


def test_rates_with_lock_outs_are_told_apart_given_trials_enough():
    assert intervals.ratio_with_zeros([200] * 4, [0.1] * 4)[1] > 1
    assert intervals.ratio_with_zeros([100, 100, 100, 0.04] * 10, [50] * 40)[1] > 1


@pytest.mark.usefixtures("few_draws")
@pytest.mark.parametrize("trials", [4, 12])
def test_shares_of_failures_and_their_difference_between_cells(tmp_path, trials):
    rng, plan = np.random.default_rng(trials), plan_from(tmp_path).model_copy(update={"study": "errors"})

    def failures(users, chance):
        values = list(1 - kept(rng, trials, chance, 0.3))
        value, low, high = intervals.bounded_mean_interval(values, 1)
        known = {"cell": {"users": users}, "variant": "b", "figure": "error_share", "trial_values": values}
        return Reading(value=value, low=low, high=high, **known)

    def one():
        found = failures(1, 0.25)
        return found.low, found.high

    def difference():
        keys = {"metric": "error_share", "cell": {"users": 2}, "against": {"users": 1}}
        return claimed(plan, readings=[failures(1, 0.05), failures(2, 0.25)], **keys)

    assert coverage(one, 1 - mean_kept(0.25, 0.3), 400) >= 0.93
    assert coverage(difference, mean_kept(0.05, 0.3) - mean_kept(0.25, 0.3), 400) >= 0.93


@pytest.mark.usefixtures("few_draws")
def test_a_claim_over_cells_with_lock_outs(tmp_path):
    rng, plan = np.random.default_rng(1), plan_from(tmp_path).model_copy(update={"study": "errors"})

    def cell(users, chance):
        good, base = 100 * rng.normal(1, 0.06, 4), np.maximum(50 * kept(rng, 4, chance, 0), 0.04)
        return comparison(users, *intervals.ratio_with_zeros(good, base), list(good / base))

    keys = {"cell": {"users": 2}, "against": {"users": 1}}
    assert coverage(lambda: claimed(plan, [cell(1, 0), cell(2, 0.25)], **keys), 1 / 0.75, 300) >= 0.93


@pytest.mark.parametrize("count", [10, 30])
@pytest.mark.parametrize("noise", NOISES)
def test_a_spread(count, noise):
    rng = np.random.default_rng(1)
    truth = np.median(np.abs(intervals.deviations(1 + 0.01 * NOISES[noise](rng, 200_000))))
    assert coverage(lambda: intervals.spread(1 + 0.01 * NOISES[noise](rng, count)), truth, 1000) >= 0.93
    assert intervals.spread(1 + 0.01 * NOISES[noise](rng, 1000))[2] < 1.4 * truth


@pytest.mark.parametrize("count", [10, 30])
@pytest.mark.parametrize("noise", NOISES)
def test_a_ratio_of_spreads(count, noise):
    rng = np.random.default_rng(1)

    def arms(size):
        return 5 + 0.01 * rng.normal(size=size), 1 + 0.02 * NOISES[noise](rng, size)

    gaps = [np.exp(np.log(np.abs(np.diff(intervals.deviations(arm)))).mean()) for arm in arms(200_000)]
    assert 0.93 <= coverage(lambda: intervals.spread_ratio(*arms(count)), gaps[0] / gaps[1], 1000) <= 0.99


@pytest.mark.parametrize("garbage_mb", [0, 150], ids=["counted references", "a collected heap"])
def test_a_leaks_pace(garbage_mb):
    rng, served = np.random.default_rng(1), np.arange(240) * 60.0

    def interval():
        garbage = garbage_mb * ((np.arange(240) / rng.uniform(7, 11) + rng.random()) % 1)
        found = leaks.trend("memory", served, (300 + garbage + rng.normal(0, 0.5, 240)) * 1e6 + 2000 * served)
        return found.low, found.high

    assert coverage(interval, 2000, 400) >= 0.93
