"""A saved run for each kind of report. To look at them: python -m support.gallery FOLDER"""

import gzip
import io
import sys
from contextlib import chdir, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from typer.testing import CliRunner

from support.checkout import LEAST_SWIFT, commit
from support.operator import config
from support.queueing import Queueing
from support.simulated import Speed, World
from support.synthetic import ENVIRONMENT, PAIR, TWO_CPUS, changed, plan_from, trial_data
from swiftlab import cli, studies
from swiftlab.app import connection, tuning
from swiftlab.app.history import show_history
from swiftlab.app.plans import (
    make_capacity_plan,
    make_plan,
    make_profile_plan,
    trial_guesses_s,
    with_gate,
    with_pace,
)
from swiftlab.app.reporting import publish, publish_suite
from swiftlab.app.running import describe_host
from swiftlab.app.stopping import Referee
from swiftlab.app.suites import plan_suite
from swiftlab.engine.run import execute
from swiftlab.engine.shelf import Shelf
from swiftlab.inputs import catalog, questions
from swiftlab.inputs.operating import Deployment, load_question
from swiftlab.model.capacity import Goal
from swiftlab.model.saved import Check, Outcome, Profile, TrialData
from swiftlab.model.stopping import Pace
from swiftlab.report.progress import Progress
from swiftlab.store.folders import RunFolder, SuiteFolder

RUNS = (
    "speed",
    "gate-passed",
    "gate-failed",
    "sweep",
    "warm-up",
    "errors",
    "soak",
    "checks",
    "workload",
    "profile",
    "explained",
    "capacity",
)
KINDS = *RUNS, "suite", "history", "bisect", "tune"
JIT = Speed(cost_s=0.002, cold=3, warms_in=2500)
SHORT = "presets.quick = {trials = 3, measure_s = 8}\n"
PYTHONS = {
    "proxy:cpython": {"python": "2.7.18 (default)", "swift": "2.15.2"},
    "proxy:pypy": {"python": "2.7.18 [PyPy 7.3.11 with GCC]", "swift": "2.15.2", "PYPY_GC_NURSERY": "28MB"},
}


def quiet():
    return Console(file=io.StringIO())


def simulate(path, plan, speeds=None, day=0, folder=None, **traits):
    """Measures a plan on a world of its own, and writes its reports."""
    world = World(path.parent / ".shared")
    vars(world).update({"speeds": speeds or {"pypy": JIT}, "wobble": 0.03, "luck_spread": 0.01} | traits)
    world.wall_ahead_s += day * 86_400
    world._luck.seed(day)
    lab, study = world.lab(), studies.find(plan.study)
    images = world.images(plan, study.images, print)
    images = {
        role: own.model_copy(update={"software": PYTHONS.get(role, {})}) for role, own in images.items()
    }
    environment = describe_host(plan, lab).model_copy(update={"images": images})
    if folder:
        folder.save_environment(environment)
    folder = folder or RunFolder.create(path, plan, environment)
    progress = Progress(quiet(), plan, trial_guesses_s, lab.clock.monotonic)
    stop = execute(study.run, plan, folder, lab, progress, Shelf(world), Referee(plan, folder, lab.clock))
    assert not stop, stop
    publish(quiet(), folder)
    return folder


def gate_plan(folder):
    if not (folder / ".swift").exists():
        commit(folder / ".swift", LEAST_SWIFT)
    inputs = questions.load_gate(folder / ".swift", "HEAD", None, "cpython311", None)
    return with_gate(make_plan(inputs, "quick", TWO_CPUS, 1), 0.05)


def _made_up(path, plan, notes, loaded=False):
    """For what the simulated lab cannot run. `notes` takes a variant's place."""
    folder = RunFolder.create(path, plan, ENVIRONMENT)
    for number, (cell,) in plan.starts():
        data = trial_data(number, (100,) * len(plan.names))
        proxies = tuple(own.model_copy(update=notes(at)) for at, own in enumerate(data.trial.proxies))
        data = changed(data, cell=cell, proxies=proxies)
        folder.save_trial(data if loaded else TrialData(changed(data, windows=()).trial, []))
    publish(quiet(), folder)


def _experiment(folder, name, text):
    return plan_from(folder, text).model_copy(update={"experiment": name})


def _profile(folder):
    data = gzip.decompress((Path(__file__).parents[1] / "data/profiles/cpython.json.gz").read_bytes())
    plan = make_profile_plan(questions.load_profile("cpython"), "quick", TWO_CPUS, 1)
    _made_up(folder / "profile", plan, lambda _: {"profile": Profile.model_validate_json(data)}, loaded=True)


