"""Reading the host and its cgroups, on trees laid out as other machines have them."""

import time

import pytest
from support.engines import DESKTOP, DOCKER, ENGINES, PODMAN

from swiftlab.backend.docker.cgroups import Cgroup
from swiftlab.backend.docker.doctor import CPU, Host, examine
from swiftlab.backend.docker.engines import require_cpu_control
from swiftlab.engine.lanes import Lane
from swiftlab.engine.monitor import Monitor, require_awake
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.model.errors import LabError

ID = "ab12" * 16
V1 = {
    f"cpuacct/docker/{ID}/cpuacct.usage": "2500000000\n",
    f"cpuacct/docker/{ID}/cgroup.procs": "7\n9\n",
    f"cpu/docker/{ID}/cpu.stat": "nr_periods 10\nnr_throttled 4\nthrottled_time 5\n",
    f"cpu/docker/{ID}/cpu.cfs_quota_us": "40000\n",
    f"cpu/docker/{ID}/cpu.cfs_period_us": "100000\n",
    f"freezer/docker/{ID}/freezer.state": "FROZEN\n",
    f"cpuset/docker/{ID}/cpuset.cpus": "0-1\n",
    f"memory/docker/{ID}/memory.stat": "cache 5\ntotal_rss 4096\n",
    f"blkio/docker/{ID}/blkio.throttle.io_service_bytes": "8:0 Read 10\n8:0 Write 20\nTotal 30\n",
}
SCOPE = f"system.slice/docker-{ID}.scope"
V2 = {
    "cgroup.controllers": "cpu io\n",
    f"{SCOPE}/cgroup.procs": "7\n9\n",
    f"{SCOPE}/cpu.stat": "usage_usec 2500000\nuser_usec 1\nnr_periods 10\nnr_throttled 4\n",
    f"{SCOPE}/cgroup.freeze": "1\n",
    f"{SCOPE}/cpu.max": "40000 100000\n",
    f"{SCOPE}/cpuset.cpus.effective": "0,1\n",
    f"{SCOPE}/memory.stat": "anon 4096\nfile 5\n",
    f"{SCOPE}/io.stat": "8:0 rbytes=10 wbytes=20 rios=1 wios=2 dbytes=0 dios=0\n",
}
CRUN = V2 | {f"{SCOPE}/cgroup.procs": "", f"{SCOPE}/container/cgroup.procs": "7\n9\n"}
LAPTOP = {
    **{f"{CPU}/cpu{n}/cpufreq/scaling_governor": "powersave" for n in (0, 1)},
    **{f"{CPU}/cpu{n}/cpufreq/scaling_min_freq": "400000" for n in (0, 1)},
    **{f"{CPU}/cpu{n}/cpufreq/scaling_max_freq": "4000000" for n in (0, 1)},
    f"{CPU}/intel_pstate/no_turbo": "0",
    f"{CPU}/smt/active": "1",
    "/sys/devices/cpu_atom/cpus": "8-15",
    "/sys/devices/cpu_core/cpus": "0-7",
    "/sys/class/power_supply/BAT0/status": "Discharging",
    "/proc/sys/kernel/randomize_va_space": "0",
    "/proc/cpuinfo": "model name : Test\nflags : fpu hypervisor\n",
    "/proc/meminfo": "MemAvailable: 1000000 kB",
}


def lay_out(root, files):
    for name, text in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return root


@pytest.mark.parametrize(("of_host", "written"), [("8:0 Read 5\nTotal 5\n", "0"), ("Total 0\n", "nan")])
def test_disk_use_is_unknown_where_the_kernel_counts_none(tmp_path, of_host, written):
    files = V1 | {
        f"blkio/docker/{ID}/blkio.throttle.io_service_bytes": "Total 0\n",
        "blkio/blkio.throttle.io_service_bytes_recursive": of_host,
    }
    assert f"{Cgroup(ID, [lay_out(tmp_path, files)]).counters()['disk_write_bytes']:g}" == written


@pytest.mark.parametrize("files", [V1, V2, CRUN], ids=["v1", "v2", "crun"])
def test_both_cgroup_versions_give_the_same_figures(tmp_path, files):
    strangers = lay_out(
        tmp_path / "distribution", {"cgroup.controllers": "cpu", "init.scope/cgroup.procs": "1"}
    )
    cgroup = Cgroup(ID, [strangers, lay_out(tmp_path / "engine", files)])
    assert (cgroup.pids(), cgroup.cpuset(), cgroup.quota()) == ([7, 9], "0-1", 0.4)
    assert cgroup.counters() == {
        "cpu_s": 2.5,
        "frozen": 1,
        "periods": 10,
        "throttled_periods": 4,
        "memory_bytes": 4096,
        "disk_read_bytes": 10,
        "disk_write_bytes": 20,
    }


