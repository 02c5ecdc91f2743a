"""The volume that the lab's containers share: the CPU layout and the run lock."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swiftlab.backend.docker.layout import within
from swiftlab.model.cpus import Layout, format_cpuset, parse_cpuset

STATE = Path("/var/lib/swiftlab")


def detect_layout() -> Layout:
    return within(os.sched_getaffinity(0))


def lab_layout() -> Layout:
    """The lab's CPUs. A runner that an earlier run pinned sees only its own, so the layout service tells."""
    published = STATE / "cpus"
    known = set(parse_cpuset(published.read_text())) if published.exists() else set()
    usable = os.sched_getaffinity(0)
    return within(known if usable < known else usable)


def publish_layout(layout: Layout) -> None:
    cpus = layout.plan()
    (STATE / "cpus").write_text(format_cpuset(os.sched_getaffinity(0)))
    (STATE / "proxy-cpus").write_text(format_cpuset(cpus.proxy))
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
