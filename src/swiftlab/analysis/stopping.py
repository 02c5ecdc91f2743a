"""Applies a plan's rule for stopping to a run that is judged as if it ended now."""

import math

import numpy as np

from swiftlab.analysis import gate
from swiftlab.analysis.findings import MeasuredCell
from swiftlab.analysis.judge import Analysis
from swiftlab.model.claim import Part, picks
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.stopping import Why
from swiftlab.model.summary import Comparison, PartResult, ReasonCode
from swiftlab.stats.sequential import best_window_s

# One trial is enough for each of these, and further ones cannot undo it.
LASTING: tuple[ReasonCode, ...] = (
    "stalled",
    "variant-failed",
    "baseline-failed",
    "storage-errors",
    "served-too-little",
    "no-ratio",
    "rate-not-kept",
)
# Their intervals do not allow for repeated looks.
SPREADS = ("spread", "typical_deviation", "largest_deviation")
# The variances come from a few trials, so they may lengthen a window only so far.
LONGEST_WINDOW = 3
START_S = 5


def _leading(cell: Cell, comparisons: tuple[Comparison, ...]) -> list[Comparison]:
    """Each variant's headline. A fixed rate leaves throughput nothing to say."""
    found: dict[str, Comparison] = {}
    for own in comparisons:
        if own.cell == cell.factors and (own.metric == "latency_p90" or not cell.load.rate):
            found.setdefault(own.variant, own)
    return list(found.values())


def _is_narrow(found: Comparison, precision: float) -> bool:
    return bool(found.ratio and found.high and found.high / found.ratio <= 1 + precision)


def _claimed(cell: Cell, analysis: Analysis) -> list[tuple[Part, PartResult]]:
    claims = zip(analysis.plan.claims, analysis.summary.claims, strict=True)
    return [
        (part, result)
        for claim, judged in claims
        for part, result in zip(claim.parts, judged.parts, strict=True)
        if picks(part.cell, cell.factors) or (part.against and picks(part.against, cell.factors))
    ]


def _is_answered(part: Part, result: PartResult) -> bool:
    return result.verdict == "not-measurable" or (result.effect != "unknown" and part.metric not in SPREADS)


def why_enough(cell: Cell, analysis: Analysis) -> Why | None:
    """Why this cell needs no further trial, if it does not."""
    plan, summary = analysis.plan, analysis.summary
    leading = _leading(cell, summary.comparisons)
    # At a fixed rate a gate judges other metrics than the leading one.
    void = [code for code in LASTING if code != "rate-not-kept" or not summary.gate]
    if leading and all(found.code in void for found in leading):
        return "invalid"
    if precision := plan.stopping.precision:
        still = [found for found in leading if found.code not in LASTING]
        return "precision" if still and all(_is_narrow(found, precision) for found in still) else None
    if summary.gate:
        passed = gate.outcome_of(plan, cell, summary) == "passed"
        return "gate" if passed or summary.gate.outcome == "failed" else None
    if claimed := _claimed(cell, analysis):
        return "verdict" if all(_is_answered(*pair) for pair in claimed) else None
    settled = (found.verdict in ("better", "worse", "same") or found.code in LASTING for found in leading)
    return "verdict" if (leading or summary.unavailable) and all(settled) else None


def window_factor(plan: Plan, measured: MeasuredCell) -> float:
    """By how much to lengthen the cell's next windows, where that is worth more than further starts.

    The ratio of CPU per request differs between a window's halves by twice the noise of the whole window.
    """
    trials, base, planned_s = measured.trials, plan.baseline_at, plan.measure_s(measured.cell)
    lengths_s = np.array([sum(end - start for start, end in t.trial.spans(base)) for t in trials])
    before_s = np.mean([t.trial.windows[0].start_s - t.trial.load_start_s for t in trials]) + START_S
    factors = [1.0]
    for variant in plan.others:
        sides = [(t.sides[variant], t.sides[base]) for t in trials]
        costs = [
            ours.metrics["cpu_per_request"] / theirs.metrics["cpu_per_request"] for ours, theirs in sides
        ]
        noises = np.log([ours.drift / theirs.drift for ours, theirs in sides]) ** 2 / 4
        between = float(np.var(np.log(costs), ddof=1) - noises.mean())
        if math.isfinite(between):
            best_s = best_window_s(float(before_s), float(np.mean(noises * lengths_s)), between)
            factors.append(min(LONGEST_WINDOW, best_s / planned_s))
    return max(factors)
