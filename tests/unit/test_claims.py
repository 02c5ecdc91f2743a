import numpy as np
import pytest
from support.synthetic import ENVIRONMENT, PAIR, analysis_of, changed, plan_from, steady_telemetry, trial_data

from swiftlab.analysis import stats
from swiftlab.analysis.claims import merge_claims
from swiftlab.analysis.judge import analyse
from swiftlab.base import BadInput
from swiftlab.saved import Stop

CLAIM = '[[claims]]\nid = "c"\nsource = "s"\nvariant = "pypy"\ndiffers = "why"\n'
USERS = PAIR + "sweep.overrides.user_count = [8, 16]\n"


def judged(folder, rule, rate):
    return analysis_of(plan_from(folder, PAIR + CLAIM + rule), (100, rate)).summary.claims[0]


@pytest.mark.parametrize(
    ("rule", "rate", "verdict"),
    [
        ("claimed = 1.1\nclaimed_to = 1.5", 140, "reproduced"),
        ("claimed = 1.1\nclaimed_to = 1.5", 180, "stronger"),
        ("claimed = 1.08\nclaimed_to = 1.2", 100, "contradicted"),
        ("claimed = 1.1\nclaimed_to = 1.2", 104, "weaker"),
        ("claimed = 1", 100, "reproduced"),
        ('claimed = 1.4\nrule = "above"', 300, "reproduced"),
        ('claimed = 1.4\nrule = "above"', 120, "weaker"),
        ('claimed = 1.4\nrule = "above"', 140, "inconclusive"),
        ('claimed = 1.4\nrule = "above"', 90, "contradicted"),
        ('claimed = 1.25\nrule = "below"', 100, "reproduced"),
        ('claimed = 1.25\nrule = "below"', 150, "contradicted"),
        ('claimed = 0.5\nmetric = "latency_p90"', 200, "reproduced"),
        ('claimed = 0.22\nmetric = "latency_p90"', 200, "weaker"),
        ('claimed = 0.8\nmetric = "latency_p90"', 200, "stronger"),
        ('claimed = 0.5\nmetric = "latency_p90"', 80, "contradicted"),
        ('claimed = 2\nbottleneck = "storage"', 200, "inconclusive"),
    ],
)
def test_rules(tmp_path, rule, rate, verdict):
    claim = judged(tmp_path, rule, rate)
    assert claim.verdict == verdict
    assert claim.parts[0].differs == ("why" if verdict in ("weaker", "stronger", "contradicted") else "")


def test_the_least_favourable_part_decides_within_and_across_experiments(tmp_path):
    also = 'claimed = 2\n[[claims.also]]\nlabel = "second"\nvariant = "pypy"\nclaimed = 4'
    both = judged(tmp_path, also, 200)
    assert (both.verdict, both.measured) == ("weaker", pytest.approx(2)) and "(second)" in both.reason
    (merged,) = merge_claims([both, judged(tmp_path, "claimed = 2", 50)])
    assert (merged.verdict, len(merged.parts)) == ("contradicted", 3)


@pytest.mark.parametrize(("rate", "verdict"), [(200, "weaker"), (101, "not-measurable")])
def test_a_claim_whose_premise_fails_is_not_measurable(tmp_path, rate, verdict):
    premise = '[[claims.also]]\nvariant = "pypy"\npremise = true\nrule = "above"\nclaimed = 1.5'
    assert judged(tmp_path, f"claimed = 3\n{premise}", rate).verdict == verdict


def test_a_node_that_swift_shunned_spoils_a_ratio_though_no_request_failed(tmp_path):
    plan = plan_from(tmp_path, PAIR + CLAIM + "claimed = 2")
    summary = analysis_of(plan, log_counts={"storage_error": 11}).summary
    assert (summary.comparisons[0].verdict, summary.claims[0].verdict) == ("invalid", "inconclusive")
    summary = analysis_of(plan, log_counts={"storage_error": 1}).summary
    assert summary.claims[0].verdict == "reproduced" and "storage nodes" in summary.cells[0].warnings[0]


