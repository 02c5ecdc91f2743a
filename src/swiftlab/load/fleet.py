"""The lab's own generator on several hosts at once, as one driver."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from swiftlab.backend.programs import RemoteProgram
from swiftlab.load.builtin import BuiltIn
from swiftlab.load.driver import Job
from swiftlab.load.generator import PROGRAM, Generator, Options, Phase, Status
from swiftlab.model.records import CHUNK_RECORDS, RECORD, RecordStream, moved_back
from swiftlab.model.scenario import Scenario
from swiftlab.model.traffic import Traffic

RECORDS = "records"
# No two trials' seeds are this far apart.
SEED_STEP = 2**54
Start = Callable[[Sequence[str]], RemoteProgram]
Found = TypeVar("Found")


def part_of(count: int, place: int, parts: int) -> int:
    """A share that never falls when the count rises, so a ramp takes no user from any generator."""
    return (count + parts - 1 - place) // parts


def own_scenario(whole: Scenario, place: int, parts: int) -> Scenario:
    """One generator's part. It has containers of its own, or it would delete what another is reading."""
    if parts == 1:
        return whole
    changes: dict[str, object] = {
        "container_base": f"{whole.container_base}-{place}",
        "user_count": part_of(whole.user_count, place, parts),
    }
    if isinstance(whole, Traffic):
        # Its counts may be the lengths of listings, and its classes name their containers.
        return whole.model_copy(update=changes)
    changes["container_count"] = max(1, part_of(whole.container_count, place, parts))
    # A class's count is also its share of the requests.
    if not any(count % parts for count in whole.initial_files.values()):
        changes["initial_files"] = {name: count // parts for name, count in whole.initial_files.items()}
    return whole.model_copy(update=changes)


def own_phase(whole: Phase, place: int, parts: int) -> Phase:
    if not (users := part_of(whole.users, place, parts)):
        return Phase(0)
    rate = whole.rate and whole.rate * users / whole.users
    return replace(whole, users=users, rate=rate, jitter=whole.jitter and whole.jitter ^ place)


class _Generators:
    """Works as one `Generator` does. Each order goes to all of them at the same time."""

    def __init__(self, starts: Sequence[Start], job: Job, options: Options) -> None:
        route, whole = job.route, job.route.scenario
        parts = min(len(starts), whole.user_count)
        with ExitStack() as stack:
            self._pool = stack.enter_context(ThreadPoolExecutor(parts))
            self.programs = [stack.enter_context(closing(start([PROGRAM]))) for start in starts[:parts]]

            def begin(place: int) -> Generator:
                scenario = own_scenario(whole, place, parts)
                spare = part_of(whole.user_count + options.spare_users, place, parts) - scenario.user_count
                seed = options.seed + place * SEED_STEP
                own = replace(options, records=Path(RECORDS), seed=seed, spare_users=spare)
                return Generator(scenario, own, route.access, route.setup_access, self.programs[place])

            self.each = self.everywhere(begin)
            self._stack = stack.pop_all()
        self.status = self._merged()

    def close(self) -> None:
        self._stack.close()

    def everywhere(self, work: Callable[[int], Found]) -> list[Found]:
        return list(self._pool.map(work, range(len(self.programs))))

    def _merged(self) -> Status:
        found = [generator.status for generator in self.each]
        counts = ("ok", "errors", "skipped", "unrecorded", "backlog", "chores", "cpu_s")
        pairs = zip(found, self.programs, strict=True)
        oldest = [own.oldest_ns - program.clock_ahead_ns for own, program in pairs if own.oldest_ns]
        totals: dict[str, Any] = {name: sum(getattr(own, name) for own in found) for name in counts}
        return Status(**totals, oldest_ns=min(oldest, default=None))

    def ask(self, phase: Phase | None = None) -> Status:
        self.everywhere(lambda at: self.each[at].ask(phase and own_phase(phase, at, len(self.each))))
        return self._merged()

    def tear_down(self) -> Status:
        self.everywhere(lambda at: self.each[at].tear_down())
        return self._merged()


class Fleet(BuiltIn):
    """`starts` has a way of starting a program on each of the generators' hosts."""

    _generator: _Generators

    def __init__(self, starts: Sequence[Start], job: Job) -> None:
        self._starts, self._fetched = starts, [0] * len(starts)
        super().__init__(None, job)

    def _start(self, options: Options) -> _Generators:
        return _Generators(self._starts, self._job, options)

    def _fetch(self, place: int) -> bytes:
        start, most = self._fetched[place] * RECORD.itemsize, CHUNK_RECORDS * RECORD.itemsize
        return self._generator.programs[place].read(RECORDS, start, most)

    def records(self, start: int = 0) -> RecordStream:
        """All times of one request are moved by the same amount, so its durations are of one clock."""
        self.ask()
        programs, is_more = self._generator.programs, True
        while is_more:
            found = []
            for place, data in enumerate(self._generator.everywhere(self._fetch)):
                # The generator may be writing the last one.
                own = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)
                self._fetched[place] += len(own)
                found.append(moved_back(own, programs[place].clock_ahead_ns))
                found[-1]["user"] = own["user"] * len(programs) + place
            merged = np.concatenate(found)
            self._log.append(merged[np.argsort(merged["end_ns"], kind="stable")])
            if is_more := any(len(own) == CHUNK_RECORDS for own in found):
                self._job.keep_up()
        return self._log.since(start)

    def cpu_s(self) -> float:
        total = self._generator.ask().cpu_s
        self.parts_cpu_s = [own.status.cpu_s for own in self._generator.each]
        return total
