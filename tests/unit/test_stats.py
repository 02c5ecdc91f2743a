import numpy as np
import pytest
from scipy import stats as scipy_stats
from support.synthetic import START, closed_loop

from swiftlab.analysis.requests import served_in
from swiftlab.stats.intervals import (
    Estimate,
    bounded_mean_interval,
    estimate,
    judge,
    ratio_with_zeros,
    trials_to_settle,
)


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


def test_trials_that_agree_by_luck_claim_no_more_than_the_resolution():
    found = estimate([1.3195, 1.3200, 1.3205], [1, 1, 1], resolution=0.01)
    assert found.interval() == pytest.approx((1.32 / 1.01, 1.32 * 1.01), rel=1e-5)
    assert trials_to_settle(Estimate(ratio=1.01, spread=0, trials=3, resolution=0.05), 0.02) is None


def test_one_lock_out_in_four_costs_a_quarter_of_the_rate():
    ratio, low, high = ratio_with_zeros([100, 100, 100, 0.04], [50] * 4)
    assert ratio == pytest.approx(1.5, rel=0.001) and 0.25 < low < 1 and 2 < high < 5
    inverse = ratio_with_zeros([50] * 4, [100, 100, 100, 0.04])
    assert inverse == pytest.approx((1 / ratio, 1 / high, 1 / low), rel=0.001)


def test_all_or_nothing_trials_get_clopper_and_pearsons_interval():
    expected = scipy_stats.binomtest(3, 8).proportion_ci()
    assert bounded_mean_interval([1] * 3 + [0] * 5, 1) == pytest.approx((3 / 8, *expected), abs=0.005)


@pytest.mark.parametrize("offset", [0.1, 0.9, 2.0])
def test_a_rate_does_not_depend_on_where_the_window_cuts_a_wave(offset):
    records = closed_loop(rate=100, users=256)
    assert served_in(records, [(START + offset, START + offset + 4)]) == pytest.approx(400)


def test_errors_are_never_throughput():
    records = np.concatenate([closed_loop(100), closed_loop(700, outcome=1, status=401)])
    assert served_in(records, [(START + 1, START + 2)]) == pytest.approx(100)
