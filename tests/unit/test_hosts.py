"""Every shipped experiment on the hosts that people own, on the simulated lab."""

import itertools
import json

import pytest
from support.lab import read_summary
from support.simulated import Speed
from support.synthetic import host

from swiftlab.app import connection, plans
from swiftlab.backend import Output
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.planning import memory
from swiftlab.report.progress import Progress
from swiftlab.store.folders import RunFolder
from swiftlab.studies import find

HOSTS = list(itertools.product((4, 8, 14, 16, 64), (8, 32)))
EXPERIMENTS = list(catalog.shipped_experiments())
# The ten pinned cores on the least that allows them, with the memory of Docker Desktop.
ALWAYS = {("write", 14, 8)}
# These ask for fewer cores than the article had, or do not fit with so many.
SMALLER = "bias", "bottleneck", "tuned", "tuned-today", "tuned-steps", "tuned-soak", "nginx-limit"


def plan_or_refusal(name, cpus, gigabytes):
    try:
        return plans.make_plan(catalog.load(name), "quick", host(cpus, gigabytes), 1)
    except BadInput as refusal:
        return refusal


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_is_planned_within_the_memory_of_every_host(name):
    for cpus, gigabytes in HOSTS:
        plan, lab = plan_or_refusal(name, cpus, gigabytes), memory.of_lab(host(cpus).standing())
        assert not isinstance(plan, BadInput), plan
        for cell in plan.cells:
            assert lab + memory.of_trial(cell, find(plan.study).processes) <= gigabytes * 1e9
            if gigabytes == 32 and cpus >= 14 and name not in SMALLER:
                assert cell.cpus.proxy == tuple(range(10))


def speed_of(variant, cell):
    """What requests cost on a slow host, as docs/method/results.md has it."""
    jit, scale = "pypy" in variant.runtime, 40 if cell.streams else 2 if cell.scenario.writes else 1
    cost_s = scale * (0.0005 if "filter:object_cache" in variant.settings else 0.002 if jit else 0.004)
    warms_in = round(variant.warm_requests * cell.warm_factor / 4) if jit else 0
    return Speed(cost_s=cost_s, cold=3, warms_in=warms_in)


def storage_s(cell):
    size = max(own.size_max for own in cell.scenario.used_sizes())
    profile = cell.scenario.profile_of(cell.scenario.used_sizes()[0])
    reads = profile[1] / sum(profile)
    return reads * (0.003 + size / 200e6) + (1 - reads) * (0.026 + size / 25e6)


def answer(member, command, environment):
    """Stands for Keystone's container, the checks and the workloads."""
    if environment:
        report = {
            "measures": {"wall_time": 1},
            "warm_up": [],
            "unavailable": "",
            "waited": True,
            "cpuset": "0",
        }
        randomised = "setarch" not in command
        return Output(
            0, f"swiftlab-outcome {json.dumps(report | {'maps': f'0-{randomised:d} [stack]'})}\n", ""
        )
    if command[-1] == "/proc/self/maps":
        return Output(0, "0-0 [stack]", "")
    return Output(command[0] == "test", '[{"name": "copy", "passed": true}]', "")


@pytest.mark.parametrize(
    ("name", "cpus", "gigabytes"),
    [
        pytest.param(name, *size, marks=() if (name, *size) in ALWAYS else pytest.mark.optional)
        for name in EXPERIMENTS
        for size in HOSTS
    ],
)
def test_it_warms_and_finishes(command, world, monkeypatch, tmp_path, name, cpus, gigabytes):
    """One trial of each cell, at the quick preset."""
    plan = plan_or_refusal(name, cpus, gigabytes)
    monkeypatch.setattr(connection, "layout", lambda: host(cpus, gigabytes))
    monkeypatch.setattr(type(plan), "trials", lambda *_: 1)
    world.on_execute, world.free_disk = answer, 1e12

    def begin(at):
        cell = plan.cells[at]
        world.storage_s = storage_s(cell)
        world.speeds = {variant.name: speed_of(variant, cell) for variant in cell.variants}
        for own, box in world.proxies().items():
            box.speed = world.speeds[own]

    shown = Progress.begin_trial
    monkeypatch.setattr(
        Progress, "begin_trial", lambda self, at, number: (begin(at), shown(self, at, number))
    )
    status, output = command("run", name, "--out", "out")
    assert status == 0 and read_summary(tmp_path / "out")["status"] == "complete", output
    trials = RunFolder(tmp_path / "out").trials()
    assert len(trials) == len(plan.cells)
    if getattr(find(plan.study), "warms", False):
        assert all(notes.warmed for trial in trials for notes in trial.proxies), output
        assert "all but idle" not in output
    world.assert_tidy()
