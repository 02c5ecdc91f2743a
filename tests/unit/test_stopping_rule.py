"""Seeded simulations of the rule for stopping, at the levels that real plans get."""

import numpy as np
import pytest
from scipy.special import stdtrit
from support.synthetic import PAIR, TWO_CPUS, write_experiment

from swiftlab.app.plans import make_plan, with_gate, with_pace
from swiftlab.inputs import catalog
from swiftlab.model.stopping import Pace
from swiftlab.stats import intervals, sequential

RUNS = 6000


def plain(rng, shape):
    return rng.normal(0, 0.015, shape)


def drifting(rng, shape):
    """The host's speed wanders from trial to trial, in all cells alike. A duet cancels all but a fiftieth."""
    host = rng.normal(0, 0.05, (shape[0], *[1] * (len(shape) - 2), shape[-1]))
    return plain(rng, shape) + 0.02 * np.cumsum(host, axis=-1)


def with_outliers(rng, shape):
    """One start in twenty is disturbed, on either side."""
    return plain(rng, shape) + (rng.random(shape) < 0.05) * rng.normal(0, 0.1, shape)


def with_bad_starts(rng, shape):
    """One start in thirty of the variant is a tenth slower. The truth is the mean, which includes those."""
    return plain(rng, shape) - 0.1 * ((rng.random(shape) < 1 / 30) - 1 / 30)


def unequal(rng, shape):
    """One side is five times as noisy, and later trials are quieter, as their windows are longer."""
    scale = np.where(np.arange(shape[-1]) < 4, 1, 0.6)
    return scale * (rng.normal(0, 0.025, shape) - rng.normal(0, 0.005, shape))


NOISES = [plain, drifting, with_outliers, with_bad_starts, unequal]


def planned(folder, text="", gate=None, **pace):
    plan = make_plan(catalog.load(str(write_experiment(folder, PAIR + text))), "quick", TWO_CPUS, 1)
    return with_pace(with_gate(plan, gate), Pace(**pace))


def looks(plan, logs, level=None):
    """The low and the high end of the interval at each look, for many runs at once."""
    counts = np.arange(plan.stopping.min_trials, plan.timing.trials + 1)
    means = np.stack([logs[..., :n].mean(axis=-1) for n in counts], axis=-1)
    steps = np.stack([logs[..., :n].std(axis=-1, ddof=1) / np.sqrt(n) for n in counts], axis=-1)
    reaches = steps * stdtrit(counts - 1, 1 - (level or plan.stopping.level) / 2)
    return np.exp(means - reaches), np.exp(means + reaches)


def at_the_stop(enough, *values):
    enough[..., -1] = True
    first = enough.argmax(axis=-1)[..., None]
    return [np.take_along_axis(each, first, axis=-1)[..., 0] for each in values]


def is_certain(low, high):
    return (low > 1) | (high < 1) | ((low >= 1 / 1.02) & (high <= 1.02))


def test_the_simulated_looks_are_the_labs_own(tmp_path):
    plan, logs = planned(tmp_path), plain(np.random.default_rng(0), (50, 12))
    for run, low, high in zip(logs, *looks(plan, logs), strict=True):
        found = intervals.estimate(np.exp(run[:5]), [1] * 5, level=plan.stopping.level).interval()
        assert found == pytest.approx((low[2], high[2]))
        assert (intervals.judge(*found, plan.margin, True) != "inconclusive") == is_certain(*found)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("truth", [1, 1.01, 1.02, 1.05, 2])
def test_a_run_that_stops_at_its_verdict_covers_the_truth(tmp_path, noise, truth):
    plan = planned(tmp_path)
    low, high = looks(plan, np.log(truth) + noise(np.random.default_rng(1), (RUNS, plan.timing.trials)))
    low, high = at_the_stop(is_certain(low, high), low, high)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("precision", [0.01, 0.02, 0.04])
def test_a_run_that_stops_at_a_precision_covers_the_truth(tmp_path, noise, precision):
    plan = planned(tmp_path, precision=precision)
    low, high = looks(plan, noise(np.random.default_rng(2), (RUNS, plan.timing.trials)))
    low, high = at_the_stop(np.sqrt(high / low) <= 1 + precision, low, high)
    assert 0.93 <= np.mean((low <= 1) & (high >= 1)) < 0.995


def test_the_usual_level_would_not_do(tmp_path):
    plan = planned(tmp_path)
    low, high = looks(plan, plain(np.random.default_rng(3), (RUNS, plan.timing.trials)), level=0.05)
    low, high = at_the_stop(is_certain(low, high), low, high)
    assert np.mean((low <= 1) & (high >= 1)) < 0.9


def gate_outcomes(plan, noise, speed):
    """The shares of runs that fail and that pass. A cell stops at its own outcome."""
    shape = RUNS, len(plan.cells), plan.timing.trials
    low, high = looks(plan, np.log(speed) + noise(np.random.default_rng(4), shape))
    low, high = at_the_stop((high < 0.95) | (low >= 0.95), low, high)
    return (high < 0.95).any(axis=1).mean(), (low >= 0.95).all(axis=1).mean()


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("cells", [1, 2, 8])
def test_a_gate_seldom_fails_a_variant_that_is_just_within_its_limit(tmp_path, noise, cells):
    plan = planned(tmp_path, f"sweep.overrides.user_count = {list(range(8, 8 + cells))}", gate=0.05)
    assert gate_outcomes(plan, noise, 0.95)[0] < 0.05


def test_a_gate_still_decides(tmp_path):
    plan = planned(tmp_path, "sweep.overrides.user_count = [8, 9]", gate=0.05)
    assert gate_outcomes(plan, plain, 1)[1] > 0.99 and gate_outcomes(plan, plain, 0.9)[0] > 0.99


def test_with_many_trials_before_the_first_look_the_level_is_pococks():
    """His table has 0.0294 for two equal groups. Looks at every trial between them cost more."""
    assert 0.012 < sequential.level_for_any_stop(30, 60, 0.05) < 0.0294
    assert sequential.level_for_any_stop(6, 6, 0.05) == 0.05
