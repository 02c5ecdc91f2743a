"""Keeps warm proxies, paused, from one run of a suite for the next that can use them."""

import re
from collections.abc import Iterable

from swiftlab.backend.docker.cgroups import read
from swiftlab.backend.docker.cluster import Cluster
from swiftlab.engine.proxies import Proxies
from swiftlab.model.plan import Cell, Plan

# With less to spare, warming fresh proxies again is the lesser evil.
SPARE_BYTES = 3 * 2**30


def _spare_bytes() -> int:
    found = re.search(r"MemAvailable:\s*(\d+) kB", read("/proc/meminfo"))
    return int(found[1]) * 1024 if found else 0


class Shelf:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._wanted: set[str] = set()
        self._kept: dict[str, Proxies] = {}

    def expect(self, later: Iterable[Plan]) -> None:
        """Only a study of speed can use warm proxies. The others look at how they begin or age."""
        takers = (plan for plan in later if plan.study == "speed" and not plan.has_remote)
        self._wanted = {p.cells[cells[0]].proxies_key(number) for p in takers for number, cells in p.starts()}

    def wants(self, cell: Cell, number: int) -> bool:
        return cell.proxies_key(number) in self._wanted

    def take(self, plan: Plan, cell: Cell, number: int) -> Proxies | None:
        proxies = self._kept.pop(cell.proxies_key(number), None) if plan.study == "speed" else None
        if proxies:
            proxies.warmed.clear()
            for member in proxies.members.values():
                self._cluster.set_paused(member, False)
        return proxies

    def offer(self, proxies: Proxies, number: int) -> None:
        """They must be at rest."""
        if (
            self.wants(proxies.cell, number)
            and proxies.warmed
            and not proxies.failed_requests
            and len(proxies.caches) == 1
            and not proxies.keystone
            and _spare_bytes() > SPARE_BYTES
        ):
            for member in proxies.members.values():
                self._cluster.set_paused(member, True)
            self._kept[proxies.cell.proxies_key(number)] = proxies

    def tidy(self) -> None:
        """Removes every trial container but those on the shelf."""
        self._cluster.tidy(
            keep={member.id for proxies in self._kept.values() for member in proxies.members.values()}
        )
