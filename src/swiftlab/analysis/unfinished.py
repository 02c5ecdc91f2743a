"""Marks the results of a run that has not finished.

An interval is 95% only for the number of trials that was planned. A run is often stopped because of what it
has shown so far, so a cell that lacks trials keeps its figures and gets no verdict.
"""

from collections import Counter
from collections.abc import Iterable

from swiftlab.model.claim import Factors
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Stop, Trial
from swiftlab.model.summary import Comparison, Growth, Reading, Status

LACKS_TRIALS = "some planned trials are missing"


def notice(trials: int, planned: int, stop: Stop | None) -> str:
    """The sentence with which every output of an unfinished run begins, or nothing for a finished one."""
    if trials == planned:
        return ""
    count = f"{trials} of its {planned} trial{'s' * (planned > 1)}"
    return f"The run has not finished: it {'stopped after' if stop else 'has'} {count}."


class Completion:
    """How much of its plan a run holds."""

    def __init__(self, plan: Plan, trials: Iterable[Trial], stop: Stop | None) -> None:
        counts = Counter(trial.cell for trial in trials)
        self.trials, self.planned = counts.total(), plan.total_trials
        self.notice = notice(self.trials, self.planned, stop)
        self.status: Status = "complete" if not self.notice else "partial" if self.trials else "failed"
        self._short = [cell.factors for at, cell in enumerate(plan.cells) if counts[at] < plan.trials(cell)]

    def lacks_trials(self, cell: Factors) -> bool:
        return cell in self._short

    def comparison(self, found: Comparison) -> Comparison:
        if self.lacks_trials(found.cell) and found.verdict != "invalid":
            # What is wrong with a cold proxy's figures stays wrong when the run is resumed.
            reason = "" if found.steady else found.reason
            found = found.model_copy(
                update={"verdict": "inconclusive", "trials_needed": None, "reason": reason}
            )
        return found.model_copy(update={"reason": f"{self.notice} {found.reason}".strip()})

    def reading(self, found: Reading) -> Reading:
        doubt = found.doubt or LACKS_TRIALS
        return found.model_copy(update={"doubt": doubt}) if self.lacks_trials(found.cell) else found

    def growth(self, found: Growth) -> Growth:
        """One start that leaks is enough to show a leak, but the missing ones might have shown one too."""
        if self.lacks_trials(found.cell) and found.verdict == "no leak":
            return found.model_copy(update={"verdict": "inconclusive", "reason": LACKS_TRIALS})
        return found
