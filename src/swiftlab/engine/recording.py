"""The last step of a trial under load: gather what it measured."""

from collections.abc import Sequence

from swiftlab.engine.rig import Rig, Side
from swiftlab.engine.warming import Warming
from swiftlab.model.saved import LoadData, ProxyNotes, Span, Window


def _notes(side: Side, warmed: bool, warm_end_s: float, spans: list[Span]) -> ProxyNotes:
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
    )


def record(rig: Rig, warming: Warming, windows: Sequence[Window]) -> LoadData:
    rig.require_limits()
    proxies, sides = rig.proxies, rig.sides
    notes = (
        _notes(side, *warming.variants[at], [(w.start_s, w.end_s) for w in windows if at in w.variants])
        for at, side in enumerate(sides)
    )
    of_load = {
        "quota": rig.quota,
        "rate": rig.rate,
        "came_warm": bool(proxies.served),
        "ramp_end_s": warming.ramp_end_s,
        "warm_end_s": warming.end_s,
        "windows": tuple(windows),
    }
    trial = rig.run.trial(rig.at, rig.number, notes, warming.load_start_s).model_copy(update=of_load)
    # A write that lands after the clean-up would be left behind.
    if rig.cell.scenario.writes or proxies.reused or any(side.driver.estimates for side in sides):
        rig.rest()
    proxies.served.update({(rig.cell.streams, at): side.driver.status.ok for at, side in enumerate(sides)})
    proxies.failed_requests |= any(side.driver.status.errors or side.target.log.counts for side in sides)
    rig.monitor.sample()
    logs = [side.target.log.text() for side in sides]
    return LoadData(trial, logs, [side.records() for side in sides], rig.monitor.telemetry())
