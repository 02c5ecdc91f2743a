"""Shares of a proxy's CPU time, from native and Python-level samples."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from swiftlab.model.metrics import Figure
from swiftlab.model.saved import Profile

KERNEL = "[kernel.kallsyms]"
# The executable, its shared library, and the anonymous memory that holds a JIT's code.
INTERPRETER = re.compile(r"libpython|libpypy|\[JIT\]|perf-\d+\.map")
EVAL_LOOP = re.compile(r"_?PyEval_EvalFrame")
# Only connections to storage nodes go through the HTTP client, so memcached's are not counted. From
# Python 3.11 on, py-spy puts a method's class before its name.
SOCKET_FRAME = re.compile(
    r"(^|;)([\w.<>]+\.)?"
    r"((connect|close|_close_conn|nuke_from_orbit) \([^;]*(httplib|http/client|bufferedhttp)\.py\)"
    r"|close_swift_conn )"
)
CONTROLLER_FRAME = "(swift/proxy/"
NO_COUNTERS = "perf finds no counter of front-end stalls, as in most virtual machines"


def _share(part: float, whole: float) -> float:
    """A share of the samples, or NaN if none matched, as the profiler may use another name for them."""
    return part / whole if part else math.nan


def shares(profile: Profile) -> dict[Figure, float]:
    by_binary = {binary: sum(symbols.values()) for binary, symbols in profile.native.items()}
    own = [binary for binary in by_binary if binary == profile.interpreter or INTERPRETER.search(binary)]
    loop = sum(n for binary in own for symbol, n in profile.native[binary].items() if EVAL_LOOP.match(symbol))
    total, stacks = sum(by_binary.values()), profile.stacks
    sockets = {stack for stack in stacks if SOCKET_FRAME.search(stack)}
    controller = {stack for stack in stacks if CONTROLLER_FRAME in stack}
    in_sockets, in_either = (sum(stacks[stack] for stack in own) for own in (sockets, sockets | controller))
    found: dict[Figure, float] = {
        "interpreter_share": _share(sum(by_binary[binary] for binary in own), total),
        "eval_loop_share": _share(loop, total),
        "kernel_share": _share(by_binary.get(KERNEL, 0), total),
        "socket_share": _share(in_sockets, sum(stacks.values())),
        "controller_socket_share": _share(in_sockets, in_either) if controller else math.nan,
    }
    if profile.frontend_event:
        found["frontend_stall_share"] = profile.frontend_stalls or math.nan
    return found


def pooled(profiles: Iterable[Profile]) -> tuple[Counter[tuple[str, str]], Counter[str]]:
    """All trials' native samples by binary and symbol, and their stacks."""
    native, stacks = Counter[tuple[str, str]](), Counter[str]()
    for profile in profiles:
        native.update({(b, s): n for b, symbols in profile.native.items() for s, n in symbols.items()})
        stacks.update(profile.stacks)
    return native, stacks
