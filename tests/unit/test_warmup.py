import numpy as np
import pytest

from swiftlab.analysis.warmup import classify, has_settled, payback

SECONDS = np.arange(60)
CURVES = {
    "flat": ("flat", np.ones(60)),
    "flat with spikes": ("flat", np.where(SECONDS % 17 == 8, 2.0, 1.0)),
    "jit": ("warm-up", 1 + 3 * np.exp(-SECONDS / 5)),
    "step down": ("warm-up", np.where(SECONDS < 20, 2.0, 1.0)),
    "step up": ("slowdown", np.where(SECONDS < 20, 1.0, 1.4)),
    "fast then slower": ("slowdown", np.select([SECONDS < 10, SECONDS < 30], [3.0, 1.0], 1.5)),
    "still falling": ("no steady state", np.exp(-SECONDS / 40)),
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
    # 3 exp(-t / 5) falls below the 10% tolerance at t = 17.
    assert np.median([classify(noisy(CURVES["jit"][1], s)).steady_from for s in range(20)]) == pytest.approx(17, abs=4)


def test_a_few_seconds_prove_nothing():
    assert classify(np.ones(5)).shape == "too short"


def test_a_proxy_has_settled_only_after_its_cost_stops_falling():
    requests, cpu_s = np.arange(60) * 100.0, np.cumsum(noisy(CURVES["jit"][1], 0))
    assert not has_settled(requests[:12], cpu_s[:12])
    assert has_settled(requests, cpu_s)


def test_payback_is_when_the_total_cpu_falls_below_the_baselines():
    requests = np.arange(31) * 100.0
    # Ten steps that cost 1 more than the baseline's, then steps that cost 0.75 less.
    jit = np.concatenate([[0], np.cumsum([2.0] * 10 + [0.25] * 20)])
    assert payback(requests, jit, requests[:11], np.arange(11.0)) == 24
    assert payback(requests[:20], jit[:20], requests, np.arange(31.0)) is None
