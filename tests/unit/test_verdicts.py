import numpy as np
import pytest
from support.synthetic import (
    ENVIRONMENT,
    PAIR,
    analysis_of,
    closed_loop,
    plan_from,
    steady_telemetry,
    trial_data,
)

from swiftlab.analysis.compare import changes, differences
from swiftlab.analysis.judge import Analysis
from swiftlab.app.reporting import analyse
from swiftlab.model.saved import Finding
from swiftlab.report.cells import describe_cell

CLAIM = '[[claims]]\nid = "c"\nsource = "s"\nvariant = "pypy"\nclaimed = 2.2\n'
STORAGE_FULL = steady_telemetry((0.2, 0.1), host__support_idle_s=0)


def by_metric(analysis):
    return {comparison.metric: comparison for comparison in analysis.summary.comparisons}


def test_known_rates_give_known_ratios(tmp_path):
    analysis = analysis_of(plan_from(tmp_path))
    found = by_metric(analysis)
    assert {metric: round(c.ratio, 3) for metric, c in found.items()} == dict.fromkeys(found, 0.5) | {
        "throughput": 2,
        "bytes_per_second": 2,
    }
    assert {(c.verdict, c.bottleneck, c.errors) for c in found.values()} == {("better", "proxy", 0)}
    assert found["cpu_per_request"].baseline_value == pytest.approx(0.003)
    assert found["latency_mean"].baseline_value == pytest.approx(0.08)
    assert (analysis.summary.status, analysis.summary.cells[0].warnings) == ("complete", ())


@pytest.mark.parametrize("throttled", [0, 2.5])
def test_a_generator_that_is_throttled_at_times_draws_a_warning(tmp_path, throttled):
    plan = plan_from(tmp_path, f"{PAIR}cpu.generator_quota = 0.05")
    telemetry = steady_telemetry(generator__periods=10, generator__throttled_periods=throttled)
    (cell,) = analysis_of(plan, telemetry=telemetry).summary.cells
    assert cell.bottleneck == "proxy"
    assert ["throttled in 25%" in warning for warning in cell.warnings] == [True] * bool(throttled)


def test_a_lock_out_is_invalid_and_says_what_to_change(tmp_path):
    records = [closed_loop(100), np.concatenate([closed_loop(50), closed_loop(700, outcome=1, status=401)])]
    analysis = analysis_of(plan_from(tmp_path), records=records, log_counts={"memcached_lockout": 1})
    found = by_metric(analysis)["throughput"]
    assert (found.verdict, found.ratio) == ("invalid", pytest.approx(0.5))
    assert found.errors > 0 and "HTTP 401" in found.reason and "memcache_max_connections" in found.reason


def test_a_variant_with_only_errors_has_no_ratio(tmp_path):
    records = [closed_loop(100), closed_loop(700, outcome=6, status=0)]
    found = by_metric(analysis_of(plan_from(tmp_path), records=records))["throughput"]
    assert (found.verdict, found.ratio) == ("invalid", None)
    assert "ip_local_port_range" in found.reason


def test_a_missed_bottleneck_spoils_rates_but_not_cpu_per_request(tmp_path):
    found = by_metric(analysis_of(plan_from(tmp_path), telemetry=STORAGE_FULL))
    assert (found["throughput"].verdict, found["cpu_per_request"].verdict) == ("invalid", "better")


def test_with_the_quota_off_storage_is_named_beside_the_verdict(tmp_path):
    analysis = analysis_of(plan_from(tmp_path, PAIR + CLAIM + '[cpu]\nquota = "off"'), telemetry=STORAGE_FULL)
    assert (
        describe_cell(analysis.summary.cells[0], analysis.summary)
        .headlines[0]
        .endswith("Storage was the limit.")
    )
    assert analysis.summary.claims[0].verdict == "inconclusive"


def test_unequal_cpu_is_invalid(tmp_path):
    found = by_metric(analysis_of(plan_from(tmp_path), telemetry=steady_telemetry((0.3, 0.288))))[
        "throughput"
    ]
    assert (found.bottleneck, found.verdict) == ("proxy", "invalid")


