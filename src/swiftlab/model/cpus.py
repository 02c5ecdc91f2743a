"""Divides a host's CPUs between the proxies and everything else. Pure."""

import math
import re
from collections.abc import Iterable, Sequence

from swiftlab.model.base import Frozen
from swiftlab.model.errors import BadInput
from swiftlab.model.hosts import Host, Hosts

ARTICLE_PROXY_CORES = 10
MIN_SUPPORT_CORES = 4
STORAGE_NODES = 3
# The proxies cannot keep more than this busy, and each worker costs memory.
MAX_STORAGE_WORKERS = 8
SIZE_VARIABLE = "SWIFTLAB_PROXY_CORES"
SPLIT_CORE = "The proxies share a physical core with storage (SMT), so each slows the other."


class CpuPlan(Frozen):
    """Logical CPU numbers. "Support" is storage, memcached and the generator.

    On a rig the numbers are those of the proxies' host, and `hosts` has the others.
    """

    proxy: tuple[int, ...]
    support: tuple[int, ...]
    notes: tuple[str, ...] = ()
    # The workers of each storage node, if the nodes were started under another division of the CPUs.
    node_workers: int | None = None
    hosts: Hosts | None = None

    def support_on(self, host: Host) -> tuple[int, ...]:
        return self.support if "proxy" in host.roles else host.cpus

    @property
    def storage_nodes(self) -> int:
        return len(self.hosts.of("storage")) if self.hosts else STORAGE_NODES

    @property
    def storage_cpus(self) -> list[int]:
        """How many each of storage's machines has."""
        return (
            [len(self.support_on(own)) for own in self.hosts.of("storage")]
            if self.hosts
            else [len(self.support)]
        )

    @property
    def generators(self) -> int:
        """The machines that make each variant's load."""
        return len(self.hosts.of("generator")) if self.hosts else 1

    @property
    def proxy_workers(self) -> int:
        return len(self.proxy)

    @property
    def storage_workers(self) -> int:
        each = min(self.storage_cpus) * len(self.storage_cpus) / self.storage_nodes
        return self.node_workers or min(math.ceil(each), MAX_STORAGE_WORKERS)

    @property
    def lanes(self) -> int:
        """How many requests the cluster can work on at the same time."""
        return min(len(self.proxy), sum(self.storage_cpus), self.storage_nodes * self.storage_workers)

    @property
    def generator_threads(self) -> int:
        return math.ceil(len(self.proxy) / 8)

    @property
    def every(self) -> tuple[int, ...]:
        return tuple(sorted({*self.proxy, *self.support}))

    @property
    def shared(self) -> bool:
        return self.proxy == self.support and not (self.hosts and self.hosts.proxy_is_alone)

    def describe(self) -> str:
        if hosts := self.hosts:
            own = f"proxies on CPU {format_cpuset(self.proxy)} of {hosts.proxy.name}"
            return f"{own}; {hosts.describe_support()}"
        return (
            f"proxies on CPU {format_cpuset(self.proxy)}; "
            f"storage, memcached and the generator on CPU {format_cpuset(self.support)}"
        )


def parse_cpuset(text: str) -> tuple[int, ...]:
    """Reads the kernel's list format, such as "0-3,8"."""
    cpus: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{text!r} is not a list of CPUs")
        cpus.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(cpus))


