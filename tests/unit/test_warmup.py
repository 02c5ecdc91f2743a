import numpy as np
import pytest

from swiftlab.analysis.warmup import Timeline, payback_second
from swiftlab.stats.changepoints import classify

SECONDS = np.arange(60)
CURVES = {
    "flat": ("flat", np.ones(60)),
    "flat with spikes": ("flat", np.where(SECONDS % 17 == 8, 2.0, 1.0)),
    "jit": ("warm-up", 1 + 3 * np.exp(-SECONDS / 5)),
    "step down": ("warm-up", np.where(SECONDS < 20, 2.0, 1.0)),
    "step up": ("slowdown", np.where(SECONDS < 20, 1.0, 1.5)),
    "fast then slower": ("slowdown", np.select([SECONDS < 10, SECONDS < 30], [3.0, 1.0], 1.5)),
    "still falling": ("no steady state", np.exp(-SECONDS / 20)),
    "see-saw": ("no steady state", np.where(SECONDS // 10 % 2, 1.0, 1.5)),
}


def noisy(curve, seed):
    return curve * np.random.default_rng(seed).lognormal(0, 0.04, len(curve))


@pytest.mark.parametrize("name", CURVES)
def test_known_curves_get_their_class(name):
    shape, curve = CURVES[name]
    assert sum(classify(noisy(curve, seed)).shape == shape for seed in range(100)) >= 90


def test_the_steady_point_is_where_the_curve_levels_out():
    assert classify(noisy(CURVES["step down"][1], 0)).steady_from == 20
    # 3 exp(-t / 5) falls below the 25% tolerance at t = 12.4.
    found = [classify(noisy(CURVES["jit"][1], seed)).steady_from for seed in range(20)]
    assert np.median(found) == pytest.approx(12.4, abs=3)


def test_a_few_seconds_prove_nothing():
    assert classify(np.ones(5)).shape == "too short"


def test_a_jit_is_not_steady_while_its_cost_still_falls():
    assert classify(noisy(CURVES["jit"][1], 0)[:10]).steady_from is None


def test_payback_is_when_the_total_cpu_falls_below_the_baselines():
    # Ten seconds that cost 1 more than the baseline would, then seconds that cost 0.75 less.
    served, cpu_s = np.full(30, 100.0), np.array([2.0] * 10 + [0.25] * 20)
    assert payback_second(Timeline(served, cpu_s), 0.01) == 24
    assert payback_second(Timeline(served[:23], cpu_s[:23]), 0.01) is None


@pytest.mark.parametrize("name", ["flat", "step down", "step up"])
def test_a_warm_up_of_hours_is_classified_to_within_one_averaged_point(name):
    shape, curve = CURVES[name]
    found = classify(noisy(np.repeat(curve, 500), 0))
    assert found.shape == shape
    assert found.steady_from == pytest.approx(0 if shape == "flat" else 10_000, abs=9)
