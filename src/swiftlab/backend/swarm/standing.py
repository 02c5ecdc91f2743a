"""Brings a rig up as far as it is not: its network, an agent on each host, and the storage nodes."""

import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from docker.types import LogConfig, Mount, Ulimit

from swiftlab.backend import ports
from swiftlab.backend.docker.builder import archive_of, shipped
from swiftlab.backend.docker.client import PROJECT, SERVICE, TIER, UNLABELLED, Client
from swiftlab.backend.docker.state import STATE
from swiftlab.backend.swarm import wire
from swiftlab.backend.swarm.engines import SOCKET, Engine, Swarm, at_once
from swiftlab.backend.swarm.link import Link
from swiftlab.backend.swarm.network import FIREWALL_REMEDY
from swiftlab.backend.swarm.services import DISKS, RIG, Services, volume, wait_for
from swiftlab.backend.swarm.shipping import Shipping
from swiftlab.inputs.catalog import home
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST

# A slow host takes that long to load Python's libraries.
FIRST_WORD_S = 120
# Long enough for the agent of a run that was cut off to give up.
LOCK_PATIENCE_S = wire.ABANDONED_AFTER_S + 5
WAYS = {"received": "sent", "sent": "received"}
Say = Callable[[str], None]


def image_name(client: Client, tier: str) -> str:
    """That of a standing service on this machine, whose settings the launcher passes on."""
    if tier == "storage":
        return f"{client.image_prefix}-swift:{os.environ.get('SWIFTLAB_STORAGE_VARIANT') or 'cpython'}"
    return os.environ.get("SWIFTLAB_MEMCACHED_BASE") or "memcached:1.6"


def everywhere(links: Sequence[Link], method: str, *arguments: object) -> list[Any]:
    """Has them all do it at once. One that fails does not keep the others from finishing."""
    return results([link.begin(method, *arguments) for link in links])


def results(futures: Sequence[Any]) -> list[Any]:
    for future in futures:
        future.exception()
    return [future.result() for future in futures]


def _start_agent(swarm: Swarm, network_name: str, source: bytes, image: str, engine: Engine) -> Any:
    api, file, name = engine.api, swarm.file, f"{swarm.file.project}-agent-{secrets.token_hex(4)}"
    mounts = [
        Mount(SOCKET, SOCKET, "bind"),
        Mount("/host/cgroup", "/sys/fs/cgroup", "bind", read_only=True),
        volume(file, "state", str(STATE)),
        *(Mount(f"{DISKS}/{at}", disk, "bind") for at, disk in enumerate(engine.machine.disks)),
    ]
    with engine.errors():
        container = api.create_container(
            image,
            name=name,
            entrypoint=["python", "-P", "-m", "swiftlab.backend.swarm.agent"],
            stdin_open=True,
            environment={"SWIFTLAB_RUNNER": name, "SWIFTLAB_ADDRESS": engine.address},
            labels={RIG: file.project, PROJECT: file.project, SERVICE: "agent", TIER: "agent"},
            host_config=api.create_host_config(
                mounts=mounts,
                network_mode=network_name,
                pid_mode="host",
                ulimits=[Ulimit(name="nofile", soft=20_000, hard=20_000)],
                security_opt=[UNLABELLED],
                # Its output holds tokens and every record, and must not be kept.
                log_config=LogConfig(type="none"),
                auto_remove=True,
            ),
        )
        api.put_archive(container, "/", source)
        stream = api.attach_socket(container, dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1))
        api.start(container)
    return stream


def _await_nodes(swarm: Swarm) -> None:
    """Swarm takes a while to notice that a host is back, and gives it no network until then."""

    def absent() -> list[str]:
        with swarm.manager.errors():
            ready = {node["ID"] for node in swarm.manager.api.nodes() if node["Status"]["State"] == "ready"}
        return [engine.name for engine in swarm.engines if engine.info["Swarm"]["NodeID"] not in ready]

    if not wait_for(lambda: not absent()) and (late := absent()):
        raise LabError(
            f"The swarm's manager does not hear from the host '{late[0]}'.", FIREWALL_REMEDY, LOST_HOST
        )


