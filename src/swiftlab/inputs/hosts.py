"""Reads a rig's file, which says which of a swarm's nodes serve as what, and how to reach their engines."""

import hashlib
import os
import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from swiftlab.inputs.syntax import read_toml
from swiftlab.inputs.validation import validate
from swiftlab.model.base import Frozen, Whole
from swiftlab.model.cpus import parse_cpuset
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.hosts import Network, Role

LOCAL = "local"
CERTIFICATES = ("ca.pem", "cert.pem", "key.pem")
# Each host takes up to three addresses, and Swarm's own choice of a subnet has 254.
MOST_HOSTS_IN_USUAL_SUBNET = 60
ENGINE = re.compile(r"ssh://(\w[\w.-]*@)?\w[\w.-]*(:\d{1,5})?|tcp://\w[\w.-]*(:\d{1,5})?|local", re.ASCII)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", text, re.ASCII):
        raise ValueError("should be a host's name, of letters, digits and _ . - only")
    return text


def _rig_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,20}(-[a-z0-9]{1,10})?", text):
        raise ValueError("should be a short word of small letters and digits")
    return text


def _engine(text: str) -> str:
    if not ENGINE.fullmatch(text.replace("{name}", "name")):
        raise ValueError(f'should be like "ssh://user@host" or "tcp://host:2376", or be "{LOCAL}"')
    return text


def _cpuset(text: str) -> str:
    try:
        parse_cpuset(text)
    except ValueError:
        raise ValueError('should list CPUs in the form "0-3,6"') from None
    return text


def _disk(text: str) -> str:
    if not text.startswith("/") or not text.isprintable() or text.strip("/") == "":
        raise ValueError("should be the full path of a folder on that host")
    return os.path.normpath(text)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[
    tuple[Name, ...],
    Field(min_length=1, max_length=1000),
    BeforeValidator(_as_list, json_schema_input_type=Name | list[Name]),
]
Engine = Annotated[str, AfterValidator(_engine)]
Cpuset = Annotated[
    str, BeforeValidator(lambda value: str(value) if type(value) is int else value), AfterValidator(_cpuset)
]
Disks = tuple[Annotated[str, AfterValidator(_disk)], ...]


class HostTable(Frozen):
    engine: Engine | None = None
    certs: str | None = None
    cpus: Cpuset | None = None
    address: IPv4Address | None = None
    disks: Disks | None = None


class HostsFile(Frozen):
    proxy: Name
    storage: Names
    generator: Names
    memcached: Names | None = None
    manager: Name | None = None
    name: Annotated[str, AfterValidator(_rig_name)] = "lab"
    network: Network = "overlay"
    subnet: IPv4Network | None = None
    proxy_cores: Whole | None = Field(None, ge=1, le=4096)
    engine: Engine = "ssh://{name}"
    certs: str | None = None
    disks: Disks = ()
    hosts: dict[Name, HostTable] = {}


@dataclass(frozen=True)
class Machine:
    """One host of the file, with the file's defaults filled in. A manager may have no role."""

    name: str
    roles: tuple[Role, ...]
    engine: str
    certs: Path | None
    cpus: tuple[int, ...]
    address: str
    disks: tuple[str, ...]

    @property
    def tunnel(self) -> str | None:
        """The name of the socket to which the launcher forwards its engine, if that is behind SSH."""
        return hashlib.sha256(self.engine.encode()).hexdigest()[:12] if self.engine[:4] == "ssh:" else None


@dataclass(frozen=True)
class RigFile:
    path: Path
    keys: HostsFile
    machines: tuple[Machine, ...]

    @property
    def project(self) -> str:
        """What everything that the lab makes on the swarm is named and labelled with."""
        return f"swiftlab-rig-{self.keys.name}"

    @property
    def working(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.roles]


