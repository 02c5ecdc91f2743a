"""The things that telemetry samples: containers, memcached and the host."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pymemcache

from swiftlab.backend import Counters, Member, crash_error, paused_error, ports
from swiftlab.backend.docker import workers
from swiftlab.backend.docker.cgroups import Cgroup, read
from swiftlab.backend.docker.state import STATE
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.saved import worker_counter

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
MEMCACHED_COUNTERS = (
    "cmd_get",
    "cmd_set",
    "get_misses",
    "evictions",
    "curr_connections",
    "total_connections",
    "rejected_connections",
)


def _descriptors(pid: int) -> float:
    folder = Path(f"/proc/{pid}/fd")
    try:
        # Linux 6.2 and later give the count as the size, which spares psutil's listing of thousands.
        return folder.stat().st_size or sum(1 for _ in folder.iterdir())
    except OSError:
        return math.nan


def _cpu_s(pid: int) -> float:
    try:
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    except psutil.Error:
        return math.nan


def _is_server(pid: int) -> bool:
    """Tells a server from the short helpers that Swift runs at its start, whose end is no crash."""
    command = read(f"/proc/{pid}/cmdline")
    return any(word in command for word in ("-server", "memcached", "swiftlab_keystone"))


class ContainerProbe:
    """Reads a container's cgroup and /proc. `Probe` says what each method does."""

    def __init__(self, member: Member, pid: int) -> None:
        self._member, self._pid, self._cgroup = member, pid, Cgroup(member.id)
        # Health checks come and go in the same cgroup, but do not descend from the main process.
        family = {pid}
        with suppress(psutil.NoSuchProcess):
            family |= {child.pid for child in psutil.Process(pid).children(recursive=True)}
        self._pids = set(filter(_is_server, family)) or family
        self._workers = list(workers.of(member).values()) if member.tier == "proxy" else []

    def require_alive(self) -> None:
        living = set(self._cgroup.pids())
        if self._pid not in living:
            raise crash_error(self._member, "has died")
        if not self._pids <= living:
            raise crash_error(self._member, "lost a worker process")

    def require_unpaused(self) -> None:
        if self._cgroup.frozen() == 1:
            raise paused_error(self._member)

    def limits(self) -> tuple[str, float | None]:
        return self._cgroup.cpuset(), self._cgroup.quota()

    def sample(self) -> Counters:
        # psutil cannot read the devices of another network namespace.
        devices = [line.split() for line in read(f"/proc/{self._pid}/net/dev").splitlines()[2:]]
        devices = [fields for fields in devices if fields[0] != "lo:"]
        each = {worker_counter(at): _cpu_s(pid) for at, pid in enumerate(self._workers)}
        return self._cgroup.counters() | {
            **each,
            "descriptors": sum(map(_descriptors, self._pids)),
            "received_bytes": sum(float(fields[1]) for fields in devices),
            "sent_bytes": sum(float(fields[9]) for fields in devices),
        }


@contextmanager
def watch_cache(memcached: Member) -> Iterator[Callable[[], Counters]]:
    def sample() -> Counters:
        stats = {}
        with suppress(OSError, pymemcache.MemcacheError):
            stats = client.stats()
        return {name: float(stats.get(name.encode(), math.nan)) for name in MEMCACHED_COUNTERS}

    with closing(
        pymemcache.Client(memcached.at(ports.MEMCACHED), connect_timeout=0.5, timeout=0.5)
    ) as client:
        yield sample


def _unused(stat: dict[str, list[str]], cpus: Sequence[int], prefix: str) -> dict[str, float]:
    """The time that these CPUs did not work. It is exact on a tickless kernel, unlike busy time."""
    columns = {"idle_s": 3, "iowait_s": 4, "steal_s": 7}
    return {
        f"{prefix}_{name}": sum(float(stat[f"cpu{cpu}"][column]) for cpu in cpus) * TICK_S
        for name, column in columns.items()
    }


def sample_cpus(sides: Mapping[str, Sequence[int]]) -> dict[str, float]:
    # psutil lists CPUs without their numbers, which have gaps where some are offline.
    lines = read("/proc/stat").splitlines()
    stat = {line.split()[0]: line.split()[1:] for line in lines if line.startswith("cpu")}
    return {name: value for side, cpus in sides.items() for name, value in _unused(stat, cpus, side).items()}


def sample_disk(folder: Path) -> dict[str, float]:
    device, space = folder.stat().st_dev, os.statvfs(folder)
    disk = read(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").split()
    return {
        "disk_busy_s": float(disk[9]) / 1000 if disk else math.nan,
        "disk_free_bytes": space.f_bavail * space.f_frsize,
    }


def sample_host(cpus: CpuPlan) -> dict[str, float]:
    unused = sample_cpus({"proxy": cpus.proxy, "support": cpus.support})
    # The state volume is on the same disk as the storage volumes.
    return unused | sample_disk(STATE) | {"runner_cpu_s": time.process_time()}
