"""Connects to the engines of a rig's file, and checks that they are one swarm that can do the job."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import docker
from docker.errors import DockerException
from docker.tls import TLSConfig

from swiftlab.backend.docker import engines as rules
from swiftlab.backend.docker.client import Details, engine_errors
from swiftlab.inputs.hosts import CERTIFICATES, LOCAL, Machine, RigFile
from swiftlab.model.cpus import Layout, format_cpuset
from swiftlab.model.errors import BadInput, LabError
from swiftlab.model.hosts import LOST_HOST, Host, Hosts

SOCKET = "/var/run/docker.sock"
# scripts/lib/tunnels.sh puts a socket here for each engine behind SSH, and what ssh said beside it.
TUNNELS = Path("/run/swiftlab-tunnels")
FIRST_ANSWER_S = 15
# An engine is silent while it unpacks an image's layer.
ANSWER_S = 300
MOST_AT_ONCE = 32
Item = TypeVar("Item")
Found = TypeVar("Found")


def at_once(work: Callable[[Item], Found], items: Sequence[Item], most: int = MOST_AT_ONCE) -> list[Found]:
    """Finishes the work for every item, even if it fails for some."""
    with ThreadPoolExecutor(most) as pool:
        results = [pool.submit(work, item) for item in items]
    return [result.result() for result in results]


def on_host(name: str, error: LabError) -> LabError:
    return type(error)(f"On the host '{name}': {error.cause}", error.remedy, error.kind)


@dataclass(frozen=True)
class Engine:
    machine: Machine
    api: Any
    info: Details

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def address(self) -> str:
        return self.machine.address or str(self.info["Swarm"]["NodeAddr"])

    @property
    def cpus(self) -> tuple[int, ...]:
        return self.machine.cpus or tuple(range(self.info["NCPU"]))

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Raises the lab's own errors, with the host's name, in place of Docker's."""
        try:
            with engine_errors():
                yield
        except LabError as error:
            raise on_host(self.name, error) from None


def _address(machine: Machine, path: Path) -> dict[str, Any]:
    if machine.engine == LOCAL:
        return {"base_url": f"unix://{SOCKET}"}
    if machine.certs:
        ca, cert, key = files = [machine.certs / name for name in CERTIFICATES]
        if missing := next((file for file in files if not file.is_file()), None):
            raise BadInput(
                f"{path}: 'certs' needs {missing}, which is not there.", "Check the folder's name."
            )
        url = machine.engine + ":2376" * (machine.engine.count(":") == 1)
        return {"base_url": url, "tls": TLSConfig((str(cert), str(key)), str(ca), verify=True)}
    return {"base_url": f"unix://{TUNNELS}/{machine.tunnel}"}


def _silence(machine: Machine, error: Exception) -> LabError:
    """The innermost error is the one without a trail of the HTTP library's objects."""
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    log = TUNNELS / f"{machine.tunnel}.log"
    said = log.read_text(errors="replace").strip().rpartition("\n")[2] if log.is_file() else ""
    return LabError(
        f"The engine of the host '{machine.name}' does not answer: {(said or str(cause)).rstrip('.')[:300]}.",
        f"Check that `docker --host {machine.engine} info` works, and asks no question."
        if machine.tunnel
        else "Check that the host is up, that Docker runs there, and that its certificates are yours.",
        LOST_HOST,
    )


def reach(machine: Machine, path: Path) -> Engine:
    def client(version: str) -> Any:
        api = docker.APIClient(version=version, timeout=FIRST_ANSWER_S, **_address(machine, path))
        # A proxy or a CA bundle that is set for downloads has no business between the lab and its engines.
        api.trust_env = False
        return api

    try:
        api = client(client("1.41").version(api_version=False)["ApiVersion"])
        info = api.info()
    except (DockerException, OSError) as error:
        raise _silence(machine, error) from None
    api.timeout = ANSWER_S
    return Engine(machine, api, info)


def try_to_reach(file: RigFile) -> list[Engine | LabError]:
    """For the commands that are of use while a host is down."""

    def attempt(machine: Machine) -> Engine | LabError:
        try:
            return reach(machine, file.path)
        except BadInput:
            raise
        except LabError as error:
            return error

    return at_once(attempt, file.machines)


def manager_of(engines: Sequence[Engine], file: RigFile) -> Engine:
    if found := next((own for own in engines if own.info["Swarm"].get("ControlAvailable")), None):
        return found
    raise LabError(
        f"{file.path}: no host that answers is a manager of a swarm.",
        "Run `docker swarm init` on one of them, or name your swarm's manager with 'manager'.",
    )


class Swarm:
    """A rig's engines, all of which answer. `engines` has those with a role, in the order of the plan."""

    def __init__(self, file: RigFile) -> None:
        every = at_once(lambda machine: reach(machine, file.path), file.machines)
        self.file, self.manager = file, manager_of(every, file)
        self.engines = [engine for engine in every if engine.machine.roles]
        with self.manager.errors():
            nodes = {node["ID"]: node for node in self.manager.api.nodes()}
        for engine in self.engines:
            self._check(engine, nodes.pop(engine.info["Swarm"]["NodeID"], None))

    def _check(self, engine: Engine, node: Details | None) -> None:
        path, name, count = self.file.path, engine.name, engine.info["NCPU"]
        if not node:
            raise LabError(
                f"{path}: '{name}' is not in the swarm of '{self.manager.name}', or is in this file twice.",
                f"`docker swarm join-token worker` on '{self.manager.name}' says how to join it.",
            )
        if "storage" in engine.machine.roles and node["Spec"]["Availability"] != "active":
            raise LabError(
                f"Swarm starts no service on the host '{name}'.",
                f"On '{self.manager.name}', run: docker node update --availability active {node['ID']}",
            )
        if engine.cpus[-1] >= count:
            raise BadInput(
                f"{path}: 'hosts.{name}.cpus' is {format_cpuset(engine.cpus)}, but it has {count} CPU(s).",
                f"List some of {format_cpuset(range(count))}, or remove it.",
            )
        with engine.errors():
            rules.require_cpu_control(engine.info)

    def layout(self, home: Layout) -> Layout:
        """That of the proxies' host, which also knows the others."""
        every = (
            Host(name=e.name, roles=e.machine.roles, cpus=e.cpus, disks=e.machine.disks) for e in self.engines
        )
        hosts = Hosts(source=str(self.file.path), network=self.file.keys.network, every=tuple(every))
        return Layout(
            cores=tuple((cpu,) for cpu in hosts.proxy.cpus),
            proxy_cores=self.file.keys.proxy_cores,
            memory_bytes=self.engines[0].info["MemTotal"],
            hosts=hosts,
            home=home,
        )
