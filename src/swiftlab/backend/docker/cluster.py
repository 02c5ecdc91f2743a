"""The one module that talks to Docker. It touches only containers of the runner's own Compose project."""

import os
import re
import shlex
import socket
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

import docker
import requests
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import Ulimit

from swiftlab.backend.docker.state import STATE
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Variant
from swiftlab.model.saved import Image

PROJECT = "com.docker.compose.project"
SERVICE = "com.docker.compose.service"
TIER = "swiftlab.tier"
TRIAL_OF = "swiftlab.trial-of"
SERVED_BY = "swiftlab.served-by"
VARIANT = "swiftlab.variant"
PERIOD_US = 100_000
# Returns when the runner lets go of the run lock, however it ends.
UNTIL_RUN_ENDS = ["flock", "--shared", str(STATE / "run.lock"), "true"]
# The same as the standing proxies have in compose.yaml.
PROXY_SYSCTLS = {"net.ipv4.ip_local_port_range": "10000 65000", "net.ipv4.tcp_tw_reuse": "1"}


@dataclass(frozen=True)
class Member:
    """A running container."""

    id: str
    name: str
    tier: str
    pid: int
    address: str


@dataclass(frozen=True)
class Output:
    status: int
    out: str
    errors: str


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        detail = error.explanation if isinstance(error, APIError) else error
        if "no space left" in str(detail).lower():
            raise LabError("Docker's disk is full.", "Free some space.", "disk") from None
        raise LabError(
            f"Docker failed: {detail}", "Check the engine, and run the command again.", "docker"
        ) from None


def paused_error(name: str, container_id: str) -> LabError:
    return LabError(
        f"{name} is paused, so it answers no requests.",
        f"Let it go on with `docker unpause {container_id[:12]}`, and run the command again.",
        "paused",
    )


def _overrides_text(variant: Variant) -> str:
    lines = []
    for section, values in variant.settings.items():
        lines.append(f"[{section}]")
        for key, value in values.items():
            # Swift reads "%(" as a reference to another setting, and unescapes only a value that has one.
            lines.append(f"{key} = {value.replace('%', '%%') if '%(' in value else value}")
    return "\n".join(lines)


