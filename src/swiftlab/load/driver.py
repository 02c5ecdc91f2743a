"""The seam for loads: what a trial asks of whatever makes its requests, and what it gives that to do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from swiftlab.backend import Backend, Member
from swiftlab.load.generator import Status
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.records import RecordStream
from swiftlab.model.saved import Image
from swiftlab.model.scenario import Scenario
from swiftlab.swift.auth import Access


@dataclass(frozen=True)
class Route:
    """Where one variant's requests go. The scenario names containers that are this variant's alone."""

    scenario: Scenario
    auth_url: str
    access: Access
    # Preloading may take another way, so that it does not warm the proxy that is measured.
    setup_access: Access
    # How much longer each step of the preloading may take, where the cluster can limit the rate.
    patience_s: float = 0
    # Whether the driver is to delete all that it has stored, since nothing else can.
    tears_down: bool = False


@dataclass(frozen=True)
class Job:
    """One variant's load in one trial."""

    plan: Plan
    cell: Cell
    images: Mapping[str, Image]
    variant: int
    seed: int
    route: Route
    # To be called often during any work that takes seconds, so that the telemetry has no gap.
    keep_up: Callable[[], None]


class Driver(Protocol):
    """Makes one variant's requests. It begins by preloading the scenario's objects."""

    # The last answer of `ask`.
    status: Status
    # How far the clock of its times is ahead of the runner's, if it runs on another machine.
    clock_ahead_ns: int
    # The containers that it runs in, if not the runner's.
    members: Sequence[Member]
    # Whether its records are only estimates until its load has stopped.
    estimates: bool
    # Where several machines make the load: the share of each in the last answer of `cpu_s`.
    parts_cpu_s: Sequence[float]

    def is_ready(self) -> bool:
        """Whether the preloading is done."""

    def ask(self, users: int | None = None, rate: float | None = None) -> Status:
        """Says how the load stands, and changes it first if `users` is given."""

    def spread(self, users: int) -> None:
        """Makes a closed loop that reaches all of a proxy's workers, as far as the driver can.

        A connection stays with the worker that accepted it, so these users connect anew now and then.
        There may be up to `Cell.most_users` of them.
        """

    def records(self, start: int = 0) -> RecordStream:
        """The requests that have ended so far, without the first `start`. They outlast the driver."""

    def served(self) -> int | None:
        """How many good requests have ended, if that can be told at any time. It leaves `status` alone."""

    def cpu_s(self) -> float: ...

    def close(self) -> None: ...


MakeDriver = Callable[[Backend, Job], Driver]
