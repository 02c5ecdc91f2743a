"""Proxies of many workers, and hosts that start them slowly, on the simulated lab."""

from types import SimpleNamespace

import pytest
from support.lab import read_summary
from support.simulated import Speed
from support.synthetic import host, write_experiment

from swiftlab.app import connection
from swiftlab.app.plans import make_plan, trial_guesses_s
from swiftlab.engine.starting import await_ready
from swiftlab.inputs import catalog, questions
from swiftlab.store.folders import RunFolder

TWO = """
scenario = "read-4k.scenario"
variants = {a = {extends = "cpython", warm_requests = 100}, b = {extends = "pypy", warm_requests = 1500}}
presets.quick = {trials = 2, measure_s = 4}
"""
JIT = {"cost_s": 0.002, "cold": 3, "warms_in": 1400}


@pytest.fixture
def run(command, world, tmp_path, monkeypatch):
    """Runs b, which is twice as fast once it is warm, against a, on ten workers each."""
    monkeypatch.setattr(connection, "layout", lambda: host(14))
    world.speeds["b"] = Speed(**JIT)

    def go(text="", status=0, base=TWO):
        ended, go.output = command("run", write_experiment(tmp_path, base + text), "--out", "out", "-v")
        assert ended == status, go.output
        world.assert_tidy()
        return read_summary(tmp_path / "out")

    return go


def least_served(world):
    return min(box.worker_served.min() for box in world.started if box.member.name == "b")


def metric(summary, name):
    return next(found for found in summary["comparisons"] if found["metric"] == name)


@pytest.mark.parametrize("share", [1, 0.3])
def test_the_least_busy_worker_is_warm_before_anything_is_measured(run, world, share):
    world.speeds["b"], least = Speed(**JIT, first_workers_share=share), []
    world.when(
        lambda: any(box.quota for box in world.proxies().values()),
        lambda: least.append(world.proxies()["b"].worker_served.min()),
    )
    summary = run()
    assert 1400 < least[0] < 3000
    assert metric(summary, "throughput")["ratio"] == pytest.approx(2, rel=0.01)
    sharing = summary["cells"][0]["variants"][1]["sharing"]
    assert sharing["least_share"] == pytest.approx(10 * share / (9 + share), abs=0.03)
    assert (sharing["workers"], sharing["idle"]) == (10, 0) and "b's 10 workers used from" in run.output


def test_a_worker_that_gets_no_load_withholds_the_verdict(run, world):
    world.speeds["b"] = Speed(**JIT, first_workers_share=0)
    summary = run(base=TWO.replace("measure_s = 4", "measure_s = 4, warm_max_s = 20"))
    assert metric(summary, "cpu_per_request")["code"] == "cold"
    assert "Up to 1 of the 10 workers of 'b' were all but idle" in run.output


@pytest.mark.parametrize("users", [1, 4])
def test_a_few_users_are_measured_as_asked_on_workers_that_are_all_warm(run, world, tmp_path, users):
    summary = run(f'overrides.user_count = {users}\ncpu.quota = "off"')
    assert least_served(world) > 1000 and metric(summary, "cpu_per_request")["steady"]
    for trial in RunFolder(tmp_path / "out").trials():
        assert sum(worker.measured_cpu_s > 0 for worker in trial.proxies[1].workers) == users
        assert all(worker.cpu_s > 0 for worker in trial.proxies[1].workers)
    assert ("8 or more users for each worker" in run.output) == (users > 1)


def test_requests_of_an_earlier_cell_count_only_as_far_as_the_least_busy_worker_had_them(run, world):
    # The lone user's worker serves more in its window than all ten need.
    text = """share_proxies = true
    cpu.quota = "off"
    sweeps = [
        {overrides = {user_count = [1], initial_files = [1]}, warm_factor = 0, measure_factor = 20},
        {overrides = {user_count = [80], initial_files = [2]}},
    ]"""
    world.speeds["b"] = Speed(cost_s=0.002, cold=1.2, warms_in=1400)
    run(text, base=TWO.replace("trials = 2", "trials = 1"))
    assert least_served(world) > 1500


def planned(name, cpus, preset="quick"):
    return make_plan(catalog.load(name), preset, host(cpus), 1)


@pytest.mark.parametrize(("cpus", "users"), [(2, 32), (8, 32), (14, 80)])
def test_users_follow_the_workers_and_name_the_cell_truly(cpus, users):
    (cell,) = planned("write", cpus).cells
    assert cell.scenario.user_count == cell.factors["user_count"] == users


def test_the_gate_keeps_its_lone_user_and_a_users_own_scenario(tmp_path, monkeypatch):
    def users(scenario, storage="real"):
        plan = make_plan(
            questions.load_gate(tmp_path, "a", "b", "cpython", scenario, storage), "quick", host(14), 1
        )
        return [cell.scenario.user_count for cell in plan.cells]

    monkeypatch.setattr(questions, "locate", lambda own, *_: own)
    assert users(None) == [80, 1, 80, 80, 1]
    assert users(None, "memory") == [16, 1, 16, 16, 1]
    assert users(catalog.home() / "scenarios/very_small.scenario") == [4, 1]


def test_the_limit_and_the_forecast_of_a_warm_up_follow_the_workers_for_each_cpu_of_storage():
    plans = [planned("write", cpus) for cpus in (2, 14, 20)]
    assert [plan.warm_max_s(plan.cells[0]) for plan in plans] == [500, 1250, 500]
    two, crowded, roomy = (trial_guesses_s(plan, plan.starts())[0] for plan in plans)
    assert crowded > 2 * roomy and roomy == pytest.approx(two, rel=0.1)


def test_storage_is_judged_by_the_workers_that_it_was_started_with():
    (cell, *_) = planned("bottleneck", 14).cells
    assert (len(cell.cpus.support), cell.cpus.storage_workers) == (13, host(14).standing().storage_workers)


def test_a_slow_start_is_waited_for_until_its_last_worker_has_loaded(run, world):
    world.speeds["a"] = Speed(loads_s=200)
    assert run(base=TWO.replace("trials = 2", "trials = 1"))["status"] == "complete"


@pytest.mark.parametrize(
    ("log", "words"), [("", "It logged nothing."), ("waiting\n", "against its log.\n  a | waiting")]
)
def test_a_start_that_hangs_is_given_up_once_it_has_stalled(run, world, log, words):
    world.speeds["a"], began = Speed(loads_s=100, hangs=True, log=log), world.now
    assert run(status=1)["stop"]["kind"] == "start"
    assert "has made no progress for 90 s" in run.output and words in run.output
    assert 270 < world.now - began < 300


def test_user_counts_that_are_raised_to_the_same_are_explained(command, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "layout", lambda: host(14))
    text = TWO + "min_users_per_worker = 8\nsweep.overrides.user_count = [8, 64]"
    status, output = command("run", write_experiment(tmp_path, text))
    assert status == 2 and "'min_users_per_worker' has raised" in output


@pytest.mark.parametrize(("cores", "starts"), [(0.1, True), (0.01, False), (1, False)])
def test_a_start_that_is_starved_of_cpu_time_gets_longer(cores, starts):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    probe = SimpleNamespace(sample=lambda: {"memory_bytes": 1e8, "cpu_s": cores * clock.now})
    backend = SimpleNamespace(probe=lambda _: probe, is_running=lambda _: True)
    assert await_ready(SimpleNamespace(backend=backend, clock=clock), None, lambda: clock.now > 200) == starts
