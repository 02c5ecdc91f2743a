"""Fixes a plan's rule for stopping, from its preset, its experiment and the command line. Pure."""

from swiftlab.inputs.experiment import PresetTable
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Plan
from swiftlab.model.settings import Preset, Timing, gives_verdicts
from swiftlab.model.stopping import FEWEST_TRIALS, USUAL_LEVEL, Pace, Stopping
from swiftlab.planning import StudyRules
from swiftlab.stats import sequential

PRESETS: dict[Preset, Timing] = {
    "smoke": Timing(trials=2, ramp_s=1, warm_max_s=2, measure_s=2, slice_s=1),
    "quick": Timing(trials=6, measure_s=12),
    "full": Timing(trials=12, measure_s=20, warm_factor=2, warm_max_s=600),
    "paper": Timing(trials=5, measure_s=600, slice_s=60, warm_max_s=900, warm_factor=2),
}
# The fewest and the most trials, under the presets that stop early if an experiment gives no number.
SPANS: dict[Preset, tuple[int, int]] = {"quick": (3, 12), "full": (6, 24)}
RULE_KEYS = ("min_trials", "max_trials", "precision")
# With --precision or --budget, unless --trials gives another.
MOST_WHEN_ASKED = 40
# Of a gate on a variant that is exactly at the limit in every cell. A drifting host and outliers add to it.
FALSE_FAILURES = 0.03


def _chance(plan: Plan) -> float:
    """How often one interval may miss. A gate fails if any of them misses on the slow side."""
    if plan.fail_if_slower is None:
        return USUAL_LEVEL
    tests = len(plan.others) * sum(len(cell.gated_metrics) for cell in plan.cells)
    return min(USUAL_LEVEL, 2 * FALSE_FAILURES / tests)


def with_level(plan: Plan) -> Plan:
    """Must follow every change to the rule, the most trials or the gate."""
    rule, most = plan.stopping, plan.timing.trials
    find = sequential.level_for_narrow_stop if rule.until == "precision" else sequential.level_for_any_stop
    level = find(most if rule.until == "count" else rule.min_trials, most, _chance(plan))
    return plan.model_copy(update={"stopping": rule.model_copy(update={"level": level})})


def _refuse_fixed(plan_source: str, what: str, study: StudyRules, preset: Preset) -> None:
    if not gives_verdicts(preset):
        raise BadInput(
            f"{plan_source}: the preset smoke gives no verdict, so {what} has no use.", "Remove it."
        )
    if not study.stops_early:
        raise BadInput(
            f"{plan_source}: the study '{study.name}' needs all its trials, so it cannot take {what}.",
            "Remove it, and give a number of trials.",
        )


def resolve(table: PresetTable, preset: Preset, study: StudyRules, source: str) -> tuple[Timing, Stopping]:
    """An experiment that sets `trials` gets exactly so many."""
    given = table.model_dump(exclude_unset=True)
    keys = [key for key in RULE_KEYS if given.pop(key, None) is not None]
    timing = PRESETS[preset].model_copy(update=given)
    if keys:
        _refuse_fixed(source, f"'presets.{preset}.{keys[0]}'", study, preset)
    elif "trials" in given or preset not in SPANS or not study.stops_early:
        return timing, Stopping()
    least, most = SPANS.get(preset, SPANS["quick"])
    most = table.max_trials or max(most, table.min_trials or 0)
    rule = Stopping(
        until="precision" if table.precision else "verdict",
        min_trials=table.min_trials or min(least, most),
        precision=table.precision,
    )
    return timing.model_copy(update={"trials": most}), rule


def with_pace(plan: Plan, pace: Pace, study: StudyRules, round_s: float) -> Plan:
    """Applies the command line, which beats the experiment. `round_s` is roughly one trial of every cell."""
    rule, most = plan.stopping, plan.timing.trials
    if pace.precision:
        _refuse_fixed(plan.source, "--precision", study, plan.preset)
        least = SPANS.get(plan.preset, SPANS["quick"])[0] if rule.until == "count" else rule.min_trials
        rule, most = Stopping(until="precision", min_trials=least, precision=pace.precision), MOST_WHEN_ASKED
    elif pace.budget_s and rule.until != "count":
        most = max(most, min(MOST_WHEN_ASKED, round(pace.budget_s / round_s)))
    elif pace.trials:
        rule = Stopping()
    most = pace.trials or most
    changes = {"min_trials": max(FEWEST_TRIALS, min(rule.min_trials, most)), "budget_s": pace.budget_s}
    timing = plan.timing.model_copy(update={"trials": most})
    return with_level(
        plan.model_copy(update={"timing": timing, "stopping": rule.model_copy(update=changes), "pace": pace})
    )
