"""Progress while a run goes on: one live line in a terminal, plain lines in a log."""

import time
from collections.abc import Callable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from swiftlab.analysis.requests import served_in
from swiftlab.model.plan import Plan
from swiftlab.model.saved import LoadData, TrialData
from swiftlab.planning.forecast import ONCE_S
from swiftlab.report.units import quantity
from swiftlab.report.wording import cell_title, duration

LOG_EVERY_S = 20


class Progress:
    """Shows the engine's `Events`."""

    def __init__(
        self,
        console: Console,
        plan: Plan,
        guesses_s: list[float],
        clock: Callable[[], float] = time.monotonic,
        later_s: float | None = None,
    ):
        """`guesses_s` is for each trial to come. In a suite, `later_s` is for the runs after this one."""
        self._console, self._plan, self._clock, self._later_s = console, plan, clock, later_s
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._guesses = guesses_s
        self._durations: list[float] = []
        self._began = self._logged_at = clock()
        self._label = self._phase = self._detail = ""

    def say(self, text: str) -> None:
        self._live.stop()
        self._console.print(Text(text), soft_wrap=not self._console.is_terminal)

    def remaining_s(self) -> float:
        """The forecast, corrected by how the finished trials kept to it."""
        done = len(self._durations)
        # The first trial also calibrates, so it stops counting once there are others.
        typical = slice(1 if done > 1 else 0, done)
        pace = sum(self._durations[typical]) / sum(self._guesses[typical]) if done else 1
        this = sum(self._guesses[done : done + 1]) * pace + (0 if done else ONCE_S)
        # A trial that overruns is given a little more at a time.
        spent = self._clock() - self._began
        return max(this - spent, spent / 5) + sum(self._guesses[done + 1 :]) * pace + (self._later_s or 0)

    def begin_trial(self, cell: int, number: int) -> None:
        own = self._plan.cells[cell]
        title = cell_title(own.factors, brief=True)
        lead = "Trial" if self._later_s is None else f"{self._plan.experiment}, trial"
        self._label = f"{lead} {number + 1}/{self._plan.trials(own)}" + (f" ({title})" if title else "")
        self._began = self._clock()

    def show(self, phase: str, detail: str) -> None:
        changed = phase != self._phase
        self._phase, self._detail = phase, detail or ("" if changed else self._detail)
        what = f"{phase}, {self._detail}" if self._detail else phase
        line = f"{self._label}: {what}; about {duration(self.remaining_s())} left"
        overdue = self._clock() - self._logged_at >= 2 * LOG_EVERY_S
        if self._console.is_terminal:
            self._live.start()
            self._live.update(Text(line), refresh=True)
        elif changed or (detail and self._clock() - self._logged_at >= LOG_EVERY_S) or overdue:
            self._logged_at = self._clock()
            self.say(line)

    def end_trial(self, data: TrialData) -> None:
        self._durations.append(self._clock() - self._began)
        if not isinstance(data, LoadData):
            # Such a study may have hundreds of trials of a second each.
            if data.trial.number + 1 == self._plan.trials(self._plan.cells[data.trial.cell]):
                self.say(f"{self._label}: done")
            return
        rates = []
        for index, name in enumerate(self._plan.names):
            spans = data.trial.spans(index)
            rate = served_in(data.records[index], spans) / sum(b - a for a, b in spans)
            rates.append(f"{name} {quantity('throughput', rate).removesuffix('/s')}")
        self.say(f"{self._label}: done. Requests per second: {', '.join(rates)}")
