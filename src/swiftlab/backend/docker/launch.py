"""Starts a run's containers, with all of Docker's options for each kind."""

import io
import re
import shlex
import tarfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import requests
from docker.errors import APIError
from docker.types import Ulimit

from swiftlab.backend import Member, aslr
from swiftlab.backend.docker import sealing
from swiftlab.backend.docker.builder import archive_of
from swiftlab.backend.docker.client import PROJECT, SERVED_BY, TIER, TRIAL_OF, UNLABELLED, VARIANT, Client
from swiftlab.backend.docker.state import STATE
from swiftlab.inputs import commits
from swiftlab.inputs.catalog import home
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Sections, Variant
from swiftlab.model.saved import Image

# Returns when the runner lets go of the run lock, however it ends.
UNTIL_RUN_ENDS = ["flock", "--shared", str(STATE / "run.lock"), "true"]
# The same as the standing proxies have in compose.yaml.
PROXY_SYSCTLS = {"net.ipv4.ip_local_port_range": "10000 64999", "net.ipv4.tcp_tw_reuse": "1"}
SECCOMP_FILE = "seccomp.json"
RINGS, RING_END = "/etc/swift", ".ring.gz"


def _conf_text(conf: Sections) -> str:
    lines = []
    for section, values in conf.items():
        lines.append(f"[{section}]")
        for key, value in values.items():
            # Swift reads "%(" as a reference to another setting, and unescapes only a value that has one.
            lines.append(f"{key} = {value.replace('%', '%%') if '%(' in value else value}")
    return "\n".join(lines)


def security(client: Client, variant: Variant, images: Mapping[str, Image]) -> list[str]:
    """Docker's default seccomp profile, which the toolbox holds, forbids turning ASLR off."""
    if variant.aslr is not False:
        return []
    archive = io.BytesIO(client.read_path(images["toolbox"].id, f"/toolbox/{SECCOMP_FILE}"))
    with tarfile.open(fileobj=archive) as files:
        profile = files.extractfile(SECCOMP_FILE)
        assert profile
        return [f"seccomp={aslr.widened(profile.read().decode())}"]


def own_files(
    rings: Mapping[str, bytes], swift_conf: Sections | None, of: Variant | None = None
) -> dict[str, bytes]:
    """What a server has in place of the standing services' mounts."""
    conf = {path.name: path.read_bytes() for path in (home() / "swift-conf").glob("*.conf") if path.is_file()}
    conf |= {"swift.conf": _conf_text(swift_conf).encode()} if swift_conf else {}
    conf |= {"proxy-server.conf": b""} if of and of.config else {}
    files = {f"etc/swift-conf/{name}": data for name, data in conf.items()}
    beside = {"swift.conf": conf["swift.conf"]} | {name + RING_END: data for name, data in rings.items()}
    return files | {f"{RINGS[1:]}/{name}": data for name, data in beside.items()}


def own_code(variant: Variant) -> dict[str, bytes]:
    """What a variant runs beyond its image. These folders come first on the image's paths."""
    files = dict(
        commits.overlay(variant.swift_source or "", variant.swift_commit) if variant.swift_commit else {}
    )
    if variant.agent:
        files["lib/sitecustomize.py"] = (home() / "images/agent/swiftlab_agent.py").read_bytes()
    if variant.config:
        files["lib/swiftlab_quiet.py"] = (home() / "images/agent/swiftlab_quiet.py").read_bytes()
    return {f"opt/swiftlab/{name}": data for name, data in files.items()}


