"""What was found for one part of a claim, in sentences: first its effect, and then its size."""

from swiftlab.model.claim import claims_none
from swiftlab.model.metrics import RATES, is_figure
from swiftlab.model.summary import Effect, PartResult
from swiftlab.report.units import figure_range, figure_value

STATES: dict[Effect, str] = {"confirmed": "confirmed", "refuted": "refuted", "unknown": "not established"}


def claimed_size(part: PartResult) -> str:
    """The claimed size in words, such as "2.2x", "1.1x to 1.2x", "above 50%" or "none"."""
    if claims_none(part.metric, part.rule, part.claimed):
        return "none"
    ends = [part.claimed, *filter(None, [part.claimed_to])]
    size = " to ".join(
        figure_value(part.metric, end) if is_figure(part.metric) else f"{end:g}x" for end in ends
    )
    return size if part.rule == "about" else f"{part.rule} {size}"


def ours(part: PartResult) -> str:
    return figure_range(part.metric, part.measured, part.low, part.high)


def _gap(value: float, claimed: float) -> tuple[int, str]:
    return round(abs(value / claimed - 1) * 100), "under" if value < claimed else "over"


def _distance(value: float, low: float, high: float, claimed: float, target: str) -> str:
    """How far ours is from the claim, such as "6% under the published 2.2x (2 to 10% under)"."""
    (gap, side), (start, start_side), (end, end_side) = (_gap(x, claimed) for x in (value, low, high))
    if start_side != end_side:
        reach = f" ({start}% under to {end}% over)"
    else:
        reach = f" ({min(start, end)} to {max(start, end)}% {side})" if start != end else ""
    return f"{gap}% {side} {target}{reach}" if gap else f"within 1% of {target}{reach}"


def finding(part: PartResult) -> str:
    """The answer to both questions, for a part whose figure was judged."""
    subject = "gain" if part.direction == "rise" and part.metric in RATES else part.direction or "effect"
    lead, size = f"The {subject} is {STATES[part.effect]}", claimed_size(part)
    # "20% over" reads the wrong way for a fall, and for a share could mean points.
    is_point = part.rule == "about" and not part.claimed_to and part.direction == "rise"
    if part.effect == "confirmed" and is_point and part.measured and part.low and part.high:
        target = f"the published {size}" if part.published else f"our own limit of {size}"
        return f"{lead}, and is {_distance(part.measured, part.low, part.high, part.claimed, target)}."
    whose = "the published claim" if part.published else "our own limit"
    return f"{lead}: we measure {ours(part)}, where {whose} is {size}."


def reason(part: PartResult) -> str:
    """Why the part has its verdict, with the range that its tolerance allows where that decided it."""
    if not part.tolerated:
        return part.reason
    return f"{part.reason} ({' to '.join(figure_value(part.metric, end) for end in part.tolerated)})"


def remarks(part: PartResult) -> list[str]:
    """What the experiment's author wrote beforehand, with a guess marked as one."""
    guess = f"A hypothesis, written beforehand and not tested: {part.differs}"
    return [*filter(None, [part.caveat]), *([guess] if part.differs else [])]