def start_agents(swarm: Swarm, client: Client, shipping: Shipping, stack: ExitStack) -> list[Link]:
    """Returns a link to each working host, which is the caller's alone until `stack` closes."""
    services = Services(swarm.file, swarm.manager)
    _await_nodes(swarm)
    with swarm.manager.errors():
        services.ensure_network()
    name, image = client.image_of(client.runner)
    shipping.send(image, swarm.engines, name)
    files = {f"lab/{path}": data for path, data in shipped("src/swiftlab/**/*", home()).items()}
    source = archive_of(files).getvalue()

    def connect(engine: Engine) -> Link:
        own = shipping.id_on(engine.name, image)
        stream = _start_agent(swarm, services.network, source, own, engine)
        # Docker's library gives a file around the socket, or under TLS the socket, which a response owns.
        stack.callback(stream._response.close)
        link = Link(engine.name, getattr(stream, "_sock", stream))
        stack.callback(link.close)
        link.begin("clocks", patience_s=FIRST_WORD_S).result()
        return link

    links = at_once(connect, swarm.engines)
    stack.callback(lambda: [future.exception() for future in [link.begin("release") for link in links]])
    for link, won in zip(links, everywhere(links, "claim", LOCK_PATIENCE_S), strict=True):
        if not won:
            raise LabError(
                f"Another run is using the host '{link.name}', and two at once would spoil both.",
                "Wait for it to end, or stop it with Ctrl-C.",
            )
    return links


def start_storage(
    swarm: Swarm, links: Sequence[Link], images: dict[str, str], workers: int, say: Say
) -> None:
    """`links` and `images` are those of the storage hosts. Returns once every node answers."""
    services, engines = Services(swarm.file, swarm.manager), [e for e in swarm.engines if e.name in images]
    everywhere(links, "prepare_storage", workers)
    with swarm.manager.errors():
        missing = services.update(images, engines, workers)
    if changing := [link for link in links if link.name in missing]:
        say("Starting the storage nodes")
        wait_for(lambda: not any(everywhere(changing, "running_nodes")))
        everywhere(changing, "require_free", list(ports.STORAGE.values()))
        with swarm.manager.errors():
            for service in missing.values():
                services.create(service)

    def silent() -> list[Link]:
        # A node that was cut off may still answer, though Swarm is about to replace it.
        with swarm.manager.errors():
            tasks = services.states()
        pairs = zip(links, everywhere(links, "revive"), strict=True)
        return [link for link, nodes in pairs if not nodes or tasks.get(link.name) != "running"]

    if not wait_for(lambda: not silent()) and (late := silent()):
        with swarm.manager.errors():
            state = services.states().get(late[0].name, "gone")
        raise LabError(
            f"The storage node on the host '{late[0].name}' does not answer. Its task is {state}.",
            late[0].call("last_words").strip() or "`docker service ps --no-trunc` on a manager says more.",
            LOST_HOST,
        )


def measure_links(centre: Link, address: str, others: Sequence[Link]) -> dict[str, dict[str, float]]:
    """The most bytes a second between each host and the proxies', and between that and all at once."""
    token = secrets.token_bytes(16)
    found: dict[str, dict[str, float]] = {link.name: {} for link in (centre, *others)}

    def measure(link: Link, way: str, senders: Sequence[Link], their_way: str) -> None:
        floods = [own.begin("ask_link", "flood", address, token, their_way) for own in senders]
        found[link.name][f"most_{way}_bytes_per_s"] = sum(results(floods))

    everywhere(others, "ask_link", "watch", address)
    centre.call("ask_link", "open_sink", address, token)
    try:
        for way, opposite in WAYS.items() if others else ():
            for link in others:
                measure(link, way, [link], way)
            measure(centre, opposite, others, way)
    finally:
        centre.call("ask_link", "close_sink")
    return found
