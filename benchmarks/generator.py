"""Measures the load generator's CPU and memory, and the report's, against their targets.

The exit status is 1 if a target is missed. The server has one CPU, and the client another.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import nginx

from swiftlab.load.generator import Generator, Options, Phase, Status
from swiftlab.model.scenario import Scenario
from swiftlab.ssbench import figures
from swiftlab.stats.intervals import estimate
from swiftlab.swift.auth import Access
from swiftlab.swift.http import Transport

CONNECTIONS = (32, 256, 2048)
TOKEN = "AUTH_tk" + "0" * 32
READ, CRUD, MIXED = (0, 1, 0, 0), (3, 4, 2, 1), (0, 1, 1, 0)
MAX_CPU_RATIO = 1.25
MAX_MEMORY_MB = 100
MAX_REPORT_S, MAX_REPORT_MB = 30, 1000
OURS = [sys.executable, "-m", "swiftlab.ssbench"]

# A line to print, and whether it meets its target, if it has one.
Result = tuple[str, bool | None]
# Whether to stop, given the status and the seconds so far.
Done = Callable[[Status, float], bool]


@dataclass(frozen=True)
class Ended:
    output: str
    cpu_s: float
    wall_s: float
    peak_mb: float


def execute(command: list[str]) -> Ended:
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command[0]} failed"
    return Ended(output, usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1000)


def scenario(users: int, size: str = "small", profile: tuple[int, ...] = READ) -> Scenario:
    sizes = [{"name": size, "size_min": nginx.SIZES[size], "size_max": nginx.SIZES[size]}]
    files = {size: 100 if size == "small" else 1}
    return Scenario.model_validate(
        {
            "name": "benchmark",
            "sizes": sizes,
            "initial_files": files,
            "crud_profile": profile,
            "user_count": users,
        }
    )


@dataclass(frozen=True)
class Bench:
    url: str
    folder: Path
    arguments: argparse.Namespace

    def options(self) -> Options:
        return Options(self.folder / "records", "ssbench", seed=1, threads=1, object_concurrency=4)

    def generate(self, load: Scenario, options: Options, done: Done) -> tuple[Status, float]:
        """The last status, and the process's peak memory in MB."""
        with closing(
            Generator(load, options, Access((self.url,), TOKEN, None, Transport(60, 60)))
        ) as generator:
            while generator.ask().chores:
                time.sleep(0.01)
            began, status = time.monotonic(), generator.ask(Phase(load.user_count))
            while not done(status, time.monotonic() - began):
                time.sleep(0.1)
                status = generator.ask()
            peak_kb = Path(f"/proc/{generator.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        options.records.unlink()
        assert not status.errors, "requests failed"
        return status, int(peak_kb) / 1000

    def ours_us(self, users: int, options: Options) -> float:
        status, _ = self.generate(scenario(users), options, lambda _, took: took >= self.arguments.seconds)
        return 1e6 * status.cpu_s / status.ok

    def wrk_us(self, users: int) -> float:
        url = f"{self.url}/ssbench_000000_default_policy/small_000001"
        ended = execute(
            ["wrk", "-t1", f"-c{users}", f"-d{self.arguments.seconds}", "-H", f"X-Auth-Token: {TOKEN}", url]
        )
        requests = re.search(r"(\d+) requests in", ended.output)
        assert requests and "Non-2xx" not in ended.output, ended.output
        return 1e6 * ended.cpu_s / int(requests[1])

    def master(self, program: list[str], users: int, *length: str) -> tuple[Ended, Path]:
        """A whole `run-scenario`, with start-up and compression but no report."""
        path, stats = self.folder / "scenario", self.folder / "run.stat"
        path.write_text(scenario(users).model_dump_json(exclude_none=True))
        flags = [
            "-f",
            str(path),
            "-S",
            self.url,
            "-T",
            TOKEN,
            "--workers",
            "1",
            "-R",
            "-s",
            str(stats),
            *length,
        ]
        return execute([*program, "-q", "run-scenario", *flags]), stats.with_suffix(".stat.gz")

    def cpu(self) -> Iterator[Result]:
        for users in CONNECTIONS:
            sides: dict[str, Callable[[], float]] = {
                "wrk": partial(self.wrk_us, users),
                "the lab's records": partial(self.ours_us, users, replace(self.options(), format="flat")),
                "ssbench's records": partial(self.ours_us, users, self.options()),
            }
            costs: dict[str, list[float]] = {name: [] for name in sides}
            for number in range(self.arguments.rounds):
                for name in list(sides)[:: -1 if number % 2 else 1]:
                    costs[name].append(sides[name]())
            base = costs.pop("wrk")
            yield f"{users} connections: wrk {geometric_mean(base):.2f} µs a request", None
            for name, own in costs.items():
                found = estimate(own, base)
                ratio = "{:.2f}x ({:.2f} to {:.2f})".format(found.ratio, *found.interval())
                yield (
                    f"  generator, writing {name}: {geometric_mean(own):.2f} µs, {ratio}",
                    found.ratio <= MAX_CPU_RATIO,
                )
            programs = {"our whole ssbench-master": OURS}
            if upstream := self.arguments.ssbench_master:
                programs["upstream ssbench"] = [
                    "env",
                    f"PATH={upstream.parent}:{os.environ['PATH']}",
                    str(upstream),
                ]
            for name, program in programs.items():
                ended, stats = self.master(program, users, "-r", str(5 * self.arguments.seconds))
                cost = 1e6 * ended.cpu_s / figures.load(stats, 95).total.count
                yield f"  {name}, one run: {cost:.1f} µs, {cost / geometric_mean(base):.1f}x", None

    def memory(self) -> Iterator[Result]:
        plain, random = self.options(), replace(self.options(), body="random")
        many = self.arguments.records // 5

        def after(count: int) -> Done:
            return lambda status, _: status.ok >= count

        cases: dict[str, tuple[Scenario, Options, Done]] = {
            f"2,048 users, {many // 5:,} READs": (scenario(2048), plain, after(many // 5)),
            f"2,048 users, {many:,} READs": (scenario(2048), plain, after(many)),
            f"2,048 users, {many // 5:,} mixed, random": (
                scenario(2048, "small", CRUD),
                random,
                after(many // 5),
            ),
            "4 users, 700 MB random objects": (scenario(4, "huge", MIXED), random, after(8)),
            "2,048 users, 700 MB random objects": (
                scenario(2048, "huge", MIXED),
                random,
                lambda _, s: s >= 10,
            ),
        }
        for name, case in cases.items():
            _, peak_mb = self.generate(*case)
            yield f"{name}: the generator peaks at {peak_mb:.0f} MB", peak_mb < MAX_MEMORY_MB

    def report(self) -> Iterator[Result]:
        _, stats = self.master(OURS, 256, "-o", str(self.arguments.records))
        ended = execute([*OURS, "-q", "report-scenario", "-s", str(stats), "--json"])
        count = json.loads(ended.output)["operations"]["total"]["count"]
        met = ended.wall_s < MAX_REPORT_S and ended.peak_mb < MAX_REPORT_MB
        yield (
            f"A report on {count:,} records, on one CPU: {ended.wall_s:.1f} s and {ended.peak_mb:.0f} MB",
            met,
        )


def main() -> int:
    parts = {"cpu": Bench.cpu, "memory": Bench.memory, "report": Bench.report}
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, choices=range(2, 101), metavar="N", default=12)
    parser.add_argument("--seconds", type=int, default=2, help="of each side in a round")
    parser.add_argument("--records", type=int, default=10_000_000, help="to report on")
    parser.add_argument(
        "--ssbench-master", type=lambda text: Path(text).absolute(), help="upstream's, to compare"
    )
    arguments = parser.parse_args()

    cpus, missed = sorted(os.sched_getaffinity(0)), False
    os.sched_setaffinity(0, cpus[-1:])
    with tempfile.TemporaryDirectory() as name, nginx.serving(Path(name), cpus[0]) as url:
        for part in [parts[arguments.only]] if arguments.only else parts.values():
            for line, met in part(Bench(url, Path(name), arguments)):
                print(line + {None: "", True: "  [met]", False: "  [MISSED]"}[met], flush=True)
                missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
