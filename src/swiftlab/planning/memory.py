"""Estimates the memory that a plan takes, and fits its proxies to the host's. Pure.

docs/reference/configuration.md says how the figures were measured.
"""

import re
from collections.abc import Callable, Sequence

from swiftlab.model.cpus import STORAGE_NODES, CpuPlan, Layout, MemoryCut
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Cell, Variant
from swiftlab.planning import StudyRules
from swiftlab.planning.storage import memory_limit_bytes

MB = 1e6
# The runner, memcached, and room for the kernel and Docker themselves.
FIXED_BYTES = 600 * MB
# A storage node with one worker for containers and one for objects, and each further pair.
NODE_BYTES, NODE_WORKERS_BYTES = 130 * MB, 30 * MB
# Both standing proxies, which are idle, and each pair of their workers.
STANDING_BYTES, STANDING_WORKERS_BYTES = 200 * MB, 90 * MB
KEYSTONE_WORKER_BYTES = 150 * MB
# A request under way, in the proxy and in the generator.
USER_BYTES = 0.3 * MB

CPYTHON_BYTES = 55 * MB
# Python 3 has more code.
PYPY_BYTES, PYPY3_BYTES = 50 * MB, 220 * MB
# PyPy lets its heap grow to 8 times its nursery before it collects at all. PYPY_GC_MIN can lower that.
USUAL_NURSERIES, LEAST_NURSERIES = 10.5, 1.82
# As images/swift/Dockerfile has it.
USUAL_NURSERY = "28MB"

Processes = Callable[[Cell, int], int]


class TooLittle(BadInput):
    """Not even the smallest proxies that the user's wishes allow would fit."""


def pypy_size(text: str) -> float | None:
    """Reads a variable as PyPy does."""
    size = re.fullmatch(r"(\d+\.?\d*)([kmg]?)b?", text.lower())
    return float(size[1]) * float(1024 ** " kmg".index(size[2] or " ")) if size else None


def is_pypy(variant: Variant) -> bool:
    """Before its image is built, only its names tell its interpreter."""
    return "pypy" in f"{variant.runtime} {variant.base} {variant.python}".lower()


def of_worker(variant: Variant) -> float:
    """What one warm worker holds."""
    if not is_pypy(variant):
        return CPYTHON_BYTES
    nursery, least = (
        pypy_size(variant.environment.get(f"PYPY_GC_{name}", "")) for name in ("NURSERY", "MIN")
    )
    # For a size that it cannot read, PyPy chooses at most about the usual one.
    nursery = nursery or pypy_size(USUAL_NURSERY) or 0
    heap = max(least, LEAST_NURSERIES * nursery) if least else USUAL_NURSERIES * nursery
    return (PYPY_BYTES if variant.runtime == "pypy" else PYPY3_BYTES) + nursery + heap


def of_lab(standing: CpuPlan) -> float:
    """What is in use between trials, on the proxies' machine."""
    if standing.hosts:
        node = NODE_BYTES + NODE_WORKERS_BYTES * (standing.storage_workers - 1)
        return FIXED_BYTES + node * ("storage" in standing.hosts.proxy.roles)
    nodes = STORAGE_NODES * (NODE_BYTES + NODE_WORKERS_BYTES * (standing.storage_workers - 1))
    return FIXED_BYTES + nodes + STANDING_BYTES + STANDING_WORKERS_BYTES * standing.proxy_workers


def of_trial(cell: Cell, processes: Processes) -> float:
    """What a trial adds to that. In solo mode too, since a paused proxy keeps its memory."""
    own = (processes(cell, at) * of_worker(v) for at, v in enumerate(cell.variants) if v.observed)
    keystones = cell.cpus.storage_workers * any(variant.keystone for variant in cell.variants)
    users = (cell.load.max_users or cell.scenario.user_count) * len(cell.variants)
    storage = 2 * memory_limit_bytes(cell) * cell.cluster.uses_memory
    if hosts := cell.cpus.hosts:
        storage *= hosts.of("storage")[0] == hosts.proxy
        keystones *= hosts.of("memcached")[0] == hosts.proxy
    return storage + sum(own) + keystones * KEYSTONE_WORKER_BYTES + users * USER_BYTES


def _needed(layout: Layout, cells: Sequence[Cell], study: StudyRules) -> float:
    def placed(cell: Cell) -> Cell:
        return cell.model_copy(update={"cpus": cell.limits.cpus_on(layout)})

    return of_lab(layout.standing()) + max(of_trial(placed(cell), study.processes) for cell in cells)


def _remedy(layout: Layout, cells: Sequence[Cell]) -> str:
    """Names what keeps the lab from making the proxies smaller by itself."""
    if layout.hosts:
        return "Lower 'proxy_cores' or the variants' workers, or give the proxies a host with more memory."
    choices = {
        "lower 'cpu.proxy_cores'": any((cell.limits.proxy_cores or 1) > 1 for cell in cells),
        "lower 'cpu.min_proxy_cores'": any(cell.limits.min_proxy_cores > 1 for cell in cells),
        "lower the variants' 'workers'": any(
            cell.workers(at) > cell.cpus.proxy_workers for cell in cells for at in range(len(cell.variants))
        ),
        "unset SWIFTLAB_PROXY_CPUSET": len(layout.proxy_cpus) > 1,
        "lower or unset SWIFTLAB_PROXY_CORES": (layout.proxy_cores or 1) > 1,
        "give the lab fewer CPUs with SWIFTLAB_CPUS": layout.standing().proxy_workers > 1,
        "measure fewer variants at once": True,
    }
    first = next(choice for choice, helps in choices.items() if helps)
    return (
        f"Give Docker more memory, or {first}. SWIFTLAB_MEMORY_GB, where it is set, replaces Docker's "
        "figure: raise it if it is too low, or if the estimate is too high."
    )


def fit(layout: Layout, cells: Sequence[Cell], study: StudyRules, source: str) -> Layout:
    """The layout with the largest proxies that memory allows. All cells get the same, to stay comparable."""
    if layout.memory_bytes is None or (wanted := _needed(layout, cells, study)) <= layout.memory_bytes:
        return layout
    full, has = layout.standing().proxy_workers, f"the lab has {layout.memory_bytes / 1e9:.1f} GB"
    note = (
        f"With {full} workers for each proxy this would take about {wanted / 1e9:.1f} GB of memory, and "
        f"{has}. So the proxies have fewer cores and workers. Give Docker more memory for the full size."
    )
    least = wanted
    for count in reversed(range(1, full)):
        smaller = layout.model_copy(update={"memory_cut": MemoryCut(cores=count, note=note)})
        if (least := _needed(smaller, cells, study)) <= layout.memory_bytes:
            return smaller
    raise TooLittle(
        f"{source} needs about {least / 1e9:.1f} GB of memory, and {has}.", _remedy(layout, cells)
    )
