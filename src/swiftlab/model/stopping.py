"""When a run has had enough trials. docs/method/stopping.md explains the rule."""

from typing import Literal

from swiftlab.model.base import Frozen

# The chance that a 95% interval misses.
USUAL_LEVEL = 0.05
# Fewer give no interval.
FEWEST_TRIALS = 2
Until = Literal["count", "verdict", "precision"]
Why = Literal["verdict", "precision", "budget", "gate", "invalid"]


class Stopping(Frozen):
    """The rule, which is fixed before anything is measured. The plan's `timing.trials` is the most."""

    until: Until = "count"
    # No result is looked at before a cell has this many trials.
    min_trials: int = FEWEST_TRIALS
    # How far the interval may reach from the ratio, as a share of it.
    precision: float | None = None
    budget_s: float | None = None
    # Of each look's interval. It is lower than usual, so that the last one misses as seldom as a lone one.
    level: float = USUAL_LEVEL

    @property
    def may_end_early(self) -> bool:
        return self.until != "count" or self.budget_s is not None


class Ending(Frozen):
    """That a cell needs no more than so many trials, and why."""

    trials: int
    why: Why


class Endings(Frozen):
    """endings.json. It is saved, so that no later rule can make a finished run an unfinished one."""

    # By the cell's place in the plan.
    cells: dict[int, Ending] = {}


class Pace(Frozen):
    """What a command line asks of the rule."""

    trials: int | None = None
    precision: float | None = None
    budget_s: float | None = None
