"""Decides whether a variant is slower than the baseline by more than a given share."""

from collections.abc import Iterable, Iterator, Sequence

from swiftlab.model.plan import Cell, Plan
from swiftlab.model.summary import CellResult, Comparison, Gate, GateOutcome, Summary

WORST_FIRST: tuple[GateOutcome, ...] = ("failed", "inconclusive", "passed")
Ruling = tuple[GateOutcome, str]


def _change(speed: float) -> str:
    return f"{abs(1 - speed):.1%} {'slower' if speed < 1 else 'faster'}"


def _is_broken(found: Comparison, result: CellResult) -> bool:
    """Whether the variant's failed requests made the comparison invalid, while the baseline had none."""
    (baseline,) = (variant for variant in result.variants if variant.name == found.baseline)
    return found.code == "variant-failed" and not any(baseline.errors.values())


def _could_hide(cell: Cell, found: Comparison) -> bool:
    """Whether another tier's limit could hide a slower proxy. An existing cluster is judged as a whole."""
    pair = (variant for variant in cell.variants if variant.name in (found.variant, found.baseline))
    return cell.can_saturate and found.bottleneck != "proxy" and all(v.observed for v in pair)


def _rule(plan: Plan, cell: Cell, found: Comparison, result: CellResult, share: float) -> Ruling:
    name = found.variant
    if found.verdict == "invalid":
        return "failed" if _is_broken(found, result) else "inconclusive", found.reason
    if found.code in ("smoke", "cold") or not (found.ratio and found.low and found.high):
        return "inconclusive", found.reason
    speed, low, high = found.ratio, found.low, found.high
    if found.metric == "cpu_per_request":
        speed, low, high = 1 / speed, 1 / high, 1 / low
    text = (
        f"{name} is {_change(speed)} than {found.baseline} (95% interval {_change(low)} to {_change(high)})"
    )
    if high < 1 - share:
        return "failed", f"{text}."
    if low < 1 - share:
        how = ": --preset full" * (plan.preset == "quick")
        return "inconclusive", f"{text}, which spans the limit. More trials may settle it{how}."
    if _could_hide(cell, found):
        return "inconclusive", f"{text}, but the proxy was not the limit (bottleneck: {found.bottleneck})."
    return "passed", f"{text}."


def _rulings(
    plan: Plan, cell: Cell, result: CellResult, comparisons: Sequence[Comparison]
) -> Iterator[Ruling]:
    assert plan.fail_if_slower is not None
    where = ", ".join(f"{key} = {value}" for key, value in result.cell.items())
    for found in comparisons:
        if found.cell == result.cell and found.metric in cell.gated_metrics:
            outcome, why = _rule(plan, cell, found, result, plan.fail_if_slower)
            yield outcome, f"With {where}: {why}" if where else why


def _worst(rulings: Iterable[Ruling]) -> GateOutcome:
    return min((outcome for outcome, _ in rulings), key=WORST_FIRST.index)


def outcome_of(plan: Plan, cell: Cell, summary: Summary) -> GateOutcome:
    """The outcome of one cell by itself."""
    result = next(result for result in summary.cells if result.cell == cell.factors)
    return _worst(_rulings(plan, cell, result, summary.comparisons))


def decide(plan: Plan, comparisons: list[Comparison], cells: list[CellResult], finished: bool) -> Gate | None:
    if (share := plan.fail_if_slower) is None:
        return None
    rulings: list[Ruling] = []
    # Only the plan's own rule may end a run. Any other look would find regressions by chance.
    for cell, result in zip(plan.cells, cells, strict=True) if finished else ():
        rulings += _rulings(plan, cell, result, comparisons)
    rulings = rulings or [("inconclusive", "The run has not finished.")]
    outcome = _worst(rulings)
    reasons = dict.fromkeys(why for found, why in rulings if found == outcome)
    return Gate(outcome=outcome, fail_if_slower=share, reasons=tuple(reasons))
