"""Finds the CPUs on which further starts of proxies can warm up beside the first. Pure."""

from swiftlab.model.cpus import Layout
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.settings import gives_verdicts
from swiftlab.planning import StudyRules, memory

# More would mostly run trials that an early stop then shows were not needed.
MOST_LANES = 4


def _of_cell(plan: Plan, cell: Cell, layout: Layout, study: StudyRules) -> tuple[tuple[int, ...], ...]:
    """Only memory storage leaves CPUs idle. Keystone would need them, and pinned workers cannot move."""
    cpus, size = cell.cpus, len(cell.cpus.proxy)
    # On a rig, trials side by side would also share the proxies' one link.
    if (
        not cell.cluster.uses_memory
        or cpus.shared
        or cpus.hosts
        or any(v.keystone or v.pinned for v in cell.variants)
    ):
        return ()
    count = min(MOST_LANES, plan.trials(cell), 1 + len(cpus.support) // size)
    if layout.memory_bytes is not None:
        spare = layout.memory_bytes - memory.of_lab(layout.standing())
        count = min(count, int(spare // memory.of_trial(cell, study.processes)))
    # Siblings side by side, so that a lane takes whole cores where it can.
    free = [cpu for core in sorted(layout.cores) for cpu in core if cpu in cpus.support][::-1]
    stride = max(size, max(map(len, layout.cores)))
    found = (tuple(sorted(free[at * stride :][:size])) for at in range(count - 1))
    return tuple(lane for lane in found if len(lane) == size)


def with_lanes(plan: Plan, layout: Layout, study: StudyRules) -> Plan:
    if not study.overlaps_trials or plan.driver != "builtin" or not gives_verdicts(plan.preset):
        return plan
    cells = (cell.model_copy(update={"lanes": _of_cell(plan, cell, layout, study)}) for cell in plan.cells)
    return plan.model_copy(update={"cells": tuple(cells)})
