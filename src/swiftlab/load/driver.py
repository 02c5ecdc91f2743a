"""What a trial needs of whatever makes its load, and the built-in generator in that role."""

import random
import tempfile
from pathlib import Path
from typing import Protocol

from swiftlab.backend.docker.probes import process_cpu_s
from swiftlab.load.generator import Generator, Options, Phase, Status
from swiftlab.model.records import RecordStream
from swiftlab.model.scenario import Scenario
from swiftlab.model.settings import Load
from swiftlab.store.recordfiles import RecordLog
from swiftlab.swift.auth import Access


class Driver(Protocol):
    @property
    def status(self) -> Status:
        """The last answer of `ask`."""

    def ask(self, users: int | None = None, rate: float | None = None) -> Status:
        """Changes the load, if `users` is given."""

    def records(self, start: int = 0) -> RecordStream:
        """The requests that have ended so far, without the first `start`. They outlast the driver."""

    def cpu_s(self) -> float: ...


class BuiltIn:
    def __init__(
        self, scenario: Scenario, load: Load, seed: int, threads: int, target: Access, setup_target: Access
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name) / "records"
        self._log = RecordLog(path)
        # No retries: a failure must show in the verdict.
        options = Options(
            records=path,
            format="flat",
            seed=seed,
            threads=threads,
            object_concurrency=scenario.container_concurrency,
            popularity=load.popularity,
            body=load.body,
            verify=load.verify,
        )
        # Evenly spaced, a duet's requests would collide in the same order every time, and bias latency.
        self._jitter = random.Random(f"{seed}/{scenario.container_base}").getrandbits(63)
        self._generator = Generator(scenario, options, target, setup_target)

    @property
    def status(self) -> Status:
        return self._generator.status

    def is_ready(self) -> bool:
        return not self.ask().chores

    def ask(self, users: int | None = None, rate: float | None = None) -> Status:
        return self._generator.ask(None if users is None else Phase(users, rate, jitter=self._jitter))

    def records(self, start: int = 0) -> RecordStream:
        self.ask()
        return self._log.since(start)

    def cpu_s(self) -> float:
        return process_cpu_s(self._generator.pid)

    def close(self) -> None:
        self._generator.close()
        self._folder.cleanup()
