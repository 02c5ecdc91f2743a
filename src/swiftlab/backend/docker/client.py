"""The connection to the Docker engine: the lab's own Compose project, and its images."""

import os
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

import docker
import requests
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig

from swiftlab.backend import Member
from swiftlab.model.errors import LabError

PROJECT = "com.docker.compose.project"
SERVICE = "com.docker.compose.service"
TIER = "swiftlab.tier"
TRIAL_OF = "swiftlab.trial-of"
SERVED_BY = "swiftlab.served-by"
VARIANT = "swiftlab.variant"
# SELinux would deny a container the user's folders, and relabelling would change them for good.
UNLABELLED = "label=disable"
Details = dict[str, Any]
Class = TypeVar("Class", bound=type)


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


def _failure(event: Details) -> str:
    """The error in one event of a build or a pull, if any. API 1.48 deprecates the key `error`."""
    return str((event.get("errorDetail") or {}).get("message") or event.get("error") or "")


def explained(cls: Class) -> Class:
    """Makes a class's public methods raise the lab's own errors in place of Docker's."""
    for name, method in vars(cls).items():
        if callable(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, engine_errors()(method))
    return cls


@explained
class Client:
    """Finds and changes only containers of the runner's own Compose project."""

    def __init__(self) -> None:
        self._client = docker.from_env(timeout=60)
        self.api: Any = self._client.api
        own = self.api.inspect_container(os.environ.get("SWIFTLAB_RUNNER") or socket.gethostname())
        self.project: str = own["Config"]["Labels"][PROJECT]
        self.on_host_network: bool = own["HostConfig"]["NetworkMode"] == "host"
        self.network: str = next(iter(self._inside(own)["NetworkSettings"]["Networks"]))
        self.image_prefix: str = own["Config"]["Image"].removesuffix(":latest").removesuffix("-runner")
        self.runner, self._mounts = self.member(own), own["Mounts"]

    def _inside(self, own: Details) -> Details:
        """A container that is on the lab's network."""
        return next(iter(self.services("storage")), own) if self.on_host_network else own

    def volume_at(self, path: str) -> str:
        """The name of the volume that the runner has at that path."""
        return str(next(mount["Name"] for mount in self._mounts if mount["Destination"] == path))

    def member(self, details: Details, name: str | None = None) -> Member:
        labels, network = (
            details["Config"]["Labels"],
            details["NetworkSettings"]["Networks"].get(self.network, {}),
        )
        return Member(details["Id"], name or labels[SERVICE], labels[TIER], network.get("IPAddress", ""))

    def labelled(self, *labels: str) -> list[Details]:
        found = []
        for container in self.api.containers(all=True, filters={"label": list(labels)}):
            with suppress(NotFound):
                found.append(self.api.inspect_container(container["Id"]))
        return found

    def services(self, tier: str) -> list[Details]:
        found = self.labelled(f"{PROJECT}={self.project}", f"{TIER}={tier}")
        return sorted(found, key=lambda details: details["Config"]["Labels"][SERVICE])

    def remove(self, *container_ids: str) -> None:
        """All at once, since each removal is mostly a wait."""
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self._remove, container_ids))

    def _remove(self, container_id: str) -> None:
        # It may be removing itself already.
        with suppress(APIError):
            self.api.remove_container(container_id, v=True, force=True)
        with suppress(APIError):
            self.api.wait(container_id, timeout=30, condition="removed")

    def stop_serving(self, name: str) -> bool:
        """Returns whether a proxy of that variant was being served."""
        found = self.labelled(f"{SERVED_BY}={self.project}", f"{VARIANT}={name}")
        for details in found:
            self.remove(details["Id"])
        return bool(found)

    def published_port(self, member: Member, port: int = 8080) -> int:
        return int(self.api.port(member.id, port)[0]["HostPort"])

    def read_path(self, image: str, path: str) -> bytes:
        """Returns a file or a folder of an image, as a tar file."""
        container = self.api.create_container(image, ["true"], labels={PROJECT: "", TRIAL_OF: self.project})
        try:
            return b"".join(self.api.get_archive(container["Id"], path)[0])
        finally:
            self.remove(container["Id"])

    def inspect_image(self, name: str) -> dict[str, Any] | None:
        try:
            return dict(self.api.inspect_image(name))
        except NotFound:
            return None

    def image_tags(self, repository: str) -> list[str]:
        tags = (tag for image in self.api.images(repository) for tag in image.get("RepoTags") or ())
        return [tag.rpartition(":")[2] for tag in tags if tag.startswith(f"{repository}:")]

    def image_of(self, member: Member) -> tuple[str, str]:
        """Returns the image's name, and the id that the name had when the container started."""
        details = self.api.inspect_container(member.id)
        return details["Config"]["Image"], details["Image"]

    def build(
        self, context: IO[bytes], name: str, arguments: dict[str, str], labels: dict[str, str]
    ) -> str | None:
        """Builds an image from a tar file, and returns the log if that fails."""
        events = list(
            self.api.build(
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
        log = "".join(event.get("stream") or _failure(event) for event in events)
        return log if any(map(_failure, events)) else None

    def pull(self, name: str) -> str | None:
        """Pulls an image, and returns the reason if that fails."""
        try:
            events = list(self.api.pull(name, stream=True, decode=True))
        except APIError as error:
            return str(error.explanation)
        return next(filter(None, map(_failure, events)), None)

    def tag(self, name: str, repository: str, tag: str) -> None:
        self.api.tag(name, repository, tag, force=True)

    def drop_image(self, image_id: str) -> None:
        """Removes an image, unless it is in use or has a name, as when two refs had the same files."""
        with suppress(APIError):
            if not self.api.inspect_image(image_id)["RepoTags"]:
                self.api.remove_image(image_id)

    def run_once(self, image: str, command: list[str], **options: Any) -> str:
        """Runs a command in a container of its own, and returns what it printed."""
        # Docker's library returns no output under most other log drivers, and the engine may default to one.
        options |= {
            "log_config": LogConfig(type="json-file"),
            "labels": {PROJECT: "", TRIAL_OF: self.project},
        }
        run: Any = self._client.containers.run
        output: bytes = run(image, command, remove=True, **{"network_mode": "none"} | options)
        return output.decode(errors="replace")
