"""The course of one cell's trial: ramp, warm-up, quota, measurement."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime

from swiftlab.analysis import quota as quotas
from swiftlab.analysis.bottleneck import pressure
from swiftlab.analysis.requests import served_in
from swiftlab.analysis.warmup import Watch
from swiftlab.engine.profiler import take_profile
from swiftlab.engine.rig import Rig
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Profile, ProxyNotes, Trial, TrialData, Window, proxy_source
from swiftlab.model.settings import Timing
from swiftlab.stats.changepoints import classify

WARM_STEP_S = 1.0
PROBE_S = 3.0


@dataclass(frozen=True)
class _WarmUp:
    settled: bool
    end_s: float


def _follow(rig: Rig, variant: int, watch: Watch) -> float:
    """Counts the variant's new records, and returns the time up to which its requests are all known."""
    records, asked_s = rig.records(variant, watch.seen), time.monotonic()
    watch.add(records)
    # Seconds that requests under way reach back into are not fully known yet.
    return min((rig.sides[variant].generator.status.oldest_ns or math.inf) / 1e9, asked_s)


def _settled_by(rig: Rig, variant: int, watch: Watch, known_s: float) -> float | None:
    """The end of a series that shows a steady state. The analysis classifies the very same series."""
    telemetry = rig.monitor.telemetry(f"{proxy_source(variant)}.cpu_s")
    end_s = min(known_s, float(telemetry.t[-1]))
    return end_s if classify(watch.timeline(telemetry, end_s).cost_s).steady_from is not None else None


def _warm(rig: Rig, timing: Timing, load_start_s: float) -> list[_WarmUp]:
    """Loads each variant, with no quota, until it has done its requests and settled, or time is up.

    One that has finished rests, which leaves the whole cpuset to a JIT that has not.
    """
    deadline = time.monotonic() + timing.warm_max_s
    factor = timing.warm_factor * rig.cell.warm_factor
    done: dict[int, _WarmUp] = {}
    watches = [Watch(index, load_start_s) for index in rig.everyone]
    while warming := [index for index in rig.everyone if index not in done]:
        rig.set_users(done, 0)
        rig.monitor.sleep(WARM_STEP_S)
        for index in warming:
            side = rig.sides[index]
            known_s = _follow(rig, index, watches[index])
            status = side.generator.status
            needed = side.variant.warm_requests * factor * rig.cell.workers(index)
            served = status.ok + rig.proxies.served[rig.cell.streams, index]
            settled_s = _settled_by(rig, index, watches[index], known_s) if served >= needed else None
            # More warm-up cannot help a proxy that mostly fails, and measuring shows why it does.
            failing = status.errors > max(status.ok, rig.cell.scenario.user_count)
            if settled_s or failing or time.monotonic() >= deadline:
                done[index] = _WarmUp(settled_s is not None, settled_s or time.monotonic())
        counts = (f"{side.variant.name} {side.generator.status.ok:,}" for side in rig.sides)
        rig.enter("warming up", f"requests so far: {', '.join(counts)}")
    return [done[index] for index in rig.everyone]


def _groups(rig: Rig, plan: Plan) -> list[tuple[int, ...]]:
    return [rig.everyone] if plan.mode == "duet" else [(index,) for index in rig.everyone]


def _choose_rate(rig: Rig, plan: Plan) -> float | None:
    wish = rig.cell.load.rate
    if not isinstance(wish, str):
        return wish
    rig.enter("choosing the rate")
    windows = [rig.measure(group, plan.timing.measure_s / 2) for group in _groups(rig, plan)]
    slowest = min(
        served_in(rig.records(index), [(w.start_s, w.end_s)]) / (w.end_s - w.start_s)
        for w in windows
        for index in w.variants
    )
    return float(f"{max(0.1, slowest * float(wish.removesuffix('%')) / 100):.3g}")


def _calibrate(rig: Rig, plan: Plan, load_start_s: float, warm_ups: list[_WarmUp]) -> float | None:
    rig.enter("calibrating the quota")
    cpus = rig.cell.cpus
    rig.turn_over(rig.everyone)
    late = [(w.end_s - (w.end_s - load_start_s) / 4, w.end_s) for w in warm_ups]
    records = [rig.records(index) for index in rig.everyone]
    quota = quotas.first_guess(rig.monitor.telemetry(), records, late, cpus, plan.mode)
    groups = _groups(rig, plan)
    for _ in range(0 if plan.preset == "smoke" else quotas.MAX_PROBES):
        rig.limit_proxies(quota)
        # Less than a round would catch the proxy, or storage, between two waves.
        windows = [rig.measure(group, PROBE_S, whole_round=True) for group in groups]
        found = pressure(rig.monitor.telemetry(), windows, rig.cell, quota)
        if quotas.is_enough(found):
            break
        quota = quotas.step_down(quota, found, len(cpus.proxy) / len(groups[0]))
    return quota


