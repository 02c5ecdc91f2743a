"""Judges a published ratio against ours. The rule is fixed before any measurement."""

import math

from swiftlab.inputs.experiment import Claim
from swiftlab.summary import ClaimResult, ClaimVerdict, Comparison


def _rule(claim: Claim, ours: Comparison | None) -> tuple[ClaimVerdict, str]:
    if ours is None:
        return "inconclusive", "no trial finished"
    if ours.verdict in ("invalid", "inconclusive") or not (ours.ratio and ours.low and ours.high):
        return "inconclusive", f"our comparison is {ours.verdict}"
    if ours.bottleneck != "proxy":
        return "inconclusive", "the proxy was not the limit"

    # In logs, with the claimed direction as positive, so that a fall is judged like a rise.
    sign = 1 if claim.claimed >= 1 else -1
    claimed, ratio = sign * math.log(claim.claimed), sign * math.log(ours.ratio)
    low, high = sorted(sign * math.log(bound) for bound in (ours.low, ours.high))
    slack, band = math.log1p(claim.tolerance), f"{claim.tolerance:.0%}"
    if ours.verdict == "same" or high < 0:
        return "contradicted", "we find no effect in the claimed direction"
    if high < claimed - slack:
        return "weaker", f"the effect is real, but our whole interval is over {band} short of the claim"
    if low > claimed + slack:
        return "stronger", f"our whole interval is over {band} beyond the claim"
    if abs(ratio - claimed) <= slack and high - low <= 4 * slack:
        return "reproduced", f"our ratio is within {band} of the claim"
    return (
        "inconclusive",
        f"the effect is real, but our interval does not show whether it is within {band} of the claim",
    )


def judge_claim(claim: Claim, comparisons: list[Comparison]) -> ClaimResult:
    ours = next((c for c in comparisons if (c.variant, c.metric) == (claim.variant, claim.metric)), None)
    verdict, reason = _rule(claim, ours)
    return ClaimResult(
        id=claim.id,
        claimed=claim.claimed,
        measured=ours.ratio if ours else None,
        low=ours.low if ours else None,
        high=ours.high if ours else None,
        verdict=verdict,
        reason=reason,
        source=claim.source,
    )
