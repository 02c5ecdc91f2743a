"""What telemetry says of each machine: the CPUs that the support tiers share, and on a rig each link."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from swiftlab.model.hosts import disk_counter, host_counter
from swiftlab.model.plan import Cell
from swiftlab.model.saved import Span, Telemetry, Tier

SUPPORT_TIERS: tuple[Tier, ...] = ("generator", "storage", "memcached")
# Among fewer, one retransmission would look like a lossy link.
LEAST_SEGMENTS = 500
STEADY_FACTS = ("round_trip_s", "clock_ahead_s", "wall_clock_ahead_s", "clock_error_s")


@dataclass(frozen=True)
class Pool:
    """CPUs on which support tiers run, and what became of their time, in cores."""

    used: dict[Tier, float]
    spare: float
    steal: float
    size: int
    has_proxies: bool


def support_tiers(cell: Cell) -> tuple[Tier, ...]:
    return (*SUPPORT_TIERS, "keystone") if any(v.keystone for v in cell.variants) else SUPPORT_TIERS


def tier_cores(telemetry: Telemetry, tier: Tier, spans: list[Span]) -> float:
    return sum(telemetry.rate(f"{source}.cpu_s", spans) for source in telemetry.sources(tier))


def spare_cores(telemetry: Telemetry, side: str, spans: list[Span]) -> float:
    return telemetry.rate(f"host.{side}_idle_s", spans) + telemetry.rate(f"host.{side}_iowait_s", spans)


def _column(place: int, name: str) -> str:
    return f"host.{host_counter(place, name)}"


def _place_of(telemetry: Telemetry, source: str) -> int:
    return round(telemetry.peak(f"{source}.host"))


def pools(telemetry: Telemetry, cell: Cell, spans: list[Span]) -> list[Pool]:
    """One machine has one. On a rig each host has its own, unless two are the same CPUs of one kernel."""
    cpus, tiers = cell.cpus, support_tiers(cell)

    def pool(used: dict[Tier, float], side: str, size: int, has_proxies: bool) -> Pool:
        steal = telemetry.rate(f"host.{side}_steal_s", spans)
        return Pool(used, spare_cores(telemetry, side, spans), steal, size, has_proxies)

    if not (hosts := cpus.hosts):
        used = {tier: tier_cores(telemetry, tier, spans) for tier in tiers}
        return [pool(used, "support", len(cpus.support), cpus.shared)]
    keys = [
        (telemetry.peak(_column(at, "kernel")), cpus.support_on(own)) for at, own in enumerate(hosts.every)
    ]
    places = {key: at for at, key in enumerate(keys)}
    of_proxies = keys[hosts.every.index(hosts.proxy)][0], cpus.proxy
    found: defaultdict[int, dict[Tier, float]] = defaultdict(lambda: dict.fromkeys(tiers, 0.0))
    for tier in tiers:
        for source in telemetry.sources(tier):
            found[places[keys[_place_of(telemetry, source)]]][tier] += telemetry.rate(
                f"{source}.cpu_s", spans
            )
    return [
        pool(used, host_counter(at, "support"), len(keys[at][1]), keys[at] == of_proxies)
        for at, used in found.items()
    ]


def disturbance(telemetry: Telemetry, cell: Cell, spans: list[Span]) -> tuple[float, float]:
    """The shares of the CPUs that the hypervisor and other programs took.

    On a rig they are those of the worst host, since the idle CPUs of many others would hide it.
    """
    every = pools(telemetry, cell, spans)
    ours = tier_cores(telemetry, "proxy", spans) + sum(
        sum(own.used.values()) for own in every if own.has_proxies
    )
    unused = spare_cores(telemetry, "proxy", spans), telemetry.rate("host.proxy_steal_s", spans)
    rows = np.array(
        [(len(cell.cpus.proxy), ours, *unused)]
        + [(own.size, sum(own.used.values()), own.spare, own.steal) for own in every if not own.has_proxies]
    )
    size, used, spare, steal = rows.T if cell.cpus.hosts else rows.sum(axis=0)
    return float(np.max(steal / size)), max(0, float(np.max((size - steal - spare - used) / size)))


def _retransmitted_shares(telemetry: Telemetry, cell: Cell, spans: list[Span]) -> dict[int, float]:
    """By host, that of its worst container, since each has its own counters."""
    found: dict[int, float] = {}
    tiers: tuple[Tier, ...] = ("proxy", *support_tiers(cell))
    for source in (source for tier in tiers for source in telemetry.sources(tier)):
        if (segments := telemetry.growth(f"{source}.segments", spans)) >= LEAST_SEGMENTS:
            place, share = (
                _place_of(telemetry, source),
                telemetry.growth(f"{source}.resent", spans) / segments,
            )
            found[place] = max(share, found.get(place, 0))
    return found


def _typical(telemetry: Telemetry, column: str, spans: list[Span]) -> float:
    times = np.concatenate([np.arange(start, end, 1.0) for start, end in spans])
    return float(np.median(telemetry.at(column, times)))


def figures(telemetry: Telemetry, cell: Cell, spans: list[Span]) -> dict[str, dict[str, float]]:
    """A rig's hosts by name. docs/reference/hosts.md explains each figure."""
    if not (hosts := cell.cpus.hosts):
        return {}
    resent, found = _retransmitted_shares(telemetry, cell, spans), {}
    for place, host in enumerate(hosts.every):
        is_proxy = host is hosts.proxy
        size = len(cell.cpus.proxy if is_proxy else host.cpus)
        side = "proxy" if is_proxy else host_counter(place, "support")
        disks = [_column(place, disk_counter(at)) for at in range(len(host.disks) or 1)]
        own = {
            "cpu_share": max(0, 1 - spare_cores(telemetry, side, spans) / size),
            "disk_busy_share": float(np.fmax.reduce([telemetry.rate(column, spans) for column in disks])),
            "retransmitted_share": resent.get(place, math.nan),
        }
        shares = []
        for way in "received", "sent":
            rate = own[f"{way}_bytes_per_s"] = telemetry.rate(_column(place, f"{way}_bytes"), spans)
            most = own[f"most_{way}_bytes_per_s"] = telemetry.peak(_column(place, f"most_{way}_bytes_per_s"))
            shares.append(min(rate / most, 1) if most > 0 else math.nan)
        own["link_share"] = float(np.fmax.reduce(shares))
        found[host.name] = own | {
            name: _typical(telemetry, _column(place, name), spans) for name in STEADY_FACTS
        }
    return found


def worst(found: dict[str, dict[str, float]], figure: str) -> tuple[float, str]:
    """The highest value of a figure, and the host that has it. With none, 0 and no name."""
    known = [(own[figure], name) for name, own in found.items() if not math.isnan(own[figure])]
    return max(known, default=(0.0, ""))


def disk_busy_share(telemetry: Telemetry, found: dict[str, dict[str, float]], spans: list[Span]) -> float:
    """That of storage's one disk, or of the busiest of a rig's hosts."""
    if not found:
        return telemetry.rate("host.disk_busy_s", spans)
    return float(np.fmax.reduce([own["disk_busy_share"] for own in found.values()]))
