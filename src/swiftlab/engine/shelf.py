"""Keeps warm proxies, paused, from one run of a suite for the next that can use them."""

from collections.abc import Iterable

from swiftlab.backend import Backend
from swiftlab.engine.proxies import Proxies
from swiftlab.model.plan import Cell, Plan

# With less to spare, warming fresh proxies again is the lesser evil.
SPARE_BYTES = 3 * 2**30


class Shelf:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._wanted: set[str] = set()
        self._kept: dict[str, Proxies] = {}

    def expect(self, takers: Iterable[Plan]) -> None:
        """Notes the later runs that could use warm proxies."""
        self._wanted = {key for plan in takers for key in plan.proxies_keys(plan.starts())}

    def keys(self) -> set[str]:
        return set(self._kept)

    def wants(self, cell: Cell, number: int) -> bool:
        return cell.proxies_key(number) in self._wanted

    def take(self, cell: Cell, number: int) -> Proxies | None:
        if proxies := self._kept.pop(cell.proxies_key(number), None):
            proxies.warmed.clear()
            proxies.set_paused(False)
        return proxies

    def offer(self, proxies: Proxies, number: int) -> bool:
        """Keeps idle proxies that a later run wants and can trust. Returns whether it did."""
        if keeps := bool(
            self.wants(proxies.cell, number)
            and proxies.warmed
            and not proxies.failed_requests
            and len(proxies.servers.caches) == 1
            and not (proxies.servers.keystone or proxies.servers.apart)
            and self._backend.spare_memory() > SPARE_BYTES
        ):
            proxies.set_paused(True)
            self._kept[proxies.cell.proxies_key(number)] = proxies
        return keeps

    def make_room(self, needed_bytes: float) -> None:
        """Gives up kept proxies, the latest first, while fresh ones would not fit beside them."""
        while self._kept and self._backend.spare_memory() < needed_bytes:
            self._kept.popitem()[1].remove()

    def tidy(self) -> None:
        """Removes every trial container but those on the shelf."""
        self._backend.tidy([member for proxies in self._kept.values() for member in proxies.members()])
