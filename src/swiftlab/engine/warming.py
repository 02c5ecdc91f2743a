"""The first step of a trial under load: ramp up, and warm each variant until it has settled."""

from dataclasses import dataclass

from swiftlab.analysis.warmup import Watch
from swiftlab.engine.rig import Rig
from swiftlab.model.saved import proxy_source
from swiftlab.stats.changepoints import classify

WARM_STEP_S = 1.0


@dataclass(frozen=True)
class Warming:
    """The times of a warm-up. `variants` says for each whether it settled, and when it stopped."""

    load_start_s: float
    ramp_end_s: float
    variants: list[tuple[bool, float]]
    end_s: float


def _follow(rig: Rig, variant: int, watch: Watch) -> float:
    """Counts the variant's new records, and returns the time up to which its requests are all known."""
    records, asked_s = rig.records(variant, watch.seen), rig.now()
    watch.add(records)
    # Seconds that requests under way reach back into are not fully known yet.
    return min(rig.sides[variant].oldest_ns() / 1e9, asked_s)


def _settled_by(rig: Rig, variant: int, watch: Watch, known_s: float) -> float | None:
    """The end of a series that shows a steady state. The analysis classifies the very same series."""
    telemetry = rig.monitor.telemetry(f"{proxy_source(variant)}.cpu_s")
    end_s = min(known_s, float(telemetry.t[-1]))
    return end_s if classify(watch.timeline(telemetry, end_s).cost_s).steady_from is not None else None


def _warm(rig: Rig, load_start_s: float) -> list[tuple[bool, float]]:
    """Loads each variant, with no quota, until it has done its requests and settled, or time is up.

    One that has finished rests, which leaves the whole cpuset to a JIT that has not.
    """
    timing = rig.plan.timing
    deadline = rig.now() + timing.warm_max_s
    factor = timing.warm_factor * rig.cell.warm_factor
    done: dict[int, tuple[bool, float]] = {}
    watches = [Watch(index, load_start_s) for index in rig.everyone]
    while warming := [index for index in rig.everyone if index not in done]:
        rig.set_users(done, 0)
        rig.monitor.sleep(WARM_STEP_S)
        for index in warming:
            side = rig.sides[index]
            known_s = _follow(rig, index, watches[index])
            status = side.driver.status
            needed = rig.cell.variants[index].warm_requests * factor * rig.cell.workers(index)
            served = status.ok + rig.proxies.served[rig.cell.streams, index]
            settled_s = _settled_by(rig, index, watches[index], known_s) if served >= needed else None
            # More warm-up cannot help a proxy that mostly fails, and measuring shows why it does.
            failing = status.errors > max(status.ok, rig.cell.scenario.user_count)
            if settled_s or failing or rig.now() >= deadline:
                done[index] = settled_s is not None, settled_s or rig.now()
        counts = (f"{side.target.variant.name} {side.driver.status.ok:,}" for side in rig.sides)
        rig.enter("warming up", f"requests so far: {', '.join(counts)}")
    return [done[index] for index in rig.everyone]


def warm_up(rig: Rig) -> Warming:
    """Proxies that an earlier cell has warmed for the same work are only ramped up."""
    load_start_s = rig.monitor.sample()
    rig.enter("ramping up")
    rig.ramp(rig.everyone, rig.plan.timing.ramp_s)
    ramp_end_s = rig.now()
    if known := rig.proxies.warmed.get(rig.cell.work):
        rig.monitor.sleep(WARM_STEP_S)
        variants = [(settled, rig.now()) for settled in known]
    else:
        variants = _warm(rig, load_start_s)
        rig.proxies.warmed[rig.cell.work] = [settled for settled, _ in variants]
    return Warming(load_start_s, ramp_end_s, variants, rig.monitor.sample())


def stay_cold(rig: Rig) -> Warming:
    start_s = rig.monitor.sample()
    return Warming(start_s, start_s, [(False, start_s)] * len(rig.everyone), start_s)
