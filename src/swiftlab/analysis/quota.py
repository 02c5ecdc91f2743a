"""Chooses the CPU quota that makes the proxy the limit: a first guess, then steps down."""

import math

from swiftlab.analysis.bottleneck import SUPPORT_TIERS, Pressure, spare_cores, tier_cores
from swiftlab.cpus import CpuPlan
from swiftlab.inputs.experiment import MIN_QUOTA, Mode
from swiftlab.saved import Span, Telemetry, proxy_source

# Well short of saturation, so that a slow minute on the host does not move the bottleneck.
SUPPORT_AIM = 0.6
SUPPORT_LIMIT = 0.8
PROXY_AIM = 0.97
STEP_DOWN = 0.75
MAX_PROBES = 8


def _usable(cores: float) -> float:
    return max(MIN_QUOTA, math.floor(cores * 100) / 100)


def first_guess(
    telemetry: Telemetry, span: Span, served: list[float], cpus: CpuPlan, mode: Mode
) -> float | None:
    """From each tier's cost per request late in warm-up. None means that the cpuset is limit enough."""
    spans = [span]
    per_core = [
        n / max(telemetry.growth(f"{proxy_source(v)}.cpu_s", spans), 1e-6) for v, n in enumerate(served)
    ]
    support = sum(tier_cores(telemetry, tier, spans) for tier in SUPPORT_TIERS)
    if not sum(served) or not support > 0:
        return None
    together = len(served) if mode == "duet" else 1
    cost = support * (span[1] - span[0]) / sum(served)
    demand = cost * (sum(per_core) if mode == "duet" else max(per_core))
    if cpus.shared:
        return _usable(SUPPORT_AIM / (demand + together))
    quota = SUPPORT_AIM * (support + spare_cores(telemetry, "support", spans)) / demand
    return None if quota >= len(cpus.proxy) / together else _usable(quota)


def is_enough(found: Pressure) -> bool:
    return found.bottleneck() == "proxy" and found.proxy >= PROXY_AIM and found.storage <= SUPPORT_LIMIT


def step_down(quota: float | None, found: Pressure, fair_share: float) -> float:
    """Below what the least busy proxy managed to use, which also covers a disk that is the limit."""
    return _usable((quota or fair_share) * min(1, found.proxy) * STEP_DOWN)
