"""The lab on a swarm of real engines. The tests share one, and the first and the last go together."""

import json

import docker
import numpy as np
import pytest
from support.lab import read_summary, wait_for
from support.operator import config
from support.swarm import CLOCK_AHEAD_S, DISKS, NAMES, ODD_ONE

import swiftlab

pytestmark = pytest.mark.hosts
PROJECT = "swiftlab-rig-lab"
PAIR = 'scenario = "read-4k.scenario"\nvariants = {a.extends = "cpython", b.extends = "cpython"}\n'
# In solo mode and under quotas, so that a fault finds things paused and throttled.
HELD = f"""{PAIR}overrides = {{user_count = 4, container_count = 2, initial_files = 10}}
mode = "solo"
cpu = {{quota = 0.3, storage_quota = 0.5, generator_quota = 0.5}}
presets.smoke = {{trials = 2, measure_s = 6, slice_s = 3}}
"""
# The longest deadline is 15 s. The rest is for cleaning up and reporting on a slow machine.
ENDS_WITHIN_S = 90


def containers(swarm, name):
    """Each as its tier, whether it is paused, and its quota."""
    form = '{{index .Config.Labels "swiftlab.tier"}} {{.State.Paused}} {{.HostConfig.CpuQuota}}'
    text = swarm.on(name, f"docker ps -q | xargs -r docker inspect --format '{form}' 2>/dev/null || true")
    return [
        (tier, paused == "true", int(quota) > 0) for tier, paused, quota in map(str.split, text.splitlines())
    ]


def assert_free(swarm):
    for name in NAMES:
        wait_for(
            lambda n=name: set(containers(swarm, n)) <= {("storage", False, False)}, f"{name} to be free", 60
        )


def inventory(swarm):
    lists = "docker ps -aq; docker images -aq; docker volume ls -q; docker network ls -q --filter scope=swarm"
    found = {name: swarm.on(name, f"{lists}; find {' '.join(DISKS)}") for name in NAMES}
    return found | {
        "swarm": swarm.on("proxy", "docker service ls -q; docker config ls -q; docker node ls -q")
    }


@pytest.fixture(scope="module", autouse=True)
def before(swarm):
    """What the swarm holds before the lab comes, which includes things of its owner's."""
    swarm.on("store1", f"docker volume create theirs; touch {DISKS[0]}/theirs")
    swarm.on("proxy", "docker network create --driver overlay theirs; echo x | docker config create theirs -")
    return inventory(swarm)


def test_a_rig_comes_up_with_the_same_images_and_no_open_port(launch, swarm):
    assert "The rig is down" in launch("rig", "status").finish(1)
    assert "Every engine answers" in launch("doctor").finish()
    assert "Most in Mbit/s" in launch("rig", "up").finish(limit_s=900)
    assert "The rig is up" in launch("rig", "status").finish()
    assert "5 hosts on 1 machine" in launch("doctor").finish()
    assert swarm.on("store1", "docker images -q --no-trunc | sort") == swarm.on(
        "store2", "docker images -q --no-trunc | sort"
    )
    for name in NAMES:
        listening = swarm.on(name, "ss -Hltn | grep -v 127.0.0.11 | awk '{print $4}'").split()
        assert {address.rpartition(":")[2] for address in listening} <= {"22", "2376", "2377", "7946"}


@pytest.mark.parametrize("experiment", ["read", "write"])
def test_two_generators_load_it_whatever_their_clocks_say(launch, swarm, tmp_path, experiment):
    launch("run", experiment, "--preset", "smoke", "--out", "out").finish()
    (cell,) = read_summary(tmp_path / "out")["cells"]
    assert not any(own["errors"] or own["errors_outside_measurement"] for own in cell["variants"])
    assert cell["hosts"][ODD_ONE]["clock_ahead_s"] == pytest.approx(CLOCK_AHEAD_S, abs=0.1)
    assert all(
        own["received_bytes_per_s"] > 1e3 and own["link_share"] < 0.5 for own in cell["hosts"].values()
    )
    requests = swiftlab.open_run(tmp_path / "out").requests()
    measured = np.bincount(requests["user"][requests["measured"]] % 2, minlength=2)
    assert measured.min() > 0.3 * measured.sum() and requests["latency_s"].max() < 120
    assert_free(swarm)
    assert not swarm.on("store1", f"find {' '.join(DISKS)} -name '*.data'")


