"""Asks two questions of an interval: is the claimed effect there, and is it of the claimed size?

docs/reference/claims.md gives the rules. They are fixed before any measurement.
"""

from dataclasses import dataclass, replace

from swiftlab.model.claim import Part
from swiftlab.model.metrics import is_figure
from swiftlab.model.summary import ClaimVerdict, Direction, Effect
from swiftlab.stats import intervals

# For a claim that has no effect apart from its size, such as a limit on a share.
EFFECT_OF: dict[ClaimVerdict, Effect] = {"reproduced": "confirmed", "contradicted": "refuted"}


@dataclass(frozen=True)
class Ruling:
    """The answer to both questions. `reason` can follow "as", and `tolerated` has the range that it names."""

    effect: Effect
    verdict: ClaimVerdict
    reason: str
    tolerated: tuple[float, ...] = ()


def direction(part: Part, margin: float) -> Direction | None:
    """The way in which a ratio is claimed to differ from 1. None if the claim allows it to be 1."""
    least, most = part.claimed, part.claimed_to or part.claimed
    if is_figure(part.metric):
        return None
    if part.rule == "about":
        return "rise" if least > 1 + margin else "fall" if most < 1 / (1 + margin) else None
    if part.rule == "above":
        return "rise" if least >= 1 else None
    return "fall" if least <= 1 else None


def _on_size(verdict: ClaimVerdict, reason: str, *tolerated: float) -> Ruling:
    return Ruling(EFFECT_OF.get(verdict, "unknown"), verdict, reason, tolerated)


def _about(part: Part, low: float, high: float, less_is_more: bool) -> Ruling:
    least, most = part.claimed / (1 + part.slack), (part.claimed_to or part.claimed) * (1 + part.slack)
    band = f"the claim's {part.slack * 100:g}% tolerance"
    if least <= low and high <= most:
        return _on_size("reproduced", f"our whole interval is within {band}", least, most)
    if high < least or low > most:
        if (low > most) == less_is_more:
            return _on_size("weaker", f"our whole interval is short of {band}", least, most)
        return _on_size("stronger", f"our whole interval is beyond {band}", least, most)
    return _on_size("inconclusive", f"only part of our interval is within {band}", least, most)


def _bound(part: Part, low: float, high: float, missed: ClaimVerdict) -> Ruling:
    """Judges an interval against a limit. `missed` is the verdict if all of it is on the wrong side."""
    if part.rule == "above":
        limit = part.claimed / (1 + part.slack)
        holds, fails = low > limit, high <= limit
    else:
        limit = part.claimed * (1 + part.slack)
        holds, fails = high < limit, low >= limit
    named = f"the limit with its {part.slack * 100:g}% tolerance" if part.slack else "the limit"
    tolerated = [limit] if part.slack else []
    if holds:
        return _on_size("reproduced", f"our whole interval is {part.rule} {named}", *tolerated)
    if fails:
        return _on_size(missed, f"no part of our interval is {part.rule} {named}", *tolerated)
    return _on_size("inconclusive", f"our interval spans {named}", *tolerated)


def _of_change(part: Part, low: float, high: float, margin: float, claimed: Direction) -> Ruling:
    found = intervals.judge(low, high, margin, higher_is_better=claimed == "rise")
    if found == "same":
        return Ruling(
            "refuted", "contradicted", f"our whole interval is within {margin * 100:g}% of no change"
        )
    if found == "worse":
        return Ruling("refuted", "contradicted", "our whole interval lies in the other direction")
    if part.rule == "about":
        size = _about(part, low, high, less_is_more=claimed == "fall")
    else:
        size = _bound(part, low, high, missed="weaker")
    # A wide tolerance can reach down to no change at all.
    if found == "inconclusive" and size.verdict == "reproduced":
        return Ruling("unknown", "inconclusive", "our interval includes no change")
    return replace(size, effect="confirmed" if found == "better" else "unknown")


def rule(part: Part, low: float, high: float, margin: float) -> Ruling:
    if claimed := direction(part, margin):
        return _of_change(part, low, high, margin, claimed)
    if part.rule != "about":
        return _bound(part, low, high, missed="contradicted")
    size = _about(part, low, high, less_is_more=False)
    if not is_figure(part.metric):
        # The claim is that there is no difference.
        return replace(size, effect="refuted") if size.verdict in ("weaker", "stronger") else size
    # A figure has no baseline, so what it measures is there if it is more than nothing.
    if high <= 0:
        return Ruling("refuted", "contradicted", "we find none at all")
    return replace(size, effect="confirmed" if low > 0 else "unknown")
