"""Names the tier that limited a measurement, from telemetry alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swiftlab.model.plan import Cell
from swiftlab.model.saved import Span, Telemetry, Tier, Window, proxy_source
from swiftlab.model.summary import Bottleneck

SUPPORT_TIERS: tuple[Tier, ...] = ("generator", "storage", "memcached")
# Strict, since whatever share of its allowance a proxy leaves unused goes straight into the ratio.
PROXY_SATURATED = 0.95
SATURATED = 0.90
DISK_SATURATED = 0.80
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
        return (
            f"the least busy proxy used {self.proxy:.0%} of its CPU allowance, storage {self.storage:.0%},"
            f"{keystone} the generator {self.generator:.0%} and memcached {self.memcached:.0%}{disk}"
        )


def support_tiers(cell: Cell) -> tuple[Tier, ...]:
    return (*SUPPORT_TIERS, "keystone") if any(v.keystone for v in cell.variants) else SUPPORT_TIERS


def tier_cores(telemetry: Telemetry, tier: Tier, spans: list[Span]) -> float:
    return sum(telemetry.rate(f"{source}.cpu_s", spans) for source in telemetry.sources(tier))


def spare_cores(telemetry: Telemetry, side: str, spans: list[Span]) -> float:
    return telemetry.rate(f"host.{side}_idle_s", spans) + telemetry.rate(f"host.{side}_iowait_s", spans)


def _generator_quota_use(telemetry: Telemetry, spans: list[Span], quota: float | None) -> float:
    """The share of its quota that the generator used, or of its busy periods in which it was throttled.

    The runner samples from inside the generator's cgroup, so its CPU time can read a fifth low. The counts
    of periods cannot, as they share one file. A generator that is throttled whenever it has work delays
    every request, however long it rests between them.
    """
    if not quota:
        return 0
    periods = telemetry.growth("generator.periods", spans)
    throttled = telemetry.growth("generator.throttled_periods", spans) / periods if periods > 0 else 0
    return max(tier_cores(telemetry, "generator", spans) / quota, throttled)


def _group_pressure(
    telemetry: Telemetry, variants: tuple[int, ...], spans: list[Span], cell: Cell, quota: float | None
) -> Pressure:
    cpus, limits = cell.cpus, cell.limits
    used = [telemetry.rate(f"{proxy_source(variant)}.cpu_s", spans) for variant in variants]
    # What the cpuset really offered: its size, less steal time and other people's processes.
    share = (sum(used) + spare_cores(telemetry, "proxy", spans)) / len(variants)
    allowance = (quota or len(cpus.proxy)) if cpus.shared else min(share, quota or math.inf)

    cores = {tier: tier_cores(telemetry, tier, spans) for tier in support_tiers(cell)}
    spare = spare_cores(telemetry, "support", spans)
    # The tiers could have had their own use plus whatever lay idle. Another program that fills the
    # idle time does not starve them: the scheduler would still give them half.
    offered = max(sum(cores.values()) + spare, 0 if cpus.shared else len(cpus.support) / 2, 1e-9)
    load = {tier: cores[tier] / offered for tier in cores}
    # When the CPUs are full every tier is held up, and the blame goes to the one that took most.
    load[max(cores, key=lambda tier: cores[tier])] = sum(cores.values()) / offered

    # Memory storage has a thread for each CPU.
    node_workers = cpus.storage_workers if cell.cluster.storage == "real" else len(cpus.support)
    node_limit = min(limits.storage_quota or math.inf, node_workers)
    nodes = [telemetry.rate(f"{node}.cpu_s", spans) / node_limit for node in telemetry.sources("storage")]
    processes = [telemetry.rate(f"loadgen{v}.cpu_s", spans) / cpus.generator_threads for v in variants]
    return Pressure(
        proxy=math.nan if math.isnan(sum(used)) else min(used) / max(allowance, 1e-9),
        generator=max(
            load["generator"], _generator_quota_use(telemetry, spans, limits.generator_quota), *processes
        ),
        storage=max(load["storage"], *nodes),
        memcached=max(load["memcached"], cores["memcached"] / MEMCACHED_THREADS),
        disk=telemetry.rate("host.disk_busy_s", spans),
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
    )
