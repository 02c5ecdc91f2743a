"""One trial's fresh proxies, with any further memcached servers, and any Keystone, that they are given."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from swiftlab.backend.docker import aslr, workers
from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.probes import process_cpu_s
from swiftlab.engine import keystone
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell, Sections, Variant, merge
from swiftlab.model.saved import Environment, Image
from swiftlab.swift.http import Transport, send

START_TIMEOUT_S = 90
POLL_S = 0.1
QUOTED_LINES = 12


def await_health(proxy: Member) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline and not math.isnan(process_cpu_s(proxy.pid)):
        try:
            # Any answer will do, since a pipeline may lack the healthcheck filter.
            send("GET", f"http://{proxy.address}:8080/healthcheck", Transport(5, 5))
        except LabError:
            time.sleep(POLL_S)
        else:
            return
    # Its last lines may still be on their way.
    time.sleep(3 * POLL_S)
    raise LabError(f"The proxy '{proxy.name}' did not start.", "Check its settings against its log.", "start")


def _with_servers(variant: Variant, caches: list[Member], auth: Member | None) -> Variant:
    """Points it at the servers that are the trial's own."""
    own: Sections = {}
    if len(caches) > 1:
        own["filter:cache"] = {"memcache_servers": ",".join(f"{cache.address}:11211" for cache in caches)}
    if auth and variant.keystone:
        own["filter:authtoken"] = {"auth_url": keystone.url(auth)}
    return variant.model_copy(update={"settings": merge(variant.settings, own)})


def start_proxy(
    cluster: Cluster,
    variant: Variant,
    images: dict[str, Image],
    cell: Cell,
    log: ProxyLog,
    served_on: int | None = None,
) -> Member:
    launcher, security = aslr.launcher(variant), aslr.security(cluster, variant, images)
    image = images[variant.role]
    return cluster.start_proxy(variant, image, cell.cpus.proxy, log.feed, served_on, launcher, security)


def quote_log(variant: Variant, log: ProxyLog) -> str:
    """For an error's message, since the log goes when the container does."""
    return "".join(f"\n  {variant.name} | {line}" for line in log.text(last=QUOTED_LINES).splitlines())


@dataclass
class Proxies:
    """`members` and `logs` go by the plan's order, and an existing cluster has no member.

    `Cluster.tidy` removes the containers.
    """

    cell: Cell
    order: list[int]
    logs: list[ProxyLog] = field(init=False)
    members: dict[int, Member] = field(default_factory=dict)
    caches: list[Member] = field(default_factory=list)
    keystone: Member | None = None
    # Whether another cell may follow on them.
    reused: bool = False
    # A lock-out, or a shunned node, would outlast the run that caused it.
    failed_requests: bool = False
    # By `Cell.work`: whether each proxy settled when it was warmed for it.
    warmed: dict[str, list[bool]] = field(default_factory=dict)
    # Good requests in earlier cells, by `Cell.streams` and by variant. They count towards a warm-up.
    served: Counter[tuple[bool, int]] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.logs = [ProxyLog(variant.secrets()) for variant in self.cell.variants]

    def start(self, cluster: Cluster, environment: Environment) -> None:
        cpus, further = self.cell.cpus, range(2, self.cell.cluster.memcached_servers + 1)
        self.caches = cluster.members("memcached")
        self.caches += [cluster.start_memcached(f"memcached{number}", cpus.support) for number in further]
        if asking := next((variant for variant in self.cell.variants if variant.keystone), None):
            self.keystone = keystone.start(cluster, environment.images[asking.role], cpus)
        for index in self.order:
            if not (variant := self.cell.variants[index]).auth_url:
                variant, log = _with_servers(variant, self.caches, self.keystone), self.logs[index]
                self.members[index] = start_proxy(cluster, variant, environment.images, self.cell, log)
        for index, proxy in self.members.items():
            await_health(proxy)
            workers.place(cluster, proxy, self.cell.variants[index], cpus.proxy, self.cell.workers(index))

    def with_logs(self, error: LabError) -> LabError:
        tails = map(quote_log, self.cell.variants, self.logs)
        return LabError(error.cause, error.remedy + "".join(tails), error.kind)
