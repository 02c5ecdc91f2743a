"""The plan of each run of `tune`. The fewer candidates are left, the more time each one gets. Pure."""

import math
from typing import NamedTuple

from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import TUNING, Cell, Plan
from swiftlab.model.tuning import Changes, Knob, Request, Stage, TunePlan
from swiftlab.planning import StudyRules, knobs, lanes, memory

MOST_CANDIDATES = 6
# As middleware/swiftlab_tuning/object_cache.py has it.
CACHE_BYTES = 64 << 20


class Effort(NamedTuple):
    """As shares of the confirming run's, and the most CPU time for which each proxy warms up."""

    trials: float
    warm_s: float


EFFORTS: dict[Stage, Effort] = {
    "explore": Effort(0, 12),
    "refine": Effort(1 / 2, 25),
    "trim": Effort(1 / 2, 12),
    "compare": Effort(1 / 2, 25),
}
# Of the confirming run's window, for each proxy that shares the core.
WINDOW_SHARE = 0.25


def _cell(base: Plan, plan: TunePlan, names: dict[str, Changes]) -> Cell:
    (cell,) = base.cells
    variants = (
        knobs.turned(cell.variants[0], plan.knobs, changes, base.proxy_conf).model_copy(update={"name": name})
        for name, changes in names.items()
    )
    return cell.model_copy(update={"variants": tuple(variants)})


def expected_memory(cell: Cell, at: int) -> float:
    """What a variant's workers will grow to, which neither PyPy nor a cache shows in a short trial."""
    variant = cell.variants[at]
    caches = (own for own in variant.settings.values() if own.get("use") == TUNING + "object_cache")
    sizes = (own.get("max_bytes", "") for own in caches)
    cache = sum(int(size) if size.isdecimal() else CACHE_BYTES for size in sizes)
    return cell.workers(at) * (memory.of_worker(variant) + cache)


def memory_with(base: Plan, plan: TunePlan, changes: Changes) -> float:
    return expected_memory(_cell(base, plan, {"": changes}), 0)


def fits(base: Plan, plan: TunePlan, changes: Changes) -> bool:
    return memory_with(base, plan, changes) <= plan.memory_bytes


def within_memory(base: Plan, plan: TunePlan) -> TunePlan:
    """Without the values that no candidate has room for, and the knobs that then have no choice."""
    least = {k.name: k.values[0] for k in plan.knobs if k.kind != "filter" and not k.needs}
    limit = f"--memory is {plan.memory_bytes / 1e6:.0f} MB"
    if (needed := memory_with(base, plan, tuple(least.items()))) > plan.memory_bytes:
        raise BadInput(
            f"{limit}, and a worker of '{plan.variant}' takes at least {math.ceil(needed / 1e6)} MB.",
            "Give more than that, since its parent process counts too.",
        )

    def fitting(knob: Knob) -> Knob:
        others = (own for own in knob.values if own != knob.own)
        large = {own for own in others if not fits(base, plan, tuple((least | {knob.name: own}).items()))}
        return knob.model_copy(update={"values": tuple(own for own in knob.values if own not in large)})

    if not (left := tuple(own for own in map(fitting, plan.knobs) if len(own.values) > 1)):
        raise BadInput(
            f"{limit}, and within that there is nothing to try for '{plan.variant}'.",
            "Give more memory, or leave out --no-filters.",
        )
    return plan.model_copy(update={"knobs": left})


def width(base: Plan, memory_bytes: float, layout: Layout) -> int:
    """How many candidates the host's memory holds at once, beside their reference."""
    if layout.memory_bytes is None:
        return MOST_CANDIDATES
    (cell,) = base.cells
    own = memory.of_trial(cell, Cell.workers)
    each = min(memory_bytes, 4 * expected_memory(cell, 0)) + cell.scenario.user_count * memory.USER_BYTES
    return max(
        1, min(MOST_CANDIDATES, int((layout.memory_bytes - memory.of_lab(layout.standing()) - own) // each))
    )


def of_request(
    base: Plan, plan: TunePlan, request: Request, number: int, layout: Layout, study: StudyRules
) -> Plan:
    """`base` is the plan of the user's variant alone."""
    reference = "best" if request.reference else plan.variant
    others = {f"candidate {at}": own for at, own in enumerate(request.candidates, 1)}
    others = {"the winner": request.candidates[0]} if request.stage == "confirm" else others
    cell, timing = _cell(base, plan, {reference: request.reference} | others), base.timing
    if effort := EFFORTS.get(request.stage):
        count = len(cell.variants)
        crowding = max(map(cell.crowding, range(count)))
        timing = timing.model_copy(
            update={
                "trials": max(1, round(timing.trials * effort.trials)),
                "warm_max_s": effort.warm_s * timing.warm_factor * count / crowding,
                "measure_s": timing.measure_s * max(1, WINDOW_SHARE * count),
            }
        )
    changes = {
        "experiment": f"tune-{request.stage}",
        "seed": plan.seed + 100 * number,
        "baseline": reference,
        "cells": (cell,),
        "timing": timing,
        "command": plan.command,
        "parallel": cell.cluster.storage == "memory",
    }
    return lanes.with_lanes(base.model_copy(update=changes), layout, study)
