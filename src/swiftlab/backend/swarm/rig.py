"""Gives a command its back end on a rig, with the images that a plan needs on the hosts that need them."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager

from swiftlab.backend.docker.client import Client
from swiftlab.backend.docker.images import Images
from swiftlab.backend.docker.state import STATE
from swiftlab.backend.swarm import standing
from swiftlab.backend.swarm.backend import SwarmBackend
from swiftlab.backend.swarm.engines import Engine, Swarm, at_once
from swiftlab.backend.swarm.shipping import Shipping
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.hosts import Role
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Image


class _Supply:
    def __init__(self, swarm: Swarm, client: Client, say: standing.Say) -> None:
        self._swarm, self._client = swarm, client
        self.shipping = Shipping(client, swarm.file.project, say)
        self.id_on = self.shipping.id_on

    def engines(self, *roles: Role) -> list[Engine]:
        return [engine for engine in self._swarm.engines if set(roles) & set(engine.machine.roles)]

    def send_standing(self, tier: Role) -> tuple[str, str]:
        name = standing.image_name(self._client, tier)
        return name, self.shipping.send(name, self.engines(tier))

    def provide(self, plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> dict[str, Image]:
        def service(tier: str) -> tuple[str, str]:
            return self.send_standing("storage" if tier == "storage" else "memcached")

        images = Images(self._client, service, say).of(plan, {*roles, "memcached"})
        with_keystone = {own.role for cell in plan.cells for own in cell.variants if own.keystone}
        for role, image in images.items():
            if role not in ("storage", "memcached", "runner"):
                hosts = self.engines("proxy", "memcached") if role in with_keystone else self.engines("proxy")
                self.shipping.send(image.id, hosts, image.name)
        return images


@contextmanager
def claim(
    swarm: Swarm, cpus: CpuPlan, client: Client, say: standing.Say, storage: bool
) -> Iterator[SwarmBackend]:
    """Brings up what is missing, which includes the storage nodes if `storage` is wanted."""
    supply = _Supply(swarm, client, say)
    with ExitStack() as stack:
        links = standing.start_agents(swarm, client, supply.shipping, stack)
        at_once(supply.shipping.drop_outdated, swarm.engines)
        backend = SwarmBackend(cpus, links, supply, STATE)
        if storage:
            _, image = supply.send_standing("storage")
            own = {link.name: supply.id_on(link.name, image) for link in backend.links("storage")}
            standing.start_storage(swarm, backend.links("storage"), own, cpus.storage_workers, say)
        say("Measuring the links")
        backend.measure_links()
        yield backend