def test_a_cold_proxy_gets_no_verdict(tmp_path):
    summary = analysis_of(plan_from(tmp_path, PAIR + CLAIM), warmed=False).summary
    assert {found.verdict for found in (*summary.comparisons, *summary.claims)} == {"inconclusive"}


def test_smoke_gives_no_verdict(tmp_path):
    assert {c.verdict for c in analysis_of(plan_from(tmp_path, preset="smoke")).summary.comparisons} == {
        "inconclusive"
    }


def test_an_inconclusive_result_says_how_many_trials_would_settle_it(tmp_path):
    trials = [trial_data(n, (100, rate)) for n, rate in enumerate([95, 112, 104, 99, 110, 101])]
    found = by_metric(analyse(plan_from(tmp_path), ENVIRONMENT, None, trials))["throughput"]
    assert found.verdict == "inconclusive" and f"About {found.trials_needed} trials" in found.reason
    assert found.trials_needed > 6


def test_an_interval_reaches_at_least_one_request_of_each_variant(tmp_path):
    trials = [trial_data(number, (10, 10.1)) for number in range(6)]
    for found in analyse(plan_from(tmp_path), ENVIRONMENT, None, trials).summary.comparisons:
        assert found.high / found.ratio - 1 == pytest.approx(1 / 90 + 1 / 90.9)
        assert (found.verdict, found.trials_needed) == ("inconclusive", None)


@pytest.mark.parametrize(("finished", "status"), [(0, "failed"), (1, "partial")])
def test_an_unfinished_run_says_so(tmp_path, finished, status):
    summary = analyse(plan_from(tmp_path), ENVIRONMENT, None, [trial_data(0)][:finished]).summary
    assert summary.status == status
    assert all(comparison.low is None for comparison in summary.comparisons)


@pytest.mark.parametrize(
    ("rate", "verdict"),
    [(215, "reproduced"), (150, "weaker"), (300, "stronger"), (100, "contradicted"), (70, "contradicted")],
)
def test_claims(tmp_path, rate, verdict):
    assert analysis_of(plan_from(tmp_path, PAIR + CLAIM), (100, rate)).summary.claims[0].verdict == verdict


def test_compare_finds_a_changed_ratio_and_a_changed_host(tmp_path):
    plan = plan_from(tmp_path)
    first, second = analysis_of(plan), analysis_of(plan, (100, 220))
    low, high = changes(first, second)[0].bounds
    assert 1 < low < 1.1 < high
    assert differences(first, second) == []
    hot = ENVIRONMENT.model_copy(update={"host": (Finding(name="turbo", value="on", state="warning"),)})
    assert differences(first, Analysis(plan, hot, second.summary, second.cells, [])) == [
        "host turbo differs: off, then on."
    ]


def test_at_a_fixed_rate_the_verdict_is_on_corrected_latency(tmp_path):
    plan = plan_from(tmp_path, PAIR + "load.rate = 100")
    prompt, late, short = closed_loop(100), closed_loop(100), closed_loop(80)
    late["due_ns"] -= 80_000_000
    idle = steady_telemetry(proxies=(0.1, 0.1))
    summary = analysis_of(plan, records=[prompt, late], telemetry=idle, rate=100).summary
    found = {comparison.metric: comparison for comparison in summary.comparisons}
    assert (found["latency_p90"].ratio, found["latency_p90"].verdict) == (pytest.approx(2), "worse")
    assert {found[m].verdict for m in ("throughput", "bytes_per_second", "raw_latency_p90")} == {"same"}
    text = describe_cell(summary.cells[0], summary)
    assert "at 100 requests per second it has 2.00x the 90th" in text.headlines[0] and not text.warnings

    behind = analysis_of(plan, records=[prompt, short], telemetry=idle, rate=100).summary
    assert "invalid. 'pypy' served only about 80%" in describe_cell(behind.cells[0], behind).headlines[0]
    assert behind.comparisons[0].verdict == "worse"
