"""Refuses a claim that its experiment could never judge."""

from swiftlab.model.claim import Factors, picks
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.metrics import is_figure
from swiftlab.model.plan import Plan
from swiftlab.planning import StudyRules


def check_claims(plan: Plan, study: StudyRules, cells: list[Factors]) -> None:
    """Checks the plan's claims against its study and `cells`, the swept values of every preset."""
    measured = [*study.figures, *study.ratios]
    for claim in plan.claims:
        where = f"{plan.source}: the claim '{claim.id}'"
        for part in claim.parts:
            if part.metric not in measured:
                raise BadInput(
                    f"{where} is about '{part.metric}', which the study '{plan.study}' does not give.",
                    f"{suggest(part.metric, measured)} Or change 'study'.",
                )
            stands_alone = is_figure(part.metric) and not study.figures_need_baseline
            others = [name for name in plan.names if name != plan.baseline or stands_alone]
            if part.variant not in others:
                raise BadInput(
                    f"{where} is about '{part.variant}', which is not compared.",
                    suggest(part.variant, others),
                )
            if len(cells) > 1 and not part.cell:
                raise BadInput(f"{where} does not say which cell it is about.", "Add 'cell' to it.")
            for key, wanted in ("cell", part.cell), ("against", part.against):
                if not any(picks(wanted, factors) for factors in cells):
                    raise BadInput(
                        f"{where} has a '{key}' that matches no cell.",
                        f"Use swept keys and values, as in {dict(cells[0])}.",
                    )
