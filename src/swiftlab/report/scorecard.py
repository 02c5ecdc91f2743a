"""Claims beside our figures, as a table and in sentences."""

from collections import Counter
from collections.abc import Sequence

from swiftlab.analysis.claims import PROVOKED, WORST_FIRST
from swiftlab.report.units import figure_range, figure_value
from swiftlab.report.wording import Table
from swiftlab.summary import ClaimResult, PartResult

# Limits that only a count of 0 stays under. Time-outs are a mean over the trials.
NONE_BELOW = {"leaks": 1, "failed_checks": 1, "memcached_timeouts": 0.01}


def published(part: PartResult) -> str:
    claimed = figure_value(part.metric, part.claimed)
    if part.claimed_to:
        return f"{claimed} to {figure_value(part.metric, part.claimed_to)}"
    if part.rule == "below" and part.claimed <= NONE_BELOW.get(part.metric, -1):
        return "none"
    return claimed if part.rule == "about" else f"{part.rule} {claimed}"


def ours(part: PartResult) -> str:
    return figure_range(part.metric, part.measured, part.low, part.high)


def why(part: PartResult) -> str:
    if (part.verdict, part.reason) == PROVOKED:
        return "A premise, which needs no interval: this run had that condition."
    if part.verdict == "reproduced":
        return ""
    return part.differs or f"{part.reason[0].upper()}{part.reason[1:]}."


def table(claims: Sequence[ClaimResult], reasons: bool = True) -> Table:
    """A row for each part. A claim's own verdict stands in its first."""
    rows = [
        [
            "" if at else claim.id,
            "" if at else claim.verdict,
            part.label,
            published(part),
            ours(part) + (f": {part.verdict}" if len(claim.parts) > 1 else ""),
            why(part),
        ]
        for claim in claims
        for at, part in enumerate(claim.parts)
    ]
    head = ["Claim", "Verdict", "Figure", "Published", "Ours (95% interval)", "Likely reason"]
    return Table(head, rows) if reasons else Table(head[:-1], [row[:-1] for row in rows])


def headline(claims: Sequence[ClaimResult]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in reversed(WORST_FIRST) if counts[verdict])
    return f"Of {len(claims)} published claims: {tally}."


def describe_claim(claim: ClaimResult) -> str:
    if len(claim.parts) == 1:
        (part,) = claim.parts
        found = "" if part.measured is None else f" Ours: {ours(part)}."
        lines = [f"Published: {published(part)}, in {claim.source}.{found}"]
    else:
        lines = [f"Published in {claim.source}."]
        lines += [f"  {p.label}: published {published(p)}, ours {ours(p)}: {p.verdict}." for p in claim.parts]
    title = [f"Claim {claim.id}: {claim.text}"] if claim.text else []
    return "\n".join([*title, *lines, f"Verdict: {claim.verdict}, as {claim.reason}."])
