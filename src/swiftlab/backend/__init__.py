"""The back end: whatever runs the lab's containers and can see into them.

The engine knows only this interface. It gives out no process ids, no paths of a member's machine and no
times, so members may run on several machines with clocks of their own. docker/ is the back end for one
Docker engine, swarm/ that for several, and tests/support/simulated.py needs no containers at all.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Protocol

from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell, Plan, Sections, Variant
from swiftlab.model.saved import Finding, Image
from swiftlab.model.settings import USUAL_PERIOD_MS
from swiftlab.swift.auth import Access

Counters = Mapping[str, float]


@dataclass(frozen=True)
class Member:
    """A running container of the lab."""

    id: str
    name: str
    tier: str
    address: str
    # Added to its usual ports, where several members have one address.
    shift: int = 0

    def at(self, usual_port: int) -> str:
        return f"{self.address}:{usual_port + self.shift}"


@dataclass(frozen=True)
class Output:
    """How a command in a member ended, and what it printed."""

    status: int
    out: str
    errors: str


class Probe(Protocol):
    """Watches one member. Its methods are cheap enough to call every second."""

    def sample(self) -> Counters:
        """The member's CPU time, memory, descriptors and traffic. What cannot be read is NaN.

        A proxy also gives the CPU time of each worker that it had when the probe was made: see
        `worker_counter`.
        """

    def limits(self) -> tuple[str, float | None]:
        """The cpuset, and the quota in cores, that the member really has."""

    def require_alive(self) -> None:
        """Raises an error if the member, or one of the servers that it began with, has ended."""

    def require_unpaused(self) -> None: ...


class Backend(Protocol):
    """The lab's containers, for the holder of its lock. Every failure is raised as a `LabError`."""

    # The container that this program runs in.
    runner: Member
    # The containers in which the built-in generator runs. Their names begin with "generator".
    generators: Sequence[Member]
    # Whether the runner can reach clusters outside the lab.
    reaches_outside: bool
    # A folder that the runner shares with its helpers and sandboxes, which run on its machine.
    shared: Path

    def examine(self, needed_bytes: float) -> tuple[Finding, ...]:
        """What about the machines can bend a measurement that will take so much more memory."""

    def images(self, plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> dict[str, Image]:
        """Builds what is missing, and describes by role the variants' images and those with these roles."""

    def members(self, tier: str) -> list[Member]:
        """The standing services of a tier, all of which must be running."""

    def refresh_proxies(self) -> None:
        """Restarts each standing proxy that is older than memcached, and so holds dead connections."""

    def start_proxy(
        self,
        variant: Variant,
        images: Mapping[str, Image],
        cpus: Sequence[int],
        on_output: Callable[[bytes], None],
        served_on: int | None = None,
        rings: Mapping[str, bytes] | None = None,
        swift_conf: Sections | None = None,
    ) -> Member:
        """Starts a proxy that ends with the run, or with the lab if it is `served_on` a port (0 is any).

        With `rings` of its own, by name, it needs none of the standing services. One with a
        configuration of the user's can reach nothing but the lab's members.
        """

    def start_node(self, name: str, image: Image, cpus: Sequence[int], swift_conf: Sections) -> Member:
        """Starts a storage node with other policies than the standing ones have. Its data ends with it."""

    def standing_rings(self) -> dict[str, bytes]: ...

    def replace_ring(self, proxy: Member, name: str, by: str) -> None:
        """Renames one of a proxy's own rings, so that it takes the place of another."""

    def make_devices(self, node: Member, names: Sequence[str]) -> None:
        """Gives a storage node these further devices, with no containers or objects, until it is emptied."""

    def place_workers(self, proxy: Member, variant: Variant, cpus: Sequence[int]) -> None:
        """Pins a proxy's workers and checks their ASLR, where the variant asks for either."""

    def require_pinned(self, proxy: Member) -> None: ...

    def start_memcached(self, name: str, cpus: Sequence[int]) -> Member:
        """Starts one more memcached like the standing one."""

    def start_server(self, tier: str, image: Image, cpus: Sequence[int], command: Sequence[str]) -> Member:
        """Starts the one server of a further tier. The member outlives the command, for its log's sake."""

    def start_helper(
        self, name: str, image: Image, cpus: Sequence[int], reads: str = "", watches: Member | None = None
    ) -> Member:
        """Starts an idle member to run commands in.

        It may read the user's folder `reads`. With `watches`, it has the privileges to profile that member.
        """

    def start_sandboxes(
        self, cell: Cell, images: Mapping[str, Image], files: Mapping[str, bytes]
    ) -> list[Member]:
        """Starts an idle member with no network for each variant.

        Each has the toolbox and the files in /tmp, and all share /dev/shm.
        """

    def is_running(self, member: Member) -> bool: ...

    def answers(self, url: str, patience_s: float) -> bool:
        """Whether a member gives any HTTP answer at all."""

    def get(self, url: str, patience_s: float) -> tuple[int, str]:
        """The status and the text of a member's answer."""

    def log_in(self, proxy: Member, keystone: Member | None = None, tokens: int = 1) -> Access:
        """Logs in to the lab's account through a proxy, with Keystone or v1.0 auth, for so many tokens."""

    def open_account(self, access: Access) -> None:
        """Makes sure that the account exists, before several users create containers in it at once."""

    def execute(
        self, member: Member, command: list[str], environment: dict[str, str] | None = None
    ) -> Output: ...

    def begin(self, member: Member, command: list[str], environment: dict[str, str]) -> None:
        """Starts a command, and does not wait for it."""

    def pin(self, member: Member, cpus: Sequence[int]) -> None: ...

    def limit(self, member: Member, cores: float | None, period_ms: int = USUAL_PERIOD_MS) -> None: ...

    def set_paused(self, member: Member, paused: bool) -> None: ...

    def lift_quotas(self) -> None:
        """Takes every quota off the standing services and the runner."""

    def probe(self, member: Member) -> Probe: ...

    def watch_cache(self, memcached: Member) -> AbstractContextManager[Callable[[], Counters]]:
        """Gives a function that reads memcached's own statistics."""

    def sample_hosts(self, cpus: CpuPlan) -> Counters:
        """The unused time of the proxies' CPUs and of the others, and the state of storage's disk.

        A rig gives the others', and each link, by host: see `host_counter`.
        """

    def snapshot(self, cpus: CpuPlan) -> AbstractContextManager[float]:
        """Within this, all counters may be those of one moment, which was so many seconds after the call."""

    def spare_memory(self) -> int:
        """The bytes that are free where the proxies run."""

    def mark_storage_used(self) -> None:
        """Notes, for this run or a later one, that `empty_storage` has work to do."""

    def empty_storage(self) -> None:
        """Removes the objects that the load has stored, and leaves those of other clients."""

    def remove(self, *members: Member) -> None: ...

    def tidy(self, keep: Collection[Member] = ()) -> None:
        """Removes every member that a run has started, except these, and lifts all quotas."""


def paused_error(member: Member) -> LabError:
    return LabError(
        f"{member.name} is paused, so it answers no requests.",
        f"Let it go on with `docker unpause {member.id[:12]}`, and run the command again.",
        "paused",
    )


def crash_error(member: Member, what: str) -> LabError:
    name = f"The proxy '{member.name}'" if member.tier == "proxy" else member.name
    return LabError(
        f"{name} {what}, so this trial no longer measures what was planned.",
        "Look for the cause in its log, and check that Docker has enough memory.",
        "crash",
    )


def installation(executable: str) -> str:
    """The folder that holds an executable, with the interpreter and libraries installed beside it."""
    folder = PurePath(executable).parent
    return str(folder.parent if folder.name == "bin" else folder)
