"""What an agent can do on its host: all that the back end for one engine does, and what a rig adds."""

import itertools
import math
import os
import queue
import socket
import time
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from swiftlab.backend import Counters, Member, Probe, account, ports
from swiftlab.backend.docker import launch, probes, state
from swiftlab.backend.docker.backend import LOAD_DEVICES, STORAGE_USED, DockerBackend
from swiftlab.backend.docker.cgroups import read
from swiftlab.backend.docker.client import Client, Details, explained
from swiftlab.backend.docker.layout import siblings
from swiftlab.backend.programs import LocalProgram
from swiftlab.backend.swarm import network, wire
from swiftlab.backend.swarm.services import DISKS
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import disk_counter
from swiftlab.model.plan import Variant, merge
from swiftlab.model.saved import Image
from swiftlab.swift.auth import Access

SWIFT_UID = 8080
MOST_SHIFTS = 100
SERVER_PORTS = {
    "keystone": [ports.KEYSTONE],
    "storage": [port + shift for port in ports.STORAGE.values() for shift in ports.MEMORY_SHIFTS],
}
# The same as the standing one has in compose.yaml.
MEMCACHED = ["memcached", "--memory-limit=64", "--conn-limit=16384"]


@dataclass(frozen=True)
class Reading:
    """All of a host's counters at one time. `members` and `faults` are by id."""

    at_ns: int
    host: dict[str, float]
    members: dict[str, dict[str, float]]
    faults: dict[str, wire.Failure]


class _NodeClient(Client):
    def _inside(self, own: Details) -> Details:
        """A storage node may still be on the network that the rig's file had before."""
        return own

    def member(self, details: Details, name: str | None = None) -> Member:
        found = super().member(details, name)
        return replace(found, address=os.environ["SWIFTLAB_ADDRESS"]) if self.network == "host" else found


