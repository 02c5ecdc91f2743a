"""An existing cluster as a variant, without a cluster."""

import json
from dataclasses import replace

import pytest
from support.reports import page_of
from support.synthetic import ENVIRONMENT, plan_from, steady_telemetry, trial_data

from swiftlab.app.plans import with_gate
from swiftlab.app.reporting import analyse
from swiftlab.engine.targets.existing import credentials_of
from swiftlab.model.errors import BadInput
from swiftlab.model.saved import Telemetry

TEXT = 'scenario = "read-4k.scenario"\n%s\n[variants.cpython]\n[variants.far]\nauth_url = "http://127.0.0.1:1/auth"\n'


def without_counters(**changes):
    columns = steady_telemetry(**changes).columns
    return Telemetry({name: values for name, values in columns.items() if not name.startswith("proxy1.")})


def analysis_with(plan, telemetry):
    trials = [trial_data(number, (100, 200 + number), quota=None) for number in range(plan.timing.trials)]
    return analyse(plan, ENVIRONMENT, None, [replace(data, telemetry=telemetry) for data in trials])


def test_it_is_loaded_alone_and_without_a_quota_unless_asked(tmp_path):
    plan = plan_from(tmp_path, TEXT % "")
    assert (plan.mode, plan.cells[0].limits.quota) == ("solo", "off")
    plan = plan_from(tmp_path, TEXT % 'mode = "duet"\ncpu.quota = 0.5')
    assert (plan.mode, plan.cells[0].limits.quota) == ("duet", 0.5)


@pytest.mark.parametrize(
    "line", ['study = "soak"', 'cpu.quota = "auto"', "share_proxies = true", "sweep.settings.DEFAULT.a = [1]"]
)
def test_what_needs_the_labs_own_proxy_is_refused(tmp_path, line):
    with pytest.raises(BadInput, match="'far' is an existing cluster"):
        plan_from(tmp_path, TEXT % line)


def test_the_gate_refuses_a_fixed_rate(tmp_path):
    with pytest.raises(BadInput, match="needs CPU time"):
        with_gate(plan_from(tmp_path, TEXT % "load.rate = 50"), 0.05)


def test_the_verdict_says_what_the_lab_cannot_know(tmp_path):
    analysis = analysis_with(plan_from(tmp_path, TEXT % ""), without_counters())
    summary = json.loads(analysis.summary.model_dump_json())
    found = {c["metric"]: c for c in summary["comparisons"]}
    assert "cpu_per_request" not in found
    assert (found["throughput"]["verdict"], found["throughput"]["bottleneck"]) == ("better", "unknown")
    assert summary["cells"][0]["variants"][1]["usage"]["cores"] is None
    page = page_of(analysis)
    assert "cannot see CPU time" in page and "fresh proxies" not in page and "CPU ms" not in page


def test_a_saturated_generator_still_spoils_it(tmp_path):
    summary = analysis_with(plan_from(tmp_path, TEXT % ""), without_counters(loadgen1__cpu_s=0.99)).summary
    assert {c.verdict for c in summary.comparisons} == {"invalid"}


def test_one_clusters_key_is_never_sent_to_another(tmp_path, monkeypatch):
    monkeypatch.setenv("ST_USER", "a:b")
    monkeypatch.setenv("ST_KEY", "first")
    far = plan_from(tmp_path, TEXT % "" + 'credentials = "NEW"').cells[0].variants[1]
    with pytest.raises(BadInput, match="Export ST_USER_NEW and ST_KEY_NEW"):
        credentials_of(far)
