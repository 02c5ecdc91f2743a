"""From the runs of `tune` to its summary: what each showed, and what the fresh trials let it advise."""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from swiftlab.analysis import validity
from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.tuning import Finding, Result, Search
from swiftlab.model.bisection import Ratio
from swiftlab.model.metrics import Metric
from swiftlab.model.plan import TUNING
from swiftlab.model.saved import Stop, proxy_source
from swiftlab.model.summary import Comparison
from swiftlab.model.tuning import ON, Change, Changes, Knob, Request, Tried, TunePlan, TuneSummary

# As middleware/swiftlab_tuning/internals.py words it.
REFUSAL = re.compile(r"\[filter:(\w+)\] does not know this Swift")
# After these, a run says nothing of any of its candidates.
SPOILT = ("stalled", "generator-saturated", "storage-errors")
# A candidate that serves less than this of the reference's requests is waiting, however cheap it is.
KEEPS_UP = 0.9
# The least that the interval of a gain must clear.
SURE_GAIN = 1.01


def _result(run: Analysis, at: int, expected_bytes: float) -> Result:
    trials = run.cells[0].trials

    def ratio(metric: Metric) -> float:
        ratios = [own.sides[at].metrics[metric] / own.sides[0].metrics[metric] for own in trials]
        return geometric_mean(ratios) if all(own > 0 for own in ratios) else math.nan

    memory = max(own.usage[proxy_source(at)]["memory_bytes"] for own in trials)
    gain, rate = 1 / ratio("cpu_per_request"), ratio("throughput")
    if errors := run.summary.cells[0].variants[at].errors:
        return Result(None, memory, expected_bytes, f"It failed requests ({', '.join(errors)}).")
    if math.isnan(gain * rate):
        return Result(None, memory, expected_bytes, "It served too little to measure.")
    return Result(gain if rate >= KEEPS_UP else min(gain, rate), memory, expected_bytes)


def finding(request: Request, name: str, run: Analysis, expected_bytes: Sequence[float]) -> Finding:
    """A run that is unfinished or disturbed shows nothing, unless a candidate of its own is to blame."""
    summary, stop, names = run.summary, run.summary.stop, run.plan.names
    if stop and stop.variant in names[1:]:
        problem = {request.candidates[names.index(stop.variant or "") - 1]: Result(problem=stop.cause)}
        return Finding(request, problem, tuple(REFUSAL.findall(stop.remedy)[:1]), name, summary)
    if summary.status != "complete" or any(own.code in SPOILT for own in summary.comparisons):
        return Finding(request, {}, (), name, summary)
    reference, *results = (_result(run, at, expected) for at, expected in enumerate(expected_bytes))
    if validity.failed_too_often(run.cells[0].trials, 0):
        return Finding(request, {}, (), name, summary, reference)
    found = dict(zip(request.candidates, results, strict=True))
    return Finding(request, found, (), name, summary, reference)


def _config(changed: Sequence[tuple[Knob, str]]) -> Iterator[str]:
    sections: dict[str, list[str]] = {}
    added, removed = (
        [
            own.section.removeprefix("filter:")
            for own, value in changed
            if own.kind == "filter" and value == way
        ]
        for way in (ON, "off")
    )
    edits = [f"# Add just before the last proxy-logging: {' '.join(added)}"] * bool(added)
    if edits := edits + [f"# Take out: {' '.join(removed)}"] * bool(removed):
        sections["pipeline:main"] = edits
    for knob, value in changed:
        if knob.kind == "setting":
            lines = ["# For each core that the proxy has."] * (knob.name == "workers")
            sections.setdefault(knob.section, []).extend([*lines, f"{knob.key} = {value}"])
        elif knob.kind == "filter" and value == ON:
            sections[knob.section] = [f"use = {TUNING}{knob.name}"]
    for section, lines in sections.items():
        yield from (f"[{section}]", *lines)


def _objection(plan: TunePlan, result: Result, cost: Comparison | None) -> tuple[str, str]:
    """The outcome and its reason, if the fresh trials do not bear the candidate out."""
    if result.problem or not cost or not cost.high:
        return "unsure", result.problem or (cost.reason if cost else "")
    if cost.code not in ("", "wide-interval"):
        return "unsure", cost.reason
    if result.memory_bytes > plan.memory_bytes:
        return "unsure", "It took more memory than the limit."
    if cost.verdict != "better" or 1 / cost.high < SURE_GAIN:
        return "no gain", "Its fresh trials did not show a gain."
    if (result.gain or 0) < 1:
        return "no gain", "It spends less CPU time on a request, but serves fewer."
    return "gain", ""


def _verdict(plan: TunePlan, search: Search, found: Finding, winner: Changes) -> dict[str, object]:
    assert found.summary
    result = found.results[winner]
    cost = next((own for own in found.summary.comparisons if own.metric == "cpu_per_request"), None)
    outcome, reason = _objection(plan, result, cost)
    fields: dict[str, object] = {
        "outcome": outcome,
        "reason": reason,
        "run": found.name,
        "trials": found.summary.trials,
        "memory_bytes": result.measured_bytes,
        "expected_memory_bytes": result.memory_bytes,
        "own_memory_bytes": found.reference.measured_bytes,
    }
    if outcome != "unsure" and cost and cost.ratio and cost.low and cost.high:
        fields["gain"] = Ratio(ratio=1 / cost.ratio, low=1 / cost.high, high=1 / cost.low)
    if outcome != "gain":
        return fields
    knobs, worths = {knob.name: knob for knob in plan.knobs}, search.worths()
    changed = [(knobs[name], value) for name, value in winner]
    own, theirs = (variant.trades for variant in found.summary.cells[0].variants)
    return fields | {
        "changes": tuple(Change(name=k.name, value=v, was=k.own, worth=worths[k.name]) for k, v in changed),
        "config": tuple(_config(changed)),
        "environment": {knob.name: value for knob, value in changed if knob.kind == "environment"},
        "trades": {name: guarantee for name, guarantee in theirs.items() if name not in own},
    }


def _tried(plan: TunePlan, search: Search) -> Iterator[Tried]:
    last = {c: (stage, own) for stage in ("explore", "refine") for c, own in search.results(stage).items()}
    for changes, (stage, own) in last.items():
        too_large = "It takes more memory than the limit." * (own.memory_bytes > plan.memory_bytes)
        yield Tried(
            changes=dict(changes),
            stage=stage,
            gain=own.gain,
            memory_bytes=own.memory_bytes or None,
            problem=own.problem or too_large,
        )


def summarise(plan: TunePlan, findings: Sequence[Finding], stop: Stop | None) -> TuneSummary:
    search = Search(plan, findings)
    summary = TuneSummary(
        status="complete" if search.is_done else "partial" if search.rounds else "failed",
        started=min(filter(None, (own.summary.started for own in findings if own.summary)), default=None),
        preset=plan.preset,
        stop=None if search.is_done else stop,
        variant=plan.variant,
        outcome="no gain" if search.is_done else "unsure",
        own_memory_bytes=next((own.reference.measured_bytes for own in findings if own.results), None),
        memory_limit_bytes=plan.memory_bytes,
        refused_filters=tuple(search.refused),
        tried=tuple(_tried(plan, search)),
    )
    if search.is_done and not any(own.gain and not own.problem for own in summary.tried):
        reason = "No candidate ran within the memory limit and without errors."
        return summary.model_copy(update={"outcome": "unsure", "reason": reason})
    confirmed = ((own, c) for own in findings if own.request.stage == "confirm" for c in own.results)
    last = next(confirmed, None)
    return summary.model_copy(update=_verdict(plan, search, *last) if last else {})
