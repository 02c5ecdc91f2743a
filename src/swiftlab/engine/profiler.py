"""Samples a loaded proxy: natively with perf, and then by Python frame. Only this asks for privileges."""

import json
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from swiftlab.backend.docker.cluster import Member
from swiftlab.engine.rig import Rig, Side
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Image, Profile
from swiftlab.swift.http import Transport, send

# To sample another process and its time in the kernel, to read its memory, and to open its binaries.
PRIVILEGES = ["SYS_ADMIN", "SYS_PTRACE", "SYS_CHROOT", "SYSLOG", "DAC_READ_SEARCH"]
SAMPLER = ["python", "/usr/lib/swiftlab/tools/sample.py"]
SLACK_S = 120
LIBRARY_FOLDER = re.compile(r"(?<=\()[^()]*/(site-packages|dist-packages|lib-python/[\d.]+|python[\d.]+)/")


def _under_load(rig: Rig, seconds: float, work: Callable[[], str]) -> str:
    """Telemetry, and its watch for crashes, go on meanwhile."""
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work)
        rig.wait(future.done, seconds + SLACK_S)
        return future.result()
    finally:
        pool.shutdown(wait=False)


def _sample(rig: Rig, tools: Member, tool: str, seconds: float) -> str:
    output = rig.cluster.execute(tools, [*SAMPLER, tool, str(seconds)])
    if output.status:
        raise LabError(
            f"{tool} could not sample the proxy: {' '.join(output.errors.split())[-300:].rstrip('.')}.",
            "It needs a kernel with perf events, and an engine that can grant SYS_ADMIN, which a rootless "
            "one cannot.",
            "unavailable",
        )
    return output.out


def _ask_vmprof(proxy: Member, seconds: float) -> str:
    url = f"http://{proxy.address}:8080/swiftlab-vmprof/{seconds}"
    reply = send("GET", url, Transport(SLACK_S, seconds + SLACK_S))
    if reply.status_code != 200:
        raise LabError(
            f"vmprof could not sample the proxy (HTTP {reply.status_code}).",
            "PyPy has vmprof only on some processors.",
            "unavailable",
        )
    return reply.text


def read_stacks(folded: str) -> dict[str, int]:
    """Lines of "frame;frame count". Paths lose the folders that differ between interpreters."""
    stacks = Counter[str]()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        stacks[LIBRARY_FOLDER.sub("", stack) or "(no Python frame)"] += int(count)
    return dict(stacks)


def take_profile(rig: Rig, side: Side, image: Image, seconds: float) -> Profile:
    assert side.probe
    proxy = side.probe.member
    # It sees the proxy's processes and no others.
    tools = rig.cluster.start_helper(
        "tools", image.id, rig.cell.cpus.support, cap_add=PRIVILEGES, pid_mode=f"container:{proxy.id}"
    )
    profiler = side.variant.profiler
    # In turn, so that neither profiler is in the other's samples.
    rig.enter("sampling with perf")
    native = _under_load(rig, seconds, lambda: _sample(rig, tools, "perf", seconds))
    rig.enter(f"sampling with {profiler}")
    if profiler == "vmprof":
        folded = _under_load(rig, seconds, lambda: _ask_vmprof(proxy, seconds))
    else:
        folded = _under_load(rig, seconds, lambda: _sample(rig, tools, profiler, seconds))
    stalls = _under_load(rig, seconds, lambda: _sample(rig, tools, "stalls", seconds))
    rig.cluster.remove(tools.id)
    return Profile(profiler=profiler, stacks=read_stacks(folded), **json.loads(native), **json.loads(stalls))
