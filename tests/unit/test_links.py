"""The runner and its agents over real sockets: deadlines, clocks, and several generators as one."""

import os
import pickle
import socket
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.agents import Worker, link_to
from support.simulated_rig import layout_of
from support.swift import KEY
from support.synthetic import SCENARIO

from swiftlab.backend.swarm import wire
from swiftlab.backend.swarm.backend import SwarmBackend
from swiftlab.backend.swarm.link import FRAME, Link
from swiftlab.load.driver import Job, Route
from swiftlab.load.fleet import Fleet, own_phase, own_scenario
from swiftlab.load.generator import Phase
from swiftlab.model.errors import LabError
from swiftlab.model.scenario import Scenario
from swiftlab.model.settings import Load
from swiftlab.swift.auth import log_in_v1
from swiftlab.swift.http import Transport


@pytest.fixture
def rig(tmp_path):
    (path := tmp_path / "rig.toml").write_text('proxy = "p"\nstorage = "s"\ngenerator = ["g1", "g2"]')
    cpus = layout_of(path).plan()
    workers = {host.name: Worker(host.name) for host in cpus.hosts.every}
    with ExitStack() as stack:
        links = [stack.enter_context(closing(link_to(worker))) for worker in workers.values()]
        yield SimpleNamespace(backend=SwarmBackend(cpus, links, None, tmp_path), cpus=cpus, workers=workers)


def test_long_work_keeps_no_other_call_waiting_and_logs_come_along():
    worker, gate, heard = Worker("a"), threading.Event(), []
    worker.wait = gate.wait
    with closing(link_to(worker)) as link:
        link.listeners[7] = heard.append
        long = link.begin("wait")
        worker.logs.put((7, b"line"))
        assert link.call("running_nodes") == worker.running_nodes() and not long.done()
        gate.set()
        assert long.result(30) is True and heard == [b"line"]
    assert worker.released.wait(30)


def test_an_error_on_a_host_names_it_and_keeps_its_kind():
    def fail():
        raise LabError("storage2 has died.", "Look in its log.", "crash")

    worker = Worker("a")
    worker.fail = fail
    with (
        closing(link_to(worker)) as link,
        pytest.raises(LabError, match="On the host 'a': storage2") as error,
    ):
        link.call("fail")
    assert error.value.kind == "crash"


def test_a_silent_host_fails_every_call_by_name():
    ours, theirs = socket.socketpair()
    with theirs, closing(Link("far", ours)) as link:
        for call in [link.begin("clocks", patience_s=0.05), link.begin("tidy")]:
            assert "The host 'far' has not answered" in call.exception(30).cause


def test_work_that_is_stuck_fails_though_the_agent_answers():
    worker, gate = Worker("a"), threading.Event()
    worker.wait = gate.wait
    with closing(link_to(worker)) as link:
        assert "The host 'a' has not answered" in link.begin("wait", limit_s=0.01).exception(30).cause
        assert worker.released.wait(30)
    gate.set()


def test_an_agent_that_hears_nothing_cleans_up(monkeypatch):
    monkeypatch.setattr(wire, "ABANDONED_AFTER_S", 0.05)
    worker = Worker("a")
    with closing(link_to(worker)):
        assert worker.released.wait(30)


@pytest.mark.parametrize("thing", [os.getpid, wire.receive, LabError])
def test_a_host_can_send_records_but_no_code(thing):
    ours, theirs = socket.socketpair()
    data = wire.encode((thing, []))
    theirs.sendall(FRAME.pack(1, len(data)) + data)
    with theirs, closing(Link("far", ours)) as link, pytest.raises(LabError, match="'far' was lost"):
        link.call("clocks")
    assert pickle.loads(data[wire.LENGTH.size :])[0] is thing


@pytest.mark.parametrize("ahead_s", [86_400, -0.5])
def test_a_clocks_offset_is_found_to_within_the_stated_error(ahead_s):
    worker = Worker("a")
    worker.ahead_ns = round(ahead_s * 1e9)
    with closing(link_to(worker)) as link:
        found = link.compare_clocks()
    assert abs(found.ahead_ns / 1e9 - ahead_s) <= found.error_s + 1e-6


@pytest.mark.parametrize(
    ("silent", "named"), [(["s"], "'s' is cut off from 'p'"), (["s", "g1", "g2"], "'p' is cut off")]
)
def test_a_cut_is_blamed_on_the_host_that_is_alone(rig, silent, named):
    for name in silent:
        rig.workers[name].silent_s = 11
    with pytest.raises(LabError, match=named):
        rig.backend.sample_hosts(rig.cpus)


@pytest.mark.parametrize("parts", [1, 2, 3, 7])
def test_the_parts_add_up_to_the_whole_load(parts):
    whole = Scenario.model_validate(
        SCENARIO | {"user_count": 10, "initial_files": {"tiny": 42}, "container_count": 9}
    )
    scenarios = [own_scenario(whole, place, parts) for place in range(parts)]
    assert sum(own.initial_files["tiny"] for own in scenarios) == 42
    assert len({name for own in scenarios for name in own.containers()}) == 9
    for users in range(1, 11):
        phases = [own_phase(Phase(users, 100.0), place, parts) for place in range(parts)]
        assert sum(own.users for own in phases) == users
        assert sum(own.rate or 0 for own in phases) == pytest.approx(100)
        assert all(phase.users <= own.user_count for phase, own in zip(phases, scenarios, strict=True))


def test_counts_that_do_not_divide_are_kept_since_they_are_also_shares():
    whole = Scenario.model_validate(SCENARIO)
    assert own_scenario(whole, 1, 2).initial_files == whole.initial_files


@pytest.mark.generator
def test_two_generators_give_one_record_for_each_request_on_the_runners_clock(rig, swift):
    # Its programs keep the true time, so their records now come out a minute early.
    rig.workers["g2"].ahead_ns = 60 * 10**9
    scenario = Scenario.model_validate(SCENARIO | {"user_count": 5, "crud_profile": [2, 4, 2, 1]})
    access = replace(log_in_v1(f"{swift.url}/auth", "a:b", KEY, Transport()), renew=None)
    cell = SimpleNamespace(load=Load(), cpus=rig.cpus, most_users=lambda _: 5)
    job = Job(None, cell, {}, 0, 1, Route(scenario, "", access, access), None)
    with closing(Fleet(rig.backend.programs(), job)) as fleet:
        while not fleet.is_ready():
            time.sleep(0.01)
        swift.requests.clear()
        began_ns = time.monotonic_ns()
        while fleet.ask(5).ok < 300:
            fleet.records()
        while fleet.ask(0).oldest_ns:
            time.sleep(0.01)
        stream = fleet.records()
    records = np.asarray(stream)
    assert len(records) == len(swift.requests) == fleet.status.ok and set(records["user"]) == set(range(5))
    starts_ns = records["start_ns"].astype(np.int64) + records["user"].astype(np.int64) % 2 * 60 * 10**9
    assert began_ns - 1e9 < starts_ns.min() and starts_ns.max() < time.monotonic_ns() + 1e9
