"""A workload's ratios and figures, by the same statistics as those of Swift load."""

from collections.abc import Iterator, Sequence
from typing import Any

from swiftlab.analysis import readings, resolution
from swiftlab.analysis.ratios import SMOKE, paired
from swiftlab.analysis.validity import STRAY_TRIAL_SHARE
from swiftlab.model.metrics import COUNTS, MEASURES, Metric
from swiftlab.model.plan import LEAST_WARM_UP_S, Cell, Plan
from swiftlab.model.saved import Trial
from swiftlab.model.summary import Comparison, Reading
from swiftlab.stats import intervals


def values(trials: Sequence[Trial], variant: int, name: str) -> list[float]:
    """One for each trial, or none if any trial lacks it."""
    outcomes = (trial.proxies[variant].outcome for trial in trials)
    found = [outcome.measures[name] for outcome in outcomes if outcome and name in outcome.measures]
    return found if len(found) == len(trials) else []


def why_unavailable(trials: Sequence[Trial]) -> str:
    outcomes = (notes.outcome for trial in trials for notes in trial.proxies)
    return next((outcome.unavailable for outcome in outcomes if outcome and outcome.unavailable), "")


def warnings(plan: Plan, trials: Sequence[Trial]) -> Iterator[str]:
    outcomes = [
        (name, notes.outcome)
        for trial in trials
        for name, notes in zip(plan.names, trial.proxies, strict=True)
        if notes.outcome and not notes.outcome.unavailable
    ]
    for measure in dict.fromkeys(name for _, outcome in outcomes for name in outcome.measures):
        if lacking := next((name for name, outcome in outcomes if measure not in outcome.measures), None):
            yield f"'{lacking}' did not always report {measure}, and where it did not there is no ratio."


def _spreads(plan: Plan, ours: list[float], base: list[float]) -> dict[str, Any]:
    ratio, low, high = intervals.spread_ratio(ours, base)
    verdict = intervals.judge(low, high, plan.margin, higher_is_better=False)
    return {
        "ratio": ratio,
        "low": low,
        "high": high,
        "verdict": verdict,
        "reason": "More trials may settle it." if verdict == "inconclusive" else "",
        "variant_value": intervals.typical_gap(ours),
        "baseline_value": intervals.typical_gap(base),
    }


def _compare(plan: Plan, cell: Cell, trials: Sequence[Trial], variant: int) -> list[Comparison]:
    pair = variant, plan.names.index(plan.baseline)
    found: dict[Metric, dict[str, Any]] = {}
    for metric in MEASURES:
        ours, base = (values(trials, index, metric) for index in pair)
        if ours and base:
            step = sum(resolution.of_workload(trials, index, metric, plan.measure_s(cell)) for index in pair)
            found[metric] = paired(plan, ours, base, metric, step)
            if "ratio" not in found[metric]:
                found[metric]["reason"] = "A trial measured 0, which gives no ratio."
            if metric == "wall_time" and intervals.has_spread(ours) and intervals.has_spread(base):
                found["spread"] = _spreads(plan, ours, base)

    undecided: dict[str, Any] = {"verdict": "inconclusive", "trials_needed": None}
    cold = [i for i in pair if sum(not t.proxies[i].warmed for t in trials) > STRAY_TRIAL_SHARE * len(trials)]
    doubt: dict[str, Any] = {}
    if plan.preset == "smoke":
        doubt = undecided | {"reason": SMOKE}
    elif cold:
        reason = (
            f"'{plan.names[cold[0]]}' had not finished warming up, which takes its warm_requests, "
            f"{LEAST_WARM_UP_S} s and a steady state. Raise warm_max_s, or lower its warm_requests."
        )
        doubt = undecided | {"reason": reason, "steady": False}
    return [
        Comparison(
            cell=cell.factors,
            baseline=plan.baseline,
            variant=plan.names[variant],
            metric=metric,
            trials=len(trials),
            errors=0,
            bottleneck="unknown",
            planned_trials=plan.trials(cell),
            **(fields | doubt),
        )
        for metric, fields in found.items()
    ]


def _figures(plan: Plan, cell: Cell, trials: Sequence[Trial], variant: int) -> list[Reading]:
    name, times = cell.variants[variant].name, values(trials, variant, "wall_time")
    counts = {figure: values(trials, variant, figure) for figure in COUNTS}
    found = [readings.reading(cell, name, figure, each, "") for figure, each in counts.items() if each]
    if intervals.has_spread(times):
        step = resolution.of_workload(trials, variant, "wall_time", plan.measure_s(cell))
        largest = max(map(abs, intervals.deviations(times)))
        found += readings.of_spread(cell, name, times, step)
        found.append(readings.reading(cell, name, "largest_deviation", [largest], ""))
    return found


def judge(plan: Plan, trials: Sequence[Trial]) -> tuple[list[Comparison], list[Reading]]:
    comparisons, figures = [], []
    for index, cell in enumerate(plan.cells):
        own = [trial for trial in trials if trial.cell == index]
        for variant, name in enumerate(plan.names if own else ()):
            comparisons += _compare(plan, cell, own, variant) if name != plan.baseline else []
            figures += _figures(plan, cell, own, variant)
    return comparisons, figures