def _machine(name: str, roles: tuple[Role, ...], keys: HostsFile, path: Path) -> Machine:
    own = keys.hosts.get(name, HostTable())
    engine, certs = (own.engine or keys.engine).replace("{name}", name), own.certs or keys.certs
    if engine.startswith("tcp:") and not certs:
        raise BadInput(
            f"{path}: the engine of '{name}' is {engine}, and the lab uses no engine without a login.",
            f"Set 'certs' to a folder with {', '.join(CERTIFICATES)}, or use ssh://.",
        )
    if own.disks and "storage" not in roles:
        raise BadInput(
            f"{path}: 'hosts.{name}.disks' is for a host in 'storage'.", "Add it there, or remove it."
        )
    folder = None
    if certs and engine.startswith("tcp:"):
        home = os.environ.get("SWIFTLAB_USER_HOME") or str(Path.home())
        folder = path.parent / re.sub(r"^~(?=/|$)", lambda _: home, certs.replace("{name}", name))
    disks = (keys.disks if own.disks is None else own.disks) if "storage" in roles else ()
    if len(set(disks)) < len(disks):
        raise BadInput(f"{path}: 'disks' of '{name}' has a folder twice.", "List each once.")
    cpus = parse_cpuset(own.cpus) if own.cpus else ()
    return Machine(name, roles, engine, folder, cpus, str(own.address or ""), disks)


def _check_together(machines: list[Machine], keys: HostsFile, path: Path) -> None:
    names = [machine.name for machine in machines]
    if stray := next((name for name in keys.hosts if name not in names), None):
        raise BadInput(f"{path}: 'hosts.{stray}' has no role.", suggest(stray, names))
    by_engine = {machine.engine: machine.name for machine in machines}
    if twin := next((own for own in machines if by_engine[own.engine] != own.name), None):
        raise BadInput(
            f"{path}: '{twin.name}' and '{by_engine[twin.engine]}' have the same 'engine'.",
            "Put {name} in it. To give one host two roles, use its name for both.",
        )
    # Every device has the same weight in the rings, and neighbours must be on different hosts.
    if len({len(own.disks) or 1 for own in machines if "storage" in own.roles}) > 1:
        raise BadInput(f"{path}: the storage hosts differ in their number of 'disks'.", "Give each as many.")
    if keys.network == "overlay" and not keys.subnet and len(machines) > MOST_HOSTS_IN_USUAL_SUBNET:
        raise BadInput(
            f"{path}: {len(machines)} hosts need more addresses than Swarm gives a network.",
            "Set 'subnet' to a range that you do not use, such as \"10.214.0.0/20\".",
        )


def _refuse_misplaced(data: dict[str, Any], path: Path) -> None:
    """A line that is added at the end of a file belongs to its last table."""
    tables, whole_rigs = data.get("hosts"), HostsFile.model_fields.keys() - HostTable.model_fields.keys()
    for name, own in tables.items() if isinstance(tables, dict) else ():
        if key := min(whole_rigs & (own.keys() if isinstance(own, dict) else {name}), default=None):
            raise BadInput(
                f"{path}: '{key}' is for the whole rig, but is under 'hosts'.",
                "Move it above the first line in brackets.",
            )


def read_hosts(path: Path) -> RigFile:
    _refuse_misplaced(data := read_toml(path), path)
    keys = validate(HostsFile, data, path)
    by_role = {
        "proxy": (keys.proxy,),
        "storage": keys.storage,
        "memcached": keys.memcached or keys.storage[:1],
        "generator": keys.generator,
    }
    for role, names in by_role.items():
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise BadInput(f"{path}: '{role}' has '{twice}' twice.", "List each host once.")
    every = [*(name for names in by_role.values() for name in names), *filter(None, [keys.manager])]
    machines = [
        _machine(name, tuple(role for role in get_args(Role) if name in by_role[role]), keys, path)
        for name in dict.fromkeys(every)
    ]
    _check_together(machines, keys, path)
    return RigFile(path, keys, tuple(machines))
