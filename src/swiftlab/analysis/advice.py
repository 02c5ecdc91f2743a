"""From the runs of `tune` to its summary: what each showed, and what the fresh trials let it advise."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from swiftlab.analysis import validity
from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.tuning import Finding, Fits, Result, Search
from swiftlab.model.metrics import Metric
from swiftlab.model.plan import TUNING
from swiftlab.model.saved import Stop, proxy_source
from swiftlab.model.summary import Comparison, Ratio
from swiftlab.model.tuning import OFF, ON, Change, Changes, Knob, Request, Tried, TunePlan, TuneSummary

# As middleware/swiftlab_tuning/internals.py words it.
REFUSAL = re.compile(r"\[filter:(\w+)\] does not know this Swift")
# After these, a run says nothing of any of its candidates.
SPOILT = ("stalled", "generator-saturated", "storage-errors")
# A candidate that serves less than this of the reference's requests is waiting, however cheap it is.
KEEPS_UP = 0.9
# The least that the interval of a gain must clear.
SURE_GAIN = 1.01
# An interval that includes 1 and reaches beyond this rules nothing out.
LARGE_GAIN = 1.1
LARGE_CHUNKS = "A client must move each chunk within client_timeout, so large ones cut off slow clients."
POOL = "Pooled connections count against storage's max_clients. docs/reference/filters.md lists their costs."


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
    if stop and stop.variant == names[0]:
        return Finding(request, {}, (), name, summary, Result(problem=stop.cause))
    if stop and stop.variant in names[1:]:
        problem = {request.candidates[names.index(stop.variant or "") - 1]: Result(problem=stop.cause)}
        return Finding(request, problem, tuple(REFUSAL.findall(stop.remedy)[:1]), name, summary)
    if summary.status != "complete" or any(own.code in SPOILT for own in summary.comparisons):
        return Finding(request, {}, (), name, summary)
    reference, *results = (_result(run, at, expected) for at, expected in enumerate(expected_bytes))
    if validity.failed_too_often(run.cells[0].trials, 0):
        return Finding(request, {}, (), name, summary, reference)
    found = dict(zip(request.candidates, results, strict=True))
    # A rare failure does not keep the user's own variant from being the reference.
    return Finding(request, found, (), name, summary, replace(reference, problem=""))


def _config(changed: Sequence[tuple[Knob, str]]) -> Iterator[str]:
    sections: dict[str, list[str]] = {}
    for way in ON, OFF:
        if moved := [knob for knob, value in changed if knob.kind == "filter" and value == way]:
            names = " ".join(knob.section.removeprefix("filter:") for knob in moved)
            edit = f"add just before the last {moved[0].key}" if way == ON else "take out"
            sections.setdefault("pipeline:main", []).append(f"# In your pipeline, {edit}: {names}")
    for knob, value in changed:
        if knob.kind == "setting":
            shown = f"<{value} for each of the proxy's cores>" if knob.name == "workers" else value
            sections.setdefault(knob.section, []).append(f"{knob.key} = {shown}")
        elif knob.kind == "filter" and value == ON:
            sections[knob.section] = [f"use = {TUNING}{knob.name}"]
    for section, lines in sections.items():
        yield from (f"[{section}]", *lines)


def _objection(plan: TunePlan, result: Result, cost: Comparison | None) -> tuple[str, str]:
    """The outcome and its reason, if the fresh trials do not bear the candidate out."""
    if result.problem or not cost or not cost.low or not cost.high:
        return "unsure", result.problem or (cost.reason if cost else "")
    if cost.code not in ("", "wide-interval"):
        return "unsure", cost.reason
    if result.memory_bytes > plan.memory_bytes:
        return "unsure", "It took more memory than the limit."
    if cost.verdict != "better" or 1 / cost.high < SURE_GAIN:
        if 1 / cost.low > LARGE_GAIN:
            span = f"{1 / cost.high:.2f}x to {1 / cost.low:.2f}x"
            remedy = "Try --preset full." if plan.preset == "quick" else "Try a quieter host."
            return "unsure", f"Its fresh trials allow anything from {span}. {remedy}"
        return "no gain", "Its fresh trials did not show a gain."
    if (result.gain or 0) < 1:
        return "no gain", "It spends less CPU time on a request, but serves fewer."
    return "gain", ""


def _verdict(
    plan: TunePlan, search: Search, found: Finding, winner: Changes, warnings: Sequence[str]
) -> dict[str, object]:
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
    knobs, worths, parts = {knob.name: knob for knob in plan.knobs}, search.worths(), search.parts(winner)
    if len(set(parts.values())) == 1:
        worths = dict.fromkeys(parts, result.gain)
    changed = [(knobs[name], value) for name, value in winner]
    own, theirs = (variant.trades for variant in found.summary.cells[0].variants)
    is_larger = any(
        k.name.endswith("chunk_size") and k.values.index(v) > k.values.index(k.own) and v != "65536"
        for k, v in changed
    )
    return fields | {
        "warnings": (*warnings, *[LARGE_CHUNKS] * is_larger, *[POOL] * (("connection_pool", ON) in winner)),
        "changes": tuple(
            Change(name=k.name, value=v, was=k.own, worth=worths[k.name], shared=len(parts[k.name]) > 1)
            for k, v in changed
        ),
        "config": tuple(_config(changed)),
        # Also what stays as it is, since the user's own proxy may not have the lab's nursery.
        "environment": {
            knob.name: value
            for knob in plan.knobs
            if knob.kind == "environment" and (value := dict(winner).get(knob.name, knob.own))
        },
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


def _warnings(plan: TunePlan, findings: Sequence[Finding]) -> Iterator[str]:
    own = [found for found in findings if found.results and not found.request.reference]
    if (most := max((found.reference.memory_bytes for found in own), default=0)) > plan.memory_bytes:
        yield (
            f"{plan.variant} itself takes about {most / 1e6:,.0f} MB, which is over the limit. "
            "The report lists the candidates that fit, but only a faster one is advised."
        )
    sound = [(r.gain, r.memory_bytes) for found in own for r in found.results.values() if r.gain]
    best = max([1.0, *(gain for gain, size in sound if size <= plan.memory_bytes)])
    if faster := [size for gain, size in sound if gain > LARGE_GAIN * best]:
        yield f"A candidate that looked faster takes about {min(faster) / 1e6:,.0f} MB, over the limit."
    for summary in (found.summary for found in own if found.request.stage == "confirm" and found.summary):
        yield from (warning for cell in summary.cells for warning in cell.warnings)


def summarise(plan: TunePlan, findings: Sequence[Finding], fits: Fits, stop: Stop | None) -> TuneSummary:
    search = Search(plan, findings, fits)
    summary = TuneSummary(
        status="complete" if search.is_done else "partial" if search.rounds else "failed",
        started=min(filter(None, (own.summary.started for own in findings if own.summary)), default=None),
        preset=plan.preset,
        stop=None if search.is_done else stop,
        variant=plan.variant,
        outcome="no gain" if search.is_done else "unsure",
        own_memory_bytes=next((own.reference.measured_bytes for own in findings if own.results), None),
        memory_limit_bytes=plan.memory_bytes,
        warnings=(*plan.caveats, *_warnings(plan, findings)),
        refused_filters=tuple(search.refused),
        tried=tuple(_tried(plan, search)),
    )
    sound = [own for own in summary.tried if own.gain and not own.problem]
    if search.is_done and not sound:
        reason = "No candidate ran within the memory limit and without errors."
        return summary.model_copy(update={"outcome": "unsure", "reason": reason})
    confirmed = ((own, c) for own in findings if own.request.stage == "confirm" for c in own.results)
    last = next(confirmed, None)
    return summary.model_copy(update=_verdict(plan, search, *last, summary.warnings) if last else {})
