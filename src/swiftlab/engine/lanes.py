"""Lets several trials be under way at once, in one thread: each runs until it sleeps or waits."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from greenlet import greenlet

from swiftlab.engine.lab import Clock


class Lane:
    """One trial's clock, and its means of keeping out of the others' way. Alone, it never waits."""

    def __init__(self, clock: Clock, company: list["Lane"] | None = None) -> None:
        self._clock, self._company = clock, company if company is not None else []
        self.place = len(self._company)
        self._company.append(self)
        self.monotonic, self.time = clock.monotonic, clock.time
        # How long it has waited for the others, in which it could take no samples.
        self.away_s = 0.0
        self._wakes_s = 0.0
        self._may_go: Callable[[], bool] = lambda: True
        self._meetings, self._has_turn = 0.0, False
        self._task: greenlet | None = None

    @property
    def has_company(self) -> bool:
        return len(self._company) > 1

    @property
    def leads(self) -> bool:
        """Whether its progress is the one to show."""
        going = [lane for lane in self._company if lane._meetings < math.inf]
        return self is min(going, key=lambda lane: (not lane._has_turn, lane._meetings), default=self)

    def _pause(self, may_go: Callable[[], bool], seconds: float = 0) -> None:
        if not (self._task and self._task.parent):
            return self._clock.sleep(seconds)
        self._may_go, self._wakes_s = may_go, self.monotonic() + seconds
        self._task.parent.switch()

    def sleep(self, seconds: float, /) -> None:
        self._pause(lambda: True, seconds)

    def meet(self) -> None:
        """Gives up any turn, and waits until every other lane has come as far, or has ended."""
        self._meetings, self._has_turn, since_s, before_s = (
            self._meetings + 1,
            False,
            self.monotonic(),
            self.away_s,
        )
        self._pause(lambda: all(lane._meetings >= self._meetings for lane in self._company))
        self.away_s = before_s + self.monotonic() - since_s

    def take_turn(self) -> None:
        """Waits until it is the only lane that does anything. It is so until it next meets them, or ends."""
        self.meet()
        since_s, before_s = self.monotonic(), self.away_s
        self._pause(lambda: all(lane._meetings > self._meetings for lane in self._company[: self.place]))
        self._has_turn, self.away_s = True, before_s + self.monotonic() - since_s

    def _step(self) -> None:
        """Runs its job up to the next pause. That time is lost to the other lanes."""
        assert self._task is not None
        self._clock.sleep(max(0, self._wakes_s - self.monotonic()))
        since_s = self.monotonic()
        self._task.switch()
        for other in self._company:
            other.away_s += (self.monotonic() - since_s) * (other is not self)
        if self._task.dead:
            self._meetings, self._has_turn = math.inf, False

    @classmethod
    def run_all(cls, clock: Clock, jobs: Sequence[Callable[["Lane"], None]]) -> None:
        """Runs each job in a lane. An error in one ends the others, which clean up as after their own."""
        if len(jobs) == 1:
            return jobs[0](cls(clock))
        lanes: list[Lane] = []
        for job in jobs:
            lane = cls(clock, lanes)
            lane._task = greenlet(partial(job, lane))
        try:
            while ready := [lane for lane in lanes if lane._meetings < math.inf and lane._may_go()]:
                min(ready, key=lambda lane: lane._wakes_s)._step()
        finally:
            for lane in lanes:
                task, lane._task = lane._task, None
                if task is not None:
                    task.throw()
