"""What memory storage can do for a cell, what it takes, and what nginx cannot do. Pure."""

from collections.abc import Iterator

from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.policies import Policies
from swiftlab.model.traffic import Traffic
from swiftlab.swift.paste_config import footer_filters
from swiftlab.swift.rings import REPLICAS

# For the objects that a load writes, beyond those that it preloads.
ROOM_BYTES = 256 * 2**20
ENTRY_BYTES = 2048


def _object_bytes(cell: Cell) -> int:
    """The most that one object takes. A body of one repeated byte takes none."""
    largest = max(size.size_max for size in cell.scenario.used_sizes())
    return ENTRY_BYTES + largest * (cell.load.body == "random")


def memory_limit_bytes(cell: Cell) -> int:
    """What the stored objects may take. The uploads under way may take as much again."""
    users = max(map(cell.most_users, range(len(cell.variants))))
    writers = max(users * cell.scenario.writes, cell.scenario.container_concurrency)
    objects = sum(cell.scenario.initial_files.values()) * cell.cpus.generators + REPLICAS * writers
    # Segments and manifests are objects too.
    return ROOM_BYTES * (
        cell.scenario.writes or isinstance(cell.scenario, Traffic)
    ) + objects * _object_bytes(cell) * len(cell.variants)


def _forgets_no_object(cell: Cell) -> bool:
    """Whether the load never asks for an object that it wrote, which a change of storage would lose."""
    mixes = [cell.scenario.profile_of(size) for size in cell.scenario.used_sizes()]
    return not any(
        delete or (read and (create or (update and cell.load.verify)))
        for create, read, update, delete in mixes
    )


def beyond_memory(plan: Plan, cell: Cell, policies: Policies) -> Iterator[str]:
    """What a cell has that only real storage can serve."""
    if outside := next((variant.name for variant in cell.variants if not variant.observed), None):
        yield f"the existing cluster '{outside}'"
    for policy in map(policies.named, cell.scenario.policies()):
        yield from [f"the erasure-coded policy '{policy.name}'"] * (not policy.replicated)
    for variant in cell.variants:
        for name in footer_filters(variant.conf(plan.proxy_conf)):
            yield f"the filter '{name}' of '{variant.name}'"


def _check_nginx(cell: Cell, where: str) -> None:
    if cell.cluster.storage != "memory":
        raise BadInput(
            f"{where}, which cannot find objects on real storage.",
            'Set cluster.storage = "memory", or give --storage memory.',
        )
    if isinstance(load := cell.scenario, Traffic) and (
        "s3" in load.apis()
        or any(size.segment_bytes for size in load.sizes)
        or any(kind.operation == "copy" for kind in load.kinds)
    ):
        raise BadInput(f"{where}, which has no S3, copies or large objects.", "Take those out of the load.")


def check(plan: Plan, policies: Policies) -> None:
    for cell in plan.cells:
        cluster, source = cell.cluster, plan.source
        key = "cluster.storage" if cluster.storage == "memory" else "cluster.warm_on"
        if cluster.uses_memory and (what := next(beyond_memory(plan, cell, policies), None)):
            raise BadInput(f"{source}: '{key}' is \"memory\", but {what} needs real storage.", "Remove it.")
        if name := next((own.name for own in cell.variants if own.is_nginx), None):
            _check_nginx(cell, f"{source}: '{name}' is nginx")
        if cluster.stands_in and (isinstance(cell.scenario, Traffic) or cell.swift_conf is not None):
            raise BadInput(f"{source}: '{key}' cannot go with 'traffic' or 'swift_conf'.", "Remove it.")
        if cluster.stands_in and not _forgets_no_object(cell):
            raise BadInput(
                f"{source}: '{key}' is \"memory\", but the load deletes objects, or reads those that it "
                "creates. Real storage would not have them after the warm-up.",
                "Remove it, or change the crud_profile.",
            )
        if plan.parallel and (cluster.storage == "real" or plan.mode_of(cell) == "solo"):
            raise BadInput(
                f"{source}: 'parallel' needs memory storage and a duet, or trials would interfere.",
                'Set cluster.storage = "memory" and mode = "duet", or remove it.',
            )
        if plan.parallel and (isinstance(cell.load.rate, str) or cell.limits.generator_quota):
            raise BadInput(
                f"{source}: 'parallel' trials cannot share a rate in percent, or cpu.generator_quota.",
                "Remove one or the other.",
            )
        if cluster.delay_ms and not cluster.uses_memory:
            raise BadInput(
                f"{source}: 'cluster.delay_ms' is for memory storage.",
                'Set cluster.storage = "memory", or remove it.',
            )
        if not cluster.is_standing and not plan.observed:
            raise BadInput(f"{source}: 'cluster.devices' is not for an existing cluster.", "Remove it.")
