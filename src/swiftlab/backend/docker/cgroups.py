"""Reads a container's cgroup, v1 or v2, straight from files: Docker's stats API costs far more."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from swiftlab.model.cpus import format_cpuset, parse_cpuset
from swiftlab.model.errors import LabError

# The mount of the host's tree. Under Docker Desktop on WSL that may be another distribution's, so the
# launcher gives the runner the engine's own at the second path (scripts/lib/wsl.yaml).
TREES = (Path("/host/cgroup"), Path("/sys/fs/cgroup"))


def read(path: str | Path) -> str:
    """The text of a kernel file, or nothing if it is not there. Cheap enough to call every second."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return ""
    try:
        return b"".join(iter(lambda: os.read(descriptor, 65536), b"")).decode(errors="replace")
    except OSError:
        return ""
    finally:
        os.close(descriptor)


def _pairs(text: str) -> dict[str, str]:
    words = text.split()
    return dict(zip(words[::2], words[1::2], strict=False))


def _find(tree: Path, container_id: str) -> str | None:
    """Searches by id, as the path depends on the cgroup driver and on who runs the engine."""
    for folder, children, _ in os.walk(tree):
        for child in children:
            if container_id in child and "conmon" not in child:
                return f"{folder}/{child}"
    return None


class Cgroup:
    def __init__(self, container_id: str, roots: Sequence[Path] = TREES) -> None:
        for root in roots:
            self.v2 = (root / "cgroup.controllers").exists()
            tree = root if self.v2 else root / "cpuacct"
            if found := _find(tree, container_id):
                self._root, self._inner = root, Path(found).relative_to(tree)
                # Podman's runtime, crun, keeps the processes in a child group.
                self._members = list(Path(found).rglob("cgroup.procs"))
                return
        raise LabError(
            f"The cgroup of container {container_id[:12]} is not there, so its CPU use is unknown.",
            "Check that it still runs, and that compose.yaml mounts /sys/fs/cgroup into the runner.",
        )

    def _read(self, name: str) -> str:
        controller = "" if self.v2 else name.partition(".")[0]
        return read(f"{self._root}/{controller}/{self._inner}/{name}")

    def pids(self) -> list[int]:
        return [int(pid) for path in self._members for pid in read(path).split()]

    def cpuset(self) -> str:
        text = self._read("cpuset.cpus.effective" if self.v2 else "cpuset.cpus").strip()
        return format_cpuset(parse_cpuset(text)) if text else ""

    def quota(self) -> float | None:
        names = ["cpu.max"] if self.v2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        words = " ".join(map(self._read, names)).split()
        return None if not words or words[0] in ("max", "-1") else int(words[0]) / int(words[1])

    def frozen(self) -> float:
        """Whether the container is paused, as 1 or 0, or NaN if the kernel does not say."""
        state = self._read("cgroup.freeze" if self.v2 else "freezer.state").strip()
        return float(state not in ("0", "THAWED")) if state else math.nan

    def _counts_disks(self) -> bool:
        """Recent kernels count a disk's bytes under cgroup v1 only once some group has a limit on it."""
        return self.v2 or "Read" in read(f"{self._root}/blkio/blkio.throttle.io_service_bytes_recursive")

    def counters(self) -> dict[str, float]:
        cpu, memory = _pairs(self._read("cpu.stat")), _pairs(self._read("memory.stat"))
        if self.v2:
            cpu_s = float(cpu.get("usage_usec", math.nan)) / 1e6
            io = [word.partition("=")[::2] for word in self._read("io.stat").split()]
        else:
            cpu_s = float(self._read("cpuacct.usage") or math.nan) / 1e9
            lines = map(str.split, self._read("blkio.throttle.io_service_bytes").splitlines())
            io = [(words[1], words[2]) for words in lines if len(words) == 3]
        none = 0 if io or self._counts_disks() else math.nan
        return {
            "cpu_s": cpu_s,
            "frozen": self.frozen(),
            "periods": float(cpu.get("nr_periods", 0)),
            "throttled_periods": float(cpu.get("nr_throttled", 0)),
            # Anonymous memory: the page cache says nothing about the processes.
            "memory_bytes": float(memory.get("anon" if self.v2 else "total_rss", math.nan)),
            "disk_read_bytes": sum((float(value) for key, value in io if key in ("rbytes", "Read")), none),
            "disk_write_bytes": sum((float(value) for key, value in io if key in ("wbytes", "Write")), none),
        }
