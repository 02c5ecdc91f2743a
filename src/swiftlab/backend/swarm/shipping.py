"""Copies images from this machine to a rig's hosts, with no registry, and checks that they arrive whole."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from docker.errors import APIError, NotFound

from swiftlab.backend.docker.client import Client, Details, engine_errors
from swiftlab.backend.docker.doctor import MACHINES
from swiftlab.backend.swarm.engines import Engine, at_once
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST, listed

# More would only share this machine's link.
MOST_AT_ONCE = 4
BLOCK_BYTES = 2**20


def content(image: Details) -> object:
    """What makes two images the same. An id will not do, since Docker's two image stores differ in theirs."""
    settings = [image["Config"].get(key) or None for key in ("Env", "Entrypoint", "Cmd", "User")]
    return image["RootFS"]["Layers"], image["Architecture"], settings


class Shipping:
    """On a host, each image has one tag in the rig's own repository, which is its id on this machine."""

    def __init__(self, home: Client, repository: str, say: Callable[[str], None]) -> None:
        self._home, self._repository, self._say = home, repository, say
        self._ids: dict[tuple[str, str], str] = {}

    def id_on(self, host: str, image_id: str) -> str:
        """What an image that has been sent is known by there. Others stay as they are."""
        return self._ids.get((host, image_id), image_id)

    def _tag(self, image: Details) -> str:
        return str(image["Id"]).rpartition(":")[2]

    def _is_there(self, image: Details, engine: Engine) -> bool:
        with engine.errors(), suppress(NotFound):
            found = engine.api.inspect_image(f"{self._repository}:{self._tag(image)}")
            if content(found) == content(image):
                self._ids[engine.name, image["Id"]] = found["Id"]
                return True
        return False

    def _load(self, image: Details, archive: Path, engine: Engine) -> None:
        with engine.errors(), archive.open("rb") as file:
            events = list(engine.api.load_image(iter(partial(file.read, BLOCK_BYTES), b"")))
            if failure := next((event["errorDetail"] for event in events if "errorDetail" in event), None):
                raise APIError("", explanation=failure.get("message"))
            loaded = "".join(event.get("stream", "") for event in events).split()[-1]
            engine.api.tag(loaded, self._repository, self._tag(image), force=True)
        if not self._is_there(image, engine):
            raise LabError(
                f"The host '{engine.name}' has loaded an image that differs from the one that was sent.",
                "Check its disk, and run the command again.",
                LOST_HOST,
            )

    def send(self, name: str, engines: Sequence[Engine], title: str = "") -> str:
        """Returns the image's id on this machine."""
        if not (image := self._home.inspect_image(name)):
            raise LabError(f"There is no image {title or name}.", "Run the command again, which builds it.")
        for engine in engines:
            if (own := engine.info["Architecture"]) != MACHINES.get(image["Architecture"], own):
                raise LabError(
                    f"The host '{engine.name}' is {own}, and the images are for {image['Architecture']}.",
                    "Run the command on a machine of the hosts' kind, such as one of them.",
                )
        present = at_once(partial(self._is_there, image), engines)
        if lacking := [engine for engine, has in zip(engines, present, strict=True) if not has]:
            self._say(f"Sending {title or name} to {listed([engine.name for engine in lacking])}")
            with tempfile.NamedTemporaryFile() as file:
                with engine_errors():
                    # By id, so that the archive carries no name that could replace one of the host's.
                    file.writelines(self._home.api.get_image(image["Id"]))
                file.flush()
                at_once(partial(self._load, image, Path(file.name)), lacking, MOST_AT_ONCE)
        return str(image["Id"])

    def drop_outdated(self, engine: Engine) -> None:
        """Removes those that this machine has since replaced, or every gate would leave one behind."""
        for tag in tags_on(engine, self._repository):
            if not self._home.inspect_image(tag.rpartition(":")[2]):
                with engine.errors(), suppress(APIError):
                    engine.api.remove_image(tag)


def tags_on(engine: Engine, repository: str) -> list[str]:
    with engine.errors():
        tags = (tag for image in engine.api.images(repository) for tag in image.get("RepoTags") or ())
        return [tag for tag in tags if tag.startswith(f"{repository}:")]
