"""A clock that cannot be set back, so that no bound on staleness depends on the time of day."""

import sys
import time

MYPY = False
if MYPY:
    from typing import Callable


def _choose():
    # type: () -> Callable[[], float]
    if hasattr(time, "monotonic"):
        return time.monotonic
    if "__pypy__" in sys.builtin_module_names:
        # The `monotonic` package goes through ctypes, which on PyPy costs more than a whole cache hit.
        from __pypy__ import time as native

        return lambda: float(native.clock_gettime(native.CLOCK_MONOTONIC))
    from monotonic import monotonic

    return lambda: float(monotonic())


now = _choose()