def format_cpuset(cpus: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and runs[-1][-1] == cpu - 1:
            runs[-1].append(cpu)
        else:
            runs.append([cpu])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def plan_cpus(
    cores: Sequence[Sequence[int]],
    proxy_cores: int | None = None,
    source: str = "proxy_cores",
    full_size: int = ARTICLE_PROXY_CORES,
) -> CpuPlan:
    """Divides the CPUs, which `cores` lists by physical core.

    The proxies get exactly `proxy_cores`, which errors call `source`, or else up to `full_size`.
    """
    ordered = sorted(sorted(core) for core in cores)
    cpus = [cpu for core in ordered for cpu in core]
    most = max(1, len(cpus) - 1)
    if proxy_cores is not None and not 1 <= proxy_cores <= most:
        raise BadInput(
            f"{source} is {proxy_cores}, but the lab has {len(cpus)} CPU(s), and storage needs one.",
            f"Set it to a number from 1 to {most}, or leave it out.",
        )
    if len(cpus) == 1:
        note = "With one CPU every tier shares it, and only a quota can make the proxy the limit."
        return CpuPlan(proxy=tuple(cpus), support=tuple(cpus), notes=(note,))

    spare = len(cpus) - MIN_SUPPORT_CORES
    roomy = spare >= min(full_size, ARTICLE_PROXY_CORES)
    wanted = proxy_cores or min(full_size, spare if roomy else len(cpus) // 2)
    # Whole physical cores, since work on one SMT sibling slows the other.
    proxy: list[int] = []
    for core in ordered:
        if len(proxy) + len(core) <= wanted:
            proxy += core
    notes = []
    if not proxy or (proxy_cores and len(proxy) < wanted):
        proxy += [cpu for cpu in cpus if cpu not in proxy][: wanted - len(proxy)]
        notes.append(SPLIT_CORE)
    if wanted < full_size and not proxy_cores:
        notes.append(
            f"A full-size proxy has {full_size} cores, which takes "
            f"{full_size + MIN_SUPPORT_CORES} CPUs. The lab has {len(cpus)}, "
            f"so it is scaled down to {len(proxy)} ({SIZE_VARIABLE} overrides this)."
        )
    support = sorted(set(cpus) - set(proxy))
    return CpuPlan(proxy=tuple(sorted(proxy)), support=tuple(support), notes=tuple(notes))


def plan_own_host(host: Host, proxy_cores: int | None, source: str, full_size: int) -> CpuPlan:
    """For a host that has nothing but the proxies, which may then take all its CPUs."""
    cpus = host.cpus
    if proxy_cores is not None and not 1 <= proxy_cores <= len(cpus):
        raise BadInput(
            f"{source} is {proxy_cores}, but the host '{host.name}' has {len(cpus)} CPU(s).",
            f"Set it to a number from 1 to {len(cpus)}, or leave it out.",
        )
    count = proxy_cores or min(full_size, len(cpus))
    return CpuPlan(proxy=cpus[:count], support=cpus[count:] or cpus)


class MemoryCut(Frozen):
    """The smaller size of proxy that a host's memory allows one experiment, and the note that says why."""

    cores: int
    note: str


class Layout(Frozen):
    """What the lab may use of a host, and the user's wishes for the proxies' share of it."""

    cores: tuple[tuple[int, ...], ...]
    # The proxies get these very CPUs, or else exactly so many, or else up to the full size.
    proxy_cpus: tuple[int, ...] = ()
    proxy_cores: int | None = None
    full_size: int = ARTICLE_PROXY_CORES
    # In cores. It takes the place of a calibrated quota.
    quota: float | None = None
    # None leaves memory out of the planning.
    memory_bytes: float | None = None
    memory_cut: MemoryCut | None = None
    # A rig, whose proxies' host this is the layout of. `home` is then that of the runner's own machine.
    hosts: Hosts | None = None
    home: "Layout | None" = None

    def _divide(self, count: int | None, source: str, most: int = ARTICLE_PROXY_CORES) -> CpuPlan:
        if self.hosts and self.hosts.proxy_is_alone:
            found = plan_own_host(self.hosts.proxy, count, source, most)
        else:
            found = plan_cpus(self.cores, count, source, most)
        # The note on a smaller proxy gives advice for one machine.
        notes = tuple(note for note in found.notes if not (self.hosts and SIZE_VARIABLE in note))
        return found.model_copy(update={"hosts": self.hosts, "notes": notes})

    def standing(self) -> CpuPlan:
        """The division under which the standing services start."""
        return self._usual(self.full_size)

    def _usual(self, most: int) -> CpuPlan:
        if not (own := set(self.proxy_cpus)):
            source = f"{self.hosts.source}: 'proxy_cores'" if self.hosts else SIZE_VARIABLE
            return self._divide(self.proxy_cores, source, most)
        rest = {cpu for core in self.cores for cpu in core} - own
        splits = any(own.intersection(core) and rest.intersection(core) for core in self.cores)
        return CpuPlan(proxy=self.proxy_cpus, support=tuple(sorted(rest)), notes=(SPLIT_CORE,) * splits)

    def _at_least(self, usual: CpuPlan, count: int, source: str) -> CpuPlan:
        if len(usual.proxy) >= count:
            return usual
        if self.hosts and self.hosts.proxy_is_alone:
            return self._divide(min(count, len(usual.every)), source)
        if len(usual.every) > count:
            return self._divide(count, source)
        note = f"The proxies need {count} CPUs and the lab has {len(usual.every)}, so all tiers share them."
        return CpuPlan(proxy=usual.every, support=usual.every, notes=(note,), hosts=self.hosts)

    def plan(
        self,
        proxy_cores: int | None = None,
        source: str = "cpu.proxy_cores",
        at_least: int = 1,
        at_most: int | None = None,
    ) -> CpuPlan:
        """An experiment's own `proxy_cores` beats the lab's wishes."""
        if proxy_cores is not None:
            usual = self._divide(proxy_cores, source)
        elif at_most and at_most < (self.memory_cut.cores if self.memory_cut else self.full_size):
            usual = self._usual(at_most)
        elif self.memory_cut:
            usual = self._usual(self.memory_cut.cores)
            usual = usual.model_copy(update={"notes": (*usual.notes, self.memory_cut.note)})
        else:
            usual = self.standing()
        cpus, running = self._at_least(usual, at_least, source), self.standing().storage_workers
        return cpus if cpus.storage_workers == running else cpus.model_copy(update={"node_workers": running})
