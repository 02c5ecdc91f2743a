"""A rig's file, its plans, and whole runs on the simulated lab with several hosts."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.checkout import LEAST_SWIFT, commit
from support.lab import ROOT, read_summary
from support.simulated import Speed
from support.simulated_rig import RigWorld, layout_of
from support.simulated_users import Users
from support.synthetic import TWO_CPUS, write_experiment

from swiftlab.app import connection
from swiftlab.app.needs import needs_of
from swiftlab.backend.swarm.findings import merged, of_rig
from swiftlab.backend.swarm.network import interface_of
from swiftlab.backend.swarm.shipping import content
from swiftlab.inputs.hosts import read_hosts
from swiftlab.model.errors import BadInput, LabError
from swiftlab.model.saved import Finding

ARTICLE = ROOT / "examples/rigs/article.toml"
SMALL = 'proxy = "p"\nstorage = ["s1", "s2"]\ngenerator = ["g1", "g2"]\nproxy_cores = 2\n'
TWO = """
scenario = "read-4k.scenario"
overrides.user_count = 64
variants = {a = {extends = "cpython", warm_requests = 200}, b = {extends = "cpython", warm_requests = 200}}
presets.quick = {trials = 3, measure_s = 5}
"""


@pytest.fixture
def rig(command, monkeypatch, tmp_path):
    """Gives the file of a rig, on whose simulated hosts every command then runs."""

    def make(text=SMALL):
        (path := tmp_path / "rig.toml").write_text(text)
        make.world = RigWorld(tmp_path / "shared", layout_of(path).hosts)
        make.world.speeds["b"] = Speed(cost_s=0.002)
        return path

    @contextmanager
    def claim(*_):
        make.world.tidy()
        yield make.world.lab()

    monkeypatch.setattr(connection, "layout_on", lambda path: layout_of(path) if path else TWO_CPUS)
    monkeypatch.setattr(connection, "claim_rig", claim)
    return make


@pytest.fixture
def run(command, tmp_path):
    def go(path, text="", *words, status=0):
        words = write_experiment(tmp_path, TWO + text), "--hosts", path, "--out", "out", *words
        ended, go.output = command("run", *words)
        assert ended == status, go.output
        return read_summary(tmp_path / "out") if status != 2 else go.output

    return go


def test_the_articles_rig_finds_the_true_ratio_with_no_quota(rig, run, tmp_path):
    summary = run(rig(ARTICLE.read_text()))
    (cell,), found = summary["cells"], summary["comparisons"][0]
    assert (found["metric"], found["verdict"], cell["bottleneck"]) == ("throughput", "better", "proxy")
    assert found["low"] < 2 < found["high"] and cell["quota"] is None
    assert len(cell["hosts"]) == 17 and cell["hosts"]["proxy"]["cpu_share"] == pytest.approx(1)
    assert cell["hosts"]["storage15"]["clock_ahead_s"] == 15
    assert 0 < cell["hosts"]["storage15"]["cpu_share"] < 0.1 and cell["host"]["other_load_share"] < 1e-6
    cpus = json.loads((tmp_path / "out/plan.json").read_text())["cells"][0]["cpus"]
    assert (len(cpus["proxy"]), len(cpus["hosts"]["every"])) == (10, 17)
    page = (tmp_path / "out/report.html").read_text()
    assert "storage15" in page and "--hosts" in page
    rig.world.assert_tidy()


@pytest.mark.parametrize(("disks", "each"), [("", 2), ('disks = ["/a", "/b", "/c"]', 3)])
def test_every_disk_of_every_node_gets_as_many_devices(rig, run, monkeypatch, disks, each):
    path = rig(SMALL + disks)
    monkeypatch.setattr(rig.world, "empty_storage", lambda: None)
    run(path, "", "--preset", "smoke")
    assert {name: len(own) for name, own in rig.world.devices.items()} == {"storage1": each, "storage2": each}


def test_storage_that_cannot_keep_up_still_gets_a_quota(rig, run):
    path = rig()
    rig.world.storage_s = 0.05
    (cell,) = run(path)["cells"]
    assert cell["quota"] < 0.5 and cell["bottleneck"] == "proxy"


def test_a_full_link_is_the_bottleneck_and_is_named(rig, run):
    path = rig()
    rig.world.link_bytes_per_s["s2"] = 5e5
    (cell,) = run(path, 'cpu.quota = "off"')["cells"]
    assert cell["bottleneck"] == "network" and "that of s2, was 100% full" in cell["evidence"]
    assert "The network link of 's2' was 100% full" in " ".join(run.output.split())


def test_a_quota_makes_room_on_a_full_link_and_does_not_hide_it(rig, run):
    path = rig()
    rig.world.link_bytes_per_s["s2"] = 5e5
    summary = run(path)
    assert summary["cells"][0]["bottleneck"] == "proxy" and summary["cells"][0]["quota"]
    assert summary["comparisons"][0]["ratio"] == pytest.approx(2, rel=0.02)
    assert "The network limits this rig" in " ".join(run.output.split())


def test_one_saturated_generator_is_not_hidden_by_an_idle_one(rig, run):
    path = rig()

    class Uneven(Users):
        parts_cpu_s = property(lambda self: (self.world.now * 0.95, 0))

    rig.world.driver = Uneven
    assert run(path, 'cpu.quota = "off"')["comparisons"][0]["code"] == "generator-saturated"


def test_steal_on_the_proxies_host_is_not_hidden_by_idle_hosts(rig, run):
    path = rig(ARTICLE.read_text())
    usual = rig.world.sample_hosts
    rig.world.sample_hosts = lambda cpus: usual(cpus) | {"proxy_steal_s": rig.world.now}
    assert run(path)["cells"][0]["host"]["steal_share"] == pytest.approx(0.1)


@pytest.mark.parametrize(("line", "warns"), [("", True), ('hosts.p.cpus = "0-5"', False)])
def test_workers_on_unequal_cores_draw_a_warning(tmp_path, line, warns):
    (path := tmp_path / "rig.toml").write_text(SMALL.replace("proxy_cores = 2", line))
    found = list(of_rig(layout_of(path).plan(), range(5), [(cpu, cpu + 6) for cpu in range(6)]))
    assert ['cpus = "0-5"' in own.change for own in found if own.state == "warning"] == [True] * warns


def test_a_run_resumes_on_its_own_hosts_and_on_no_others(rig, run, command, tmp_path):
    path = rig()

    def lose():
        raise LabError("The host 's1' was lost.", "Bring it back.", "host")

    rig.world.when(lambda: len(rig.world.started) > 3 and rig.world.drivers, lose)
    assert run(path, status=1)["trials"] == 1
    path.write_text(SMALL.replace('"s2"', '"s3"'))
    status, output = command("run", "--resume", "out")
    assert status == 2 and "or the hosts" in " ".join(output.split())
    path.write_text(SMALL)
    assert command("run", "--resume", "out")[0] == 0 and read_summary(tmp_path / "out")["trials"] == 3


def test_the_gate_and_a_suite_run_there_too(rig, command, tmp_path):
    path = rig()
    commit(tmp_path / "swift", LEAST_SWIFT)
    (tmp_path / "all.toml").write_text('experiments = ["aa", "write"]')
    assert command("gate", "swift", "HEAD", "HEAD", "--hosts", path, "--out", "gate")[0] == 0
    assert command("run", "all.toml", "--preset", "smoke", "--hosts", path, "--out", "all")[0] == 0
    for name in "gate", "all/aa", "all/write":
        assert all(len(cell["hosts"]) == 5 for cell in read_summary(tmp_path / name)["cells"])


def test_what_a_rig_cannot_do_is_refused(rig, run, command, tmp_path):
    (tmp_path / "own.conf").write_text((ROOT / "swift-conf/proxy-server.conf").read_text())
    path, text = rig(SMALL + 'network = "host"'), 'variants.own = {extends = "cpython", config = "own.conf"}'
    write_experiment(tmp_path, f'scenario = "read-4k.scenario"\nvariants.cpython = {{}}\n{text}').rename(
        tmp_path / "e.toml"
    )
    assert "built-in generator" in run(path, "", "--driver", "ssbench", status=2)
    assert 'Set network = "overlay"' in command("run", "e.toml", "--hosts", path)[1]


def test_a_workload_stays_on_this_machine(rig, command):
    status, output = command("run", "sendfile", "--hosts", rig(), "--dry-run")
    assert status == 0 and " of p;" not in output


def test_proxies_may_take_all_of_a_host_that_is_theirs_alone(tmp_path):
    (path := tmp_path / "rig.toml").write_text(SMALL.replace("proxy_cores = 2", ""))
    alone = layout_of(path, cpus=4).plan()
    assert (alone.proxy, alone.shared, alone.storage_workers) == ((0, 1, 2, 3), False, 4)
    path.write_text(SMALL.replace("proxy_cores = 2", 'memcached = "p"'))
    assert layout_of(path, cpus=4).plan().proxy == (0, 1)
    with pytest.raises(BadInput, match=r"rig.toml: 'proxy_cores' is 2, but the host 'p' has 1 CPU"):
        path.write_text(SMALL)
        layout_of(path, cpus=1).plan()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('engine = "tcp://{name}:2375"', "no engine without a login"),
        ('engine = "ssh://-oProxyCommand=x"', "'engine' is"),
        ('engine = "ssh://me:hunter2@{name}"', "'engine' is"),
        ('engine = "ssh://one"', "the same 'engine'"),
        ('memcached = "-x"', "a host's name"),
        ('memcached = ["p", "p"]', "'memcached' has 'p' twice"),
        ('hosts.s11.cpus = "0"', "Did you mean 's1'"),
        ('hosts.s1.cpus = "first"', "0-3,6"),
        ('hosts.s1.disks = ["/a", "/b"]', "differ in their number of 'disks'"),
        ('hosts.p.disks = ["/a"]', "is for a host in 'storage'"),
        ('[hosts.p]\ncpus = "0"\nnetwork = "host"', "Move it above"),
        ('disks = ["data"]', "full path"),
        ('netwrok = "host"', "Did you mean 'network'"),
        (f"memcached = {json.dumps([f'm{n}' for n in range(60)])}", "Set 'subnet'"),
    ],
)
def test_a_bad_file_is_refused_with_its_key_and_the_fix(tmp_path, line, said):
    (path := tmp_path / "rig.toml").write_text(SMALL + line)
    with pytest.raises(BadInput, match=r"rig\.toml") as refusal:
        read_hosts(path)
    assert said in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_the_launcher_is_told_of_tunnels_and_certificates_even_for_a_resumed_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(SMALL + 'hosts.g2 = {engine = "tcp://g2", certs = "keys/{name}"}')
    Path("out").mkdir()
    saved = {
        "source": "read",
        "cells": [{"variants": [], "cpus": {"hosts": {"source": f"{tmp_path}/rig.toml"}}}],
    }
    Path("out/plan.json").write_text(json.dumps(saved))
    for words in ("run --hosts=rig.toml", "rig status", "run --resume out", "gate . --hosts rig.toml"):
        needs = needs_of("swiftlab", *words.split())
        assert [need.name.split()[1] for need in needs if need.kind == "tunnel"] == [
            f"ssh://{name}" for name in ("p", "s1", "s2", "g1")
        ]
        assert ("file", f"{tmp_path}/keys/g2/key.pem") in needs
        assert [need.name for need in needs if need.kind == "storage"] == ["rig"]


def test_findings_of_other_hosts_show_only_where_they_differ():
    def of(turbo, free):
        disk = Finding(
            name="free disk", value=f"{free} GB", state="good" if free > 5 else "warning", steady=False
        )
        return [Finding(name="turbo", value=turbo, state="good"), disk]

    found = merged({"p": of("off", 90), "a": of("on", 80), "b": of("on", 1), "c": of("off", 70)})
    assert [own.name for own in found] == ["turbo", "free disk", "turbo on a and b", "free disk on b"]


def test_the_link_is_that_of_the_hosts_own_address():
    routes = "head\nwan 00000000 0101A8C0 3 0 0 0 00000000\nlan 0000000A 0 1 0 0 0 00FFFFFF\n"
    assert [interface_of(address, routes) for address in ("10.0.0.7", "10.0.1.7")] == ["lan", "wan"]


def test_images_are_the_same_by_their_content_and_not_their_id():
    image = {
        "Id": "a",
        "RootFS": {"Layers": ["x"]},
        "Architecture": "amd64",
        "Config": {"Env": ["A=1"], "User": ""},
    }
    assert content(image) == content(image | {"Id": "b", "Config": {"Env": ["A=1"]}})
    assert content(image) != content(image | {"RootFS": {"Layers": ["y"]}})
    assert content(image) != content(image | {"Config": {"Env": ["A=2"]}})
