"""Each study's own figures, which describe one variant and are no ratio."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from swiftlab.analysis import leaks, profiles, resolution, validity, warmup
from swiftlab.analysis.measure import TrialMeasure
from swiftlab.model.metrics import Figure
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.records import Floats
from swiftlab.model.saved import Trial
from swiftlab.model.summary import CheckResult, Comparison, Growth, Reading
from swiftlab.stats import intervals

WORST_FIRST = ("leak", "inconclusive", "no leak")
Method = Callable[[Sequence[float]], intervals.Interval]


def measured_seconds(trial: TrialMeasure, variant: int) -> Floats:
    """Good requests in each whole second of the variant's windows."""
    served = trial.sides[variant].timeline.served
    starts = trial.trial.load_start_s + np.arange(len(served))
    inside = np.logical_or.reduce([(starts >= a) & (starts + 1 <= b) for a, b in trial.trial.spans(variant)])
    return np.asarray(served[inside])


def cold_start(trial: TrialMeasure, cell: Cell, variant: int, baseline: int) -> warmup.ColdStart:
    seconds = math.floor(trial.trial.proxies[variant].warm_end_s - trial.trial.load_start_s)
    baseline_cost_s = trial.sides[baseline].metrics["cpu_per_request"]
    return warmup.ColdStart.of(trial.sides[variant].timeline, seconds, baseline_cost_s, cell.workers(variant))


def _warm_up(trial: TrialMeasure, cell: Cell, variant: int, baseline: int) -> dict[Figure, float]:
    start, curve = cold_start(trial, cell, variant, baseline), trial.sides[variant].curve
    slower, plateau = start.spent(start.catches_up()), start.spent(curve.steady_from)
    return {
        "slower_s": slower[0],
        "slower_requests": slower[1],
        "plateau_s": plateau[0],
        "plateau_requests": plateau[1],
    }


def _errors(trial: TrialMeasure, variant: int) -> dict[Figure, float]:
    side, logged = trial.sides[variant], trial.trial.proxies[variant].log_counts
    seconds = measured_seconds(trial, variant)
    return {
        "good_per_s": float(np.nan_to_num(side.metrics["throughput"])),
        "scatter": float(seconds.std() / seconds.mean()) if seconds.sum() >= 1 else math.nan,
        "error_share": side.errors.total() / side.attempts if side.attempts else math.nan,
        "memcached_timeouts": logged.get("memcached_timeout", 0),
        "memcached_lockouts": logged.get("memcached_lockout", 0),
    }


def _of_trial(plan: Plan, cell: Cell, trial: TrialMeasure, variant: int) -> dict[Figure, float]:
    baseline = plan.names.index(plan.baseline)
    if plan.study == "warm-up" and variant != baseline:
        return _warm_up(trial, cell, variant, baseline)
    if plan.study == "errors":
        return _errors(trial, variant)
    if plan.study == "speed" and cell.variants[variant].keystone:
        return {"keystone_share": trial.pressure.keystone}
    profile = trial.trial.proxies[variant].profile
    return profiles.shares(profile) if profile else {}


def reading(
    cell: Cell,
    variant: str,
    figure: Figure,
    values: list[float],
    doubt: str,
    interval: Method | None = intervals.mean_interval,
    step: float = 0,
) -> Reading:
    """A figure from each trial's value of it, which is NaN where unknown. `step` is its resolution."""
    known = [value for value in values if math.isfinite(value)]
    if len(known) < len(values):
        doubt = doubt or f"{len(values) - len(known)} of {len(values)} trials have no such figure"
    low = high = None
    if interval and len(known) > 1:
        mean, low, high = interval(known)
        low = max(min(low, mean - step), 0)
        high = min(max(high, mean + step), 1 if figure.endswith("_share") else math.inf)
    return Reading(
        cell=cell.factors,
        variant=variant,
        figure=figure,
        value=fmean(known) if known else None,
        low=low,
        high=high,
        trial_values=tuple(value if math.isfinite(value) else None for value in values),
        doubt=doubt,
        resolution=step,
    )


def of_spread(cell: Cell, variant: str, values: Sequence[float], step: float) -> list[Reading]:
    """How far a trial's value lies from the median of them all, if there are trials enough to say."""
    if not intervals.has_spread(values):
        return []
    typical, low, high = intervals.spread(values, step)
    each = reading(
        cell, variant, "typical_deviation", list(map(abs, intervals.deviations(values))), "", step=step
    )
    return [each.model_copy(update={"value": typical, "low": low, "high": high})]


def of_starts(cell: Cell, comparisons: list[Comparison]) -> list[Reading]:
    """The start-to-start offset, by CPU per request, in which a duet has cancelled the host's noise."""
    costs = (c for c in comparisons if c.metric == "cpu_per_request" and c.verdict != "invalid")
    return [found for c in costs for found in of_spread(cell, c.variant, c.trial_ratios, c.resolution)]


