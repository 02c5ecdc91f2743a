"""Judges published figures against ours. The rules are fixed before any measurement."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from swiftlab.analysis import stats
from swiftlab.inputs.claim import Claim, Factors, Part, picks
from swiftlab.metrics import is_figure
from swiftlab.plan import Plan
from swiftlab.saved import Stop
from swiftlab.summary import ClaimResult, ClaimVerdict, Comparison, PartResult, Reading

# A claim holds only as far as its least favourable part does.
WORST_FIRST: tuple[ClaimVerdict, ...] = (
    "contradicted",
    "not-measurable",
    "inconclusive",
    "weaker",
    "stronger",
    "reproduced",
)
# Stops that mean that this host cannot do the experiment, and not that something broke.
BEYOND_THE_HOST = ("unavailable", "disk")
Ruling = tuple[ClaimVerdict, str]
UNDECIDED: Ruling = ("inconclusive", "our interval is too wide to tell")
PROVOKED: Ruling = ("reproduced", "this run had the condition that the claim is about")
NOT_PROVOKED: Ruling = (
    "not-measurable",
    "this host did not bring about the condition that the claim is about",
)


@dataclass(frozen=True)
class Ours:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    doubt: str = ""


def _doubt(found: Comparison, limit: str) -> str:
    if found.verdict == "invalid":
        return "our comparison is invalid"
    if not found.steady:
        return "a variant had not finished warming up"
    return "" if limit in ("any", found.bottleneck) else f"the {limit} was not the limit"


def _ratio(part: Part, comparisons: Sequence[Comparison], limit: str) -> Ours | None:
    def chosen(wanted: Factors) -> list[Comparison]:
        own = (c for c in comparisons if (c.variant, c.metric) == (part.variant, part.metric))
        return [c for c in own if picks(wanted, c.cell)]

    def pooled(found: list[Comparison]) -> list[float]:
        # Cells of one trial may share proxies, so together they still count as one trial.
        return [geometric_mean(trial) for trial in zip(*(c.trial_ratios for c in found), strict=False)]

    found, others = chosen(part.cell), chosen(part.against) if part.against else []
    if not found or (part.against and not others):
        return None
    doubt = next(filter(None, (_doubt(c, limit) for c in found + others)), "")
    if len(found + others) == 1:
        return Ours(found[0].ratio, found[0].low, found[0].high, doubt)
    values = pooled(found)
    if others:
        values = [a / b for a, b in zip(values, pooled(others), strict=False)]
    if len(values) < 2:
        return Ours(next(iter(values), None), doubt=doubt)
    estimate = stats.estimate(values, [1] * len(values))
    return Ours(estimate.ratio, *estimate.interval(), doubt)


def _figure(part: Part, readings: Sequence[Reading]) -> Ours | None:
    def chosen(wanted: Factors) -> list[Reading]:
        own = (r for r in readings if (r.variant, r.figure) == (part.variant, part.metric))
        return [r for r in own if picks(wanted, r.cell)]

    def pooled(found: list[Reading]) -> list[float]:
        trials = zip(*(r.trial_values for r in found), strict=False)
        return [fmean(value for value in trial if value is not None) for trial in trials]

    found, others = chosen(part.cell), chosen(part.against) if part.against else []
    if not found or (part.against and not others):
        return None
    doubt = next(filter(None, (r.doubt for r in found + others)), "")
    if len(found + others) == 1:
        return Ours(found[0].value, found[0].low, found[0].high, doubt)
    if doubt:
        return Ours(doubt=doubt)
    values = pooled(found)
    if others:
        values = [a - b for a, b in zip(values, pooled(others), strict=False)]
    return Ours(*stats.mean_interval(values))


def _about(value: float, low: float, high: float, least: float, most: float, slack: float) -> Ruling:
    """With more as the claimed direction."""
    wider, band = 1 + slack, f"{slack * 100:g}%"
    if high < least / wider:
        return "weaker", f"our whole interval is over {band} short of the claim"
    if low > most * wider:
        return "stronger", f"our whole interval is over {band} beyond the claim"
    if least / wider <= value <= most * wider and high <= low * wider**4 * most / least:
        return "reproduced", f"our figure is within {band} of the claim"
    return "inconclusive", f"our interval does not show whether the figure is within {band} of the claim"


def _rule(part: Part, value: float, low: float, high: float, margin: float) -> Ruling:
    least, most = part.claimed, part.claimed_to or part.claimed
    if part.rule == "below":
        limit = least * (1 + part.slack)
        if high < limit:
            return "reproduced", "our whole interval is below the limit"
        if low >= limit:
            return "contradicted", "no part of our interval is below the limit"
        if part.slack:
            return "inconclusive", f"our interval spans the limit, which is the claim plus {part.slack:.0%}"
        return UNDECIDED

    is_ratio = not is_figure(part.metric)
    if is_ratio and part.rule == "about" and most < 1:
        # A fall is judged like a rise.
        value, low, high, least, most = 1 / value, 1 / high, 1 / low, 1 / most, 1 / least
    # A ratio of about 1 is a claim that there is no effect.
    is_effect = is_ratio and (least > 1 + margin if part.rule == "about" else least >= 1)
    if is_effect and (high < 1 or stats.judge(low, high, margin, True) == "same"):
        return "contradicted", "we find no effect in the claimed direction"
    if part.rule == "about":
        verdict, reason = _about(value, low, high, least, most, part.slack)
        return UNDECIDED if verdict == "reproduced" and is_effect and low <= 1 else (verdict, reason)
    limit = least / (1 + part.slack)
    if low > limit:
        return "reproduced", "our whole interval is above the limit"
    if high > limit:
        return UNDECIDED
    return (
        "weaker" if is_ratio and least > 1 else "contradicted",
        "no part of our interval is above the limit",
    )


def _premise(part: Part, value: float) -> Ruling:
    """Whether this run had the condition is a fact about the run, and needs no interval."""
    if value > part.claimed if part.rule == "above" else value < part.claimed:
        return PROVOKED
    return NOT_PROVOKED


def _verdict(part: Part, ours: Ours | None, plan: Plan, stop: Stop | None, finished: bool) -> Ruling:
    wanted = [part.cell, part.against]
    if not all(any(picks(factors, cell.factors) for cell in plan.cells) for factors in wanted):
        return "not-measurable", f"the preset {plan.preset} leaves out its cell"
    if not finished and stop and stop.kind in BEYOND_THE_HOST:
        return "not-measurable", f"this host could not run it: {stop.cause.rstrip('.')}"
    if ours is None:
        return "inconclusive", "the run gives no such figure" if finished else "no trial finished"
    if plan.preset == "smoke":
        return "inconclusive", "the smoke preset gives no verdict"
    if ours.doubt:
        return "inconclusive", ours.doubt
    if part.premise and ours.value is not None:
        return _premise(part, ours.value)
    if ours.value is None:
        return "inconclusive", "the run gives no such figure"
    if ours.low is None or ours.high is None:
        return "inconclusive", "there are too few trials for an interval"
    return _rule(part, ours.value, ours.low, ours.high, plan.margin)


def _combine(name: str, source: str, text: str, parts: list[PartResult]) -> ClaimResult:
    first, worst = parts[0], min(parts, key=lambda part: WORST_FIRST.index(part.verdict))
    reason = worst.reason
    if len(parts) > 1:
        reason = "every part holds" if worst.verdict == "reproduced" else f"{reason} ({worst.label})"
    return ClaimResult(
        id=name,
        claimed=first.claimed,
        measured=first.measured,
        low=first.low,
        high=first.high,
        verdict=worst.verdict,
        reason=reason,
        source=source,
        text=text,
        parts=tuple(parts),
    )


def judge_claims(
    plan: Plan,
    comparisons: Sequence[Comparison],
    readings: Sequence[Reading],
    stop: Stop | None,
    finished: bool,
    unavailable: Mapping[str, str] | None = None,
) -> tuple[ClaimResult, ...]:
    def describe(part: Part, ours: Ours, ruling: Ruling) -> PartResult:
        verdict, reason = ruling
        return PartResult(
            label=part.label or part.metric,
            experiment=plan.experiment,
            metric=part.metric,
            rule=part.rule,
            claimed=part.claimed,
            claimed_to=part.claimed_to,
            measured=ours.value,
            low=ours.low,
            high=ours.high,
            verdict=verdict,
            reason=reason,
            differs=part.differs if verdict in ("weaker", "stronger", "contradicted") else "",
        )

    def find(part: Part) -> Ours | None:
        if is_figure(part.metric):
            return _figure(part, readings)
        return _ratio(part, comparisons, "any" if plan.workload else part.bottleneck)

    def rule(part: Part, ours: Ours | None) -> Ruling:
        why = unavailable and (unavailable.get(part.metric) or unavailable.get("workload"))
        if why and (ours is None or ours.value is None):
            return "not-measurable", f"this host cannot measure it: {why.rstrip('.')}"
        return _verdict(part, ours, plan, stop, finished)

    def judge(claim: Claim) -> ClaimResult:
        parts = claim.parts
        found = list(map(find, parts))
        rulings = list(map(rule, parts, found))
        if NOT_PROVOKED in rulings:
            rulings = [NOT_PROVOKED] * len(parts)
        results = map(describe, parts, (ours or Ours() for ours in found), rulings)
        return _combine(claim.id, claim.source, claim.text, list(results))

    return tuple(map(judge, plan.claims))


def merge_claims(claims: Iterable[ClaimResult]) -> list[ClaimResult]:
    """Claims of the same id, from several experiments, are parts of one."""
    by_id: dict[str, list[ClaimResult]] = {}
    for claim in claims:
        by_id.setdefault(claim.id, []).append(claim)
    return [
        _combine(name, found[0].source, found[0].text, [part for claim in found for part in claim.parts])
        for name, found in by_id.items()
    ]
