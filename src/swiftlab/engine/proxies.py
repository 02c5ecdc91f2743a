"""One fresh start of a cell's targets, with any further memcached servers and any Keystone that they need."""

from collections import Counter
from collections.abc import Mapping

from swiftlab.engine import keystone
from swiftlab.engine.lab import Lab
from swiftlab.engine.targets import kind_of
from swiftlab.engine.targets.target import Servers
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell
from swiftlab.model.saved import Image


class Proxies:
    """One start, which several cells may share. `targets` has one for each variant, in the plan's order."""

    def __init__(self, lab: Lab, cell: Cell, order: list[int]) -> None:
        self._lab, self.cell, self.order = lab, cell, order
        self.targets = [kind_of(variant)(lab, variant) for variant in cell.variants]
        self.servers = Servers()
        # Whether another cell may follow on them.
        self.reused = False
        # A lock-out, or a shunned node, would outlast the run that caused it.
        self.failed_requests = False
        # By `Cell.work`: whether each proxy settled when it was warmed for it.
        self.warmed: dict[str, list[bool]] = {}
        # Good requests in earlier cells, by `Cell.streams` and by variant, had every worker served as few
        # as the least busy one. They count towards a warm-up.
        self.served = Counter[tuple[bool, int]]()

    def start(self, images: Mapping[str, Image]) -> None:
        cell, backend = self.cell, self._lab.backend
        further = range(2, cell.cluster.memcached_servers + 1)
        caches = backend.members("memcached")
        caches += [backend.start_memcached(f"memcached{number}", cell.cpus.support) for number in further]
        asking = next((variant for variant in cell.variants if variant.keystone), None)
        auth = keystone.start(self._lab, images[asking.role], cell.cpus) if asking else None
        self.servers = Servers(caches, auth)
        for index in self.order:
            self.targets[index].start(cell, images, self.servers)
        for index in self.order:
            self.targets[index].await_start(cell.cpus, cell.workers(index))

    def set_paused(self, paused: bool) -> None:
        for target in self.targets:
            target.set_paused(paused)

    def with_logs(self, error: LabError) -> LabError:
        tails = (target.log.quote(target.variant.name) for target in self.targets)
        return LabError(error.cause, error.remedy + "".join(tails), error.kind)
