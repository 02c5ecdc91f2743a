"""From a plan and its measured trials to the summary."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from swiftlab.analysis import differences, gate, profiles, readings, validity, warmup, workloads
from swiftlab.analysis.bottleneck import support_tiers
from swiftlab.analysis.claims import Evidence, judge_claims
from swiftlab.analysis.measure import TrialMeasure, measure_trial
from swiftlab.analysis.ratios import compare_cell
from swiftlab.analysis.unfinished import Completion
from swiftlab.model.plan import Cell, Plan, Variant
from swiftlab.model.saved import Environment, Stop, Trial, TrialData, proxy_source
from swiftlab.model.summary import CellResult, Comparison, Figures, Growth, Summary, VariantResult, WarmUp


@dataclass(frozen=True)
class Analysis:
    """`cells` holds the cells that have trials under Swift load, in the order of `summary.cells`."""

    plan: Plan
    environment: Environment
    summary: Summary
    cells: list[tuple[Cell, list[TrialMeasure]]]
    # The trials of a study that makes no such load.
    unloaded: list[Trial]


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

    trials = [trial for trial in trials if not trial.trial.came_warm] or trials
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


def _nursery(variant: Variant, environment: Environment) -> str | None:
    """Every image sets the variable, and only PyPy reads it."""
    image = environment.images.get(variant.role)
    if not image or "PyPy" not in image.software.get("python", ""):
        return None
    return (image.software | variant.environment).get("PYPY_GC_NURSERY") or None


def _describe_cell(
    plan: Plan, environment: Environment, cell: Cell, trials: list[TrialMeasure], found: list[Comparison]
) -> CellResult:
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
            counters=sum((Counter(trial.trial.proxies[index].counters) for trial in trials), Counter[str]()),
            trades={k: text for trial in trials for k, text in trial.trial.proxies[index].trades.items()},
            remote=bool(cell.variants[index].auth_url),
            nursery=_nursery(cell.variants[index], environment),
        )
        for index, name in enumerate(plan.names)
    )
    return CellResult(
        cell=cell.factors,
        trials=len(trials),
        came_warm=sum(trial.trial.came_warm for trial in trials),
        quota=trials[0].trial.quota,
        rate=trials[0].trial.rate,
        bottleneck=bottleneck,
        evidence=agreeing[len(agreeing) // 2].evidence(),
        variants=variants,
        tiers={tier: _typical([trial.usage[tier] for trial in trials]) for tier in support_tiers(cell)},
        host=_typical([trial.host for trial in trials]),
        warnings=tuple(validity.cell_warnings(plan, trials)),
    )


def _unavailable(measured: list[TrialMeasure], unloaded: list[Trial]) -> dict[str, str]:
    taken = [notes.profile for trial in measured for notes in trial.trial.proxies if notes.profile]
    if taken and all(profile.frontend_event == "" for profile in taken):
        return {"frontend_stall_share": profiles.NO_COUNTERS}
    return {"workload": why} if (why := workloads.why_unavailable(unloaded)) else {}


def analyse(
    plan: Plan,
    environment: Environment,
    stop: Stop | None,
    saved: Iterable[TrialData],
    noted: Sequence[str] = (),
) -> Analysis:
    unloaded = [data.trial for data in saved] if plan.study in ("checks", "workload") else []
    measured = [] if unloaded else [measure_trial(data, plan.cells[data.trial.cell]) for data in saved]
    cells = [(cell, [m for m in measured if m.trial.cell == index]) for index, cell in enumerate(plan.cells)]
    cells = [(cell, trials) for cell, trials in cells if trials]

    completion = Completion(plan, [*unloaded, *(each.trial for each in measured)], stop)
    checks = readings.check_results(plan, unloaded)
    comparisons, figures = workloads.judge(plan, unloaded)
    figures += readings.of_checks(plan.cells[0], checks)
    growth: list[Growth] = []
    results = []
    for cell, trials in cells:
        found = compare_cell(plan, cell, trials)
        comparisons += found
        results.append(_describe_cell(plan, environment, cell, trials, found))
        figures += readings.of_load(plan, cell, trials) + readings.of_starts(cell, found)
        if plan.study == "soak":
            growth += (own := list(map(completion.growth, readings.growth(plan, cell, trials))))
            figures += readings.of_growth(cell, own)

    comparisons, figures = (
        list(map(completion.comparison, comparisons)),
        list(map(completion.reading, figures)),
    )
    unavailable = _unavailable(measured, unloaded)
    warnings = [
        f"Host: {f.name} is '{f.value}'. {f.effect}" for f in environment.host if f.state == "warning"
    ]
    warnings += differences.warnings(plan, environment)
    warnings += workloads.warnings(plan, unloaded)
    warnings += noted
    summary = Summary(
        experiment=plan.experiment,
        status=completion.status,
        trials=completion.trials,
        planned_trials=completion.planned,
        preset=plan.preset,
        driver=plan.driver,
        study=plan.study,
        mode=plan.mode,
        margin=plan.margin,
        stop=stop,
        comparisons=tuple(comparisons),
        readings=tuple(figures),
        growth=tuple(growth),
        checks=tuple(checks),
        claims=judge_claims(Evidence(plan, comparisons, figures, completion, stop, unavailable)),
        cells=tuple(results),
        differences=tuple(differences.find(plan, environment)),
        gate=gate.decide(plan, comparisons, results, completion.status == "complete"),
        unavailable=unavailable,
        warnings=tuple(warnings),
    )
    return Analysis(plan, environment, summary, cells, unloaded)
