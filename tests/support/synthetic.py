"""Plans and trials with known answers, made without a cluster."""

import json
from dataclasses import replace

import numpy as np

from swiftlab.app.plans import make_plan, with_pace
from swiftlab.app.reporting import analyse
from swiftlab.inputs import catalog
from swiftlab.model.cpus import Layout
from swiftlab.model.records import RECORD
from swiftlab.model.saved import (
    Environment,
    Finding,
    LoadData,
    ProxyNotes,
    Telemetry,
    Trial,
    Window,
)
from swiftlab.model.stopping import Pace
from swiftlab.planning.stopping import PRESETS

TWO_CPUS = Layout(cores=((0,), (1,)))
ENVIRONMENT = Environment(swiftlab="0", host=(Finding(name="turbo", value="off", state="good"),), images={})
PAIR = 'scenario = "read-4k.scenario"\nvariants = ["cpython", "pypy"]\n'
SCENARIO = {
    "name": "test",
    "sizes": [{"name": "tiny", "size_min": 10, "size_max": 20}],
    "initial_files": {"tiny": 5},
    "crud_profile": [0, 1, 0, 0],
    "user_count": 4,
    "container_count": 2,
}
START, WARM_END, END = 1000.0, 1010.0, 1020.0


def host(cpus, gigabytes=None):
    return Layout(cores=tuple((cpu,) for cpu in range(cpus)), memory_bytes=gigabytes and gigabytes * 1e9)


def write_experiment(folder, text=PAIR, scenario=None):
    if scenario is not None:
        data = scenario if isinstance(scenario, bytes) else json.dumps(scenario).encode()
        (folder / "own.scenario").write_bytes(data)
        text = text.replace("read-4k.scenario", "own.scenario")
    path = folder / "own.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def plan_from(folder, text=PAIR, scenario=None, preset="quick"):
    """With the preset's fixed number of trials, unless the text gives another."""
    plan = make_plan(catalog.load(str(write_experiment(folder, text, scenario))), preset, TWO_CPUS, seed=1)
    return plan if plan.stopping.until == "count" else with_pace(plan, Pace(trials=PRESETS[preset].trials))


def closed_loop(rate, users=8, start=START, end=END + 1, outcome=0, status=200):
    """All users move in step, which is the hardest case for counting within a window."""
    latency = users / rate
    starts = np.repeat(np.arange(start, end, latency), users)
    records = np.zeros(len(starts), RECORD)
    records["start_ns"], records["end_ns"] = starts * 1e9, (starts + latency) * 1e9
    records["due_ns"], records["bytes"] = records["start_ns"], 4096
    records["outcome"], records["status"] = outcome, status
    return records


def steady_telemetry(proxies=(0.3, 0.3), end=END, **changes):
    """Counters that grow at fixed rates. In a keyword, __ stands for the dot."""
    rates = {f"storage{n}.cpu_s": 0.15 for n in (1, 2, 3)} | {
        "memcached.cpu_s": 0.02,
        "generator.cpu_s": 0.03,
    }
    rates |= {f"proxy{index}.cpu_s": cores for index, cores in enumerate(proxies)}
    rates |= {f"loadgen{index}.cpu_s": 0.01 for index in range(len(proxies))}
    rates |= {f"host.{side}_{what}_s": 0 for side in ("proxy", "support") for what in ("iowait", "steal")}
    rates |= {"host.proxy_idle_s": 1 - sum(proxies), "host.support_idle_s": 0.5, "host.disk_busy_s": 0}
    rates |= {name.replace("__", "."): rate for name, rate in changes.items()}
    t = np.arange(START, end + 2)
    return Telemetry({"t": t} | {name: rate * t for name, rate in rates.items()})


def trial_data(
    number, rates=(100, 200), records=None, telemetry=None, log_counts=None, quota=0.3, warmed=True, rate=None
):
    notes = ProxyNotes(
        cpuset="0",
        quota=quota,
        warmed=warmed,
        warm_end_s=WARM_END,
        skipped_draws=0,
        log_counts=log_counts or {},
    )
    trial = Trial(
        cell=0,
        number=number,
        started="2026-01-01T00:00:00+00:00",
        seed=1,
        quota=quota,
        rate=rate,
        load_start_s=START,
        ramp_end_s=START + 1,
        warm_end_s=WARM_END,
        windows=(Window(start_s=WARM_END + 1, end_s=END, variants=tuple(range(len(rates)))),),
        proxies=(notes,) * len(rates),
    )
    records = records or [closed_loop(rate) for rate in rates]
    return LoadData(trial, [""] * len(rates), records, telemetry or steady_telemetry())


def changed(data, notes=None, **fields):
    """`notes` changes every proxy's."""
    proxies = tuple(proxy.model_copy(update=notes or {}) for proxy in data.trial.proxies)
    return replace(data, trial=data.trial.model_copy(update={"proxies": proxies} | fields))


def analysis_of(plan, rates=(100, 200), **options):
    trials = [
        trial_data(number, (rates[0], rates[1] * (1.002 if number % 2 else 1 / 1.002)), **options)
        for number in range(plan.timing.trials)
    ]
    return analyse(plan, ENVIRONMENT, None, trials)
