"""Measures the time and peak memory that the runner and `report` take for one trial with very many requests.

Run it from the project's root: PYTHONPATH=src python benchmarks/large_run.py. It needs no cluster, and about
80 bytes of temporary disk for each record. The exit status is 1 if a target is missed.

The records are synthetic, and are the worst case for memory: nearly all belong to one variant, lie in the
measured window, and have a fixed rate's two kinds of latency.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
from rich.console import Console

from swiftlab.analysis import quota
from swiftlab.analysis.requests import served_in
from swiftlab.analysis.warmup import Watch
from swiftlab.app.plans import make_plan, trial_guesses_s
from swiftlab.app.reporting import publish
from swiftlab.inputs import catalog
from swiftlab.model.cpus import Layout
from swiftlab.model.records import RECORD, Records
from swiftlab.model.saved import Environment, LoadData, ProxyNotes, Telemetry, Trial, Window
from swiftlab.report.progress import Progress
from swiftlab.stats.changepoints import classify
from swiftlab.store.folders import RunFolder
from swiftlab.store.recordfiles import RecordLog

START_S, SECONDS = 1000.0, 1000
LONGEST_WARM_UP_S = 86_400
MAX_MB = 1000
# The last warm-up checks may take this many times as long to read their records as the early ones.
MAX_CHECK_GROWTH = 3
SOURCES = ("proxy0", "proxy1", "loadgen0", "loadgen1", "storage1", "memcached", "generator")


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


@contextmanager
def stage(name: str) -> Iterator[None]:
    wall_s, cpu_s = time.monotonic(), time.process_time()
    yield
    wall_s, cpu_s = time.monotonic() - wall_s, time.process_time() - cpu_s
    print(f"{name}: {cpu_s:.1f} s of CPU, {wall_s:.1f} s in all, peak so far {peak_mb():.0f} MB", flush=True)


def one_second(rng: np.random.Generator, second: int, count: int) -> Records:
    records = np.zeros(count, RECORD)
    records["due_ns"] = (START_S + second + np.arange(count) / count) * 1e9
    records["start_ns"] = records["due_ns"] + rng.integers(0, 10**6, count, np.uint64)
    records["end_ns"] = records["start_ns"] + (rng.lognormal(-5, 0.5, count) * 1e9).astype(np.uint64)
    records["first_byte_ns"] = records["end_ns"] - rng.integers(0, 10**4, count, np.uint64)
    records["object"], records["user"] = rng.integers(0, 1000, count), rng.integers(0, 256, count)
    records["bytes"], records["status"], records["operation"] = 4096, 200, 1
    return records


def telemetry() -> Telemetry:
    t = START_S + np.arange(SECONDS + 2.0)
    columns = {f"{source}.cpu_s": 0.2 * t for source in SOURCES}
    for side in "proxy", "support":
        columns |= {f"host.{side}_{kind}_s": 0.01 * t for kind in ("idle", "iowait", "steal")}
    return Telemetry({"t": t} | columns)


def warm_up(logs: list[RecordLog], count: int) -> bool:
    """Fills the logs second by second, and checks the first variant's warm-up after each, as a trial does."""
    rng, watch, counters, checks_ms = np.random.default_rng(0), Watch(0, START_S), telemetry(), []
    for second in range(SECONDS):
        logs[0].append(one_second(rng, second, count // SECONDS))
        logs[1].append(one_second(rng, second, 1))
        began_s = time.process_time()
        watch.add(logs[0].since(watch.seen))
        checks_ms.append((time.process_time() - began_s) * 1000)
    early_ms, late_ms = median(checks_ms[:50]), median(checks_ms[-50:])
    print(f"A warm-up check's reading: {early_ms:.1f} ms of CPU at first, {late_ms:.1f} ms at {watch.seen:,}")
    for seconds in SECONDS, LONGEST_WARM_UP_S:
        costs_s = np.resize(watch.timeline(counters, START_S + SECONDS).cost_s, seconds)
        began_s = time.process_time()
        classify(costs_s * rng.lognormal(0, 0.04, seconds))
        print(
            f"Its classifying of {seconds:,} seconds: {(time.process_time() - began_s) * 1000:.0f} ms of CPU"
        )
    return late_ms <= MAX_CHECK_GROWTH * early_ms


def runner(scratch: Path, count: int) -> bool:
    plan = make_plan(catalog.load("read"), "quick", Layout(cores=((0,), (1,))), seed=1)
    folder = RunFolder.create(scratch / "run", plan, Environment(swiftlab="", host=(), images={}))
    logs, end_s = [RecordLog(scratch / f"records{n}") for n in (0, 1)], START_S + SECONDS
    constant, records = warm_up(logs, count), [log.since() for log in logs]
    with stage("Calibrating"):
        quota.first_guess(telemetry(), records, [(end_s - SECONDS / 4, end_s)] * 2, plan.cells[0], "duet")
    with stage("Choosing the rate"):
        served_in(records[0], [(START_S, end_s)])
    trial = Trial(
        cell=0,
        number=0,
        started="",
        seed=plan.seed,
        quota=None,
        load_start_s=START_S,
        ramp_end_s=START_S,
        warm_end_s=START_S,
        windows=(Window(start_s=START_S, end_s=end_s, variants=(0, 1)),),
        proxies=(ProxyNotes(warm_end_s=START_S),) * 2,
    )
    data = LoadData(trial, ["", ""], records, telemetry())
    with stage("Saving the trial"):
        folder.save_trial(data)
    with stage("The progress line"):
        Progress(Console(quiet=True), plan, trial_guesses_s).end_trial(data)
    return constant and peak_mb() < MAX_MB


def report(run: Path, name: str) -> bool:
    with stage(name):
        publish(Console(quiet=True), RunFolder.open(run))
    return peak_mb() < MAX_MB


def drop_checksums(run: Path) -> None:
    """Makes it a run of the older kind, whose records are read once more to check them."""
    for path in run / "environment.json", *run.glob("trials/*/trial.json"):
        values = json.loads(path.read_text())
        path.write_text(json.dumps({key: values[key] for key in values.keys() - {"run_id", "checksums"}}))


def in_own_process(work: Callable[..., bool], *arguments: object) -> bool:
    """A process's peak memory cannot be reset."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50_000_000)
    count = max(SECONDS, parser.parse_args().records)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        met = [in_own_process(runner, Path(scratch), count), in_own_process(report, run, "report")]
        drop_checksums(run)
        met.append(in_own_process(report, run, "report, without checksums"))
    print("Every target is met." if all(met) else "A target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
