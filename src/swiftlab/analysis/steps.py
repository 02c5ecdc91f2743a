"""From a search's runs to its summary: the steps that fresh trials confirm, and the drift between them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from swiftlab.analysis.bisection import Finding, Gap, Purpose, Search
from swiftlab.analysis.judge import Analysis
from swiftlab.model.bisection import BisectPlan, BisectSummary, Drift, Level, Skipped, Step
from swiftlab.model.causes import PartChange
from swiftlab.model.saved import Stop
from swiftlab.model.summary import Ratio, Summary


def finding(plan: BisectPlan, name: str, purpose: Purpose, run: Analysis) -> Finding:
    """A run that is unfinished or disturbed shows nothing, unless a commit of its own is to blame."""
    places = {revision.commit: at for at, revision in enumerate(plan.revisions)}
    commits = {v.name: places[v.swift_commit or ""] for v in run.plan.cells[0].variants}
    summary, broken, trials = run.summary, {}, []
    if summary.stop and summary.stop.variant in commits:
        broken[commits[summary.stop.variant]] = summary.stop.cause
    for variant in (variant for cell in summary.cells for variant in cell.variants if variant.errors):
        others_failed = sum(bool(own.errors) for own in summary.cells[0].variants) == len(commits)
        broken |= (
            {}
            if others_failed
            else {commits[variant.name]: f"It fails requests ({', '.join(variant.errors)})."}
        )
    costs = [
        c for c in summary.comparisons if c.metric == "cpu_per_request" and commits[c.variant] not in broken
    ]
    if summary.status == "complete" and all(found.code in ("", "wide-interval") for found in costs):
        for trial in run.cells[0].trials:
            sides = zip(commits.values(), trial.sides, strict=True)
            trials.append({at: math.log(s.metrics["cpu_per_request"]) for at, s in sides if at not in broken})
    return Finding(purpose, tuple(commits.values()), trials, broken, name, summary)


def _speed(search: Search, spans: Sequence[Gap]) -> Ratio:
    cost, low, high = search.levels.interval(spans)
    return Ratio(ratio=math.exp(-cost), low=math.exp(-high), high=math.exp(-low))


def _certain(summary: Summary) -> tuple[PartChange, ...]:
    return tuple(part for part in summary.middleware if part.certain)


def _suspects(plan: BisectPlan, search: Search) -> Iterator[tuple[Gap, Step]]:
    """Each commit that has had fresh trials against its parent."""
    for gap in search.gaps:
        if not (found := search.confirmations.get(gap)) or not found.summary:
            continue
        cost = next(own for own in found.summary.comparisons if own.metric == "cpu_per_request")
        assert cost.ratio and cost.low and cost.high
        yield (
            gap,
            Step(
                **dict(plan.revisions[gap[1]]),
                ratio=1 / cost.ratio,
                low=1 / cost.high,
                high=1 / cost.low,
                parent=plan.revisions[gap[0]].commit,
                suspects=tuple(own.commit for own in plan.revisions[gap[0] + 1 : gap[1]]),
                trials=cost.trials,
                run=found.name,
                functions=found.summary.functions,
                middleware=_certain(found.summary),
            ),
        )


def _is_confirmed(step: Step, least: float) -> bool:
    return (step.low > 1 or step.high < 1) and max(step.high, 1 / step.low) >= 1 + least


def _drifts(plan: BisectPlan, search: Search, stepped: Sequence[Gap]) -> Iterator[Drift]:
    for gaps in (list(own) for is_step, own in groupby(search.gaps, stepped.__contains__) if not is_step):
        speed, first, last = _speed(search, gaps), plan.revisions[gaps[0][0]], plan.revisions[gaps[-1][1]]
        if (speed.low > 1 or speed.high < 1) and abs(math.log(speed.ratio)) >= math.log1p(plan.step):
            yield Drift(**dict(speed), first=first.commit, last=last.commit, commits=last.place - first.place)


def summarise(plan: BisectPlan, findings: Sequence[Finding], stop: Stop | None) -> BisectSummary:
    search = Search(len(plan.revisions), plan.step, findings)
    tried = dict(_suspects(plan, search))
    steps = {gap: step for gap, step in tried.items() if _is_confirmed(step, plan.step)}
    measured = search.levels.measured if 0 in search.levels.measured else []
    starts = Counter(commit for trial in search.trials for commit in trial)
    is_done = bool(measured) and not search.next()
    whole = search.whole or search.confirmations.get((0, search.running[-1] if search.running else 0))
    explained = whole.summary if whole else None
    return BisectSummary(
        status="complete" if is_done else "partial" if measured else "failed",
        started=min(
            filter(None, (found.summary.started for found in findings if found.summary)), default=None
        ),
        preset=plan.preset,
        stop=None if is_done else stop,
        step=plan.step,
        steps=tuple(steps.values()),
        unconfirmed=tuple(step for gap, step in tried.items() if gap not in steps),
        # Until the search has ended, any change may still turn out to be a step.
        drifts=tuple(_drifts(plan, search, list(steps)) if is_done else ()),
        total=_speed(search, search.gaps) if measured else None,
        rest=_speed(search, [gap for gap in search.gaps if gap not in steps]) if measured else None,
        levels=tuple(
            Level(**dict(plan.revisions[at]), **dict(_speed(search, [(measured[0], at)])), starts=starts[at])
            for at in measured
        ),
        skipped=tuple(
            Skipped(**dict(plan.revisions[at]), why=why) for at, why in sorted(search.broken.items())
        ),
        run=whole.name if whole else None,
        explanation=next(iter(explained.explanations), None) if explained else None,
        functions=explained.functions if explained else (),
        middleware=_certain(explained) if explained else (),
    )
