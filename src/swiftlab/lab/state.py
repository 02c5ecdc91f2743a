"""The volume that the lab's containers share: the CPU layout and the run lock."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swiftlab.base import BadInput, LabError
from swiftlab.cpus import Layout, format_cpuset, parse_cpuset

STATE = Path("/var/lib/swiftlab")


def detect_layout() -> Layout:
    usable = os.sched_getaffinity(0)
    if wish := os.environ.get("SWIFTLAB_CPUS"):
        try:
            wanted = set(parse_cpuset(wish))
        except ValueError:
            wanted = set()
        if not wanted or not wanted <= usable:
            raise BadInput(
                f"SWIFTLAB_CPUS is '{wish}', but Docker has CPUs {format_cpuset(usable)}.",
                "List some of those, in the form 0-3,6, or unset it.",
            )
        usable = wanted
    count = os.environ.get("SWIFTLAB_PROXY_CORES", "").strip()
    if count and not count.isdecimal():
        raise BadInput(f"SWIFTLAB_PROXY_CORES is '{count}'.", "Set it to a whole number of cores, or unset it.")

    def siblings(cpu: int) -> tuple[int, ...]:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return tuple(c for c in parse_cpuset(path.read_text()) if c in usable) if path.exists() else (cpu,)

    return Layout(cores=tuple(sorted(set(map(siblings, usable)))), proxy_cores=int(count) if count else None)


def publish_layout(layout: Layout) -> None:
    cpus = layout.plan()
    (STATE / "layout.json").write_text(layout.model_dump_json())
    (STATE / "proxy-workers").write_text(str(cpus.proxy_workers))
    (STATE / "storage-workers").write_text(str(cpus.storage_workers))
    (STATE / "run.lock").touch()


def published_layout() -> Layout:
    """Not detected again: a runner that an earlier run pinned would see only its own CPUs."""
    path = STATE / "layout.json"
    if not path.exists():
        raise LabError("The cluster has not been started.", "Use scripts/swiftlab or `docker compose up`.")
    return Layout.model_validate_json(path.read_text())


@contextmanager
def run_lock(patience_s: float) -> Iterator[bool]:
    """Yields whether the lock was won. The kernel releases it however its holder ends."""
    deadline = time.monotonic() + patience_s
    with (STATE / "run.lock").open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                won = True
            except BlockingIOError:
                won = False
            if won or time.monotonic() >= deadline:
                break
            time.sleep(0.1)
        yield won