def _suite(folder):
    (path := folder / "pair.toml").write_text(
        'description = "READ and WRITE"\nexperiments = ["read", "write"]'
    )
    suite, plans = plan_suite(str(path), "quick", TWO_CPUS, 1)
    whole = SuiteFolder.create(folder / "suite", suite, plans, ENVIRONMENT)
    for plan, run in zip(plans, whole.runs().values(), strict=True):
        simulate(run.path, plan, folder=run)
    publish_suite(quiet(), whole)


def _history(folder):
    plan = _experiment(folder, "nightly", PAIR + "presets.quick = {trials = 3, measure_s = 2}")
    for day in range(8):
        speeds = {"pypy": Speed(cost_s=0.002 if day < 5 else 0.0026)}
        simulate(
            folder / f"history/night-{day}",
            plan.model_copy(update={"margin": 0.03 + day // 7 / 100}),
            speeds,
            day,
        )
    show_history(quiet(), folder / "history")


def _explained(folder):
    inputs = questions.load_profile(questions.Subject("cpython313", against="cpython311"))
    plan = with_pace(make_profile_plan(inputs, "quick", TWO_CPUS, 1), Pace(trials=4))
    simulate(folder / "explained", plan, {"cpython313": Speed(planted_s={"f5": 0.0004, "f2": 0.0002})})


def _capacity(folder):
    (path := folder / "proxy-server.conf").write_text(config())
    inputs = load_question("capacity", ["cpython311", "pypy3"], None, Deployment(config=path))
    plan = make_capacity_plan(inputs, Goal(p99_s=0.1, rate=5000), None, "quick", TWO_CPUS, 1)
    simulate(folder / "capacity", plan, {"pypy3": JIT}, driver=Queueing)


def _search(world, command, *words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "claim", lambda: nullcontext(world.lab()))
        patch.setattr(connection, "layout", lambda: TWO_CPUS)
        patch.setitem(tuning.CANDIDATES, "quick", 1)
        words = [command, *words, "--seed", "1", "--out", command]
        assert CliRunner().invoke(cli.app, words, catch_exceptions=False).exit_code == 0


def _bisect(folder):
    ids = [commit(folder / ".history", LEAST_SWIFT | {"swift/proxy/server.py": str(at)}) for at in range(6)]
    world = World(folder / ".shared")
    world.speeds = {name: Speed(planted_s={"f5": 0.0006}) for name in ids[3:]}
    _search(world, "bisect", ".history", "HEAD~5", "HEAD")


def _tune(folder):
    world = World(folder / ".shared")
    world.speed_of = lambda variant: Speed(cost_s=0.003 if "filter:shortcuts" in variant.settings else 0.004)
    _search(world, "tune", "cpython")


def build(folder):
    """Returns each kind's page."""
    draws, off = np.random.default_rng(1), 'cpu.quota = "off"\n'
    with chdir(folder):
        simulate(folder / "speed", make_plan(catalog.load("read"), "quick", TWO_CPUS, 1))
        for name, cost_s in ("gate-passed", 0.004), ("gate-failed", 0.0046):
            simulate(folder / name, gate_plan(folder), {"after": Speed(cost_s=cost_s)})
        for name, text, speeds in [
            ("sweep", "sweep.overrides = {user_count = [4, 16, 64], object_size = [4096, 1048576]}", None),
            ("warm-up", off + 'study = "warm-up"', None),
            ("errors", off + 'study = "errors"', {"cpython": Speed(failing=0.4)}),
        ]:
            simulate(folder / name, _experiment(folder, name, PAIR + SHORT + text), speeds)
        soak = _experiment(
            folder, "soak", PAIR + off + 'study = "soak"\npresets.quick = {trials = 1, measure_s = 90}'
        )
        simulate(folder / "soak", soak, {"pypy": replace(JIT, leaks_bytes=3000)})
        checks = _experiment(folder, "checks", PAIR + 'study = "checks"\npresets.quick.trials = 1')
        results = [
            [Check(name=name, passed=not at or name != "copy") for name in ("put", "get", "copy")]
            for at in (0, 1)
        ]
        _made_up(folder / "checks", checks, lambda at: {"checks": tuple(results[at])})
        workload = _experiment(folder, "calls", 'workload = "method_calls"\nvariants = ["cpython", "pypy"]')
        times = lambda at: {"outcome": Outcome(measures={"wall_time": draws.normal(2 - at, 0.03)})}  # noqa: E731
        _made_up(folder / "workload", workload, times)
        for make in _profile, _explained, _capacity, _suite, _history, _bisect, _tune:
            make(folder)
    return {kind: folder / kind / ("index.html" if kind == "history" else "report.html") for kind in KINDS}


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    print(*build(Path(sys.argv[1]).resolve()).values(), sep="\n")
