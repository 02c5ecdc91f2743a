"""Follows the generator through a run, and reports its progress at least every few seconds."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from swiftlab.load.generator import Generator, Phase, Status
from swiftlab.model.errors import LabError

log = logging.getLogger(__name__)
POLL_S = 0.1
SAY_EVERY_S = 10
LEGEND = """Benchmark Run:
  X          an error
  . o O *    READ, with its first byte in under 1 s, 3 s, 10 s, or later
  _ | ^ @    CREATE, UPDATE or DELETE, with its last byte in under 1 s, 3 s, 10 s, or later
"""


@contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Collects Ctrl-C and the like, which must not land in the middle of an exchange with the generator."""
    seen: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, lambda number, _: seen.append(number)) for number in numbers]
    try:
        yield seen
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    wall_s: float


class Watch:
    def __init__(self, generator: Generator, interrupts: list[int], show_marks: bool) -> None:
        self.generator, self._interrupts, self._show_marks = generator, interrupts, show_marks
        self._in_line = False

    def usage(self) -> Usage:
        return Usage(self.generator.status.cpu_s, time.monotonic())

    def _end_line(self) -> None:
        if self._in_line:
            print(file=sys.stderr)
        self._in_line = False

    def _statuses(self, describe: Callable[[Status], str]) -> Iterator[Status]:
        """Polls the generator and shows progress, until the caller stops or an interrupt comes."""
        said_at, said, pause_s = time.monotonic(), describe(self.generator.status), POLL_S / 64
        while not self._interrupts:
            status = self.generator.ask()
            if self._show_marks and status.marks:
                print(status.marks, end="", file=sys.stderr, flush=True)
                said_at, said, self._in_line = time.monotonic(), describe(status), True
            elif time.monotonic() - said_at >= SAY_EVERY_S:
                self._end_line()
                if describe(status) == said:
                    log.warning("%s. Nothing has ended for %d s; Ctrl-C stops waiting.", said, SAY_EVERY_S)
                else:
                    log.info("%s", describe(status))
                said_at, said = time.monotonic(), describe(status)
            yield status
            time.sleep(pause_s := min(2 * pause_s, POLL_S))
        self._interrupts.clear()
        raise LabError("It was interrupted.", "", "interrupted")

    def _until(self, done: Callable[[Status], bool], describe: Callable[[Status], str]) -> None:
        try:
            next(filter(done, self._statuses(describe)))
        finally:
            self._end_line()

    def chores(self, doing: str) -> None:
        def describe(status: Status) -> str:
            waiting = f", waiting out HTTP {status.waiting_out}" if status.waiting_out else ""
            return f"{doing}: {status.chores:,} to go{waiting}"

        self._until(lambda status: not status.chores, describe)

    def warm_up(self, phase: Phase, seconds: float) -> None:
        """Runs the warm-up and leaves its load on, so that the measurement starts without a ramp."""
        self.generator.ask(phase)
        end = time.monotonic() + seconds
        self._until(lambda _: time.monotonic() >= end, lambda s: f"Warming up: {s.unrecorded:,} requests")

    def measure(self, phase: Phase, check: Callable[[], None]) -> None:
        def is_over(status: Status) -> bool:
            check()
            return status.oldest_ns is None

        if self._show_marks:
            print(LEGEND, end="", file=sys.stderr)
        self._in_line = self._show_marks
        print(self.generator.ask(phase).marks * self._show_marks, end="", file=sys.stderr)
        self._until(is_over, lambda s: f"Running: {s.ok:,} good, {s.errors:,} failed, {s.skipped:,} skipped")

    def drain(self) -> None:
        if self.generator.ask(Phase(users=0)).oldest_ns:
            log.info("Waiting for the requests under way; Ctrl-C stops waiting")
            self._until(lambda status: status.oldest_ns is None, lambda _: "Requests are still under way")