def test_no_quota_on_cgroup_v2(tmp_path):
    assert Cgroup(ID, [lay_out(tmp_path, V2 | {f"{SCOPE}/cpu.max": "max 100000\n"})]).quota() is None


def test_doctor_finds_everything_wrong_with_a_laptop(tmp_path):
    findings = examine(Host(lay_out(tmp_path, LAPTOP), {"Architecture": "aarch64"}, "x86_64", 10**9))
    flagged = {finding.name: finding for finding in findings if finding.state in ("note", "warning")}
    assert {finding.name for finding in findings} - set(flagged) == {"CPU", "kernel", "Docker"}
    assert len(flagged) == 11 and all(finding.effect and finding.change for finding in flagged.values())
    assert "SWIFTLAB_CPUS=0-7" in flagged["core types"].change


def test_what_doctor_cannot_see_is_unknown_and_never_good(tmp_path):
    states = {finding.name: finding.state for finding in examine(Host(tmp_path, {}, "x86_64", 10**11))}
    assert {states[name] for name in ("governor", "turbo", "frequency", "ASLR", "SMT", "core types")} == {
        "unknown"
    }


def findings_of(root, engine, files=()):
    even = {f"{CPU}/cpu{n}/cpu_capacity": "1024" for n in (0, 1)}
    host = Host(lay_out(root, even | dict(files)), engine, "x86_64", 10**11)
    return {finding.name: finding for finding in examine(host)}


def firmware(vendor, product):
    return {"/sys/class/dmi/id/sys_vendor": vendor, "/sys/class/dmi/id/product_name": product}


@pytest.mark.parametrize(
    ("engine", "files", "guest"),
    [
        (DOCKER, firmware("LENOVO", "21K5"), False),
        (DOCKER, firmware("Amazon EC2", "c7g.metal"), False),
        (DOCKER, firmware("Amazon EC2", "c7g.large"), True),
        (DOCKER, firmware("Apple Inc.", "Apple Virtualization Generic Platform"), True),
        (DOCKER, {"/sys/bus/virtio/devices/virtio0/device": "0x0001"}, True),
        (DOCKER, {"/proc/cpuinfo": "flags : fpu hypervisor"}, True),
        (DESKTOP, {}, True),
    ],
)
def test_a_guests_even_cores_prove_nothing(tmp_path, engine, files, guest):
    found = findings_of(tmp_path, engine, files)
    assert found["virtualisation"].state == ("note" if guest else "good")
    assert found["core types"].value == ("not visible" if guest else "one kind")


@pytest.mark.parametrize("name", ENGINES)
def test_doctor_names_what_an_engine_lacks_and_a_bare_start_refuses_it(tmp_path, name):
    info, expected = ENGINES[name]
    found, usual = findings_of(tmp_path, info), findings_of(tmp_path, DOCKER)
    assert set(found) == set(usual) | set(expected)
    for key, (state, value) in expected.items():
        assert (found[key].state, found[key].value) == (state.replace("fails", "warning"), value)
    if any(state == "fails" for state, _ in expected.values()):
        with pytest.raises(LabError) as refusal:
            require_cpu_control(info)
        assert refusal.value.remedy == found["CPU limits"].change
    else:
        require_cpu_control(info)


def test_podmans_name_for_the_architecture_is_no_emulation(tmp_path):
    assert findings_of(tmp_path, PODMAN)["emulation"].value == "none"


@pytest.mark.parametrize(("monotonic", "wall"), [(1, 600), (30, 30)])
def test_a_suspended_host_stops_the_trial(monotonic, wall):
    require_awake(1.2, 1.2)
    with pytest.raises(LabError, match="suspended"):
        require_awake(monotonic, wall)


def test_a_filling_disk_stops_the_trial_before_it_is_full():
    free = iter(range(5 * 10**9, 0, -(10**8)))
    monitor = Monitor(Lane(time), {"host": lambda: {"disk_free_bytes": next(free)}}, lambda: None)
    with pytest.raises(LabError, match="nearly full"):
        for _ in range(50):
            monitor.sample()
    assert 10**9 < next(free) < 2 * 10**9


def test_the_proxy_log_counts_symptoms_and_hides_secrets():
    log = ProxyLog(["hunter2 .admin"])
    log.feed(b"key hunter2 token AUTH_tk0f3a\nError limit")
    log.feed(b"ing server memcached:11211\n" + b"noise\n" * 5000)
    assert log.counts == {"memcached_lockout": 1}
    assert log.text().startswith("key <hidden> token <hidden>\n")
    assert log.text().count("\n") == 400


def test_the_planted_share_counts_only_what_was_burnt_while_measured():
    log = ProxyLog([])
    log.feed(b"swiftlab-planted 7 0.0 0.0\nswiftlab-planted 7 5.0 6.0\n")
    start = time.monotonic()
    log.feed(b"swiftlab-planted 7 6.0 17.0\n")
    assert log.planted_share([(start, time.monotonic())]) == pytest.approx(0.1)
    assert log.text() == ""
