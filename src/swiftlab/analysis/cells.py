"""Sums up a cell's trials under Swift load: its bottleneck, and each variant's warm-up and resources."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np

from swiftlab.analysis import validity, warmup, workers
from swiftlab.analysis.findings import MeasuredCell
from swiftlab.analysis.hosts import support_tiers
from swiftlab.analysis.measure import TrialMeasure
from swiftlab.model.plan import Cell, Plan, Variant
from swiftlab.model.records import OPERATIONS
from swiftlab.model.saved import Environment, proxy_source
from swiftlab.model.scenario import Scenario
from swiftlab.model.summary import CellResult, Comparison, Figures, LoadResult, VariantResult, WarmUp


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
    """The size of a PyPy's pinned nursery. Every image sets the variable, and only PyPy reads it."""
    image = environment.images.get(variant.role)
    if not image or "PyPy" not in image.software.get("python", ""):
        return None
    return (image.software | variant.environment).get("PYPY_GC_NURSERY") or None


def load_of(scenario: Scenario, users: int | None = None) -> LoadResult:
    sizes, shares = scenario.used_sizes(), scenario.shares()
    mix = {name: math.fsum(own.get(name, 0) for own in shares) for name in OPERATIONS}
    # The entries of listings are empty objects, which nothing else asks for.
    moved = [size for size, own in zip(sizes, shares, strict=True) if own.keys() != {"list"}] or sizes
    return LoadResult(
        scenario=scenario.name,
        users=users or scenario.user_count,
        operations={name: share for name, share in mix.items() if share},
        size_classes={size.name: math.fsum(own.values()) for size, own in zip(sizes, shares, strict=True)},
        size_min=min(size.size_min for size in moved),
        size_max=max(size.size_max for size in moved),
    )


def sum_up(
    plan: Plan, environment: Environment, measured: MeasuredCell, found: list[Comparison]
) -> CellResult:
    cell, trials, baseline = measured.cell, measured.trials, plan.baseline_at
    bottleneck, found = validity.cell_bottleneck(trials), [c for c in found if c.cell == cell.factors]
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
            remote=not cell.variants[index].observed,
            nursery=_nursery(cell.variants[index], environment),
            sharing=workers.sharing([trial.trial for trial in trials], index),
        )
        for index, name in enumerate(plan.names)
    )
    return CellResult(
        cell=cell.factors,
        trials=len(trials),
        came_warm=sum(trial.trial.came_warm for trial in trials),
        quota=trials[0].trial.quota,
        rate=trials[0].trial.rate,
        users=trials[0].trial.users,
        bottleneck=bottleneck,
        evidence=agreeing[len(agreeing) // 2].evidence(),
        variants=variants,
        tiers={tier: _typical([trial.usage[tier] for trial in trials]) for tier in support_tiers(cell)},
        host=_typical([trial.host for trial in trials]),
        hosts={name: _typical([trial.hosts[name] for trial in trials]) for name in trials[0].hosts},
        warnings=measured.warnings,
        cluster=cell.cluster,
        mode=plan.mode_of(cell),
        parallel=any(trial.trial.parallel for trial in trials),
        load=load_of(cell.scenario, trials[0].trial.users),
    )
