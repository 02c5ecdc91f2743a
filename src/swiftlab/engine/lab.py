"""All that the engine is given of the world. Tests give it a simulated one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from swiftlab.backend import Backend
from swiftlab.load.driver import MakeDriver
from swiftlab.model.plan import Plan, Starts
from swiftlab.model.records import Pulse
from swiftlab.model.saved import TrialData
from swiftlab.model.settings import DriverName


class Clock(Protocol):
    """The runner's clock, to which all saved times belong. The module `time` is the real one."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class Events(Protocol):
    """Hears how a run goes."""

    def expect(self, plan: Plan, starts: Starts) -> None:
        """Comes before each batch of trials, with the starts that may still be needed."""

    def begin_trial(self, cell: int, number: int) -> None: ...

    def show(self, phase: str, detail: str) -> None:
        """Comes when the trial enters a phase, and then about once a second."""

    def watch(self, read: Callable[[], list[Pulse]]) -> None:
        """Comes after each sample of a trial under load. Only a call of `read` costs anything."""

    def end_trial(self, data: TrialData) -> None: ...

    def say(self, text: str) -> None: ...


@dataclass(frozen=True)
class Lab:
    backend: Backend
    clock: Clock
    drivers: Mapping[DriverName, MakeDriver]
    # On a rig: the runner's own machine, for the plans that are made for that.
    home: "Lab | None" = None

    def for_plan(self, plan: Plan) -> "Lab":
        return self.home if self.home and not plan.hosts else self
