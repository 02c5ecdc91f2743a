"""Chooses the CPU quota that makes the proxy the limit: a first guess, then steps down."""

import math
from collections.abc import Sequence

from swiftlab.analysis.bottleneck import Pressure
from swiftlab.analysis.hosts import SUPPORT_TIERS, Pool, pools
from swiftlab.analysis.requests import served_in
from swiftlab.model.plan import Cell
from swiftlab.model.records import Requests
from swiftlab.model.saved import Span, Telemetry, proxy_source
from swiftlab.model.settings import MIN_QUOTA, Mode

# Well short of saturation, so that a slow minute on the host does not move the bottleneck.
SUPPORT_AIM = 0.55
SUPPORT_LIMIT = 0.8
PROXY_AIM = 0.97
STEP_DOWN = 0.75
MAX_PROBES = 8


def _usable(cores: float) -> float:
    """Rounds down to whole percents, the only quotas that the systemd cgroup driver applies as they are."""
    return max(MIN_QUOTA, math.floor(cores * 100) / 100)


def first_guess(
    telemetry: Telemetry, records: Sequence[Requests], late: list[Span], cell: Cell, mode: Mode
) -> float | None:
    """Guesses a quota from the costs `late` in each warm-up. None means that the cpuset is limit enough."""
    per_core = [
        served_in(records[v], [span]) / max(telemetry.growth(f"{proxy_source(v)}.cpu_s", [span]), 1e-6)
        for v, span in enumerate(late)
    ]
    last = [max(late, key=lambda span: span[1])]
    rate = sum(served_in(own, last) for own in records) / (last[0][1] - last[0][0])
    together = len(records) if mode == "duet" else 1

    def allowed_by(pool: Pool) -> float | None:
        support = sum(pool.used[tier] for tier in SUPPORT_TIERS)
        # Its cores that the proxies would keep busy, given one core each.
        demand = support / max(rate, 1e-6) * (sum(per_core) if mode == "duet" else max(per_core))
        if not (rate > 0 and demand > 0):
            return None
        if pool.has_proxies:
            return _usable(SUPPORT_AIM / (demand + together))
        quota = SUPPORT_AIM * (support + pool.spare) / demand
        return None if quota >= len(cell.cpus.proxy) / together else _usable(quota)

    return min(filter(None, map(allowed_by, pools(telemetry, cell, last))), default=None)


def is_enough(found: Pressure) -> bool:
    has_room = max(found.storage, found.link[0]) <= SUPPORT_LIMIT
    return found.bottleneck() == "proxy" and found.proxy >= PROXY_AIM and has_room


def step_down(quota: float | None, found: Pressure, fair_share: float) -> float:
    """The next quota to try. It is under what the least busy proxy used, which also spares a full disk."""
    return _usable((quota or fair_share) * min(1, found.proxy) * STEP_DOWN)
