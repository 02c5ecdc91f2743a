"""The seam for storage: which servers stand behind the rings of one start of proxies."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import ClassVar

from swiftlab.backend import Member, ports
from swiftlab.backend.account import PREFIX
from swiftlab.engine.lab import Lab
from swiftlab.engine.monitor import require_space
from swiftlab.engine.starting import await_health, await_ready
from swiftlab.inputs.catalog import storage_policies, swift_conf
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Cell
from swiftlab.model.saved import Image
from swiftlab.planning.storage import memory_limit_bytes
from swiftlab.swift.rings import REPLICAS, Device, ring_file

KEPT_PRELOAD_BYTES = 20 * 2**20
REAL_RING = "real-object"
Rings = dict[str, bytes]


def _rings(nodes: Sequence[Member], cell: Cell) -> Rings:
    """A cell's rings, by name. Their devices have the load's prefix, by which the clean-up knows them."""

    @cache
    def ring(kind: str, replicas: int) -> bytes:
        zones = (at % len(nodes) for at in range(_device_count(cell)))
        port = ports.STORAGE[kind]
        devices = [
            Device(z, nodes[z].address, port + nodes[z].shift, f"{PREFIX}{at}") for at, z in enumerate(zones)
        ]
        return ring_file(devices, replicas)

    policies = storage_policies(cell.swift_conf).every
    return {kind: ring(kind, REPLICAS) for kind in ports.STORAGE} | {
        own.ring: ring("object", own.replicas) for own in policies
    }


def _device_count(cell: Cell) -> int:
    """Each fragment of an object needs a device, and each disk of a rig gets as many."""
    count = max(cell.cluster.devices, *(own.replicas for own in storage_policies(cell.swift_conf).every))
    hosts = cell.cpus.hosts if cell.cluster.storage == "real" else None
    disks = sum(len(host.disks) or 1 for host in hosts.of("storage")) if hosts else 1
    return math.ceil(count / disks) * disks


def _make_devices(lab: Lab, nodes: Sequence[Member], cell: Cell) -> None:
    names = [f"{PREFIX}{at}" for at in range(_device_count(cell))]
    for at, node in enumerate(nodes):
        lab.backend.make_devices(node, names[at :: len(nodes)])


def _start_in_memory(lab: Lab, cells: Sequence[Cell], images: Mapping[str, Image]) -> tuple[Member, Rings]:
    cell = cells[0]
    settings = {
        "address": "0.0.0.0",
        "ports": {
            port + shift: kind for kind, port in ports.STORAGE.items() for shift in ports.MEMORY_SHIFTS
        },
        "limit_bytes": max(map(memory_limit_bytes, cells)),
        "delay_s": cell.cluster.delay_ms / 1000,
        "policies": {policy.index: policy.name for policy in storage_policies(cell.swift_conf).every},
    }
    command = ["swiftlab-storage-server", json.dumps(settings)]
    server = lab.backend.start_server("storage", images["runner"], cell.cpus.support, command)
    nodes = [replace(server, shift=shift) for shift in ports.MEMORY_SHIFTS]
    url = f"http://{nodes[0].at(ports.STORAGE['object'])}/healthcheck"
    if not await_ready(lab, server, lambda: lab.backend.answers(url, 5), poll_s=0.02):
        raise LabError("The memory storage did not start.", "Check that Docker has enough memory.", "start")
    return server, _rings(nodes, cell)


class Storage:
    """The standing storage nodes under their own rings. Each subclass replaces what differs."""

    # Whether its accounts are not the standing cluster's. Their facts must then stay out of that memcached.
    apart: ClassVar[bool] = False

    def __init__(self, lab: Lab, cells: Sequence[Cell]) -> None:
        # The cells that share these proxies, and so have one shape of cluster.
        self.lab, self.cells, self.cell = lab, cells, cells[0]
        # None for the standing rings.
        self.rings: Rings | None = None
        # Memory storage that holds the objects until the proxies are warm.
        self.stand_in: Member | None = None
        self.swift_conf = None if self.cell.swift_conf is None else swift_conf(self.cell.swift_conf)
        self._ring = storage_policies(self.cell.swift_conf).named(self.cell.scenario.policy).ring

    def nodes(self) -> list[Member]:
        return self.lab.backend.members("storage")

    def own(self) -> list[Member]:
        """The servers that were started for these proxies alone."""
        return []

    def prepare(self, cell: Cell) -> None:
        """Leaves no objects but those that this cell would preload, and puts the servers on its CPUs."""
        backend, scenario = self.lab.backend, cell.scenario
        backend.refresh_proxies()
        self._empty()
        for proxy in backend.members("proxy"):
            await_health(self.lab, proxy, f"`{typed()} logs {proxy.name}` shows its log.")
            backend.pin(proxy, cell.cpus.proxy)
        for member in *self.nodes(), *backend.members("memcached"), backend.runner:
            backend.pin(member, cell.cpus.support)
        needed = scenario.preload_bytes * REPLICAS * len(cell.variants) * cell.cpus.generators
        require_space(backend.sample_hosts(cell.cpus)["disk_free_bytes"], needed)
        # A small read-only preload stays, as with ssbench: the next run would only store it again.
        if scenario.writes or scenario.delete_after or scenario.preload_bytes > KEPT_PRELOAD_BYTES:
            backend.mark_storage_used()

    def _empty(self) -> None:
        self.lab.backend.empty_storage()

    def start(self, images: Mapping[str, Image]) -> None:
        """Gets `rings` ready for the proxies."""
        if self.cell.cluster.stands_in:
            real = self.rings or self.lab.backend.standing_rings()
            self.stand_in, own = _start_in_memory(self.lab, self.cells, images)
            self.rings = real | {self._ring: own[self._ring], REAL_RING: real[self._ring]}

    def hand_over(self, proxies: Sequence[Member]) -> None:
        """Gives the proxies the real nodes' ring, which each worker then takes up in its own time."""
        for proxy in proxies:
            self.lab.backend.replace_ring(proxy, self._ring, REAL_RING)

    def dismiss_stand_in(self) -> None:
        """A request that still went there would now fail, and could not pass for one to real storage."""
        if self.stand_in:
            self.lab.backend.remove(self.stand_in)
        self.stand_in = None