def _notes(
    rig: Rig, index: int, warm_up: _WarmUp, windows: tuple[Window, ...], profile: Profile | None
) -> ProxyNotes:
    side = rig.sides[index]
    spans = [(w.start_s, w.end_s) for w in windows if index in w.variants]
    return ProxyNotes(
        cpuset=side.probe.cgroup.cpuset() if side.probe else "",
        quota=side.probe.cgroup.quota() if side.probe else None,
        warmed=warm_up.settled,
        warm_end_s=warm_up.end_s,
        skipped_draws=side.generator.status.skipped,
        log_counts=dict(side.log.counts),
        planted_share=side.log.planted_share(spans),
        counters=side.log.counters(spans),
        trades=dict(side.log.trades),
        profile=profile,
    )


def _get_ready(rig: Rig, plan: Plan, load_start_s: float) -> tuple[float, list[_WarmUp]]:
    """When the ramp ended, and how each warm-up did."""
    if plan.study == "errors":
        # A proxy that locks itself out never settles. Each is ramped up just before its window instead.
        return load_start_s, [_WarmUp(False, load_start_s)] * len(rig.everyone)
    rig.enter("ramping up")
    rig.ramp(rig.everyone, plan.timing.ramp_s)
    ramp_end_s = time.monotonic()
    if known := rig.proxies.warmed.get(rig.cell.work):
        rig.monitor.sleep(WARM_STEP_S)
        return ramp_end_s, [_WarmUp(settled, time.monotonic()) for settled in known]
    warm_ups = _warm(rig, plan.timing, load_start_s)
    rig.proxies.warmed[rig.cell.work] = [warm_up.settled for warm_up in warm_ups]
    return ramp_end_s, warm_ups


def _calibrated_with(plan: Plan, cell: int, finished: Sequence[Trial]) -> Trial | None:
    """Cells that share proxies and differ only in their users or rate share a quota too."""

    def key(index: int) -> object:
        return (plan.cells[index].work, plan.cells[index].limits) if plan.share_proxies else index

    return next((trial for trial in finished if key(trial.cell) == key(cell)), None)


def _load(
    rig: Rig, plan: Plan, environment: Environment, cell: int, number: int, finished: Sequence[Trial]
) -> TrialData:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    came_warm = bool(rig.proxies.served)
    load_start_s = rig.monitor.sample()
    ramp_end_s, warm_ups = _get_ready(rig, plan, load_start_s)
    warm_end_s = rig.monitor.sample()

    rig.limit_support()
    wish = rig.cell.limits.quota
    if wish == "auto":
        like = _calibrated_with(plan, cell, finished)
        quota = like.quota if like else _calibrate(rig, plan, load_start_s, warm_ups)
    else:
        quota = None if wish == "off" else wish
    rig.limit_proxies(quota)
    earlier = next((trial for trial in finished if trial.cell == cell), None)
    rig.rate = earlier.rate if earlier else _choose_rate(rig, plan)
    rig.enter("measuring", f"quota {quota:g} cores each" if quota else "no quota")
    ramp_s = plan.timing.ramp_s if plan.study == "errors" else 0
    whole_round = plan.study == "speed" and not rig.rate
    slices = plan.slices(rig.cell, number)
    windows = tuple(rig.measure(variants, seconds, ramp_s, whole_round) for variants, seconds in slices)
    profiles = [
        take_profile(rig, side, environment.images["tools"], plan.timing.measure_s)
        if plan.study == "profile"
        else None
        for side in rig.sides
    ]

    rig.require_limits(quota)
    trial = Trial(
        cell=cell,
        number=number,
        started=started,
        seed=plan.seed + number,
        quota=quota,
        rate=rig.rate,
        came_warm=came_warm,
        load_start_s=load_start_s,
        ramp_end_s=ramp_end_s,
        warm_end_s=warm_end_s,
        windows=windows,
        proxies=tuple(_notes(rig, i, warm_ups[i], windows, profiles[i]) for i in rig.everyone),
    )
    # A write that lands after the clean-up would be left behind, and ssbench saves only when it ends.
    if rig.cell.scenario.writes or plan.driver == "ssbench" or rig.proxies.reused:
        rig.rest()
    rig.proxies.served.update(
        {(rig.cell.streams, i): side.generator.status.ok for i, side in enumerate(rig.sides)}
    )
    rig.proxies.failed_requests |= any(side.generator.status.errors or side.log.counts for side in rig.sides)
    rig.monitor.sample()
    records = [side.generator.records() for side in rig.sides]
    return TrialData(trial, records, rig.monitor.telemetry(), [side.log.text() for side in rig.sides])


def run_trial(
    rig: Rig, plan: Plan, environment: Environment, cell: int, number: int, finished: Sequence[Trial]
) -> TrialData:
    """The first `finished` trial of a cell settles the quota and the rate for all its others."""
    with ExitStack() as stack:
        rig.start(plan, environment, number, stack)
        return _load(rig, plan, environment, cell, number, finished)
