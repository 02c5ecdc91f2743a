"""Names the tier that limited a measurement, from telemetry alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swiftlab.analysis import hosts
from swiftlab.analysis.hosts import Pool, spare_cores, tier_cores
from swiftlab.model.plan import Cell
from swiftlab.model.saved import Span, Telemetry, Tier, Window, proxy_source, worker_counters
from swiftlab.model.summary import Bottleneck

# Strict, since whatever share of its allowance a proxy leaves unused goes straight into the ratio.
PROXY_SATURATED = 0.95
SATURATED = 0.90
DISK_SATURATED = 0.80
# Lower, since a link carries small packets less well than the large ones that it was measured with.
LINK_SATURATED = 0.80
# Each loss stalls a request for a fifth of a second or more.
LOSSY = 0.01
MEMCACHED_THREADS = 4


@dataclass(frozen=True)
class Pressure:
    """How much of what it could use each tier did use, from 0 to 1."""

    proxy: float
    generator: float
    storage: float
    memcached: float
    disk: float
    keystone: float = 0
    # On a rig, each with its host: the fullest link's share, and the largest share of segments sent again.
    link: tuple[float, str] = (0, "")
    loss: tuple[float, str] = (0, "")

    def bottleneck(self) -> Bottleneck:
        if math.isnan(self.proxy + self.storage):
            return "generator" if self.generator >= SATURATED else "unknown"
        # Ahead of the proxy, which can fill its allowance with polling while it waits for them.
        loads: dict[Bottleneck, float] = {
            "generator": self.generator,
            "storage": self.storage,
            "memcached": self.memcached,
            "keystone": self.keystone,
        }
        fullest = max(loads, key=lambda tier: loads[tier])
        if loads[fullest] >= SATURATED:
            return fullest
        if self.proxy >= PROXY_SATURATED:
            return "proxy"
        if self.link[0] >= LINK_SATURATED or self.loss[0] >= LOSSY:
            return "network"
        return "disk" if self.disk >= DISK_SATURATED else "none"

    def evidence(self) -> str:
        if math.isnan(self.proxy + self.storage):
            own = (
                ""
                if math.isnan(self.generator)
                else f", and the generator used {self.generator:.0%} of its CPU"
            )
            return f"Swift's CPU counters could not be read{own}"
        disk = "" if math.isnan(self.disk) else f"; the disk was {self.disk:.0%} busy"
        keystone = f" Keystone {self.keystone:.0%}," if self.keystone else ""
        link = f"; the fullest link, that of {self.link[1]}, was {self.link[0]:.0%} full" * bool(self.link[1])
        loss = f"; {self.loss[1]} sent {self.loss[0]:.1%} of its segments again" * (self.loss[0] >= LOSSY)
        return (
            f"the least busy proxy used {self.proxy:.0%} of its CPU allowance, storage {self.storage:.0%},"
            f"{keystone} the generator {self.generator:.0%} and memcached {self.memcached:.0%}"
            f"{disk}{link}{loss}"
        )


def _generator_quota_use(telemetry: Telemetry, spans: list[Span], quota: float | None) -> float:
    """The share of its quota that the generator used, or of its busy periods in which it was throttled.

    The runner samples from inside the generator's cgroup, so its CPU time can read a fifth low. The counts
    of periods cannot, as they share one file. A generator that is throttled whenever it has work delays
    every request, however long it rests between them.
    """
    if not quota:
        return 0
    shares = []
    for source in telemetry.sources("generator"):
        periods = telemetry.growth(f"{source}.periods", spans)
        shares.append(telemetry.rate(f"{source}.cpu_s", spans) / quota)
        shares.append(telemetry.growth(f"{source}.throttled_periods", spans) / periods if periods > 0 else 0)
    return max(shares)


def _loads(pool: Pool) -> dict[Tier, float]:
    # The tiers could have had their own use plus whatever lay idle. Another program that fills the
    # idle time does not starve them: the scheduler would still give them half.
    total = sum(pool.used.values())
    offered = max(total + pool.spare, 0 if pool.has_proxies else pool.size / 2, 1e-9)
    # When the CPUs are full every tier is held up, and the blame goes to the one that took most.
    return {tier: own / offered for tier, own in pool.used.items()} | {
        max(pool.used, key=pool.used.__getitem__): total / offered
    }


def _group_pressure(
    telemetry: Telemetry, variants: tuple[int, ...], spans: list[Span], cell: Cell, quota: float | None
) -> Pressure:
    cpus, limits = cell.cpus, cell.limits
    used = [telemetry.rate(f"{proxy_source(variant)}.cpu_s", spans) for variant in variants]
    # What the cpuset really offered: its size, less steal time and other people's processes.
    share = (sum(used) + spare_cores(telemetry, "proxy", spans)) / len(variants)
    allowance = (quota or len(cpus.proxy)) if cpus.shared else min(share, quota or math.inf)

    each = list(map(_loads, hosts.pools(telemetry, cell, spans)))
    load = {tier: max(own[tier] for own in each) for tier in each[0]}
    cores = {tier: tier_cores(telemetry, tier, spans) for tier in load}
    of_hosts = hosts.figures(telemetry, cell, spans)

    # Memory storage has a thread for each CPU.
    node_workers = cpus.storage_workers if cell.cluster.storage == "real" else cpus.storage_cpus[0]
    node_limit = min(limits.storage_quota or math.inf, node_workers)
    nodes = [telemetry.rate(f"{node}.cpu_s", spans) / node_limit for node in telemetry.sources("storage")]
    # Each of a rig's generators by itself, or a fast one would hide one that is saturated.
    parts = (worker_counters(telemetry.columns, f"loadgen{v}.") or [f"loadgen{v}.cpu_s"] for v in variants)
    processes = [telemetry.rate(column, spans) / cpus.generator_threads for own in parts for column in own]
    return Pressure(
        proxy=math.nan if math.isnan(sum(used)) else min(used) / max(allowance, 1e-9),
        generator=max(
            load["generator"], _generator_quota_use(telemetry, spans, limits.generator_quota), *processes
        ),
        storage=max(load["storage"], *nodes),
        memcached=max(load["memcached"], cores["memcached"] / MEMCACHED_THREADS),
        disk=hosts.disk_busy_share(telemetry, of_hosts, spans),
        link=hosts.worst(of_hosts, "link_share"),
        loss=hosts.worst(of_hosts, "retransmitted_share"),
        keystone=max(load.get("keystone", 0), cores.get("keystone", 0) / cpus.storage_workers),
    )


def pressure(telemetry: Telemetry, windows: Sequence[Window], cell: Cell, quota: float | None) -> Pressure:
    """How busy each tier was, at its worst over the variants: one that is held back bends a ratio."""
    groups = [
        _group_pressure(
            telemetry,
            variants,
            [(w.start_s, w.end_s) for w in windows if w.variants == variants],
            cell,
            quota,
        )
        for variants in {window.variants for window in windows}
    ]
    return Pressure(
        proxy=float(np.min([group.proxy for group in groups])),
        generator=max(group.generator for group in groups),
        storage=max(group.storage for group in groups),
        memcached=max(group.memcached for group in groups),
        disk=max(group.disk for group in groups),
        keystone=max(group.keystone for group in groups),
        link=max(group.link for group in groups),
        loss=max(group.loss for group in groups),
    )
