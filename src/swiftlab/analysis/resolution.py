"""The least step that each measurement can show. `stats` makes no interval narrower than that."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from swiftlab.analysis.measure import TrialMeasure
from swiftlab.model.metrics import Metric
from swiftlab.model.saved import Outcome, Trial

# The step of the kernel's accounts of CPU time and idle time.
TICK_S = 0.01
# Assumed of a workload that does not state its own, whose clock and counts the lab cannot see.
UNSTATED = 0.005
TIMES: tuple[Metric, ...] = ("wall_time", "user_time", "system_time")
REQUEST_RATES: tuple[Metric, ...] = ("throughput", "tokens_issued", "tokens_validated")


def measured_s(trial: TrialMeasure, variant: int) -> float:
    return sum(end - start for start, end in trial.trial.spans(variant))


def of_requests(trials: Sequence[TrialMeasure], variant: int) -> float:
    """One request, as a share of the good ones that the variant served while measured in a trial."""
    counts = (t.sides[variant].metrics["throughput"] * measured_s(t, variant) for t in trials)
    return fmean(1 / count if count > 1 else 1 for count in counts)


def of_workload(trials: Sequence[Trial], variant: int, metric: Metric, measure_s: float) -> float:
    """A share of a workload's measure: what the program states, or more where its values betray more."""
    outcomes = [trial.proxies[variant].outcome or Outcome() for trial in trials]
    values = np.array([outcome.measures[metric] for outcome in outcomes])
    step = 0.0
    if metric in TIMES and np.allclose(values / TICK_S, np.round(values / TICK_S), rtol=0, atol=1e-6):
        step = TICK_S
    elif metric in REQUEST_RATES:
        step = 1 / measure_s
    elif metric == "context_switches":
        step = 1
    stated = fmean(outcome.resolutions.get(metric, UNSTATED) for outcome in outcomes)
    return max(stated, step / values.mean() if values.any() else 0)
