"""Samples every tier once a second, and stops a trial that can no longer be trusted."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from swiftlab.backend import Counters
from swiftlab.engine.lanes import Lane
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Telemetry

SAMPLE_EVERY_S = 1.0
MAX_GAP_S = 5.0
# Wide enough for the steps that time sync makes in a virtual machine.
MAX_CLOCK_JUMP_S = 10.0
DISK_RESERVE_BYTES = 500 * 2**20
# Requests under way are still written after the load stops.
DISK_RESERVE_S = 10

Sampler = Callable[[], Counters]


def require_awake(monotonic_step_s: float, wall_step_s: float) -> None:
    """Notices lost time. Suspending stops the monotonic clock alone, and pausing a VM may stop neither."""
    if monotonic_step_s > MAX_GAP_S or abs(wall_step_s - monotonic_step_s) > MAX_CLOCK_JUMP_S:
        raise LabError(
            f"The lab lost {max(monotonic_step_s, abs(wall_step_s)):.0f} s: "
            "the machine was suspended or frozen, or its clock was set.",
            "Keep it awake during a run, with `systemd-inhibit` on Linux or `caffeinate` on macOS.",
            "suspended",
        )


def require_space(free_bytes: float, needed_bytes: float) -> None:
    if free_bytes < DISK_RESERVE_BYTES + needed_bytes:
        raise LabError(
            f"Docker's disk is nearly full: {free_bytes / 2**20:,.0f} MB are free, "
            f"and the run needs {(DISK_RESERVE_BYTES + needed_bytes) / 2**20:,.0f} MB to go on.",
            "Free some space, or use smaller objects or a shorter preset.",
            "disk",
        )


class Monitor:
    def __init__(
        self,
        clock: Lane,
        samplers: Mapping[str, Sampler],
        after_sample: Callable[[], None],
        snapshot: Callable[[], AbstractContextManager[float]] = lambda: nullcontext(0.0),
    ) -> None:
        self._snapshot = snapshot
        self._clock, self._samplers, self._after_sample = clock, samplers, after_sample
        self._columns: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._away_s = clock.away_s

    def _before(self, column: str, samples: int) -> float:
        """A column's value so many samples before the latest, or its first."""
        return self._columns[column][-samples - 1 :][0]

    def latest(self, column: str) -> float:
        return self._columns[column][-1] if column in self._columns else np.nan

    def sample(self) -> float:
        row = {"t": self._clock.monotonic(), "wall": self._clock.time()}
        with self._snapshot() as lag_s:
            return self._add({clock: time_s + lag_s for clock, time_s in row.items()})

    def _add(self, row: dict[str, float]) -> float:
        for source, sampler in self._samplers.items():
            row |= {f"{source}.{name}": value for name, value in sampler().items()}
        for name, value in row.items():
            self._columns[name].append(value)
        away_s, self._away_s = self._clock.away_s - self._away_s, self._clock.away_s
        require_awake(*(row[clock] - self._before(clock, 1) - away_s for clock in ("t", "wall")))
        self._after_sample()
        free = row["host.disk_free_bytes"]
        require_space(free, max(0, self._before("host.disk_free_bytes", DISK_RESERVE_S) - free))
        return row["t"]

    def sleep(self, seconds: float) -> None:
        end = self._clock.monotonic() + seconds
        while (due := self._columns["t"][-1] + SAMPLE_EVERY_S) < end:
            self._clock.sleep(max(0, due - self._clock.monotonic()))
            self.sample()
        self._clock.sleep(max(0, end - self._clock.monotonic()))

    def keep_up(self) -> None:
        """Takes a sample if one is due. Long work calls this often, or it would pass for a suspended host."""
        if self._columns["t"][-1] + SAMPLE_EVERY_S < self._clock.monotonic():
            self.sample()

    def telemetry(self, source: str = "") -> Telemetry:
        """The samples so far: every column, or only the times and the columns of one source."""
        names = [name for name in self._columns if not source or name.partition(".")[0] in ("t", source)]
        return Telemetry({name: np.array(self._columns[name]) for name in names})
