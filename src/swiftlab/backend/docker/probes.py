"""The things that telemetry samples: containers, memcached and the host."""

import math
import os
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from swiftlab.backend.docker.cgroups import Cgroup, read
from swiftlab.backend.docker.cluster import Member, paused_error
from swiftlab.backend.docker.state import STATE
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError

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


def _stat_fields(pid: int) -> list[str]:
    """/proc/PID/stat from the state onwards; the name before it may hold spaces."""
    return read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def process_cpu_s(pid: int) -> float:
    fields = _stat_fields(pid)
    return (int(fields[11]) + int(fields[12])) * TICK_S if fields else math.nan


def _descends_from(pid: int, ancestor: int) -> bool:
    while pid > 1 and pid != ancestor:
        fields = _stat_fields(pid)
        pid = int(fields[1]) if fields else 0
    return pid == ancestor


def _descriptors(pid: int) -> float:
    folder = Path(f"/proc/{pid}/fd")
    try:
        # Linux 6.2 and later give the count as the size, which saves listing them.
        return folder.stat().st_size or sum(1 for _ in folder.iterdir())
    except OSError:
        return math.nan


def _is_server(pid: int) -> bool:
    """Swift's start-up also runs short helpers, whose end is no crash."""
    command = read(f"/proc/{pid}/cmdline")
    return any(word in command for word in ("-server", "memcached", "swiftlab_keystone"))


class ContainerProbe:
    def __init__(self, member: Member) -> None:
        self.member = member
        self.cgroup = Cgroup(member.id)
        # Health checks come and go in the same cgroup, but do not descend from the main process.
        self._pids = {pid for pid in self.cgroup.pids() if _descends_from(pid, member.pid)}
        self._pids = set(filter(_is_server, self._pids)) or self._pids

    def require_alive(self) -> None:
        living = set(self.cgroup.pids())
        if self._pids <= living and self.member.pid in living:
            return
        name = f"The proxy '{self.member.name}'" if self.member.tier == "proxy" else self.member.name
        what = "lost a worker process" if self.member.pid in living else "has died"
        raise LabError(
            f"{name} {what}, so this trial no longer measures what was planned.",
            "Look for the cause in its log, and check that Docker has enough memory.",
            "crash",
        )

    def require_unpaused(self) -> None:
        if self.cgroup.frozen() == 1:
            raise paused_error(self.member.name, self.member.id)

    def sample(self) -> dict[str, float]:
        devices = [line.split() for line in read(f"/proc/{self.member.pid}/net/dev").splitlines()[2:]]
        devices = [fields for fields in devices if fields[0] != "lo:"]
        return self.cgroup.counters() | {
            "descriptors": sum(map(_descriptors, self._pids)),
            "received_bytes": sum(float(fields[1]) for fields in devices),
            "sent_bytes": sum(float(fields[9]) for fields in devices),
        }


class MemcachedProbe:
    def __init__(self, address: str) -> None:
        self._address = address
        self._socket: socket.socket | None = None

    def _ask(self) -> bytes:
        self._socket = self._socket or socket.create_connection((self._address, 11211), timeout=0.5)
        self._socket.sendall(b"stats\r\n")
        reply = b""
        while not reply.endswith(b"END\r\n"):
            if not (chunk := self._socket.recv(65536)):
                raise ConnectionResetError
            reply += chunk
        return reply

    def sample(self) -> dict[str, float]:
        try:
            stats = dict(line.split()[1:3] for line in self._ask().decode().splitlines()[:-1])
        except OSError:
            self.close()
            stats = {}
        return {name: float(stats.get(name, math.nan)) for name in MEMCACHED_COUNTERS}

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


def _unused(stat: dict[str, list[str]], cpus: Sequence[int], prefix: str) -> dict[str, float]:
    """Idle time is exact on a tickless kernel, where busy time is only sampled."""
    columns = {"idle_s": 3, "iowait_s": 4, "steal_s": 7}
    return {
        f"{prefix}_{name}": sum(float(stat[f"cpu{cpu}"][column]) for cpu in cpus) * TICK_S
        for name, column in columns.items()
    }


def sample_host(cpus: CpuPlan) -> dict[str, float]:
    lines = read("/proc/stat").splitlines()
    stat = {line.split()[0]: line.split()[1:] for line in lines if line.startswith("cpu")}
    # The state volume is on the same disk as the storage volumes.
    device, space = STATE.stat().st_dev, os.statvfs(STATE)
    disk = read(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").split()
    return {
        **_unused(stat, cpus.proxy, "proxy"),
        **_unused(stat, cpus.support, "support"),
        "disk_busy_s": float(disk[9]) / 1000 if disk else math.nan,
        "disk_free_bytes": space.f_bavail * space.f_frsize,
        "runner_cpu_s": time.process_time(),
    }
