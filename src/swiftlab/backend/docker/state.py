"""The volume that the lab's containers share: the CPU layout and the run lock."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swiftlab.model.cpus import Layout, format_cpuset, parse_cpuset
from swiftlab.model.errors import BadInput

STATE = Path("/var/lib/swiftlab")


def detect_layout() -> Layout:
    return _layout_within(os.sched_getaffinity(0))


def lab_layout() -> Layout:
    """The lab's CPUs. A runner that an earlier run pinned sees only its own, so the layout service tells."""
    published = STATE / "cpus"
    known = set(parse_cpuset(published.read_text())) if published.exists() else set()
    usable = os.sched_getaffinity(0)
    return _layout_within(known if usable < known else usable)


def _layout_within(usable: set[int]) -> Layout:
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
        raise BadInput(
            f"SWIFTLAB_PROXY_CORES is '{count}'.", "Set it to a whole number of cores, or unset it."
        )

    def siblings(cpu: int) -> tuple[int, ...]:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return tuple(c for c in parse_cpuset(path.read_text()) if c in usable) if path.exists() else (cpu,)

    return Layout(cores=tuple(sorted(set(map(siblings, usable)))), proxy_cores=int(count) if count else None)


def publish_layout(layout: Layout) -> None:
    cpus = layout.plan()
    (STATE / "cpus").write_text(format_cpuset(os.sched_getaffinity(0)))
    (STATE / "proxy-workers").write_text(str(cpus.proxy_workers))
    (STATE / "storage-workers").write_text(str(cpus.storage_workers))
    (STATE / "run.lock").touch()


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
