"""Removes from one host what the lab has made there, which it knows by its labels and its repository."""

from contextlib import suppress

from docker.errors import APIError, NotFound
from docker.types import Mount

from swiftlab.backend.docker.client import TIER, TRIAL_OF, UNLABELLED, Details
from swiftlab.backend.swarm.engines import Engine
from swiftlab.backend.swarm.services import DISKS, RIG, wait_for
from swiftlab.backend.swarm.shipping import tags_on
from swiftlab.inputs.hosts import RigFile
from swiftlab.model.errors import LabError


def containers(engine: Engine, file: RigFile) -> list[Details]:
    with engine.errors():
        filters = ({"label": f"{label}={file.project}"} for label in (RIG, TRIAL_OF))
        return [own for wanted in filters for own in engine.api.containers(all=True, filters=wanted)]


def is_in_use(engine: Engine, file: RigFile) -> bool:
    """Whether a command's agent is at work there."""
    return any(
        own["Labels"].get(TIER) == "agent" and own["State"] == "running" for own in containers(engine, file)
    )


def _empty_disks(engine: Engine, file: RigFile, image: str) -> None:
    api, disks = engine.api, engine.machine.disks
    mounts = [Mount(f"{DISKS}/{at}", disk, "bind") for at, disk in enumerate(disks)]
    command = [
        "rm",
        "-rf",
        "--one-file-system",
        *(f"{DISKS}/{at}/{file.project}" for at in range(len(disks))),
    ]
    settings = api.create_host_config(mounts=mounts, network_mode="none", security_opt=[UNLABELLED])
    container = api.create_container(
        image, entrypoint=command, user="0", labels={RIG: file.project}, host_config=settings
    )
    try:
        api.start(container)
        if api.wait(container)["StatusCode"]:
            raise LabError(f"The folder {file.project} cannot be removed from a disk.", "Remove it by hand.")
    finally:
        api.remove_container(container, v=True, force=True)


def clear(engine: Engine, file: RigFile) -> None:
    def are_gone() -> bool:
        for container in (found := containers(engine, file)):
            # Swarm, or the container itself, may be removing it already.
            with engine.errors(), suppress(APIError):
                engine.api.remove_container(container["Id"], v=True, force=True)
        return not found

    wait_for(are_gone)
    tags = tags_on(engine, file.project)
    with engine.errors():
        if tags and engine.machine.disks:
            _empty_disks(engine, file, tags[0])
        for volume in engine.api.volumes({"label": f"{RIG}={file.project}"})["Volumes"] or ():
            engine.api.remove_volume(volume["Name"])
        for tag in tags:
            with suppress(NotFound):
                # Without its parents, which only an engine that has built the image has.
                engine.api.remove_image(tag, noprune=True)
