"""A proxy that the lab starts, limits and watches."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from swiftlab.backend import Member, Probe, ports
from swiftlab.backend.account import KEY, PREFIX, SECRET, USER, auth_url, keystone_url, users
from swiftlab.engine.starting import await_health, await_workers
from swiftlab.engine.targets.target import Servers, Target
from swiftlab.inputs.catalog import proxy_conf
from swiftlab.load.driver import Route
from swiftlab.model.cpus import CpuPlan, format_cpuset
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell, Sections, merge
from swiftlab.model.saved import Image
from swiftlab.swift import filters
from swiftlab.swift.auth import S3Keys
from swiftlab.swift.paste_config import effective, footer_filters


class OwnProxy(Target):
    # A loopback port on which the proxy outlives the command that starts it.
    served_on: int | None = None
    _keystone: Member | None = None
    _paused = _apart = False
    _probe: Probe
    _conf: Sections

    @property
    def member(self) -> Member:
        return self.members[0]

    def _lab_settings(self, cell: Cell, servers: Servers) -> Sections:
        """The lab's servers, users and keys. They stay out of the plan, which saves no secret."""
        conf, is_imported, own = self._conf, bool(self.variant.config), dict[str, dict[str, str]]()
        if len(servers.caches) > 1 or servers.apart or is_imported:
            addresses = ",".join(cache.at(ports.MEMCACHED) for cache in servers.caches) or "memcached:11211"
            own |= {name: {"memcache_servers": addresses} for name in filters.running(conf, "memcache")}
        if self._keystone:
            own["filter:authtoken"] = {"auth_url": keystone_url(self._keystone)}
        for name in filters.running(conf, "tempauth") if is_imported or cell.tokens(self.variant) > 1 else ():
            own[name] = {
                f"user_{user.replace(':', '_')}": f"{KEY} .admin" for user in users(cell.tokens(self.variant))
            }
            if is_imported and (active := conf[name].get("active_fernet_key_id")):
                own[name][f"fernet_key_{active}"] = SECRET
        for name in filters.running(conf, "keymaster") if is_imported else ():
            own[name] = {"encryption_root_secret": SECRET}
        if "s3" in cell.scenario.apis():
            # Releases differ in their default, and a signature names it.
            own[filters.running(conf, "s3api")[0]] = {"location": self._region()}
            # The nodes' usual Swift cannot queue an upload's segments for deletion, and would refuse.
            for name in filters.running(conf, "slo") if cell.cluster.storage == "real" else ():
                own[name] = {"allow_async_delete": "false"}
        return own

    def _region(self) -> str:
        return effective(self._conf, filters.running(self._conf, "s3api")[0], "location") or S3Keys.region

    def start(self, cell: Cell, images: Mapping[str, Image], servers: Servers) -> None:
        self._apart, self._conf = servers.apart, self.variant.conf(proxy_conf())
        self._keystone = servers.keystone if self.variant.keystone else None
        settings = merge(self.variant.settings, self._lab_settings(cell, servers))
        variant = self.variant.model_copy(update={"settings": settings})
        proxy = self.lab.backend.start_proxy(
            variant, images, cell.cpus.proxy, self.log.feed, self.served_on, servers.rings, servers.swift_conf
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
        encrypts = bool(footer_filters(self._conf))
        base = f"{PREFIX}{place}{'e' * encrypts}-{cell.scenario.container_base}"
        access = backend.log_in(self.member, self._keystone, cell.tokens(self.variant))
        if has_s3 := "s3" in cell.scenario.apis():
            access = replace(access, s3=S3Keys(USER, KEY, self._region()))
        # A standing proxy would store objects unencrypted, and has no s3api.
        is_alone = self._apart or encrypts or has_s3
        setup_access = access if is_alone else backend.log_in(backend.members("proxy")[0])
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