def proxy(
    client: Client,
    variant: Variant,
    images: Mapping[str, Image],
    cpus: Sequence[int],
    on_output: Callable[[bytes], None],
    served_on: int | None,
    own: Mapping[str, bytes] | None = None,
    code: Mapping[str, bytes] | None = None,
) -> Member:
    """Starts a fresh proxy with the standing proxies' mounts, or with its `own` files."""
    served = served_on is not None
    owner, end = (SERVED_BY, "SWIFTLAB_END_WITH_LAB") if served else (TRIAL_OF, "SWIFTLAB_END_WITH_RUN")
    container = client.api.create_container(
        images[variant.role].id,
        [*(sealing.AWAIT_SEAL if variant.config else ()), *aslr.launcher(variant), "serve", "proxy"],
        # Compose 2 labels the images that it builds, which would pass this off as one of its services.
        labels={PROJECT: "", owner: client.project, TIER: "proxy", VARIANT: variant.name},
        ports=[8080] if served else None,
        environment=variant.environment
        | {
            "SWIFT_WORKERS": str(len(cpus)),
            "SWIFT_OVERRIDES": _conf_text(variant.settings),
            end: "1",
        },
        host_config=client.api.create_host_config(
            # By container, since Docker Desktop rewrites a folder's path on its way to the engine.
            volumes_from=None if own else [f"{client.services('proxy')[0]['Id']}:ro"],
            binds=[f"{client.volume_at(str(STATE))}:{STATE}:ro"] if own else None,
            dns=sealing.NO_NAME_SERVER if variant.config else None,
            network_mode=client.network,
            cpuset_cpus=format_cpuset(cpus),
            # Docker changes none of the host's own.
            sysctls=None if client.network == "host" else PROXY_SYSCTLS,
            port_bindings={8080: ("127.0.0.1", served_on or None)} if served else None,
            security_opt=[UNLABELLED, *security(client, variant, images)],
            cap_drop=["ALL"],
            init=True,
            auto_remove=True,
        ),
    )
    if files := dict(own or {}) | dict(code or {}):
        client.api.put_archive(container["Id"], "/", archive_of(files).getvalue())
    try:
        client.api.start(container["Id"])
    except APIError as error:
        if not re.search("already allocated|already in use|not available", str(error.explanation)):
            raise
        raise LabError(f"Port {served_on} on 127.0.0.1 is in use.", "Choose another --port.") from None
    if variant.config:
        sealing.seal(client, container["Id"])
    # Followed from the start, since the log goes with the container when a proxy fails.
    stream = client.api.logs(container["Id"], stream=True, follow=True)

    def follow() -> None:
        with suppress(OSError, requests.RequestException):
            for chunk in stream:
                on_output(chunk)

    threading.Thread(target=follow, daemon=True).start()
    return client.member(client.api.inspect_container(container["Id"]), variant.name)


def helper(
    client: Client,
    name: str,
    image: str,
    cpus: Sequence[int],
    tier: str = "generator",
    server: Sequence[str] = (),
    user: str | None = "0",
    binds: Sequence[str] = (),
    network: str | None = None,
    files: dict[str, bytes] | None = None,
    **host_config: Any,
) -> Member:
    """Starts a container that ends with the run. Without a `server` it idles, for commands to run in."""
    script = f'"$@" & exec {shlex.join(UNTIL_RUN_ENDS)}'
    joins = "pid_mode" in host_config
    # A bind with a colon is a folder of the user's. A profiler must be as free as the proxy that it reads.
    if joins or any(":" in bind for bind in binds):
        host_config["security_opt"] = [UNLABELLED, *host_config.get("security_opt", ())]
    container = client.api.create_container(
        image,
        entrypoint=["sh", "-c", script, name, *server] if server else UNTIL_RUN_ENDS,
        user=user,
        labels={PROJECT: "", TRIAL_OF: client.project, TIER: tier},
        host_config=client.api.create_host_config(
            binds=[f"{client.volume_at(str(STATE))}:{STATE}:{'ro' if server else 'rw'}", *binds],
            network_mode=network or client.network,
            cpuset_cpus=format_cpuset(cpus),
            ulimits=[Ulimit(name="nofile", soft=20_000, hard=20_000)],
            cap_drop=["ALL"],
            # In another container's process namespace Docker adds no init, and Podman refuses to be asked.
            init=not joins,
            auto_remove=True,
            **host_config,
        ),
    )
    if files:
        client.api.put_archive(container["Id"], "/", archive_of(files).getvalue())
    client.api.start(container["Id"])
    return client.member(client.api.inspect_container(container["Id"]), name)


def storage_node(
    client: Client, name: str, image: str, cpus: Sequence[int], files: dict[str, bytes]
) -> Member:
    return helper(
        client, name, image, cpus, "storage", ["serve", "storage"], None, ["/srv/node"], files=files
    )
