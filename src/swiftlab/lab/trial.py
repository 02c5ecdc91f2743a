"""The course of one trial: fresh proxies, ramp, warm-up, quota, measurement."""

import math
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import numpy as np

from swiftlab.analysis import quota as quotas
from swiftlab.analysis.bottleneck import pressure
from swiftlab.analysis.requests import served_in
from swiftlab.analysis.warmup import has_settled
from swiftlab.base import LabError
from swiftlab.lab.rig import Rig
from swiftlab.plan import Plan
from swiftlab.saved import Environment, ProxyNotes, Span, Trial, TrialData, Window

RAMP_STEP_S = 0.25
PROBE_S = 3.0


def _ramp(rig: Rig, seconds: float) -> None:
    """All users at once would overwhelm a cold JIT."""
    rig.enter("ramping up")
    steps = max(1, round(seconds / RAMP_STEP_S))
    for step in range(1, steps + 1):
        rig.set_users(rig.everyone, math.ceil(rig.cell.scenario.user_count * step / steps))
        rig.monitor.sleep(seconds / steps)


def _warm(rig: Rig, limit_s: float) -> list[bool]:
    """Loads all variants, with no quota, until each has settled or the time is up."""
    deadline = time.monotonic() + limit_s
    history: list[list[tuple[float, float]]] = [[] for _ in rig.sides]
    warmed = [False] * len(rig.sides)
    while True:
        for index, side in enumerate(rig.sides):
            status = side.generator.ask()
            history[index].append((status.ok + status.errors, side.probe.cgroup.counters()["cpu_s"]))
            requests, cpu_s = np.array(history[index]).T
            enough = requests[-1] >= side.variant.warm_requests * rig.cell.cpus.proxy_workers
            warmed[index] = warmed[index] or (enough and has_settled(requests, cpu_s))
        counts = (f"{side.variant.name} {side.generator.status.ok:,}" for side in rig.sides)
        rig.enter("warming up", f"requests so far: {', '.join(counts)}")
        if all(warmed) or time.monotonic() >= deadline:
            return warmed
        rig.monitor.sleep(1)


def _calibrate(rig: Rig, plan: Plan, warm_up: Span) -> float | None:
    rig.enter("calibrating the quota")
    cpus = rig.cell.cpus
    rig.turn_over(rig.everyone)
    late = (warm_up[1] - (warm_up[1] - warm_up[0]) / 4, warm_up[1])
    served = [served_in(side.generator.records(), [late]) for side in rig.sides]
    quota = quotas.first_guess(rig.monitor.telemetry(), late, served, cpus, plan.mode)
    groups = [rig.everyone] if plan.mode == "duet" else [(index,) for index in rig.everyone]
    for _ in range(0 if plan.preset == "smoke" else quotas.MAX_PROBES):
        rig.limit_proxies(quota)
        windows = [rig.measure(group, PROBE_S) for group in groups]
        found = pressure(rig.monitor.telemetry(), windows, rig.cell, quota)
        if quotas.is_enough(found):
            break
        quota = quotas.step_down(quota, found, len(cpus.proxy) / len(groups[0]))
    return quota


def _notes(rig: Rig, index: int, warmed: bool, windows: tuple[Window, ...]) -> ProxyNotes:
    side = rig.sides[index]
    return ProxyNotes(
        cpuset=side.probe.cgroup.cpuset(),
        quota=side.probe.cgroup.quota(),
        warmed=warmed,
        skipped_draws=side.generator.status.skipped,
        log_counts=dict(side.log.counts),
        planted_share=side.log.planted_share([(w.start_s, w.end_s) for w in windows if index in w.variants]),
    )


def _load(rig: Rig, plan: Plan, cell: int, number: int, earlier: Trial | None) -> TrialData:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    load_start_s = rig.monitor.sample()
    _ramp(rig, plan.timing.ramp_s)
    ramp_end_s = time.monotonic()
    warmed = _warm(rig, plan.timing.warm_max_s)
    warm_end_s = rig.monitor.sample()

    rig.limit_support()
    wish = rig.cell.limits.quota
    if wish == "auto":
        quota = earlier.quota if earlier else _calibrate(rig, plan, (load_start_s, warm_end_s))
    else:
        quota = None if wish == "off" else wish
    rig.limit_proxies(quota)
    rig.enter("measuring", f"quota {quota:g} cores each" if quota else "no quota")
    windows = tuple(rig.measure(*part) for part in plan.slices(number))

    trial = Trial(
        cell=cell,
        number=number,
        started=started,
        seed=plan.seed + number,
        quota=quota,
        load_start_s=load_start_s,
        ramp_end_s=ramp_end_s,
        warm_end_s=warm_end_s,
        windows=windows,
        proxies=tuple(_notes(rig, index, warmed[index], windows) for index in rig.everyone),
    )
    # A write that lands after the clean-up would be left behind.
    rig.drain(rig.everyone)
    rig.monitor.sample()
    records = [side.generator.records() for side in rig.sides]
    return TrialData(trial, records, rig.monitor.telemetry(), [log.text() for log in rig.logs])


def run_trial(
    rig: Rig, plan: Plan, environment: Environment, cell: int, number: int, earlier: Trial | None
) -> TrialData:
    """`earlier` is a finished trial of the same cell, whose quota every other one keeps."""
    with ExitStack() as stack:
        try:
            rig.start(environment, plan.start_order(number), plan.seed + number, stack)
            return _load(rig, plan, cell, number, earlier)
        except LabError as error:
            # The proxies' logs go when their containers do.
            tails = [
                f"\n  {name} | {line}"
                for name, log in zip(plan.names, rig.logs, strict=True)
                for line in log.text(last=8).splitlines()
            ]
            raise LabError(error.cause, error.remedy + "".join(tails), error.kind) from None
