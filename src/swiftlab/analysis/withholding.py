"""Withholds the verdicts that a run cannot give, whatever its study.

The smoke preset gives none. Nor does a cell that lacks trials, which keeps only its figures: an interval is
95% only for the planned number of trials, and a run is often stopped because of what it has shown so far.
"""

from collections import Counter
from collections.abc import Iterable

from swiftlab.analysis.validity import Doubt
from swiftlab.model.claim import Factors
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Stop, Trial
from swiftlab.model.settings import gives_verdicts
from swiftlab.model.summary import Comparison, Reading, Status

LACKS_TRIALS = "some planned trials are missing"
SMOKE_CLAUSE = "the smoke preset gives no verdict"
SMOKE = Doubt("smoke", "The smoke preset only checks that the lab works.")


def notice(trials: int, planned: int, stop: Stop | None) -> str:
    """The sentence with which every output of an unfinished run begins, or nothing for a finished one."""
    if trials == planned:
        return ""
    count = f"{trials} of its {planned} trial{'s' * (planned > 1)}"
    return f"The run has not finished: it {'stopped after' if stop else 'has'} {count}."


class Completion:
    """How much of its plan a run holds, and so which of its results stand."""

    def __init__(self, plan: Plan, trials: Iterable[Trial], stop: Stop | None) -> None:
        counts = Counter(trial.cell for trial in trials)
        self.trials, self.planned = counts.total(), plan.total_trials
        self.notice = notice(self.trials, self.planned, stop)
        self.status: Status = "complete" if not self.notice else "partial" if self.trials else "failed"
        self.is_smoke = not gives_verdicts(plan.preset)
        self._short = [cell.factors for at, cell in enumerate(plan.cells) if counts[at] < plan.trials(cell)]

    def lacks_trials(self, cell: Factors) -> bool:
        return cell in self._short

    def comparison(self, found: Comparison) -> Comparison:
        if found.verdict != "invalid":
            if self.is_smoke:
                # Its proxies are cold by design, which is not worth a remark.
                found = found.model_copy(update=SMOKE.withhold("inconclusive") | {"steady": True})
            # What is wrong with a cold proxy's figures stays wrong when the run is resumed.
            if self.lacks_trials(found.cell) and found.steady:
                found = found.model_copy(update=Doubt("unfinished", "").withhold("inconclusive"))
        return found.model_copy(update={"reason": f"{self.notice} {found.reason}".strip()})

    def reading(self, found: Reading) -> Reading:
        doubt = found.doubt or LACKS_TRIALS
        return found.model_copy(update={"doubt": doubt}) if self.lacks_trials(found.cell) else found