def two_cells(folder, rule, rates):
    plan = plan_from(folder, USERS + CLAIM + rule)
    # Each start has an offset of its own, which both cells share.
    trials = [
        changed(trial_data(number, (100, rate * (1 + number / 20 + cell * number / 1000))), cell=cell)
        for cell, rate in enumerate(rates)
        for number in range(plan.timing.trials)
    ]
    return analyse(plan, ENVIRONMENT, None, trials).summary.claims[0]


@pytest.mark.parametrize(
    ("rate", "verdict"), [(210, "reproduced"), (200, "contradicted"), (180, "contradicted")]
)
def test_one_cells_gain_against_anothers_is_paired_by_trial(tmp_path, rate, verdict):
    rule = 'cell.user_count = 16\nagainst.user_count = 8\nrule = "above"\nclaimed = 1'
    claim = two_cells(tmp_path, rule, (200, rate))
    assert (claim.verdict, claim.measured) == (verdict, pytest.approx(rate / 200, rel=0.01))


def test_what_the_host_cannot_run_is_not_measurable_and_a_crash_is_not_that(tmp_path):
    plan = plan_from(tmp_path, PAIR + CLAIM + "claimed = 2")
    for kind, verdict in ("unavailable", "not-measurable"), ("crash", "inconclusive"):
        (claim,) = analyse(plan, ENVIRONMENT, Stop(kind=kind, cause="No perf.", remedy=""), []).summary.claims
        assert (claim.verdict, "No perf" in claim.reason) == (verdict, kind == "unavailable")


def test_a_cell_that_the_preset_leaves_out_is_not_measurable(tmp_path):
    text = PAIR + "[[sweeps]]\noverrides.user_count = [8]\n"
    text += '[[sweeps]]\npresets = ["full"]\noverrides.user_count = [16]\n'
    plan = plan_from(tmp_path, text + CLAIM + "claimed = 2\ncell.user_count = 16")
    assert analysis_of(plan).summary.claims[0].verdict == "not-measurable"


def test_a_storage_bound_claim_needs_storage_to_be_the_limit(tmp_path):
    rule = 'claimed = 1.25\nrule = "below"\nbottleneck = "storage"'
    plan = plan_from(tmp_path, PAIR + 'cpu.quota = "off"\n' + CLAIM + rule)
    full = steady_telemetry((0.2, 0.1), host__support_idle_s=0)
    assert analysis_of(plan, (100, 101), telemetry=full).summary.claims[0].verdict == "reproduced"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (USERS + CLAIM + "claimed = 2", "which cell"),
        (USERS + CLAIM + "claimed = 2\ncell.user_count = 9", "matches no cell"),
        (PAIR + CLAIM + 'claimed = 2\nmetric = "thruput"', "Did you mean 'throughput'"),
        (PAIR + CLAIM + 'claimed = 2\nmetric = "leaks"', "the study 'speed' does not give"),
        (PAIR + CLAIM + "claimed = 2\npremise = true", "needs a side"),
        (PAIR + CLAIM + "claimed = 0", "'claimed' is 0"),
        (PAIR + CLAIM + "claimed = 2\nclaimed_to = 1", "ends no range"),
        (PAIR + CLAIM + 'claimed = 2\n[[claims.also]]\nvariant = "pypi"\nclaimed = 1', "Did you mean 'pypy'"),
        (
            PAIR + CLAIM + 'claimed = 2\n[[claims.also]]\nvariant = "pypy"\nclaimd = 1',
            "Did you mean 'claimed'",
        ),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=f"(?s)own.toml.*{message}"):
        plan_from(tmp_path, text)


def test_the_interval_for_rates_with_zeros_covers_the_truth():
    rng, covered = np.random.default_rng(1), 0
    for _ in range(1000):
        _, low, high = stats.ratio_with_zeros([100.0] * 6, list(np.maximum(rng.normal(40, 15, 6), 0.1)))
        covered += low <= 2.5 <= high
    assert 930 <= covered <= 970
