import numpy as np
import pytest
from scipy import stats as scipy_stats
from support.synthetic import START, closed_loop

from swiftlab.analysis.requests import served_in
from swiftlab.analysis.stats import Estimate, estimate, judge, trials_to_settle


def test_the_interval_is_the_paired_t_interval_of_the_logs():
    variant, baseline = [210, 190, 405, 300], [100, 98, 200, 141]
    expected = scipy_stats.ttest_rel(np.log(variant), np.log(baseline)).confidence_interval()
    assert estimate(variant, baseline).interval() == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.5, 2, "better"),
        (0.8, 0.9, "worse"),
        (0.99, 1.01, "same"),
        (1.002, 1.01, "same"),
        (0.9, 1.1, "inconclusive"),
    ],
)
def test_verdicts(low, high, verdict):
    assert judge(low, high, 0.02, higher_is_better=True) == verdict


def test_a_higher_cost_is_worse():
    assert judge(1.5, 2, 0.02, higher_is_better=False) == "worse"


def test_the_trials_needed_are_the_fewest_that_settle_it():
    found = Estimate(ratio=1.05, spread=0.1, trials=5)
    needed = trials_to_settle(found, 0.02)
    assert found.interval(needed)[0] > 1 >= found.interval(needed - 1)[0]
    assert trials_to_settle(Estimate(ratio=1, spread=2, trials=5), 0.02) is None


def simulated_trials(rng, trials, truth, solo):
    """Mean rates of two variants over 12 slices, on a host that drifts and stalls."""
    slices = 12
    drift = np.cumsum(rng.normal(0, 0.03, trials * slices)).reshape(trials, slices)
    offsets = rng.normal(0, 0.02, (2, trials, 1))
    stalls = np.where(rng.random((2, trials, slices)) < 0.03, rng.uniform(0.3, 0.8, (2, trials, slices)), 1)
    odd_starts = np.where(rng.random((2, trials, 1)) < 0.03, 0.9, 1)
    rates = np.exp(drift + offsets + rng.normal(0, 0.03, (2, trials, slices))) * stalls * odd_starts
    if not solo:
        return truth * rates[0].mean(axis=1), rates[1].mean(axis=1)
    first = rng.integers(2, size=(trials, slices // 4)).repeat(4, axis=1)
    mine = first == np.tile([0, 1, 1, 0], slices // 4)
    return truth * rates[0].mean(axis=1, where=mine), rates[1].mean(axis=1, where=~mine)


@pytest.mark.parametrize("solo", [False, True])
@pytest.mark.parametrize("trials", [3, 6, 14, 24])
def test_95_percent_intervals_cover_the_truth_under_drift_offsets_and_outliers(trials, solo):
    rng, truth, repeats = np.random.default_rng(trials), 2.2, 3000
    intervals = [estimate(*simulated_trials(rng, trials, truth, solo)).interval() for _ in range(repeats)]
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.97


@pytest.mark.parametrize("offset", [0.1, 0.9, 2.0])
def test_a_rate_does_not_depend_on_where_the_window_cuts_a_wave(offset):
    records = closed_loop(rate=100, users=256)
    assert served_in(records, [(START + offset, START + offset + 4)]) == pytest.approx(400)


def test_errors_are_never_throughput():
    records = np.concatenate([closed_loop(100), closed_loop(700, outcome=1, status=401)])
    assert served_in(records, [(START + 1, START + 2)]) == pytest.approx(100)