def _doubt(plan: Plan, trials: list[TrialMeasure], variant: int) -> str:
    if validity.why_stalled(trials):
        return "a server was frozen while it was measured"
    if plan.study == "errors":
        return "the load generator was the limit" if validity.cell_bottleneck(trials) == "generator" else ""
    # A warm-up is read against the baseline's cost.
    involved = {variant, plan.names.index(plan.baseline)} if plan.study == "warm-up" else {variant}
    if any(validity.failed_too_often(trials, index) for index in involved):
        return "requests failed"
    return "a proxy had not finished warming up" if any(validity.is_cold(trials, i) for i in involved) else ""


def _method(plan: Plan, trials: list[TrialMeasure], figure: Figure, seen: list[float]) -> Method | None:
    """The interval that suits a study's figure. `seen` has its value in each trial of every variant."""
    if plan.study == "warm-up":
        return intervals.skewed_mean_interval
    if plan.study != "errors":
        return intervals.mean_interval
    # A lock-out takes these figures to an extreme, in some trials and not in others.
    if figure == "error_share":
        most = 1.0
    elif figure == "scatter":
        # That of a window whose good requests all fall in one second.
        most = math.sqrt(max(len(measured_seconds(t, v)) for t in trials for v in range(len(t.sides))))
    else:
        most = intervals.ceiling(seen)
    # With nothing counted anywhere, nothing tells how much an unseen lock-out would have added.
    return partial(intervals.bounded_mean_interval, most=most) if most else None


def of_load(plan: Plan, cell: Cell, trials: list[TrialMeasure]) -> list[Reading]:
    tables = [[_of_trial(plan, cell, trial, v) for trial in trials] for v in range(len(plan.names))]
    found = []
    for variant, (name, rows) in enumerate(zip(plan.names, tables, strict=True)):
        doubt = _doubt(plan, trials, variant)
        for figure in rows[0]:
            values = [row.get(figure, math.nan) for row in rows]
            method = _method(plan, trials, figure, [row.get(figure, 0) for table in tables for row in table])
            step = fmean(resolution.of_figure(figure, trial, cell, variant) for trial in trials)
            found.append(reading(cell, name, figure, values, doubt, method, step))
    return found


def _growth(cell: Cell, trial: TrialMeasure, variant: int, resource: leaks.Resource) -> Growth:
    side, ((start_s, end_s),) = trial.sides[variant], trial.trial.spans(variant)
    window = np.s_[
        math.ceil(start_s - trial.trial.load_start_s) : math.floor(end_s - trial.trial.load_start_s)
    ]
    served = np.cumsum(side.timeline.served[window])
    held = side.memory_bytes if resource == "memory" else side.descriptors
    return Growth(
        cell=cell.factors,
        variant=cell.variants[variant].name,
        resource=resource,
        requests=float(side.timeline.served[window].sum().round()),
        **vars(leaks.trend(resource, served, held[window])),
    )


def growth(plan: Plan, cell: Cell, trials: list[TrialMeasure]) -> list[Growth]:
    """Of several trials, the least favourable."""
    found = []
    for variant in range(len(plan.names)):
        doubt = (
            "the smoke preset gives no verdict" if plan.preset == "smoke" else _doubt(plan, trials, variant)
        )
        for resource in leaks.LIMITS:
            each = (_growth(cell, trial, variant, resource) for trial in trials)
            worst = min(each, key=lambda own: WORST_FIRST.index(own.verdict))
            found.append(
                worst.model_copy(update={"verdict": "inconclusive", "reason": doubt} if doubt else {})
            )
    return found


def _count(cell: Cell, variant: str, figure: Figure, certain: int, possible: int, doubt: str) -> Reading:
    return Reading(
        cell=cell.factors,
        variant=variant,
        figure=figure,
        value=certain,
        low=certain,
        high=possible,
        trial_values=(certain,),
        doubt=doubt if possible and not certain else "",
    )


def of_growth(cell: Cell, found: list[Growth]) -> list[Reading]:
    readings = []
    for variant in cell.variants:
        own = [growth for growth in found if growth.variant == variant.name]
        unclear = [f"for {g.resource}, {g.reason}" for g in own if g.verdict == "inconclusive"]
        count = sum(growth.verdict == "leak" for growth in own)
        readings.append(_count(cell, variant.name, "leaks", count, count + len(unclear), "; ".join(unclear)))
    return readings


def check_results(plan: Plan, trials: Sequence[Trial]) -> list[CheckResult]:
    """A check that fails in any trial has failed."""
    found: dict[tuple[str, str], CheckResult] = {}
    for trial in trials:
        for name, notes in zip(plan.names, trial.proxies, strict=True):
            for check in notes.checks:
                if (name, check.name) not in found or not check.passed:
                    found[name, check.name] = CheckResult(variant=name, **dict(check))
    return list(found.values())


def of_checks(cell: Cell, results: list[CheckResult]) -> list[Reading]:
    """A check that passes nowhere with the same packages says nothing about a variant."""
    extras = {variant.name: variant.extras for variant in cell.variants}
    readings = []
    for name in dict.fromkeys(result.variant for result in results):
        passable = {r.name for r in results if r.passed and extras[r.variant] == extras[name]}
        failed = {result.name for result in results if result.variant == name and not result.passed}
        doubt = "a check fails on every variant with these packages"
        readings.append(_count(cell, name, "failed_checks", len(failed & passable), len(failed), doubt))
    return readings