class ManyDevices(Storage):
    """The standing nodes, with devices and rings that leave the standing cluster's own data where it is."""

    apart = True

    def _empty(self) -> None:
        # Once started, the proxies know their account, so that has to stay.
        if not self.rings:
            super()._empty()
        self.lab.backend.mark_storage_used()
        _make_devices(self.lab, self.nodes(), self.cell)

    def start(self, images: Mapping[str, Image]) -> None:
        self.rings = _rings(self.nodes(), self.cell)
        super().start(images)


class InMemory(Storage):
    """One server that stores objects in its memory, and ends with the proxies."""

    apart = True
    _server: Member

    def nodes(self) -> list[Member]:
        return [self._server]

    own = nodes

    def prepare(self, cell: Cell) -> None:
        self.lab.backend.pin(self.lab.backend.runner, cell.cpus.support)

    def start(self, images: Mapping[str, Image]) -> None:
        self._server, self.rings = _start_in_memory(self.lab, self.cells, images)


class OwnNodes(Storage):
    """Real nodes with the user's own policies, which the standing ones lack. They end with the proxies."""

    apart = True
    _nodes: Sequence[Member] = ()

    def nodes(self) -> list[Member]:
        return list(self._nodes)

    own = nodes

    def prepare(self, cell: Cell) -> None:
        self.lab.backend.pin(self.lab.backend.runner, cell.cpus.support)

    def start(self, images: Mapping[str, Image]) -> None:
        backend, cpus = self.lab.backend, self.cell.cpus.support
        names = (f"storage{number}" for number in range(1, self.cell.cpus.storage_nodes + 1))
        self._nodes = [backend.start_node(n, images["storage"], cpus, self.swift_conf or {}) for n in names]
        _make_devices(self.lab, self._nodes, self.cell)
        for node, port in product(self._nodes, ports.STORAGE.values()):
            if not await_ready(self.lab, node, partial(backend.answers, f"http://{node.at(port)}/", 5)):
                raise LabError(
                    "A storage node did not start.", "Check the policies in your swift.conf.", "start"
                )
        self.rings = _rings(self._nodes, self.cell)


def storage_for(lab: Lab, cells: Sequence[Cell]) -> Storage:
    if cells[0].cluster.storage == "memory":
        return InMemory(lab, cells)
    if cells[0].swift_conf is not None:
        return OwnNodes(lab, cells)
    # A rig has no standing rings, since Swarm gives its nodes new addresses.
    return (Storage if cells[0].cluster.is_standing and not cells[0].cpus.hosts else ManyDevices)(lab, cells)
