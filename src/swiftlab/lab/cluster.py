"""The one module that talks to Docker. It touches only containers of the runner's own Compose project."""

import json
import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any

import docker
import requests
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import Ulimit

from swiftlab.base import BadInput, LabError
from swiftlab.cpus import format_cpuset
from swiftlab.inputs.reading import suggest
from swiftlab.lab.state import STATE
from swiftlab.plan import Variant
from swiftlab.saved import Image

PROJECT = "com.docker.compose.project"
SERVICE = "com.docker.compose.service"
TIER = "swiftlab.tier"
TRIAL_OF = "swiftlab.trial-of"
PERIOD_US = 100_000
# The same as the standing proxies have in compose.yaml.
PROXY_SYSCTLS = {"net.ipv4.ip_local_port_range": "10000 65000", "net.ipv4.tcp_tw_reuse": "1"}
LIST_SOFTWARE = """
import json, sys, pkg_resources
found = {package.project_name: package.version for package in pkg_resources.working_set}
print(json.dumps(dict(found, python=" ".join(sys.version.split()))))
"""


@dataclass(frozen=True)
class Member:
    """A running container."""

    id: str
    name: str
    tier: str
    pid: int
    address: str


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        detail = error.explanation if isinstance(error, APIError) else error
        if "no space left" in str(detail).lower():
            raise LabError("Docker's disk is full.", "Free some space.", "disk") from None
        raise LabError(
            f"Docker failed: {detail}", "Check the engine, and start the lab with scripts/up.", "docker"
        ) from None


def _environment(image: dict[str, Any]) -> dict[str, str]:
    return dict(line.split("=", 1) for line in image["Config"]["Env"] or ())


def _overrides_text(variant: Variant) -> str:
    lines = []
    for section, values in variant.settings.items():
        # Swift's parser would read a lone % as a reference to another setting.
        lines += [f"[{section}]", *(f"{key} = {value.replace('%', '%%')}" for key, value in values.items())]
    return "\n".join(lines)


def _installation(executable: str | None) -> list[str]:
    """The mount that shows an executable, with the interpreter and libraries installed beside it."""
    if not executable:
        return []
    folder = PurePath(executable).parent
    folder = folder.parent if folder.name == "bin" else folder
    return [f"{folder}:{folder}:ro"]


