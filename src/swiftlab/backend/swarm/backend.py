"""The runner's side of a rig: sends each piece of work to the host that it belongs on."""

import itertools
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Protocol

from swiftlab.backend import Counters, Member, Output, Probe
from swiftlab.backend.docker import launch
from swiftlab.backend.programs import RemoteProgram
from swiftlab.backend.swarm import findings, standing
from swiftlab.backend.swarm.engines import at_once, on_host
from swiftlab.backend.swarm.link import HOST_REMEDY, Link
from swiftlab.backend.swarm.node import Reading
from swiftlab.backend.swarm.standing import everywhere, results
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST, Role, disk_counter, host_counter
from swiftlab.model.plan import Cell, Plan, Sections, Variant
from swiftlab.model.saved import Finding, Image
from swiftlab.model.settings import USUAL_PERIOD_MS
from swiftlab.swift.auth import Access

# Under the gap at which the monitor gives a trial up, so that the error can name the host.
SAMPLE_PATIENCE_S = 4.5
CUT_OFF_AFTER_S = 5


class Supply(Protocol):
    """Gets images to the hosts."""

    def provide(self, plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> dict[str, Image]: ...

    def id_on(self, host: str, image_id: str) -> str: ...


class _Probe:
    """Answers from the snapshot while there is one, and otherwise asks the host."""

    def __init__(self, member: Member, link: Link, place: int, reading: Callable[[], Reading | None]) -> None:
        self._id, self._link, self._place, self._reading = member.id, link, place, reading
        link.call("watch", member)

    def _ask(self, question: str) -> Any:
        return self._link.call("ask_probe", self._id, question)

    def sample(self) -> Counters:
        reading = self._reading()
        return {**(reading.members[self._id] if reading else self._ask("sample")), "host": self._place}

    def limits(self) -> tuple[str, float | None]:
        cpuset, quota = self._ask("limits")
        return cpuset, quota

    def require_alive(self) -> None:
        if not (reading := self._reading()):
            self._ask("require_alive")
        elif fault := reading.faults.get(self._id):
            raise on_host(self._link.name, LabError(fault.cause, fault.remedy, fault.kind))

    def require_unpaused(self) -> None:
        self._ask("require_unpaused")


class _Program:
    def __init__(self, link: Link, command: Sequence[str]) -> None:
        # Anew for each trial, since clocks drift apart.
        self._link, self.clock_ahead_ns = link, link.compare_clocks().ahead_ns
        self._number = link.call("start_program", list(command))

    def exchange(self, line: bytes, patience_s: float) -> bytes | None:
        reply: bytes | None = self._link.call("tell_program", self._number, line, patience_s)
        return reply

    def read(self, name: str, start: int, most: int) -> bytes:
        return bytes(self._link.call("read_file", self._number, name, start, most))

    def close(self) -> None:
        # A lost host's agent ends it.
        with suppress(LabError):
            self._link.call("end_program", self._number)


class SwarmBackend:
    """`Backend` says what each method does. A `cpus` is for the proxies' host, and others use all theirs."""

    reaches_outside = False

    def __init__(self, cpus: CpuPlan, links: Sequence[Link], supply: Supply, shared: Path) -> None:
        assert cpus.hosts
        self._cpus, self._hosts, self._links, self._supply = cpus, cpus.hosts, list(links), supply
        self._places = {link: place for place, link in enumerate(links)}
        self._centre, self._client = self.links("proxy")[0], self.links("generator")[0]
        self._where: dict[str, Link] = {}
        self._readings: dict[Link, Reading] = {}
        self._images: dict[str, Image] = {}
        self._logs, self.shared = itertools.count(), shared
        agents, self._kernels, cores = zip(*everywhere(links, "introduce"), strict=True)
        self._cores = cores[self._places[self._centre]]
        self._agents = {link: self._note(link, own) for link, own in zip(links, agents, strict=True)}
        own = enumerate(self.links("generator"), 1)
        self.generators: Sequence[Member] = [
            replace(self._agents[link], name=f"generator{number}") for number, link in own
        ]
        self.runner = self._agents[self._centre]
        results(
            [
                link.begin("pin", agent, self._cpus_on(link, cpus.support))
                for link, agent in self._agents.items()
            ]
        )
        self._link_facts: dict[str, dict[str, float]] = {}

    def measure_links(self) -> None:
        others = [link for link in self._links if link is not self._centre]
        self._link_facts = standing.measure_links(self._centre, self.runner.address, others)
        at_once(Link.compare_clocks, self._links)

    def links(self, role: Role) -> list[Link]:
        return [link for link, host in zip(self._links, self._hosts.every, strict=True) if role in host.roles]

    def _note(self, link: Link, member: Member) -> Member:
        self._where[member.id] = link
        return member

    def _cpus_on(self, link: Link, cpus: Sequence[int]) -> tuple[int, ...]:
        return tuple(cpus) if link is self._centre else self._hosts.every[self._places[link]].cpus

    def _image_on(self, link: Link, image: Image) -> Image:
        return image.model_copy(update={"id": self._supply.id_on(link.name, image.id)})

    def _numbered(self, role: Role, name: str) -> Link:
        """The hosts of a role take its servers in turn."""
        links, number = self.links(role), re.search(r"\d+$", name)
        return links[(int(number[0]) - 1 if number else 0) % len(links)]

    def _about(self, member: Member, method: str, *arguments: object) -> Any:
        return self._where[member.id].call(method, member, *arguments)

    def examine(self, needed_bytes: float) -> tuple[Finding, ...]:
        needs = {link: needed_bytes * (link is self._centre) for link in (self._centre, *self._links)}
        found = results([link.begin("examine", needed) for link, needed in needs.items()])
        by_host = {link.name: own for link, own in zip(needs, found, strict=True)}
        return (*findings.of_rig(self._cpus, self._kernels, self._cores), *findings.merged(by_host))

    def images(self, plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> dict[str, Image]:
        self._images = self._supply.provide(plan, roles, say)
        return self._images

    def members(self, tier: str) -> list[Member]:
        links = self.links("storage") if tier == "storage" else []
        found = []
        for link, nodes in zip(links, everywhere(links, "running_nodes"), strict=True):
            if not nodes:
                raise LabError(f"The host '{link.name}' has lost its storage node.", HOST_REMEDY, "crash")
            found.append(self._note(link, nodes[0]))
        return found

    def refresh_proxies(self) -> None:
        """A rig has no standing proxies."""

    def start_proxy(
        self,
        variant: Variant,
        images: Mapping[str, Image],
        cpus: Sequence[int],
        on_output: Callable[[bytes], None],
        served_on: int | None = None,
        rings: Mapping[str, bytes] | None = None,
        swift_conf: Sections | None = None,
    ) -> Member:
        assert rings and served_on is None
        link, log = self._centre, next(self._logs)
        link.listeners[log] = on_output
        own = {role: self._image_on(link, image) for role, image in images.items()}
        files = launch.own_files(rings, swift_conf, variant) | launch.own_code(variant)
        return self._note(link, link.call("launch_proxy", variant, own, tuple(cpus), log, files))

    def start_node(self, name: str, image: Image, cpus: Sequence[int], swift_conf: Sections) -> Member:
        link, files = self._numbered("storage", name), launch.own_files({}, swift_conf)
        own = self._image_on(link, image).id, self._cpus_on(link, cpus)
        return self._note(link, link.call("launch_node", name, *own, files))

    def start_memcached(self, name: str, cpus: Sequence[int]) -> Member:
        link = self._numbered("memcached", name)
        own = self._image_on(link, self._images["memcached"]).id, self._cpus_on(link, cpus)
        return self._note(link, link.call("launch_memcached", name, *own))

    def start_server(self, tier: str, image: Image, cpus: Sequence[int], command: Sequence[str]) -> Member:
        link = self.links("storage" if tier == "storage" else "memcached")[0]
        own = self._image_on(link, image), self._cpus_on(link, cpus)
        return self._note(link, link.call("start_server", tier, *own, list(command)))

    def start_helper(
        self, name: str, image: Image, cpus: Sequence[int], reads: str = "", watches: Member | None = None
    ) -> Member:
        link = self._centre
        return self._note(
            link, link.call("start_helper", name, self._image_on(link, image), cpus, "", watches)
        )

    def start_sandboxes(
        self, cell: Cell, images: Mapping[str, Image], files: Mapping[str, bytes]
    ) -> NoReturn:
        raise AssertionError("A workload is planned for the runner's own machine.")

    def standing_rings(self) -> NoReturn:
        raise AssertionError("Every start on a rig has rings of its own.")

    def programs(self) -> list[Callable[[Sequence[str]], RemoteProgram]]:
        """A way of starting a program on each of the generators' hosts."""
        return [partial(_Program, link) for link in self.links("generator")]

    def replace_ring(self, proxy: Member, name: str, by: str) -> None:
        self._about(proxy, "replace_ring", name, by)

    def make_devices(self, node: Member, names: Sequence[str]) -> None:
        self._about(node, "make_devices", list(names))

    def place_workers(self, proxy: Member, variant: Variant, cpus: Sequence[int]) -> None:
        self._about(proxy, "place_workers", variant, cpus)

    def require_pinned(self, proxy: Member) -> None:
        self._about(proxy, "require_pinned")

    def is_running(self, member: Member) -> bool:
        return bool(self._about(member, "is_running"))

    def answers(self, url: str, patience_s: float) -> bool:
        return bool(self._client.call("answers", url, patience_s))

    def get(self, url: str, patience_s: float) -> tuple[int, str]:
        status, text = self._client.call("get", url, patience_s)
        return status, text

    def log_in(self, proxy: Member, keystone: Member | None = None, tokens: int = 1) -> Access:
        access: Access = self._client.call("log_in_for_runner", proxy, keystone, tokens)
        return access

    def open_account(self, access: Access) -> None:
        self._client.call("open_account", access)

    def execute(
        self, member: Member, command: list[str], environment: dict[str, str] | None = None
    ) -> Output:
        output: Output = self._about(member, "execute", command, environment)
        return output

    def begin(self, member: Member, command: list[str], environment: dict[str, str]) -> None:
        self._about(member, "begin", command, environment)

    def pin(self, member: Member, cpus: Sequence[int]) -> None:
        self._about(member, "pin", self._cpus_on(self._where[member.id], cpus))

    def limit(self, member: Member, cores: float | None, period_ms: int = USUAL_PERIOD_MS) -> None:
        self._about(member, "limit", cores, period_ms)

    def set_paused(self, member: Member, paused: bool) -> None:
        self._about(member, "set_paused", paused)

    def lift_quotas(self) -> None:
        everywhere(self._links, "lift_quotas")

    def probe(self, member: Member) -> Probe:
        link = self._where[member.id]
        return _Probe(member, link, self._places[link], lambda: self._readings.get(link))

    @contextmanager
    def watch_cache(self, memcached: Member) -> Iterator[Callable[[], Counters]]:
        self._about(memcached, "begin_watching_cache")
        yield lambda: self._readings[self._where[memcached.id]].members[f"cache:{memcached.id}"]

    def _read(self, cpus: CpuPlan) -> dict[Link, Reading]:
        def begin(link: Link) -> Any:
            sides = {"support": self._cpus_on(link, cpus.support)}
            sides |= {"proxy": cpus.proxy} if link is self._centre else {}
            return link.begin("read", sides, patience_s=SAMPLE_PATIENCE_S, limit_s=SAMPLE_PATIENCE_S)

        found = dict(zip(self._links, results(list(map(begin, self._links))), strict=True))
        if cut := [link for link, own in found.items() if own.host["silent_s"] > CUT_OFF_AFTER_S]:
            # If all have fallen silent, the last of them is at most a few pings behind.
            is_centre = (
                len(found) > 2
                and sum(own.host["silent_s"] > CUT_OFF_AFTER_S / 2 for own in found.values())
                == len(found) - 1
            )
            name, rest = (
                (self._centre.name, "the others") if is_centre else (cut[0].name, f"'{self._centre.name}'")
            )
            raise LabError(
                f"The host '{name}' is cut off from {rest} on the lab's network.", HOST_REMEDY, LOST_HOST
            )
        return found

    @contextmanager
    def snapshot(self, cpus: CpuPlan) -> Iterator[float]:
        asked_ns = time.monotonic_ns()
        self._readings = self._read(cpus)
        read_ns = self._readings[self._centre].at_ns - self._centre.offsets.ahead_ns
        try:
            yield (min(max(read_ns, asked_ns), time.monotonic_ns()) - asked_ns) / 1e9
        finally:
            self._readings = {}

    def sample_hosts(self, cpus: CpuPlan) -> Counters:
        readings = self._readings or self._read(cpus)
        found = {
            name: value for name, value in readings[self._centre].host.items() if name.startswith("proxy_")
        }
        for place, (link, reading) in enumerate(readings.items()):
            offsets, facts = link.offsets, self._link_facts.get(link.name, {})
            own = {
                name: value for name, value in reading.host.items() if not name.startswith("proxy_")
            } | facts
            own |= {"clock_ahead_s": offsets.ahead_ns / 1e9, "clock_error_s": offsets.error_s}
            own |= {"wall_clock_ahead_s": offsets.wall_ahead_s}
            own |= {} if "storage" in self._hosts.every[place].roles else {disk_counter(0): math.nan}
            found |= {host_counter(place, name): value for name, value in own.items()}
        free = [readings[link].host["disk_free_bytes"] for link in self.links("storage")]
        return found | {"disk_free_bytes": min(free) * len(free), "runner_cpu_s": time.process_time()}

    def spare_memory(self) -> int:
        return int(self._centre.call("spare_memory"))

    def mark_storage_used(self) -> None:
        everywhere(self.links("storage"), "mark_storage_used")

    def empty_storage(self) -> None:
        everywhere(self.links("storage"), "empty_storage")

    def remove(self, *members: Member) -> None:
        results([self._where[member.id].begin("remove", member) for member in members])

    def tidy(self, keep: Collection[Member] = ()) -> None:
        everywhere(self._links, "tidy", list(keep))
        if not keep:
            self._centre.listeners.clear()
