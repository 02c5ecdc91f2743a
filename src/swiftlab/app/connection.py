"""Where the commands get their lab. This is the one place that chooses the back end and the drivers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from swiftlab.backend.docker import engines, state
from swiftlab.backend.docker.backend import DockerBackend
from swiftlab.engine.lab import Lab
from swiftlab.load.builtin import BuiltIn
from swiftlab.load.upstream import Upstream
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import LabError


def layout() -> Layout:
    return state.lab_layout()


@contextmanager
def claim() -> Iterator[Lab]:
    """Gives the lab to one command at a time, with nothing left of any earlier one."""
    backend = DockerBackend()
    # The launchers have asked already, but a bare `docker compose up` has none.
    engines.require_cpu_control(backend.client.api.info())
    with state.run_lock(patience_s=3) as won:
        if not won:
            raise LabError(
                "Another run is using this lab, and two at once would spoil both.",
                "Wait for it to end, or stop it with Ctrl-C.",
            )
        backend.tidy()
        yield Lab(backend, time, {"builtin": BuiltIn, "ssbench": Upstream})


def tidy_if_idle() -> None:
    """Cleans up after a run that was killed. A command that needs no lab must work where there is none."""
    with suppress(LabError, OSError), state.run_lock(patience_s=0) as idle:
        if idle:
            DockerBackend().tidy()
