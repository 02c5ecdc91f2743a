"""A proxy's worker processes: pins each to a core, and checks the options that they were given."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from swiftlab.backend import Backend, Member, aslr
from swiftlab.backend.docker.cgroups import Cgroup, read
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Variant

FORK_TIMEOUT_S = 30


def _workers(proxy: Member) -> dict[int, int]:
    """The host's pid of each worker, by its pid in the container. The lowest is their parent's."""
    servers = {}
    for pid in Cgroup(proxy.id).pids():
        inner = re.search(r"NSpid:.*\s(\d+)\n", read(f"/proc/{pid}/status"))
        if inner and "swift-proxy-server" in read(f"/proc/{pid}/cmdline"):
            servers[int(inner[1])] = pid
    return dict(sorted(servers.items())[1:] or servers.items())


def require_pinned(proxy: Member) -> None:
    with suppress(ProcessLookupError):
        if any(len(os.sched_getaffinity(pid)) > 1 for pid in _workers(proxy).values()):
            raise LabError(
                f"'{proxy.name}' asks for pinned workers, and one is free.",
                "Its image needs taskset, and nothing may change the container's cpuset.",
                "unavailable",
            )


def place(backend: Backend, proxy: Member, variant: Variant, cpus: Sequence[int], count: int) -> None:
    if not variant.pinned and variant.aslr is None:
        return
    deadline = time.monotonic() + FORK_TIMEOUT_S
    while len(workers := _workers(proxy)) < count and time.monotonic() < deadline:
        time.sleep(0.1)
    for at, pid in enumerate(workers):
        aslr.require(backend, proxy, variant, backend.execute(proxy, ["cat", f"/proc/{pid}/maps"]).out)
        if variant.pinned:
            backend.execute(proxy, ["taskset", "-apc", str(cpus[at % len(cpus)]), str(pid)])
    if variant.pinned:
        require_pinned(proxy)
