"""From a plan and its measured trials to the summary."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from swiftlab.analysis import stats, validity, warmup
from swiftlab.analysis.bottleneck import SUPPORT_TIERS
from swiftlab.analysis.claims import judge_claim
from swiftlab.analysis.measure import LATENCIES, RAW_LATENCIES, TrialMeasure, measure_trial
from swiftlab.inputs.experiment import Metric
from swiftlab.plan import Cell, Plan
from swiftlab.saved import Environment, Stop, TrialData, proxy_source
from swiftlab.summary import CellResult, Comparison, Figures, Summary, VariantResult, WarmUp


@dataclass(frozen=True)
class Analysis:
    """`cells` holds the cells that have trials, in the order of `summary.cells`."""

    plan: Plan
    environment: Environment
    summary: Summary
    cells: list[tuple[Cell, list[TrialMeasure]]]


def _compare(plan: Plan, cell: Cell, trials: list[TrialMeasure], variant: int, metric: Metric) -> Comparison:
    pair = (variant, plan.names.index(plan.baseline))
    ours, base = ([trial.sides[index].metrics[metric] for trial in trials] for index in pair)
    fields: dict[str, Any] = {"verdict": "inconclusive", "reason": "One trial gives no interval."}
    if all(value > 0 for value in ours + base):
        fields |= {
            "ratio": geometric_mean(ours) / geometric_mean(base),
            "variant_value": geometric_mean(ours),
            "baseline_value": geometric_mean(base),
            "trial_ratios": [a / b for a, b in zip(ours, base, strict=True)],
        }
    if "ratio" in fields and len(trials) > 1:
        found = stats.estimate(ours, base)
        low, high = found.interval()
        verdict = stats.judge(
            low, high, plan.margin, higher_is_better=metric in ("throughput", "bytes_per_second")
        )
        fields |= {"low": low, "high": high, "verdict": verdict, "reason": ""}
        if verdict == "inconclusive" and plan.preset != "smoke":
            needed = stats.trials_to_settle(found, plan.margin)
            count = f"About {needed}" if needed else f"Over {stats.MAX_TRIALS}"
            fields |= {"trials_needed": needed, "reason": f"{count} trials would settle it."}

    if reason := validity.why_invalid(cell, trials, pair, metric, plan.margin):
        fields |= {"verdict": "invalid", "reason": reason, "trials_needed": None}
    elif plan.preset == "smoke":
        fields |= {"verdict": "inconclusive", "reason": "The smoke preset only checks that the lab works."}
    elif reason := validity.why_unsettled(cell, trials, pair):
        fields |= {"verdict": "inconclusive", "reason": reason, "trials_needed": None}
    return Comparison(
        cell=cell.factors,
        baseline=plan.baseline,
        variant=plan.names[variant],
        metric=metric,
        trials=len(trials),
        errors=sum(trial.sides[index].errors.total() for trial in trials for index in pair),
        bottleneck=validity.cell_bottleneck(trials),
        **fields,
    )


def _metrics(plan: Plan, cell: Cell, trials: list[TrialMeasure]) -> list[Metric]:
    metrics: list[Metric] = ["throughput"]
    # Upstream ssbench does not record what it read, and empty objects move nothing.
    if plan.driver == "builtin" and all(s.metrics["bytes_per_second"] > 0 for t in trials for s in t.sides):
        metrics.append("bytes_per_second")
    return [*metrics, "cpu_per_request", *LATENCIES, *(RAW_LATENCIES if cell.load.rate else ())]


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None and math.isfinite(value)]
    return float(median(known)) if known else None


def _typical(rows: Sequence[dict[str, float]]) -> Figures:
    return {key: _median(row[key] for row in rows) for key in rows[0]}


def _payback_second(trial: TrialMeasure, variant: int, baseline: int) -> int | None:
    ours, cost_s = trial.sides[variant], trial.sides[baseline].metrics["cpu_per_request"]
    return None if ours.curve.shape == "flat" else warmup.payback_second(ours.timeline, cost_s)


def _warm_up(cell: Cell, trials: list[TrialMeasure], variant: int, baseline: int, faster: bool) -> WarmUp:
    def requests_at(seconds: list[int | None]) -> float | None:
        served = (
            t.sides[variant].timeline.served[:s].sum()
            for t, s in zip(trials, seconds, strict=True)
            if s is not None
        )
        return _median(float(np.round(count / cell.workers(variant))) for count in served)

    shapes = Counter(trial.sides[variant].curve.shape for trial in trials)
    shape = shapes.most_common(1)[0][0]
    curves = [trial.sides[variant].curve for trial in trials]
    steady = [curve.steady_from if curve.shape == shape else None for curve in curves]
    # Between equals, the lead changes hands by chance.
    paid = [_payback_second(trial, variant, baseline) if faster else None for trial in trials]
    return WarmUp(
        shape=shape,
        shapes=shapes,
        seconds=_median(steady),
        requests_per_worker=requests_at(steady),
        payback_seconds=_median(paid),
        payback_requests_per_worker=requests_at(paid),
    )


def _describe_cell(plan: Plan, cell: Cell, trials: list[TrialMeasure], found: list[Comparison]) -> CellResult:
    bottleneck, baseline = validity.cell_bottleneck(trials), plan.names.index(plan.baseline)
    agreeing = sorted(
        (t.pressure for t in trials if t.pressure.bottleneck() == bottleneck), key=lambda p: p.proxy
    )
    cheaper = {c.variant for c in found if c.metric == "cpu_per_request" and c.verdict == "better"}
    variants = tuple(
        VariantResult(
            name=name,
            warm_up=_warm_up(cell, trials, index, baseline, name in cheaper),
            errors=sum((trial.sides[index].errors for trial in trials), Counter[str]()),
            errors_outside_measurement=sum(
                (trial.sides[index].other_errors for trial in trials), Counter[str]()
            ),
            usage=_typical([trial.usage[proxy_source(index)] for trial in trials]),
            planted_share=_median(trial.trial.proxies[index].planted_share for trial in trials),
        )
        for index, name in enumerate(plan.names)
    )
    return CellResult(
        cell=cell.factors,
        trials=len(trials),
        quota=trials[0].trial.quota,
        rate=trials[0].trial.rate,
        bottleneck=bottleneck,
        evidence=agreeing[len(agreeing) // 2].evidence(),
        variants=variants,
        tiers={tier: _typical([trial.usage[tier] for trial in trials]) for tier in SUPPORT_TIERS},
        host=_typical([trial.host for trial in trials]),
        warnings=tuple(validity.cell_warnings(plan, trials)),
    )


def analyse(plan: Plan, environment: Environment, stop: Stop | None, saved: Iterable[TrialData]) -> Analysis:
    measured = [measure_trial(data, plan.cells[data.trial.cell]) for data in saved]
    cells = [(cell, [m for m in measured if m.trial.cell == index]) for index, cell in enumerate(plan.cells)]
    cells = [(cell, trials) for cell, trials in cells if trials]

    comparisons: list[Comparison] = []
    results = []
    for cell, trials in cells:
        others = [index for index, name in enumerate(plan.names) if name != plan.baseline]
        found = [
            _compare(plan, cell, trials, index, metric)
            for index in others
            for metric in _metrics(plan, cell, trials)
        ]
        comparisons += found
        results.append(_describe_cell(plan, cell, trials, found))

    planned = len(plan.cells) * plan.timing.trials
    warnings = [
        f"Host: {f.name} is '{f.value}'. {f.effect}" for f in environment.host if f.state == "warning"
    ]
    if 0 < len(measured) < planned:
        warnings.insert(0, f"Only {len(measured)} of the {planned} planned trials have finished.")
    summary = Summary(
        experiment=plan.experiment,
        status="complete" if len(measured) == planned else "partial" if measured else "failed",
        preset=plan.preset,
        driver=plan.driver,
        mode=plan.mode,
        margin=plan.margin,
        stop=stop,
        comparisons=tuple(comparisons),
        claims=tuple(judge_claim(claim, comparisons) for claim in plan.claims),
        cells=tuple(results),
        warnings=tuple(warnings),
    )
    return Analysis(plan, environment, summary, cells)