class Cluster:
    def __init__(self) -> None:
        self._client = docker.from_env(timeout=60)
        self._api: Any = self._client.api
        own = self._api.inspect_container(socket.gethostname())
        self._project: str = own["Config"]["Labels"][PROJECT]
        self._network: str = next(iter(own["NetworkSettings"]["Networks"]))
        self._prefix = own["Config"]["Image"].removesuffix(":latest").removesuffix("-runner")
        self._swift_image = f"{self._prefix}-swift"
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
        down = [s["Config"]["Labels"][SERVICE] for s in services if s["State"]["Status"] != "running"]
        if down or not services:
            raise LabError(
                f"{down[0] if down else tier} is not running.",
                "Start the lab with scripts/up; `docker compose logs` says why it stopped.",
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

    def execute(
        self, member: Member, command: list[str], environment: dict[str, str] | None = None, wait: bool = True
    ) -> None:
        created = self._api.exec_create(member.id, command, environment=environment)
        self._api.exec_start(created["Id"], detach=not wait)

    def _image(self, name: str, software: dict[str, str]) -> Image:
        details = self._api.inspect_image(name)
        base = _environment(details).get("SWIFTLAB_BASE", name)
        return Image(name=name, id=details["Id"], base=base, software=software)

    def service_image(self, member: Member) -> Image:
        details = self._api.inspect_container(member.id)
        return self._image(details["Config"]["Image"], {}).model_copy(update={"id": details["Image"]})

    def runtime_image(self, variant: Variant) -> Image:
        name = f"{self._swift_image}:{variant.runtime}"
        try:
            settings = _environment(self._api.inspect_image(name))
        except ImageNotFound:
            tags = [tag for image in self._api.images(self._swift_image) for tag in image["RepoTags"]]
            built = [tag.rpartition(":")[2] for tag in tags if tag.startswith(f"{self._swift_image}:")]
            raise BadInput(
                f"variants.{variant.name}.runtime is '{variant.runtime}', but there is no image {name}.",
                suggest(variant.runtime, built),
            ) from None
        command = [settings["PYTHON"], "-W", "ignore", "-c", LIST_SOFTWARE]
        listing = self._client.containers.run(
            name, command, remove=True, network_mode="none", labels={TRIAL_OF: self._project}
        )
        tuning = {key: value for key, value in settings.items() if key.startswith("PYPY_GC")}
        return self._image(name, dict(sorted(json.loads(listing).items())) | tuning)

    def start_proxy(
        self, variant: Variant, image: Image, cpus: Sequence[int], on_output: Callable[[bytes], None]
    ) -> Member:
        """A fresh proxy with the standing proxies' mounts and no published port."""
        mounts = self._services("proxy")[0]["Mounts"]
        container = self._api.create_container(
            image.id,
            ["serve", "proxy"],
            # Compose 2 labels the images that it builds, which would pass this off as one of its services.
            labels={PROJECT: "", TRIAL_OF: self._project, TIER: "proxy", "swiftlab.variant": variant.name},
            environment=variant.environment
            | {
                "SWIFT_WORKERS": str(len(cpus)),
                "SWIFT_OVERRIDES": _overrides_text(variant),
                "SWIFTLAB_END_WITH_RUN": "1",
            },
            host_config=self._api.create_host_config(
                binds=[f"{m.get('Name') or m['Source']}:{m['Destination']}:ro" for m in mounts],
                network_mode=self._network,
                cpuset_cpus=format_cpuset(cpus),
                sysctls=PROXY_SYSCTLS,
                cap_drop=["ALL"],
                init=True,
                auto_remove=True,
            ),
        )
        self._api.start(container["Id"])
        # Followed from the start, since the log goes with the container when a proxy fails.
        stream = self._api.logs(container["Id"], stream=True, follow=True)

        def follow() -> None:
            with suppress(OSError, requests.RequestException):
                for chunk in stream:
                    on_output(chunk)

        threading.Thread(target=follow, daemon=True).start()
        return self._member(self._api.inspect_container(container["Id"]), variant.name)

    def ssbench_image(self, own: str | None) -> Image:
        """The user's own ssbench-master runs on the CPython image, which has a Python 2.7 to offer."""
        name = f"{self._swift_image}:cpython" if own else f"{self._prefix}-ssbench"
        try:
            self._api.inspect_image(name)
            output = self._client.containers.run(
                name,
                ["sh", "-c", '"$0" --help 2>&1 || true', own or "ssbench-master"],
                user="0",
                volumes=_installation(own),
                remove=True,
                network_mode="none",
                labels={TRIAL_OF: self._project},
            ).decode(errors="replace")
        except ImageNotFound:
            raise LabError(
                f"There is no image {name}, and so no upstream ssbench.",
                "`scripts/swiftlab run --driver ssbench` builds it. Or name your own with --ssbench-master.",
            ) from None
        if not (version := re.search(r"\(ssbench\) version (\S+)", output)):
            raise LabError(
                f"{own or name} does not run as upstream ssbench in a container: {output.strip()[-300:]}",
                "Install it with its own Python 2.7 in one folder, which is all that the container sees.",
            )
        return self._image(name, {"ssbench": version[1]})

    def start_ssbench(self, name: str, image: Image, own: str | None, cpus: Sequence[int]) -> Member:
        """An idle container for ssbench to run in, which ends when the runner lets go of the run lock."""
        state = next(m for m in self._services("proxy")[0]["Mounts"] if m["Destination"] == str(STATE))
        container = self._api.create_container(
            image.id,
            ["flock", "--shared", str(STATE / "run.lock"), "true"],
            user="0",
            labels={PROJECT: "", TRIAL_OF: self._project, TIER: "generator"},
            host_config=self._api.create_host_config(
                binds=[f"{state['Name']}:{STATE}", *_installation(own)],
                network_mode=self._network,
                cpuset_cpus=format_cpuset(cpus),
                ulimits=[Ulimit(name="nofile", soft=20_000, hard=20_000)],
                cap_drop=["ALL"],
                # The installation belongs to the user.
                cap_add=["DAC_OVERRIDE"],
                init=True,
                auto_remove=True,
            ),
        )
        self._api.start(container["Id"])
        return self._member(self._api.inspect_container(container["Id"]), name)

    def tidy(self) -> None:
        """Removes a trial's containers and lifts quotas. Only for the holder of the run lock."""
        for details in self._labelled(f"{TRIAL_OF}={self._project}"):
            # Either call fails if the container is already removing itself.
            with suppress(APIError):
                if details["State"]["Paused"]:
                    self._api.unpause(details["Id"])
            with suppress(APIError):
                self._api.remove_container(details["Id"], force=True)
            with suppress(APIError):
                self._api.wait(details["Id"], timeout=30, condition="removed")
        for details in self._labelled(f"{PROJECT}={self._project}", TIER):
            if (details["HostConfig"]["CpuQuota"] or 0) > 0:
                with suppress(NotFound):
                    self.limit(self._member(details), None)
