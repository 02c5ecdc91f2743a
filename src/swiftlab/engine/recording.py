"""The last step of a trial under load: gather what it measured."""

from collections.abc import Sequence

from swiftlab.analysis import workers
from swiftlab.engine.rig import Rig
from swiftlab.engine.warming import Warming
from swiftlab.model.saved import LoadData, ProxyNotes, Window, proxy_source


def _notes(rig: Rig, at: int, warming: Warming, windows: Sequence[Window]) -> ProxyNotes:
    side, (warmed, warm_end_s) = rig.sides[at], warming.variants[at]
    spans = [(window.start_s, window.end_s) for window in windows if at in window.variants]
    (cpuset, quota), log = side.probe.limits() if side.probe else ("", None), side.target.log
    return ProxyNotes(
        cpuset=cpuset,
        quota=quota,
        warmed=warmed,
        warm_end_s=warm_end_s,
        skipped_draws=side.driver.status.skipped,
        log_counts=dict(log.counts),
        planted_share=log.planted_share(spans),
        counters=log.counters(spans),
        trades=dict(log.trades),
        workers=workers.used(rig.monitor.telemetry(proxy_source(at)), at, spans),
    )


def record(rig: Rig, warming: Warming, windows: Sequence[Window]) -> LoadData:
    # Saving one trial must not disturb another's window.
    if rig.parallel:
        rig.lane.meet()
    rig.require_limits()
    proxies, sides = rig.proxies, rig.sides
    notes = [_notes(rig, at, warming, windows) for at in rig.everyone]
    of_load = {
        "quota": rig.quota,
        "rate": rig.rate,
        "users": rig.users if rig.cell.load.max_users else None,
        "came_warm": bool(proxies.served),
        "parallel": rig.parallel,
        "ramp_end_s": warming.ramp_end_s,
        "warm_end_s": warming.end_s,
        "windows": tuple(windows),
    }
    trial = rig.run.trial(rig.at, rig.number, notes, warming.load_start_s).model_copy(update=of_load)
    # A write that lands after the clean-up would be left behind.
    if rig.cell.scenario.writes or proxies.reused or any(side.driver.estimates for side in sides):
        rig.rest()
    for at, side in enumerate(sides):
        least = min(workers.shares([worker.cpu_s for worker in notes[at].workers]), default=1)
        proxies.served[rig.cell.streams, at] += round(side.driver.status.ok * least)
    proxies.failed_requests |= any(side.driver.status.errors or side.target.log.counts for side in sides)
    rig.monitor.sample()
    logs = [side.target.log.text() for side in sides]
    return LoadData(trial, logs, [side.records() for side in sides], rig.monitor.telemetry())
