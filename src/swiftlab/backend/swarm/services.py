"""What stands on the swarm between runs: the lab's network, and a storage service on each storage host."""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import (
    ConfigReference,
    ContainerSpec,
    EndpointSpec,
    IPAMConfig,
    IPAMPool,
    Mount,
    Placement,
    RestartPolicy,
    TaskTemplate,
)

from swiftlab.backend.docker import launch
from swiftlab.backend.docker.client import PROJECT, SERVICE, TIER, Details
from swiftlab.backend.docker.state import STATE
from swiftlab.backend.swarm.engines import Engine
from swiftlab.inputs.hosts import RigFile
from swiftlab.model.errors import LabError, typed

# Everything that the lab makes on a swarm or on its nodes has this label, or that of a trial.
RIG = "swiftlab.rig"
RECIPE = "swiftlab.recipe"
HOST = "swiftlab.host"
# Where a storage node sees its own folder on each of the user's disks.
DISKS = "/srv/disks"
POLL_S = 0.3
PATIENCE_S = 90
SECOND_NS = 10**9


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def wait_for(is_done: Callable[[], object], patience_s: float = PATIENCE_S) -> bool:
    deadline = time.monotonic() + patience_s
    while not (done := is_done()) and time.monotonic() < deadline:
        time.sleep(POLL_S)
    return bool(done)


def volume(file: RigFile, name: str, target: str, read_only: bool = False) -> Mount:
    return Mount(target, f"{file.project}-{name}", read_only=read_only, labels={RIG: file.project})


class Services:
    """Works through a manager, whose errors the caller explains."""

    def __init__(self, file: RigFile, manager: Engine) -> None:
        self._file, self._api = file, manager.api
        self._labels, self._ours = {RIG: file.project}, {"label": f"{RIG}={file.project}"}
        self.network = file.project if file.keys.network == "overlay" else "host"

    def networks(self) -> list[Details]:
        return list(self._api.networks(filters=self._ours))

    def ensure_network(self) -> None:
        subnet, known = str(self._file.keys.subnet or ""), self.networks()
        if known and subnet and known[0]["IPAM"]["Config"][0]["Subnet"] != subnet:
            raise LabError(
                f"{self._file.path}: 'subnet' has changed since the rig came up.",
                f"Run `{typed()} rig down` first.",
            )
        if self.network != "host" and not known:
            # An internal network has no gateway, so nothing outside it can reach the well-known password.
            ipam = IPAMConfig(pool_configs=[IPAMPool(subnet)]) if subnet else None
            options = {"internal": True, "attachable": True, "check_duplicate": True, "ipam": ipam}
            self._api.create_network(self.network, "overlay", labels=self._labels, **options)

    def standing(self) -> dict[str, Details]:
        """By host."""
        return {own["Spec"]["Labels"][HOST]: own for own in self._api.services(filters=self._ours)}

    def _configs(self, files: Mapping[str, bytes]) -> list[ConfigReference]:
        known = {own["Spec"]["Name"]: own["ID"] for own in self._api.configs(filters=self._ours)}
        found = []
        for path, data in files.items():
            name = f"{self._file.project}-{_digest((path, data))}"
            identity = known.get(name) or self._api.create_config(name, data, self._labels)["ID"]
            found.append(ConfigReference(identity, name, f"/{path}"))
        return found

    def _template(self, number: int, engine: Engine, image: str, configs: list[ConfigReference]) -> Any:
        file = self._file
        mounts = [volume(file, "state", str(STATE), read_only=True), volume(file, "data", "/srv/node")]
        for at, disk in enumerate(engine.machine.disks):
            mounts.append(Mount(f"{DISKS}/{at}", f"{disk}/{file.project}", "bind"))
        container = ContainerSpec(
            # Swarm asks no registry for an image that is named by its id.
            image,
            args=["serve", "storage"],
            env={"SWIFT_OVERRIDES": f"[DEFAULT]\nbind_ip = {engine.address}"}
            if self.network == "host"
            else {},
            labels=self._labels | {PROJECT: file.project, SERVICE: f"storage{number}", TIER: "storage"},
            mounts=mounts,
            configs=configs,
            init=True,
            cap_drop=["ALL"],
            stop_grace_period=5 * SECOND_NS,
        )
        # A restart hides no crash, since a trial watches the very processes that it began with.
        return TaskTemplate(
            container,
            restart_policy=RestartPolicy("any", 3 * SECOND_NS),
            placement=Placement(constraints=[f"node.id=={engine.info['Swarm']['NodeID']}"]),
            networks=[self.network],
        )

    def update(self, images: Mapping[str, str], engines: list[Engine], workers: int) -> dict[str, Any]:
        """Removes each service that is not as it should be. Returns what `create` needs for those missing."""
        configs, standing, missing = self._configs(launch.own_files({}, None)), self.standing(), {}
        for number, engine in enumerate(engines, 1):
            template = self._template(number, engine, images[engine.name], configs)
            labels = self._labels | {HOST: engine.name, RECIPE: _digest((template, workers))}
            if standing.get(engine.name, {}).get("Spec", {}).get("Labels") == labels:
                del standing[engine.name]
            else:
                name = f"{self._file.project}-storage{number}"
                missing[engine.name] = {"task_template": template, "name": name, "labels": labels}
        for service in standing.values():
            self._api.remove_service(service["ID"])
        return missing

    def create(self, service: dict[str, Any]) -> None:
        # A virtual address would need IPVS, and put a balancer into every request.
        self._api.create_service(**service, endpoint_spec=EndpointSpec("dnsrr"))

    def states(self) -> dict[str, str]:
        """By host, in Swarm's words: what has become of its service's latest task, and any last error."""
        found = {}
        for host, service in self.standing().items():
            tasks = sorted(self._api.tasks({"service": service["ID"]}), key=lambda task: task["CreatedAt"])
            state = tasks[-1]["Status"]["State"] if tasks else "new"
            errors = [task["Status"]["Err"] for task in tasks if task["Status"].get("Err")]
            found[host] = f"{state} ({errors[-1]})" if errors and state != "running" else state
        return found

    def remove_services(self) -> None:
        for service in self.standing().values():
            self._api.remove_service(service["ID"])

    def remove_rest(self) -> None:
        """Swarm takes a while to notice that the network's last members have gone."""

        def is_gone() -> bool:
            for network in (found := self.networks()):
                with suppress(APIError):
                    self._api.remove_network(network["Id"])
            return not found

        for config in self._api.configs(filters=self._ours):
            with suppress(NotFound):
                self._api.remove_config(config["ID"])
        if not wait_for(is_gone, 30):
            raise LabError(
                f"The network {self._file.project} is still in use.",
                "Remove your own containers from it, or bring back a host that is down, and try again.",
            )
