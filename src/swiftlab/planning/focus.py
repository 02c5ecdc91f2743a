"""Cuts a suite's plan down to what its claims and figures rest on. Pure."""

from collections.abc import Sequence

from swiftlab.model.claim import picks
from swiftlab.model.metrics import is_figure
from swiftlab.model.plan import Plan
from swiftlab.model.suite import SuiteFigure


def on_claims(plan: Plan, figures: Sequence[SuiteFigure]) -> Plan | None:
    """The plan without the cells and variants that decide nothing, or None if nothing is left."""
    parts = [part for claim in plan.claims for part in claim.parts]
    drawn = [figure for figure in figures if figure.experiment == plan.experiment]
    wanted = [part.cell for part in parts] + [part.against for part in parts if part.against]
    # A figure of no cell in particular shows those that there are.
    wanted += [figure.cell for figure in drawn if figure.cell or not parts]
    if not wanted:
        return None
    cells = [cell for cell in plan.cells if any(picks(own, cell.factors) for own in wanted)]
    # A ratio rests on two variants, but a study's own figure may rest on any of them.
    if not drawn and not any(is_figure(part.metric) for part in parts):
        names = {plan.baseline, *(part.variant for part in parts)}
        kept = (tuple(variant for variant in cell.variants if variant.name in names) for cell in cells)
        cells = [cell.model_copy(update={"variants": own}) for cell, own in zip(cells, kept, strict=True)]
    # With none, the scorecard still has to say that the preset leaves the claims' cells out.
    return plan.model_copy(update={"cells": tuple(cells), "focus": tuple(drawn)}) if cells else plan
