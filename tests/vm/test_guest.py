"""The lab on cgroup v2 with 14 CPUs. Emulation is slow, so the tests assert what happened and never how fast.

Each can run alone. In this order, each finds the services that it needs already running.
"""

import json
import re
import subprocess
import time

import numpy as np
import pytest
from support.first_build import LOGS
from support.guest import CPUS
from support.guest_runs import PROXY_CPUS, SUPPORT_CPUS, GuestRun, good_requests, telemetry, watching_cgroups

pytestmark = pytest.mark.vm

PROXIES = ("proxy-cpython", "proxy-pypy")
SUPPORT = ("storage1", "storage2", "storage3", "memcached")
RUN_LIMIT_S = 3600
# The default experiment, cut down: a cold PyPy serves about one request a second here, and a closed loop
# waits for every user several times over. test_first_build.py runs it whole.
READ = """
scenario = "read-4k.scenario"
variants = ["cpython", "pypy"]
overrides = {user_count = 50, container_count = 2, initial_files = 4}
load.rate = 3
presets.smoke = {trials = 1, ramp_s = 4, warm_max_s = 1, measure_s = 4}
"""
SOLO = """
scenario = "read-4k.scenario"
mode = "solo"
variants.one = {extends = "cpython"}
variants.other = {extends = "cpython"}
overrides = {user_count = 4, container_count = 1, initial_files = 4}
# systemd takes a quota only in whole percents.
cpu = {proxy_cores = 2, quota = 0.625}
presets.smoke = {trials = 1, ramp_s = 0, warm_max_s = 1, measure_s = 4, slice_s = 2}
"""


def cgroup_file(guest, service, name):
    return guest(f"cat /sys/fs/cgroup/system.slice/docker-$(docker compose ps -q {service}).scope/{name}")


def cpu_max(cores):
    return f"{round(cores * 100_000)} 100000"


def run_in_runner(guest, experiment):
    guest(f"docker compose up --detach --wait {' '.join(PROXIES)}", RUN_LIMIT_S)
    guest(f"docker compose run --rm --no-deps runner run {experiment} --preset smoke", RUN_LIMIT_S)


@pytest.fixture(scope="module")
def bare_up(guest):
    """The run of a bare `docker compose up`, which stays attached to the cluster after the runner ends."""
    log, deadline = LOGS / "bare-up.log", time.monotonic() + RUN_LIMIT_S
    guest(f"cat >small.toml <<'END'{READ}END")
    with watching_cgroups("bare-up") as cgroups, log.open("w") as output:
        command = guest.command("SWIFTLAB_EXPERIMENT=small.toml SWIFTLAB_PRESET=smoke docker compose up")
        up = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        while not (ended := re.search(r"runner-1 exited with code (\d+)", log.read_text())):
            assert up.poll() is None and time.monotonic() < deadline, log.read_text()[-6000:]
            time.sleep(2)
    assert ended[1] == "0", log.read_text()[-6000:]
    yield GuestRun.fetch(guest, "bare-up", cgroups)
    up.terminate()
    up.wait()


def test_the_guest_is_the_platform_that_these_tests_are_for(guest):
    info = json.loads(guest("docker info --format '{{json .}}'"))
    found = [info[key] for key in ("NCPU", "CgroupVersion", "CgroupDriver", "LoggingDriver")]
    assert found == [CPUS, "2", "systemd", "local"]


def test_one_proxy_started_alone_is_pinned_to_ten_cpus(guest):
    guest("docker compose down --volumes")
    guest("docker compose up --detach --wait proxy-pypy", RUN_LIMIT_S)
    assert set(guest("docker compose ps --services").split()) == {"proxy-pypy", *SUPPORT}
    assert cgroup_file(guest, "proxy-pypy", "cpuset.cpus.effective") == PROXY_CPUS
    assert cgroup_file(guest, "storage1", "cpuset.cpus.effective") == SUPPORT_CPUS
    servers = guest("docker compose top proxy-pypy").count("swift-proxy-server")
    assert servers == 1 + 10


def test_a_bare_compose_up_completes_a_smoke_run(guest, bare_up):
    summary = bare_up.read("summary.json")
    assert (summary["status"], summary["preset"], summary["trials"]) == ("complete", "smoke", 1)
    assert {(found["errors"], found["code"]) for found in summary["comparisons"]} == {(0, "smoke")}
    assert (bare_up.folder / "report.html").stat().st_size
    assert guest("find results -printf '%u\\n' | sort -u") == guest.user


