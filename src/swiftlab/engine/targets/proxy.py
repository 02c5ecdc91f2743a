"""A proxy that the lab starts, limits and watches."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from swiftlab.backend import Member, Probe
from swiftlab.backend.account import PREFIX, auth_url, keystone_url
from swiftlab.engine.starting import await_health, await_workers
from swiftlab.engine.targets.target import Servers, Target
from swiftlab.load.driver import Route
from swiftlab.model.cpus import CpuPlan, format_cpuset
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell, Sections, merge
from swiftlab.model.saved import Image


class OwnProxy(Target):
    # A loopback port on which the proxy outlives the command that starts it.
    served_on: int | None = None
    _keystone: Member | None = None
    _paused = _apart = False
    _probe: Probe

    @property
    def member(self) -> Member:
        return self.members[0]

    def start(self, cell: Cell, images: Mapping[str, Image], servers: Servers) -> None:
        own: Sections = {}
        self._apart = servers.apart
        if len(servers.caches) > 1 or servers.apart:
            own["filter:cache"] = {"memcache_servers": ",".join(f"{c.address}:11211" for c in servers.caches)}
        if servers.keystone and self.variant.keystone:
            self._keystone = servers.keystone
            own["filter:authtoken"] = {"auth_url": keystone_url(servers.keystone)}
        variant = self.variant.model_copy(update={"settings": merge(self.variant.settings, own)})
        proxy = self.lab.backend.start_proxy(
            variant, images, cell.cpus.proxy, self.log.feed, self.served_on, servers.rings
        )
        self.members = [proxy]

    def await_start(self, cpus: CpuPlan, workers: int) -> None:
        try:
            await_health(self.lab, self.member, "Check its settings against its log.")
        except LabError as error:
            if error.kind != "start" or self.log.text():
                raise
            remedy = "It logged nothing. Check that Docker has enough memory, and that no filter hangs."
            raise LabError(error.cause, remedy, error.kind) from None
        if workers > 1:
            await_workers(self.lab, self.member, workers)
        self.lab.backend.place_workers(self.member, self.variant, cpus.proxy)

    def route(self, cell: Cell, place: int, stack: ExitStack) -> Route:
        backend = self.lab.backend
        # Each variant has containers of its own, or one would delete what another is reading.
        base = f"{PREFIX}{place}-{cell.scenario.container_base}"
        access = backend.log_in(self.member, self._keystone, cell.load.tokens)
        setup_access = access if self._apart else backend.log_in(backend.members("proxy")[0])
        backend.open_account(setup_access)
        return Route(
            scenario=cell.scenario.model_copy(update={"container_base": base}),
            auth_url=auth_url(self.member),
            access=access,
            setup_access=setup_access,
        )

    def probe(self) -> Probe:
        self._probe = self.lab.backend.probe(self.member)
        return self._probe

    def move(self, cpus: Sequence[int]) -> None:
        self.lab.backend.pin(self.member, cpus)

    def limit(self, cores: float | None, period_ms: int) -> None:
        self.lab.backend.limit(self.member, cores, period_ms)

    def require_limits(self, cpus: CpuPlan, cores: float | None) -> None:
        cpuset, applied = self._probe.limits()
        if cpuset != format_cpuset(cpus.proxy) or abs((applied or 0) - (cores or 0)) > 1e-4:
            self._probe.require_alive()
            raise LabError(
                f"A proxy's limits are not the plan's: its cpuset is '{cpuset}' and quota {applied}.",
                "Rootless Docker needs the cpu and cpuset controllers delegated to its user.",
            )
        if self.variant.pinned:
            self.lab.backend.require_pinned(self.member)

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self.lab.backend.set_paused(self.member, paused)
