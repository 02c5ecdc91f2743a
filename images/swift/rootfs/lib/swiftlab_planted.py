"""Proxy middleware that burns a known extra share of CPU, for the `planted` experiment.

The burn is timed with the process's own CPU clock, so the truth that it prints owes nothing to the
cgroup counters and request records from which the lab makes its estimate.
"""

import itertools
import os
import time

MYPY = False
if MYPY:
    from typing import Any, Callable

    App = Callable[[Any, Any], Any]

# Few looks at the clock, since each is a system call.
SPIN = 20000
# Python 2 has only time.clock, which on Linux is the same clock.
cpu_clock = getattr(time, "process_time", None) or vars(time)["clock"]  # type: Callable[[], float]


class Planted(object):
    def __init__(self, app, share, every):
        # type: (App, float, int) -> None
        self.app = app
        self.share = share
        self.every = every
        self.burnt = 0.0
        self.origin = cpu_clock()
        self.requests = 0

    def burn(self):
        # type: () -> None
        began = now = cpu_clock()
        owed = self.share * (began - self.origin - self.burnt) - self.burnt
        while now - began < owed:
            for _ in itertools.repeat(None, SPIN):
                pass
            now = cpu_clock()
        self.burnt += now - began
        # Swift replaces sys.stderr with its logger, which would cost more.
        os.write(2, b"swiftlab-planted %d %.6f %.6f\n" % (os.getpid(), self.burnt, now))

    def __call__(self, environ, start_response):
        # type: (Any, Any) -> Any
        self.requests += 1
        if self.requests % self.every == 0:
            self.burn()
        return self.app(environ, start_response)


def filter_factory(global_conf, share="0.1", every="16", **local_conf):
    # type: (Any, str, str, **str) -> Callable[[App], App]
    return lambda app: Planted(app, float(share), int(every))
