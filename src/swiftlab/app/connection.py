"""Where the commands get their lab. This is the one place that chooses the back end and the drivers."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from swiftlab.backend.docker import engines, state
from swiftlab.backend.docker.backend import DockerBackend
from swiftlab.backend.docker.client import Client
from swiftlab.backend.swarm import rig
from swiftlab.backend.swarm.engines import Swarm
from swiftlab.engine.lab import Lab
from swiftlab.inputs.hosts import read_hosts
from swiftlab.load.builtin import BuiltIn
from swiftlab.load.fleet import Fleet
from swiftlab.load.upstream import Upstream
from swiftlab.model.cpus import CpuPlan, Layout
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Plan


def layout() -> Layout:
    return state.lab_layout()


@cache
def _swarm(hosts: Path) -> Swarm:
    return Swarm(read_hosts(hosts))


def layout_on(hosts: Path | None) -> Layout:
    """That of the rig in this file, or with none that of this machine."""
    return _swarm(Path(os.path.abspath(hosts))).layout(layout()) if hosts else layout()  # noqa: PTH100 - keeps links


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


@contextmanager
def claim_rig(cpus: CpuPlan, say: Callable[[str], None], storage: bool = True) -> Iterator[Lab]:
    """As `claim`, for the rig of these CPUs. This machine builds its images, so it is claimed too."""
    assert cpus.hosts
    with claim() as home, rig.claim(_swarm(Path(cpus.hosts.source)), cpus, Client(), say, storage) as backend:
        yield Lab(backend, time, {"builtin": lambda _, job: Fleet(backend.programs(), job)}, home)


def claim_for(plans: Sequence[Plan], say: Callable[[str], None]) -> AbstractContextManager[Lab]:
    if not (cells := [cell for plan in plans if plan.hosts for cell in plan.cells]):
        return claim()
    return claim_rig(cells[0].cpus, say, any(cell.cluster.storage == "real" for cell in cells))


def tidy_if_idle() -> None:
    """Cleans up after a run that was killed. A command that needs no lab must work where there is none."""
    with suppress(LabError, OSError), state.run_lock(patience_s=0) as idle:
        if idle:
            DockerBackend().tidy()
