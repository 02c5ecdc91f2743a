"""Judges published claims against a run's figures, part by part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from swiftlab.analysis.claims import ours as our_figures
from swiftlab.analysis.claims.ours import Ours
from swiftlab.analysis.claims.rules import Ruling, direction, rule
from swiftlab.analysis.findings import EVERY_FIGURE, Findings
from swiftlab.analysis.withholding import LACKS_TRIALS, SMOKE_CLAUSE, Completion
from swiftlab.model.claim import Claim, Part, claims_none, picks
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Stop
from swiftlab.model.summary import ClaimResult, ClaimVerdict, Effect, PartResult

# Which part decides a claim. One that is known to differ comes before any that is open, and a claim is
# reproduced only if every part is.
DECIDING_FIRST: tuple[ClaimVerdict, ...] = (
    "contradicted",
    "weaker",
    "stronger",
    "not-measurable",
    "inconclusive",
    "reproduced",
)
LEAST_FAVOURABLE_FIRST: tuple[Effect, ...] = ("refuted", "unknown", "confirmed")
# Stops that mean that this host cannot do the experiment, and not that something broke.
BEYOND_THE_HOST = ("unavailable", "disk")
PROVOKED = Ruling("confirmed", "reproduced", "this run had the condition that the claim is about")
NOT_PROVOKED = Ruling(
    "unknown", "not-measurable", "this host did not bring about the condition that the claim is about"
)


@dataclass(frozen=True)
class Evidence:
    """All that a run has to say about its claims."""

    plan: Plan
    findings: Findings
    completion: Completion
    stop: Stop | None


def _obstacle(part: Part, ours: Ours | None, run: Evidence) -> tuple[ClaimVerdict, str] | None:
    """Why the part cannot be judged, if it cannot."""
    plan, wanted = run.plan, [part.cell, *filter(None, [part.against])]
    cells = [[cell.factors for cell in plan.cells if picks(factors, cell.factors)] for factors in wanted]
    lacking = run.findings.unavailable.get(part.metric) or run.findings.unavailable.get(EVERY_FIGURE)
    if lacking and (ours is None or ours.value is None):
        return "not-measurable", f"this host cannot measure it: {lacking.rstrip('.')}"
    if not all(cells):
        return "not-measurable", f"the preset {plan.preset} leaves out its cell"
    if any(run.completion.lacks_trials(cell) for matching in cells for cell in matching):
        if run.stop and run.stop.kind in BEYOND_THE_HOST:
            return "not-measurable", f"this host could not run it: {run.stop.cause.rstrip('.')}"
        return "inconclusive", LACKS_TRIALS
    if run.completion.is_smoke:
        return "inconclusive", SMOKE_CLAUSE
    if ours is None or ours.doubt or ours.value is None:
        return "inconclusive", (ours and ours.doubt) or "the run gives no such figure"
    needs_interval = not part.premise and not claims_none(part.metric, part.rule, part.claimed)
    if needs_interval and (ours.low is None or ours.high is None):
        if (
            min(plan.trials(cell) for cell in plan.cells if picks(part.cell, cell.factors)) > 1
            and not ours.value
        ):
            return (
                "inconclusive",
                "none was counted anywhere, so nothing bounds what an unseen lock-out would add",
            )
        return "inconclusive", "our figure has no interval, which takes two trials or more"
    return None


def _ruling(part: Part, ours: Ours, margin: float) -> Ruling:
    """A premise, and a claim that something never happens, are about what this run saw."""
    assert ours.value is not None
    if part.premise:
        holds = ours.value > part.claimed if part.rule == "above" else ours.value < part.claimed
        return PROVOKED if holds else NOT_PROVOKED
    if claims_none(part.metric, part.rule, part.claimed):
        if ours.value > 0:
            return Ruling("refuted", "contradicted", "it happened in this run")
        return Ruling("confirmed", "reproduced", "this run had none")
    assert ours.low is not None and ours.high is not None
    return rule(part, ours.low, ours.high, margin)


def _judge_part(part: Part, published: bool, run: Evidence) -> PartResult:
    found = our_figures.find(part, run.findings, run.plan.stopping.level)
    ours, obstacle = found or Ours(), _obstacle(part, found, run)
    ruling = Ruling("unknown", *obstacle) if obstacle else _ruling(part, ours, run.plan.margin)
    return PartResult(
        label=part.label or part.metric,
        experiment=run.plan.experiment,
        metric=part.metric,
        rule=part.rule,
        claimed=part.claimed,
        claimed_to=part.claimed_to,
        measured=ours.value,
        low=ours.low,
        high=ours.high,
        effect=ruling.effect,
        verdict=ruling.verdict,
        reason=ruling.reason,
        judged=not obstacle,
        direction=direction(part, run.plan.margin),
        tolerated=ruling.tolerated,
        differs=part.differs if ruling.verdict in part.differs_if else "",
        caveat="" if ours.value is None else part.caveat,
        published=published,
        premise=part.premise,
        unfinished=run.completion.notice,
    )


def deciding(parts: Sequence[PartResult]) -> PartResult:
    """The part whose verdict is the claim's. A premise that holds decides nothing."""
    return min(parts, key=lambda part: (DECIDING_FIRST.index(part.verdict), part.premise))


def _combine(name: str, source: str, text: str, parts: Sequence[PartResult]) -> ClaimResult:
    first = deciding(parts)
    reason, others = first.reason, [part for part in parts if part is not first and not part.premise]
    if others and first.verdict == "reproduced":
        reason = "every part holds"
    elif others:
        reason += f" ({first.label})" + "".join(f"; {part.label}: {part.verdict}" for part in others)
    if any(part.unfinished for part in parts):
        reason = f"the run has not finished, and {reason}"
    return ClaimResult(
        id=name,
        label=first.label,
        metric=first.metric,
        claimed=first.claimed,
        measured=first.measured,
        low=first.low,
        high=first.high,
        effect=min((part.effect for part in parts), key=LEAST_FAVOURABLE_FIRST.index),
        verdict=first.verdict,
        reason=reason,
        source=source,
        text=text,
        published=all(part.published for part in parts),
        parts=tuple(parts),
    )


def _judge(claim: Claim, run: Evidence) -> ClaimResult:
    parts = [_judge_part(part, claim.published, run) for part in claim.parts]
    if unmet := next((part for part in parts if part.premise and part.verdict != "reproduced"), None):
        # Without its premise, the other parts measure something that the claim is not about.
        void = {"effect": "unknown", "verdict": unmet.verdict, "reason": unmet.reason, "judged": False}
        parts = [part.model_copy(update=void | {"tolerated": (), "differs": ""}) for part in parts]
    return _combine(claim.id, claim.source, claim.text, parts)


def judge_claims(run: Evidence) -> tuple[ClaimResult, ...]:
    return tuple(_judge(claim, run) for claim in run.plan.claims)


def merge_claims(claims: Iterable[ClaimResult]) -> list[ClaimResult]:
    """Claims of the same id, from several experiments, are parts of one."""
    by_id: dict[str, list[ClaimResult]] = {}
    for claim in claims:
        by_id.setdefault(claim.id, []).append(claim)
    return [
        _combine(name, found[0].source, found[0].text, [part for claim in found for part in claim.parts])
        for name, found in by_id.items()
    ]