@explained
class Node(DockerBackend):
    def __init__(self) -> None:
        super().__init__(_NodeClient())
        self.logs = queue.SimpleQueue[tuple[int, bytes]]()
        self._link = network.HostLink(os.environ["SWIFTLAB_ADDRESS"])
        self._disks = sorted(Path(DISKS).glob("*"), key=lambda path: int(path.name))
        self._shares_address = self.client.network == "host"
        self._kernel = float(zlib.crc32(read("/proc/sys/kernel/random/boot_id").encode()))
        self._lock: ExitStack | None = None
        self._probes: dict[str, tuple[Probe, int]] = {}
        self._caches: dict[str, tuple[ExitStack, Callable[[], Counters]]] = {}
        self._ports: dict[str, int] = {}
        self._programs: dict[int, tuple[LocalProgram, TemporaryDirectory[str]]] = {}
        self._numbers = itertools.count()

    def clocks(self) -> tuple[int, float]:
        return time.monotonic_ns(), time.time()

    def introduce(self) -> tuple[Member, float, list[tuple[int, ...]]]:
        """The agent as a member, a number that hosts of one kernel share, and the CPUs of each core."""
        return self.runner, self._kernel, sorted({siblings(cpu) for cpu in range(os.cpu_count() or 1)})

    def claim(self, patience_s: float) -> bool:
        """Takes the lock that trial containers end with, and removes what an earlier run has left."""
        with ExitStack() as stack:
            if not stack.enter_context(state.run_lock(patience_s)):
                return False
            self._lock = stack.pop_all()
        self.tidy()
        return True

    def release(self) -> None:
        """Leaves nothing paused or throttled. A paused container would not notice the end of the lock."""
        for number in list(self._programs):
            self.end_program(number)
        if self._lock:
            with self._lock, suppress(LabError):
                self.tidy()
            self._lock = None

    def prepare_storage(self, workers: int) -> None:
        (state.STATE / "storage-workers").write_text(str(workers))
        for folder in (disk / self.client.project for disk in self._disks):
            folder.mkdir(exist_ok=True)
            os.chown(folder, SWIFT_UID, SWIFT_UID)

    def _is_free(self, port: int) -> bool:
        try:
            socket.create_server((self.runner.address, port)).close()
        except OSError:
            return False
        return port not in self._ports.values()

    def require_free(self, wanted: Sequence[int]) -> None:
        """On the host's own network, the load would otherwise go to whatever server has the port."""
        if self._shares_address and (taken := [port for port in wanted if not self._is_free(port)]):
            raise LabError(
                f"Port {taken[0]} is in use.", 'Stop what listens there, or set network = "overlay".'
            )

    def _on_free_port(self, usual: int, start: Callable[[str, int], Member]) -> Member:
        port = next(filter(self._is_free, range(usual, usual + MOST_SHIFTS)), usual)
        self.require_free([port])
        member = replace(start(self.runner.address, port), shift=port - usual)
        self._ports[member.id] = port
        return member

    def launch_proxy(
        self,
        variant: Variant,
        images: Mapping[str, Image],
        cpus: Sequence[int],
        log: int,
        files: dict[str, bytes],
    ) -> Member:
        def start(own: Variant) -> Member:
            return launch.proxy(
                self.client, own, images, cpus, lambda data: self.logs.put((log, data)), None, files, {}
            )

        def bound(address: str, port: int) -> Member:
            settings = merge(variant.settings, {"DEFAULT": {"bind_ip": address, "bind_port": str(port)}})
            return start(variant.model_copy(update={"settings": settings}))

        return self._on_free_port(ports.PROXY, bound) if self._shares_address else start(variant)

    def launch_memcached(self, name: str, image: str, cpus: Sequence[int]) -> Member:
        def start(address: str = "0.0.0.0", port: int = ports.MEMCACHED) -> Member:
            command = [*MEMCACHED, f"--listen={address}", f"--port={port}"]
            return launch.helper(self.client, name, image, cpus, "memcached", command, None)

        return self._on_free_port(ports.MEMCACHED, start) if self._shares_address else start()

    def launch_node(self, name: str, image: str, cpus: Sequence[int], files: dict[str, bytes]) -> Member:
        return launch.storage_node(self.client, name, image, cpus, files)

    def start_server(self, tier: str, image: Image, cpus: Sequence[int], command: Sequence[str]) -> Member:
        self.require_free(SERVER_PORTS[tier])
        return super().start_server(tier, image, cpus, command)

    def running_nodes(self) -> list[Member]:
        """Swarm keeps the containers of its earlier tasks."""
        return [self.client.member(own) for own in self.client.services("storage") if own["State"]["Running"]]

    def revive(self) -> list[Member]:
        """The storage node, if it answers on all its ports. One that was left paused goes on."""
        for details in self.client.services("storage"):
            if details["State"]["Paused"]:
                self.set_paused(self.client.member(details), False)
        found = self.running_nodes()
        urls = [f"http://{node.at(port)}/healthcheck" for node in found for port in ports.STORAGE.values()]
        return found if len(found) == 1 and all(self.answers(url, 5) for url in urls) else []

    def last_words(self) -> str:
        found = sorted(self.client.services("storage"), key=lambda details: details["Created"])
        ended = [details for details in found if not details["State"]["Running"]] or found
        return str(self._api.logs(ended[-1]["Id"], tail=2).decode(errors="replace")) if ended else ""

    def make_devices(self, node: Member, names: Sequence[str]) -> None:
        if self._disks and node in self.running_nodes():
            folders = [f"{self._disks[at % len(self._disks)]}/{name}" for at, name in enumerate(names)]
            self._require_done(node, 'mkdir -p "$@"; ln -sf -t /srv/node "$@"', *folders)
        super().make_devices(node, names)

    def empty_storage(self) -> None:
        """A rig's nodes hold nothing but the load's own devices."""
        for node in self.running_nodes() if STORAGE_USED.exists() else ():
            self._require_done(node, f"rm -rf {LOAD_DEVICES} {DISKS}/*/{account.PREFIX}*")
            STORAGE_USED.unlink(missing_ok=True)

    def log_in_for_runner(self, proxy: Member, keystone: Member | None, tokens: int) -> Access:
        """Without the means of renewal, which cannot travel. The lab's tokens outlast any trial."""
        return replace(self.log_in(proxy, keystone, tokens), renew=None)

    def watch(self, member: Member) -> None:
        self._probes[member.id] = self.probe(member), self._pid(member)

    def ask_probe(self, member_id: str, question: str) -> Any:
        probe, pid = self._probes[member_id]
        if question != "sample":
            return getattr(probe, question)()
        # On the host's own network, these would be the whole host's.
        unknown = dict.fromkeys(("received_bytes", "sent_bytes") * self._shares_address, math.nan)
        return {**probe.sample(), **network.tcp_counters(pid), **unknown}

    def begin_watching_cache(self, memcached: Member) -> None:
        if memcached.id not in self._caches:
            stack = ExitStack()
            self._caches[memcached.id] = stack, stack.enter_context(self.watch_cache(memcached))

    def ask_link(self, method: str, *arguments: object) -> object:
        return getattr(self._link, method)(*arguments)

    def read(self, sides: Mapping[str, Sequence[int]]) -> Reading:
        """`sides` names the sets of CPUs whose unused time is wanted."""
        # The latest first, which are the proxies, whose counters the ratios rest on.
        watched, at_ns, faults = list(self._probes)[::-1], time.monotonic_ns(), {}
        members = {identity: self.ask_probe(identity, "sample") for identity in watched}
        for identity in watched:
            try:
                self.ask_probe(identity, "require_alive")
            except LabError as error:
                faults[identity] = wire.Failure(error.cause, error.remedy, error.kind)
        members |= {
            f"cache:{identity}": dict(sample()) for identity, (_, sample) in list(self._caches.items())
        }
        disks = [probes.sample_disk(path) for path in self._disks or [state.STATE]]
        host = probes.sample_cpus(sides) | self._link.sample() | {"kernel": self._kernel}
        host |= {disk_counter(at): own["disk_busy_s"] for at, own in enumerate(disks)}
        host["disk_free_bytes"] = min(own["disk_free_bytes"] for own in disks) * len(disks)
        return Reading(at_ns, host, members, faults)

    def _forget(self, identities: Collection[str]) -> None:
        for identity in identities:
            self._probes.pop(identity, None)
            self._ports.pop(identity, None)
            if cache := self._caches.pop(identity, None):
                cache[0].close()

    def remove(self, *members: Member) -> None:
        self._forget([member.id for member in members])
        super().remove(*members)

    def tidy(self, keep: Collection[Member] = ()) -> None:
        self._forget({*self._probes, *self._ports, *self._caches} - {member.id for member in keep})
        super().tidy(keep)

    def start_program(self, command: Sequence[str]) -> int:
        folder, number = TemporaryDirectory(), next(self._numbers)
        self._programs[number] = LocalProgram(command, folder=Path(folder.name)), folder
        return number

    def tell_program(self, number: int, line: bytes, patience_s: float) -> bytes | None:
        return self._programs[number][0].exchange(line, patience_s)

    def read_file(self, number: int, name: str, start: int, most: int) -> bytes:
        with Path(self._programs[number][1].name, name).open("rb") as file:
            return os.pread(file.fileno(), most, start)

    def end_program(self, number: int) -> None:
        if found := self._programs.pop(number, None):
            found[0].close()
            found[1].cleanup()