class Cluster:
    def __init__(self) -> None:
        self._client = docker.from_env(timeout=60)
        self._api: Any = self._client.api
        own = self._api.inspect_container(os.environ.get("SWIFTLAB_RUNNER") or socket.gethostname())
        self._project: str = own["Config"]["Labels"][PROJECT]
        self.on_host_network: bool = own["HostConfig"]["NetworkMode"] == "host"
        inside = next(iter(self._services("storage")), own) if self.on_host_network else own
        self._network: str = next(iter(inside["NetworkSettings"]["Networks"]))
        self.image_prefix: str = own["Config"]["Image"].removesuffix(":latest").removesuffix("-runner")
        self.runner = self._member(own)

    def _member(self, details: dict[str, Any], name: str | None = None) -> Member:
        labels = details["Config"]["Labels"]
        network = details["NetworkSettings"]["Networks"].get(self._network, {})
        address = network.get("IPAddress", "")
        return Member(details["Id"], name or labels[SERVICE], labels[TIER], details["State"]["Pid"], address)

    def _labelled(self, *labels: str) -> list[dict[str, Any]]:
        found = []
        for container in self._api.containers(all=True, filters={"label": list(labels)}):
            with suppress(NotFound):
                found.append(self._api.inspect_container(container["Id"]))
        return found

    def _services(self, tier: str) -> list[dict[str, Any]]:
        found = self._labelled(f"{PROJECT}={self._project}", f"{TIER}={tier}")
        return sorted(found, key=lambda details: details["Config"]["Labels"][SERVICE])

    def members(self, tier: str) -> list[Member]:
        """The Compose services of a tier, all of which must be running."""
        services = self._services(tier)
        if paused := next((s for s in services if s["State"]["Paused"]), None):
            raise paused_error(paused["Config"]["Labels"][SERVICE], paused["Id"])
        down = [s["Config"]["Labels"][SERVICE] for s in services if s["State"]["Status"] != "running"]
        if down or not services:
            raise LabError(
                f"{down[0] if down else tier} is not running.",
                f"`{typed()} logs` says why it stopped. `{typed()} run` starts what it needs.",
                "crash",
            )
        return [self._member(details) for details in services]

    def restart_outdated_proxies(self) -> None:
        """A standing proxy older than memcached holds dead connections, and would lock itself out."""

        def started(details: dict[str, Any]) -> datetime:
            return datetime.fromisoformat(details["State"]["StartedAt"])

        newest = max(map(started, self._services("memcached")))
        for details in self._services("proxy"):
            if started(details) < newest:
                self._api.restart(details["Id"], timeout=5)

    def engine(self) -> dict[str, Any]:
        return dict(self._api.info())

    def pin(self, member: Member, cpus: Sequence[int]) -> None:
        self._api.update_container(member.id, cpuset_cpus=format_cpuset(cpus))

    def limit(self, member: Member, cores: float | None) -> None:
        quota = max(1000, round(cores * PERIOD_US)) if cores else -1
        self._api.update_container(member.id, cpu_period=PERIOD_US, cpu_quota=quota)

    def set_paused(self, member: Member, paused: bool) -> None:
        (self._api.pause if paused else self._api.unpause)(member.id)

    def begin(self, member: Member, command: list[str], environment: dict[str, str]) -> None:
        self._api.exec_start(self._api.exec_create(member.id, command, environment=environment), detach=True)

    def execute(
        self, member: Member, command: list[str], environment: dict[str, str] | None = None
    ) -> Output:
        created = self._api.exec_create(member.id, command, environment=environment)
        out, errors = (part or b"" for part in self._api.exec_start(created, demux=True))
        status = self._api.exec_inspect(created)["ExitCode"]
        return Output(status, out.decode(errors="replace"), errors.decode(errors="replace"))

    def put(self, member: Member, folder: str, archive: bytes) -> None:
        self._api.put_archive(member.id, folder, archive)

    def read_path(self, image: str, path: str) -> bytes:
        """As a tar file."""
        container = self._api.create_container(image, ["true"], labels={PROJECT: "", TRIAL_OF: self._project})
        try:
            return b"".join(self._api.get_archive(container["Id"], path)[0])
        finally:
            self.remove(container["Id"])

    def inspect_image(self, name: str) -> dict[str, Any] | None:
        try:
            return dict(self._api.inspect_image(name))
        except ImageNotFound:
            return None

    def image_tags(self, repository: str) -> list[str]:
        tags = (tag for image in self._api.images(repository) for tag in image["RepoTags"])
        return [tag.rpartition(":")[2] for tag in tags if tag.startswith(f"{repository}:")]

    def image_of(self, member: Member) -> tuple[str, str]:
        """Its name, and the id that the name had when the container started."""
        details = self._api.inspect_container(member.id)
        return details["Config"]["Image"], details["Image"]

    def build(
        self, context: IO[bytes], name: str, arguments: dict[str, str], labels: dict[str, str]
    ) -> str | None:
        """From a tar file. Returns the log if the build fails."""
        events = list(
            self._api.build(
                fileobj=context,
                custom_context=True,
                tag=name,
                buildargs=arguments,
                labels=labels,
                forcerm=True,
                rm=True,
                decode=True,
            )
        )
        log = "".join(event.get("stream") or event.get("error") or "" for event in events)
        return log if any("error" in event for event in events) else None

    def pull(self, name: str) -> str | None:
        """Returns the reason if it fails."""
        try:
            events = list(self._api.pull(name, stream=True, decode=True))
        except APIError as error:
            return str(error.explanation)
        return next((event["error"] for event in events if "error" in event), None)

    def tag(self, name: str, repository: str, tag: str) -> None:
        self._api.tag(name, repository, tag, force=True)

    def drop_image(self, image_id: str) -> None:
        """Unless something still uses it."""
        with suppress(APIError):
            self._api.remove_image(image_id)

    def run_once(self, image: str, command: list[str], **options: Any) -> str:
        labels = {TRIAL_OF: self._project}
        run: Any = self._client.containers.run
        output: bytes = run(image, command, remove=True, network_mode="none", labels=labels, **options)
        return output.decode(errors="replace")

    def start_proxy(
        self,
        variant: Variant,
        image: Image,
        cpus: Sequence[int],
        on_output: Callable[[bytes], None],
        served_on: int | None = None,
        launcher: Sequence[str] = (),
        security: Sequence[str] = (),
    ) -> Member:
        """A fresh proxy with the standing proxies' mounts.

        It ends with the run. One that is `served_on` a loopback port, or on any for 0, ends with the lab.
        """
        mounts, served = self._services("proxy")[0]["Mounts"], served_on is not None
        owner, end = (SERVED_BY, "SWIFTLAB_END_WITH_LAB") if served else (TRIAL_OF, "SWIFTLAB_END_WITH_RUN")
        container = self._api.create_container(
            image.id,
            [*launcher, "serve", "proxy"],
            # Compose 2 labels the images that it builds, which would pass this off as one of its services.
            labels={PROJECT: "", owner: self._project, TIER: "proxy", VARIANT: variant.name},
            ports=[8080] if served else None,
            environment=variant.environment
            | {
                "SWIFT_WORKERS": str(len(cpus)),
                "SWIFT_OVERRIDES": _overrides_text(variant),
                end: "1",
            },
            host_config=self._api.create_host_config(
                binds=[f"{m.get('Name') or m['Source']}:{m['Destination']}:ro" for m in mounts],
                network_mode=self._network,
                cpuset_cpus=format_cpuset(cpus),
                sysctls=PROXY_SYSCTLS,
                port_bindings={8080: ("127.0.0.1", served_on or None)} if served else None,
                security_opt=list(security),
                cap_drop=["ALL"],
                init=True,
                auto_remove=True,
            ),
        )
        try:
            self._api.start(container["Id"])
        except APIError as error:
            if not re.search("already allocated|already in use|not available", str(error.explanation)):
                raise
            raise LabError(f"Port {served_on} on 127.0.0.1 is in use.", "Choose another --port.") from None
        # Followed from the start, since the log goes with the container when a proxy fails.
        stream = self._api.logs(container["Id"], stream=True, follow=True)

        def follow() -> None:
            with suppress(OSError, requests.RequestException):
                for chunk in stream:
                    on_output(chunk)

        threading.Thread(target=follow, daemon=True).start()
        return self._member(self._api.inspect_container(container["Id"]), variant.name)

    def published_port(self, member: Member, port: int = 8080) -> int:
        return int(self._api.port(member.id, port)[0]["HostPort"])

    def stop_serving(self, name: str) -> bool:
        """Returns whether a proxy of that variant was being served."""
        found = self._labelled(f"{SERVED_BY}={self._project}", f"{VARIANT}={name}")
        for details in found:
            self.remove(details["Id"])
        return bool(found)

    def start_helper(
        self,
        name: str,
        image: str,
        cpus: Sequence[int],
        tier: str = "generator",
        server: Sequence[str] = (),
        user: str | None = "0",
        binds: Sequence[str] = (),
        network: str | None = None,
        **host_config: Any,
    ) -> Member:
        """A container that ends with the run. Without a `server` it idles, for commands to run in."""
        state = next(m for m in self._services("proxy")[0]["Mounts"] if m["Destination"] == str(STATE))
        script = f'"$@" & exec {shlex.join(UNTIL_RUN_ENDS)}'
        container = self._api.create_container(
            image,
            entrypoint=["sh", "-c", script, name, *server] if server else UNTIL_RUN_ENDS,
            user=user,
            labels={PROJECT: "", TRIAL_OF: self._project, TIER: tier},
            host_config=self._api.create_host_config(
                binds=[f"{state['Name']}:{STATE}:{'ro' if server else 'rw'}", *binds],
                network_mode=network or self._network,
                cpuset_cpus=format_cpuset(cpus),
                ulimits=[Ulimit(name="nofile", soft=20_000, hard=20_000)],
                cap_drop=["ALL"],
                init=True,
                auto_remove=True,
                **host_config,
            ),
        )
        self._api.start(container["Id"])
        return self._member(self._api.inspect_container(container["Id"]), name)

    def start_memcached(self, name: str, cpus: Sequence[int]) -> Member:
        """One more like the standing one."""
        standing = self._services("memcached")[0]
        return self.start_helper(name, standing["Image"], cpus, "memcached", standing["Config"]["Cmd"], None)

    def remove(self, container_id: str) -> None:
        # It may be removing itself already.
        with suppress(APIError):
            self._api.remove_container(container_id, v=True, force=True)
        with suppress(APIError):
            self._api.wait(container_id, timeout=30, condition="removed")

    def tidy(self, keep: Container[str] = ()) -> None:
        """Removes a trial's containers and lifts quotas. Only for the holder of the run lock."""
        for details in self._labelled(f"{TRIAL_OF}={self._project}"):
            if details["Id"] in keep:
                continue
            # This fails if the container is already removing itself.
            with suppress(APIError):
                if details["State"]["Paused"]:
                    self._api.unpause(details["Id"])
            self.remove(details["Id"])
        self.lift_quotas()

    def lift_quotas(self) -> None:
        for details in self._labelled(f"{PROJECT}={self._project}", TIER):
            if (details["HostConfig"]["CpuQuota"] or 0) > 0:
                with suppress(NotFound):
                    self.limit(self._member(details), None)
