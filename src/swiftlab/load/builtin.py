"""The lab's own generator as a trial's driver."""

import logging
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import psutil

from swiftlab.backend import Backend, Member
from swiftlab.load.driver import Job
from swiftlab.load.generator import Generator, Options, Phase, Status
from swiftlab.model.errors import LabError
from swiftlab.model.records import RecordStream
from swiftlab.store.recordfiles import RecordLog

log = logging.getLogger(__name__)
POLL_S = 0.1
# Often enough that each worker sees many users in the shortest warm-up.
RECONNECT_S = 2.0


class Load(Protocol):
    """One generator, or several that work as one."""

    status: Status

    def ask(self, phase: Phase | None = None) -> Status: ...

    def tear_down(self) -> Status: ...

    def close(self) -> None: ...


class BuiltIn:
    """Runs the generator in the runner's container. `Driver` says what each method does."""

    clock_ahead_ns, estimates = 0, False
    members: Sequence[Member] = ()
    parts_cpu_s: Sequence[float] = ()

    def __init__(self, _: Backend | None, job: Job) -> None:
        scenario, load = job.route.scenario, job.cell.load
        self._job, self._folder = job, tempfile.TemporaryDirectory()
        path = Path(self._folder.name) / "records"
        self._log = RecordLog(path)
        # No retries: a failure must show in the verdict.
        options = Options(
            records=path,
            format="flat",
            seed=job.seed,
            threads=job.cell.cpus.generator_threads,
            object_concurrency=scenario.container_concurrency,
            popularity=load.popularity,
            body=load.body,
            verify=load.verify,
            spare_users=job.cell.most_users(job.variant) - scenario.user_count,
        )
        # Evenly spaced, a duet's requests would collide in the same order every time, and bias latency.
        self._jitter = random.Random(f"{job.seed}/{scenario.container_base}").getrandbits(63)
        self._generator = self._start(options)
        self.status = self._generator.status

    def _start(self, options: Options) -> Load:
        route = self._job.route
        generator = Generator(route.scenario, options, route.access, route.setup_access)
        self._process = psutil.Process(generator.pid)
        return generator

    def is_ready(self) -> bool:
        return not self.ask().chores

    def ask(self, users: int | None = None, rate: float | None = None) -> Status:
        burstiness = self._job.cell.burstiness(rate) if rate else None
        phase = None if users is None else Phase(users, rate, jitter=self._jitter, burstiness=burstiness)
        self.status = self._generator.ask(phase)
        return self.status

    def spread(self, users: int) -> None:
        self.status = self._generator.ask(Phase(users, reconnect_s=RECONNECT_S))

    def records(self, start: int = 0) -> RecordStream:
        self.ask()
        return self._log.since(start)

    def served(self) -> int:
        return self._generator.ask().ok

    def cpu_s(self) -> float:
        times = self._process.cpu_times()
        return times.user + times.system

    def _tear_down(self) -> None:
        while (status := self.ask(0)).chores or status.oldest_ns:
            time.sleep(POLL_S)
        self._generator.tear_down()
        while self.ask().chores:
            time.sleep(POLL_S)

    def close(self) -> None:
        try:
            if self._job.route.tears_down:
                self._tear_down()
        except LabError as error:
            # A failure here must not cost the trial.
            base = self._job.route.scenario.container_base
            log.warning("Buckets whose names begin %s- may be left. %s", base, error.cause)
        finally:
            self._generator.close()
            self._folder.cleanup()
