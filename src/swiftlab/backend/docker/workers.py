"""A proxy's worker processes: finds them, pins each to a core, and checks their options."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from swiftlab.backend import Backend, Member, aslr
from swiftlab.backend.docker.cgroups import Cgroup, read
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Variant


def of(proxy: Member) -> dict[int, int]:
    """The host's pid of each worker, by its pid in the container. A server with no workers is its own."""
    servers = []
    for pid in Cgroup(proxy.id).pids():
        found = re.search(r"(?s)\nPPid:\s(\d+).*?\nNSpid:[^\n]*\s(\d+)\n", read(f"/proc/{pid}/status"))
        if found and "swift-proxy-server" in read(f"/proc/{pid}/cmdline"):
            servers.append((int(found[2]), pid, int(found[1])))
    servers.sort()
    children = {inner: pid for inner, pid, parent in servers if parent == servers[0][1]}
    return children or {inner: pid for inner, pid, _ in servers[:1]}


def require_pinned(proxy: Member) -> None:
    with suppress(ProcessLookupError):
        if any(len(os.sched_getaffinity(pid)) > 1 for pid in of(proxy).values()):
            raise LabError(
                f"'{proxy.name}' asks for pinned workers, and one is free.",
                "Its image needs taskset, and nothing may change the container's cpuset.",
                "unavailable",
            )


def place(backend: Backend, proxy: Member, variant: Variant, cpus: Sequence[int]) -> None:
    if not variant.pinned and variant.aslr is None:
        return
    for at, pid in enumerate(of(proxy)):
        aslr.require(backend, proxy, variant, backend.execute(proxy, ["cat", f"/proc/{pid}/maps"]).out)
        if variant.pinned:
            backend.execute(proxy, ["taskset", "-apc", str(cpus[at % len(cpus)]), str(pid)])
    if variant.pinned:
        require_pinned(proxy)
