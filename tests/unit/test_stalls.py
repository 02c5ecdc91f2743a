"""A server that stood still is named, and one that was only idle or throttled is not."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.synthetic import ENVIRONMENT, PAIR, START, plan_from, steady_telemetry, trial_data

from swiftlab.app.reporting import analyse
from swiftlab.backend import Member
from swiftlab.backend.docker.backend import DockerBackend
from swiftlab.backend.docker.cgroups import Cgroup
from swiftlab.model.errors import LabError

T = steady_telemetry().t - START
PAUSE, IN_WARM_UP = (T > 12) & (T <= 18), (T > 2) & (T <= 8)


def grows(rate, but=PAUSE):
    return np.cumsum(np.where(but, 0, rate), dtype=float)


def judged(tmp_path, columns):
    """The verdicts, and all that is said of frozen servers, when the third trial has these columns."""
    plan, telemetry = plan_from(tmp_path), steady_telemetry()
    telemetry.columns.update(columns)
    trials = [trial_data(n, telemetry=telemetry if n == 2 else None) for n in range(plan.timing.trials)]
    summary = analyse(plan, ENVIRONMENT, None, trials).summary
    said = [*summary.cells[0].warnings, summary.comparisons[0].reason]
    return {found.verdict for found in summary.comparisons}, [text for text in said if "frozen" in text]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        *((name, name) for name in ("storage2", "memcached", "memcached2", "keystone")),
        ("proxy1", "The proxy 'pypy'"),
    ],
)
def test_a_pause_in_a_window_is_named_and_makes_the_verdict_invalid(tmp_path, source, name):
    verdicts, (warning, reason) = judged(
        tmp_path, {f"{source}.frozen": PAUSE * 1.0, f"{source}.cpu_s": grows(0.1)}
    )
    assert verdicts == {"invalid"} and warning == reason
    assert reason.startswith(f"{name} was frozen for about 6 s while cell000-trial002 was measured.")


def test_a_pause_spoils_a_studys_figures_too(tmp_path):
    plan, telemetry = plan_from(tmp_path, PAIR + 'study = "errors"\ncpu.quota = "off"'), steady_telemetry()
    telemetry.columns["storage2.frozen"] = PAUSE * 1.0
    summary = analyse(plan, ENVIRONMENT, None, [trial_data(n, telemetry=telemetry) for n in range(6)]).summary
    assert summary.comparisons[0].verdict == "invalid"
    assert all("frozen" in reading.doubt for reading in summary.readings)


def test_a_pause_in_the_warm_up_is_named_and_leaves_the_verdict(tmp_path):
    verdicts, (warning,) = judged(tmp_path, {"storage2.frozen": IN_WARM_UP * 1.0})
    assert "invalid" not in verdicts and warning.startswith("storage2 was frozen for about 6 s outside")


@pytest.mark.parametrize(
    "demand",
    [{"storage2.received_bytes": T * 5000}, {"proxy0.cpu_s": grows(0.3), "proxy1.cpu_s": grows(0.3)}],
)
def test_a_run_without_the_flag_shows_a_pause_by_cpu_time(tmp_path, demand):
    verdicts, said = judged(tmp_path, {"storage2.cpu_s": grows(0.15)} | demand)
    assert verdicts == {"invalid"} and said[0].startswith("storage2 was frozen for about 6 s while")
    assert "storage1" not in said[0]


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param(
            {"storage2.cpu_s": grows(0.001), "storage2.received_bytes": T * 70}, id="idle for a while"
        ),
        pytest.param({"storage2.cpu_s": T * 0, "storage2.received_bytes": T * 0}, id="idle throughout"),
        pytest.param({"storage2.cpu_s": T * 0.01, "storage2.received_bytes": T * 1e6}, id="throttled"),
        pytest.param({"storage2.cpu_s": T * np.nan, "storage2.frozen": T * np.nan}, id="unreadable"),
        pytest.param({"proxy0.frozen": IN_WARM_UP * 1.0}, id="a proxy between its turns"),
    ],
)
def test_no_false_alarm(tmp_path, columns):
    assert judged(tmp_path, columns)[1] == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cgroup.controllers": "", "docker-abc/cgroup.freeze": "1\n"}, 1),
        ({"cgroup.controllers": "", "docker-abc/cgroup.freeze": "0\n"}, 0),
        ({"cpuacct/abc/tasks": "", "freezer/abc/freezer.state": "FROZEN\n"}, 1),
        ({"cpuacct/abc/tasks": "", "freezer/abc/freezer.state": "THAWED\n"}, 0),
        ({"cpuacct/abc/tasks": ""}, np.nan),
    ],
)
def test_the_flag_is_read_from_either_kind_of_cgroup(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert Cgroup("abc", [tmp_path]).counters()["frozen"] == pytest.approx(expected, nan_ok=True)


def test_the_runner_calls_a_paused_service_paused():
    node, member = (
        {"State": {"Status": "paused", "Paused": True}},
        Member("f" * 64, "storage2", "storage", ""),
    )
    client = SimpleNamespace(services=lambda tier: [node], member=lambda details: member)
    with pytest.raises(LabError, match=f"(?s)storage2 is paused.*`docker unpause {'f' * 12}`"):
        DockerBackend.members(SimpleNamespace(client=client), "storage")
