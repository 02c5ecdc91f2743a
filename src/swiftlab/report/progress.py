"""Progress while a run goes on: one live line in a terminal, plain lines in a log."""

import time
from collections.abc import Callable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from swiftlab.analysis.requests import served_in
from swiftlab.plan import Plan
from swiftlab.report.wording import cell_title, duration
from swiftlab.saved import TrialData

LOG_EVERY_S = 20
# Rough figures for the first estimate. After one trial, the trials' own pace takes over.
GUESS_ONCE_S = 20
GUESS_START_S = 8
GUESS_REQUESTS_PER_S = 400
GUESS_SLICE_GAP_S = 4


def guess_trial_s(plan: Plan) -> float:
    needed = max(variant.warm_requests for variant in plan.cells[0].variants) * plan.timing.warm_factor
    warm_s = min(plan.timing.warm_max_s, max(8, needed / GUESS_REQUESTS_PER_S))
    measured_s = sum(seconds + GUESS_SLICE_GAP_S for _, seconds in plan.slices(0))
    return GUESS_START_S + plan.timing.ramp_s + warm_s + measured_s


class Progress:
    def __init__(
        self, console: Console, plan: Plan, finished: int, clock: Callable[[], float] = time.monotonic
    ):
        self._console, self._plan, self._clock = console, plan, clock
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._left = len(plan.cells) * plan.timing.trials - finished
        self._durations: list[float] = []
        self._began = self._logged_at = clock()
        self._label = self._phase = self._detail = ""

    def say(self, text: str) -> None:
        self._live.stop()
        self._console.print(Text(text), soft_wrap=not self._console.is_terminal)

    def remaining_s(self) -> float:
        # The first trial also calibrates, so it stops counting once there are others.
        typical = self._durations[1:] or self._durations or [guess_trial_s(self._plan)]
        each = sum(typical) / len(typical)
        this = each if self._durations else each + GUESS_ONCE_S
        # A trial that overruns is given a little more at a time.
        spent = self._clock() - self._began
        return max(this - spent, spent / 5) + each * (self._left - 1)

    def begin_trial(self, cell: int, number: int) -> None:
        title = cell_title(self._plan.cells[cell].factors)
        self._label = f"Trial {number + 1}/{self._plan.timing.trials}" + (f" ({title})" if title else "")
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
        self._left -= 1
        rates = []
        for index, name in enumerate(self._plan.names):
            spans = data.trial.spans(index)
            rates.append(
                f"{name} {served_in(data.records[index], spans) / sum(b - a for a, b in spans):,.0f}"
            )
        self.say(f"{self._label}: done. Requests per second: {', '.join(rates)}")
