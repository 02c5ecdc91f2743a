"""Samples a loaded proxy: natively with perf, and then by Python frame. Only this asks for privileges."""

import json
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from swiftlab.backend import Backend, Member, ports
from swiftlab.engine.rig import Rig
from swiftlab.engine.targets.target import Target
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Profile

SAMPLER = ["python", "/usr/lib/swiftlab/tools/sample.py"]
SLACK_S = 120
LIBRARY_FOLDER = re.compile(r"(?<=\()[^()]*/(site-packages|dist-packages|lib-python/[\d.]+|python[\d.]+)/")


def _under_load(rig: Rig, seconds: float, work: Callable[[], str]) -> str:
    """Does the work in a thread, so that the telemetry and its watch for crashes go on."""
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work)
        rig.wait(future.done, seconds + SLACK_S)
        return future.result()
    finally:
        pool.shutdown(wait=False)


def _sample(rig: Rig, tools: Member, tool: str, seconds: float) -> str:
    output = rig.backend.execute(tools, [*SAMPLER, tool, str(seconds)])
    if output.status:
        raise LabError(
            f"{tool} could not sample the proxy: {' '.join(output.errors.split())[-300:].rstrip('.')}.",
            "It needs a kernel with perf events, and an engine that can grant SYS_ADMIN, which a rootless "
            "one cannot.",
            "unavailable",
        )
    return output.out


def _ask_vmprof(backend: Backend, proxy: Member, seconds: float) -> str:
    status, text = backend.get(f"http://{proxy.at(ports.PROXY)}/swiftlab-vmprof/{seconds}", seconds + SLACK_S)
    if status != 200:
        raise LabError(
            f"vmprof could not sample the proxy (HTTP {status}).",
            "PyPy has vmprof only on some processors.",
            "unavailable",
        )
    return text


def read_stacks(folded: str) -> dict[str, int]:
    """Reads lines of "frame;frame count". Paths lose the folders that differ between interpreters."""
    stacks = Counter[str]()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        stacks[LIBRARY_FOLDER.sub("", stack) or "(no Python frame)"] += int(count)
    return dict(stacks)


def take_profile(rig: Rig, target: Target, seconds: float) -> Profile:
    (proxy,), profiler = target.members, target.variant.profiler
    tools = rig.backend.start_helper("tools", rig.run.images["tools"], rig.cell.cpus.support, watches=proxy)
    # In turn, so that neither profiler is in the other's samples.
    rig.enter("sampling with perf")
    native = _under_load(rig, seconds, lambda: _sample(rig, tools, "perf", seconds))
    rig.enter(f"sampling with {profiler}")
    if profiler == "vmprof":
        folded = _under_load(rig, seconds, lambda: _ask_vmprof(rig.backend, proxy, seconds))
    else:
        folded = _under_load(rig, seconds, lambda: _sample(rig, tools, profiler, seconds))
    stalls = _under_load(rig, seconds, lambda: _sample(rig, tools, "stalls", seconds))
    rig.backend.remove(tools)
    return Profile(profiler=profiler, stacks=read_stacks(folded), **json.loads(native), **json.loads(stalls))