def test_the_runner_reads_its_containers_output_under_the_local_log_driver(guest, bare_up):
    assert (
        guest("docker inspect -f '{{.HostConfig.LogConfig.Type}}' $(docker compose ps -q proxy-pypy)")
        == "local"
    )
    assert "PyPy" in bare_up.read("environment.json")["images"]["proxy:pypy"]["software"]["python"]


def test_each_proxy_has_ten_workers_and_all_of_them_serve(bare_up):
    for folder, trial in bare_up.trials():
        for at, proxy in enumerate(trial["proxies"]):
            used_s = [worker["cpu_s"] for worker in proxy["workers"]]
            assert len(used_s) == 10
            # An idle worker would have less than the CPU time of one average request.
            assert min(used_s) > sum(used_s) / good_requests(folder, at), used_s


def test_the_proxies_are_on_ten_cpus_and_the_rest_on_the_others(guest, bare_up):
    assert {proxy["cpuset"] for _, trial in bare_up.trials() for proxy in trial["proxies"]} == {PROXY_CPUS}
    last = {state["id"]: state for state in bare_up.cgroups}.values()
    wanted = dict.fromkeys(("cpython", "pypy", *PROXIES), PROXY_CPUS)
    wanted |= dict.fromkeys(("runner", *SUPPORT), SUPPORT_CPUS)
    assert {(s["name"], s["cpuset"]) for s in last if s["name"] in wanted} == set(wanted.items())


def test_the_quota_reaches_the_trials_proxies_and_no_other_container(bare_up):
    (quota,) = {proxy["quota"] for _, trial in bare_up.trials() for proxy in trial["proxies"]}
    assert {trial["quota"] for _, trial in bare_up.trials()} == {quota} and quota > 0
    limited = {(s["name"], s["cpu.max"]) for s in bare_up.cgroups if not s["cpu.max"].startswith("max")}
    assert limited == {("cpython", cpu_max(quota)), ("pypy", cpu_max(quota))}


def test_every_counter_is_read_from_cgroup_v2(bare_up):
    for folder, _ in bare_up.trials():
        columns = telemetry(folder)
        # memcached gets half a second to give its own counters, which an emulator can miss.
        gaps = [name for name, values in columns.items() if not np.isfinite(values).all()]
        assert [name for name in gaps if not name.startswith("cache.")] == []
        for source in "proxy0", "proxy1", "generator", *SUPPORT:
            assert columns[f"{source}.cpu_s"][-1] > columns[f"{source}.cpu_s"][0], source
            assert columns[f"{source}.memory_bytes"].min() > 0, source
            assert not columns[f"{source}.frozen"].any(), source
        assert columns["proxy0.periods"][-1] > 0 and columns["proxy1.periods"][-1] > 0
    # The first trial stores the objects.
    assert np.ptp(telemetry(bare_up.trials()[0][0])["storage1.disk_write_bytes"]) > 0


def test_a_solo_run_pauses_the_idle_proxy_and_throttles_the_other(guest):
    guest(f"cat >solo.toml <<'END'{SOLO}END")
    with watching_cgroups("solo") as cgroups:
        run_in_runner(guest, "solo.toml")
    run = GuestRun.fetch(guest, "solo", cgroups)
    ((folder, trial),) = run.trials()
    columns = telemetry(folder)
    for at, name in enumerate(("one", "other")):
        assert run.seen(name, "frozen") == {False, True}
        assert trial["proxies"][at]["cpuset"] == "0-1" and "0-1" in run.seen(name, "cpuset")
        assert trial["proxies"][at]["quota"] == 0.63
        assert cpu_max(trial["proxies"][at]["quota"]) in run.seen(name, "cpu.max")
        assert columns[f"proxy{at}.throttled_periods"][-1] > 0
        for window in trial["windows"]:
            inside = (columns["t"] >= window["start_s"]) & (columns["t"] <= window["end_s"])
            assert set(columns[f"proxy{at}.frozen"][inside]) == {float(at not in window["variants"])}
    assert {w["variants"][0] for w in trial["windows"]} == {0, 1}
    assert guest("docker ps --quiet --filter status=paused") == ""


def test_swift_serves_an_object_with_splice(guest):
    run_in_runner(guest, "sendfile-swift")
    run = GuestRun.fetch(guest, "splice")
    summary = run.read("summary.json")
    assert (summary["status"], summary["unavailable"]) == ("complete", {})
    ((_, trial),) = run.trials()
    assert [proxy["outcome"]["measures"]["bytes_per_second"] > 0 for proxy in trial["proxies"]] == [
        True,
        True,
    ]