def test_the_hosts_own_network_carries_a_duet_and_no_strangers_port_is_loaded(launch, swarm, tmp_path):
    own = swarm.write_rig("own.toml", 'network = "host"')
    (tmp_path / "e.toml").write_text(
        f'{PAIR}cluster.memcached_servers = 2\nsweep.cluster.storage = ["real", "memory"]'
    )
    stranger = "/usr/sbin/sshd -h /keys/host -p %d -o PidFile=/run/stranger", "kill $(cat /run/stranger)"
    with swarm.changed("store2", stranger[0] % 6200, stranger[1]):
        assert "'store2': Port 6200 is in use" in launch("rig", "up", hosts=own).finish(1)
    with swarm.changed("proxy", stranger[0] % 8080, stranger[1]):
        launch("run", "e.toml", "--preset", "smoke", "--out", "out", hosts=own).finish()
    for cell in read_summary(tmp_path / "out")["cells"]:
        assert not any(variant["errors"] for variant in cell["variants"]) and cell["trials"] == 2


def test_a_users_configuration_runs_where_there_is_no_way_out(launch, swarm, tmp_path):
    (tmp_path / "own.conf").write_text(config())
    (tmp_path / "e.toml").write_text(PAIR.replace("b.extends", 'b.config = "own.conf", b.extends'))
    running = launch("run", "e.toml", "--preset", "smoke", "--out", "out").reach("ramping up")
    routes = swarm.on("proxy", "docker exec $(docker ps -q -f label=swiftlab.variant=b) cat /proc/net/route")
    running.finish()
    assert [line.split()[1] for line in routes.splitlines()].count("00000000") == 0 < routes.count("eth0")


def test_a_throttled_link_is_blamed(launch, swarm, tmp_path):
    (tmp_path / "e.toml").write_text(f"{PAIR}overrides = {{user_count = 8, object_size = 65536}}\n")
    with swarm.throttled("store2", mbit=8):
        output = launch("run", "e.toml", "--preset", "smoke", "--out", "out").finish()
    (cell,) = read_summary(tmp_path / "out")["cells"]
    assert cell["bottleneck"] == "network" and "link of 'store2'" in " ".join(output.split())
    assert cell["hosts"]["store2"]["most_sent_bytes_per_s"] == pytest.approx(1e6, rel=0.3)


def in_second_trial(launch, swarm, folder):
    (folder / "held.toml").write_text(HELD)
    running = launch("run", "held.toml", "--preset", "smoke", "--out", "out")
    wait_for(lambda: running.process.poll() is not None or list(folder.glob("out/**/trial.json")), "a trial")
    assert running.process.poll() is None, running.output
    wait_for(lambda: ("proxy", True, True) in containers(swarm, "proxy"), f"a pause:\n{running.output}")
    wait_for(lambda: ("storage", False, True) in containers(swarm, "store2"), "a quota")
    return running


def assert_resumes(launch, swarm, folder):
    assert_free(swarm)
    (first,) = folder.glob("out/**/trial.json")
    kept = first.read_bytes()
    launch("run", "--resume", "out", hosts=None).finish()
    assert read_summary(folder / "out")["trials"] == 2 and first.read_bytes() == kept


def assert_blames(running, folder, name):
    running.finish(1, ENDS_WITHIN_S)
    stop = json.loads((folder / "out/stop.json").read_text())
    assert stop["kind"] == "host" and f"'{name}'" in stop["cause"]


@pytest.mark.parametrize(
    ("name", "what"), [("proxy", ""), ("store2", "-p udp --dport 4789")], ids=["all", "the overlay alone"]
)
def test_a_cut_link_ends_the_trial(launch, swarm, tmp_path, name, what):
    running = in_second_trial(launch, swarm, tmp_path)
    with swarm.dropping(name, what):
        assert_blames(running, tmp_path, name)
        # Before the link is back, so the host has done it by itself.
        assert_free(swarm)
    assert_resumes(launch, swarm, tmp_path)


def test_a_lost_node_ends_the_trial(launch, swarm, tmp_path):
    running = in_second_trial(launch, swarm, tmp_path)
    swarm.host("store2").kill()
    assert_blames(running, tmp_path, "store2")
    assert "'store2' does not answer" in " ".join(launch("rig", "status").finish(1).split())
    swarm.host("store2").start()
    swarm.await_engine("store2")
    assert_resumes(launch, swarm, tmp_path)


def test_a_killed_runner_leaves_the_hosts_free(launch, swarm, tmp_path):
    running = in_second_trial(launch, swarm, tmp_path)
    runners = docker.from_env().containers.list(filters={"label": "swiftlab.tier=generator"})
    (runner,) = (own for own in runners if own.attrs["Config"]["WorkingDir"] == str(tmp_path))
    runner.kill()
    running.finish(137)
    assert_resumes(launch, swarm, tmp_path)


def test_down_removes_what_the_lab_made_and_nothing_else(launch, swarm, before):
    assert inventory(swarm) != before
    launch("rig", "down").finish()
    wait_for(lambda: inventory(swarm) == before, "the swarm to be as it was", 30)
    assert docker.from_env().info()["Swarm"]["NodeID"] not in before["swarm"].split()
