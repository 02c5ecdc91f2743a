"""Looks at a run between its trials, and ends the cells that need no more."""

from collections import Counter

from swiftlab.analysis.stopping import why_enough, window_factor
from swiftlab.app.reporting import analyse
from swiftlab.engine.lab import Clock
from swiftlab.engine.run import Look
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Trial
from swiftlab.model.stopping import FEWEST_TRIALS, Ending, Why
from swiftlab.store.folders import RunFolder


class Referee:
    """The engine's `Rule`. A budget counts from when this is made, so it leaves the builds out."""

    def __init__(self, plan: Plan, folder: RunFolder, clock: Clock, budget_s: float | None = None) -> None:
        self._plan, self._folder, self._clock = plan, folder, clock
        self._budget_s, self._began_s = budget_s or plan.stopping.budget_s, clock.monotonic()
        self._looks = 0

    def _is_out_of_time(self) -> bool:
        """Whether one more step, as long as the average one so far, would overrun the budget."""
        spent_s = self._clock.monotonic() - self._began_s
        return bool(self._budget_s and self._looks and spent_s * (1 + 1 / self._looks) > self._budget_s)

    def _judge(self, counts: dict[int, int], due: list[int]) -> tuple[dict[int, Why], dict[int, float]]:
        now = {at: Ending(trials=count, why="verdict") for at, count in counts.items()}
        plan, folder = self._folder.plan().ended(now), self._folder
        analysis = analyse(plan, folder.environment(), None, folder.load_trials())
        measured = {plan.cells.index(own.cell): own for own in analysis.cells}
        found = {at: why for at in due if (why := why_enough(plan.cells[at], analysis))}
        return found, {
            at: window_factor(plan, measured[at]) for at in due if at in measured and at not in found
        }

    def __call__(self, finished: list[Trial]) -> Look:
        plan, rule, endings = self._plan, self._plan.stopping, self._folder.endings()
        counts = Counter(trial.cell for trial in finished)
        # A trial that was deleted for its damage is measured again before anything is decided.
        whole = all(trial.number < counts[trial.cell] for trial in finished)
        going = [
            at for at, cell in enumerate(plan.cells) if at not in endings and counts[at] < plan.trials(cell)
        ]
        due = [at for at in going if counts[at] >= rule.min_trials and rule.until != "count"]
        # Claims and the gate span cells, so a look waits until the round is over.
        is_round_over = len({counts[at] for at in going}) == 1
        found, factors = self._judge(counts, due) if due and whole and is_round_over else ({}, {})
        if whole and self._is_out_of_time():
            found |= {at: "budget" for at in going if counts[at] >= FEWEST_TRIALS and at not in found}
        self._looks += 1
        if found:
            endings |= {at: Ending(trials=counts[at], why=why) for at, why in found.items()}
            self._folder.save_endings(endings)
        return Look(endings, factors)
