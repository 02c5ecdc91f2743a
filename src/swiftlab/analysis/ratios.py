"""A cell's ratios of each variant over the baseline, with their verdicts."""

from dataclasses import replace
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np

from swiftlab.analysis import resolution, validity
from swiftlab.analysis.measure import LATENCIES, RAW_LATENCIES, TrialMeasure
from swiftlab.model.metrics import RATES, Metric
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.summary import Comparison
from swiftlab.stats import intervals

SMOKE = "The smoke preset only checks that the lab works."


def paired(plan: Plan, ours: list[float], base: list[float], metric: Metric, step: float) -> dict[str, Any]:
    """The fields of a comparison that follow from each trial's two values. `step` is its resolution."""
    fields: dict[str, Any] = {"verdict": "inconclusive", "reason": "One trial gives no interval."}
    if all(value > 0 for value in ours + base):
        fields |= {
            "ratio": geometric_mean(ours) / geometric_mean(base),
            "variant_value": geometric_mean(ours),
            "baseline_value": geometric_mean(base),
            "trial_ratios": [a / b for a, b in zip(ours, base, strict=True)],
            "resolution": step,
        }
    if "ratio" in fields and len(ours) > 1:
        found = intervals.estimate(ours, base, step)
        low, high = found.interval()
        verdict = intervals.judge(low, high, plan.margin, higher_is_better=metric in RATES)
        fields |= {"low": low, "high": high, "verdict": verdict, "reason": ""}
        if verdict == "inconclusive" and plan.preset != "smoke":
            needed = intervals.trials_to_settle(found, plan.margin)
            fields |= {"trials_needed": needed, "reason": _what_would_settle(found, needed, plan.margin)}
    return fields


def _what_would_settle(found: intervals.Estimate, needed: int | None, margin: float) -> str:
    if needed:
        return f"About {needed} trials would settle it."
    if intervals.judge(*replace(found, spread=0).interval(), margin, True) == "inconclusive":
        return (
            f"Each trial measures the ratio only to within {found.resolution:.1%}, so more trials would not "
            "settle it. Measure for longer in each."
        )
    return f"Over {intervals.MAX_TRIALS} trials would settle it."


def _compare(plan: Plan, cell: Cell, trials: list[TrialMeasure], variant: int, metric: Metric) -> Comparison:
    pair = (variant, plan.names.index(plan.baseline))
    ours, base = ([trial.sides[index].metrics[metric] for trial in trials] for index in pair)
    fields = paired(plan, ours, base, metric, sum(resolution.of_requests(trials, index) for index in pair))
    if reason := validity.why_invalid(cell, trials, pair, metric, plan.margin):
        fields |= {"verdict": "invalid", "reason": reason, "trials_needed": None}
    elif plan.preset == "smoke":
        fields |= {"verdict": "inconclusive", "reason": SMOKE}
    elif reason := validity.why_unsettled(cell, trials, pair):
        fields |= {"verdict": "inconclusive", "reason": reason, "trials_needed": None, "steady": False}
    return _comparison(plan, cell, trials, pair, metric, fields)


def _compare_good_rates(plan: Plan, cell: Cell, trials: list[TrialMeasure], variant: int) -> Comparison:
    """Where errors are the finding. They make every metric meaningless but this one."""
    pair = (variant, plan.names.index(plan.baseline))
    # No good request counts as one, which keeps the ratio finite and can only understate it.
    least = 1 / plan.measure_s(cell)
    ours, base = ([float(np.fmax(t.sides[i].metrics["throughput"], least)) for t in trials] for i in pair)
    fields: dict[str, Any] = {
        "ratio": fmean(ours) / fmean(base),
        "variant_value": fmean(ours),
        "baseline_value": fmean(base),
        "trial_ratios": [a / b for a, b in zip(ours, base, strict=True)],
        "verdict": "inconclusive",
        "reason": "One trial gives no interval.",
    }
    if len(trials) > 1:
        ratio, low, high = intervals.ratio_with_zeros(ours, base)
        verdict = intervals.judge(low, high, plan.margin, higher_is_better=True)
        reason = "More trials may settle it." if verdict == "inconclusive" else ""
        fields |= {"ratio": ratio, "low": low, "high": high, "verdict": verdict, "reason": reason}
    for index, rates, end in zip(pair, (ours, base), ("lower", "upper"), strict=True):
        if max(rates) == least:
            floor = (
                f"'{plan.names[index]}' served no good request in any trial. Each window counts as one, "
                f"so neither the ratio nor its interval's {end} end is a measurement."
            )
            fields["reason"] = f"{floor} {fields['reason']}".strip()
    if stalled := validity.why_stalled(trials):
        fields |= {"verdict": "invalid", "reason": stalled}
    elif max(ours + base) == least:
        fields |= {"verdict": "invalid", "reason": "Neither served a good request."}
    elif validity.cell_bottleneck(trials) == "generator":
        fields |= {"verdict": "invalid", "reason": validity.GENERATOR_SATURATED}
    elif plan.preset == "smoke":
        fields |= {"verdict": "inconclusive", "reason": SMOKE}
    return _comparison(plan, cell, trials, pair, "throughput", fields)


def _comparison(
    plan: Plan,
    cell: Cell,
    trials: list[TrialMeasure],
    pair: tuple[int, int],
    metric: Metric,
    fields: dict[str, Any],
) -> Comparison:
    return Comparison(
        cell=cell.factors,
        baseline=plan.baseline,
        variant=plan.names[pair[0]],
        metric=metric,
        trials=len(trials),
        errors=sum(trial.sides[index].errors.total() for trial in trials for index in pair),
        bottleneck=validity.cell_bottleneck(trials),
        planned_trials=plan.trials(cell),
        **fields,
    )


def _metrics(plan: Plan, cell: Cell, trials: list[TrialMeasure]) -> list[Metric]:
    metrics: list[Metric] = ["throughput"]
    # Upstream ssbench does not record what it read, and empty objects move nothing.
    if plan.driver == "builtin" and all(s.metrics["bytes_per_second"] > 0 for t in trials for s in t.sides):
        metrics.append("bytes_per_second")
    return [*metrics, "cpu_per_request", *LATENCIES, *(RAW_LATENCIES if cell.load.rate else ())]


def compare_cell(plan: Plan, cell: Cell, trials: list[TrialMeasure]) -> list[Comparison]:
    others = [index for index, name in enumerate(plan.names) if name != plan.baseline]
    if plan.study == "errors":
        return [_compare_good_rates(plan, cell, trials, index) for index in others]
    metrics = _metrics(plan, cell, trials) if plan.study == "speed" else []
    baseline = cell.variants[plan.names.index(plan.baseline)]
    return [
        _compare(plan, cell, trials, index, metric)
        for index in others
        for metric in metrics
        if metric != "cpu_per_request" or not (baseline.auth_url or cell.variants[index].auth_url)
    ]
