"""The second step of a trial under load: set the quotas, and any fixed rate."""

from collections.abc import Sequence

from swiftlab.analysis import quota as quotas
from swiftlab.analysis.bottleneck import pressure
from swiftlab.analysis.requests import served_in
from swiftlab.engine.rig import Rig
from swiftlab.engine.warming import Warming
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Trial
from swiftlab.model.settings import gives_verdicts

PROBE_S = 3.0


def _choose_rate(rig: Rig) -> float | None:
    wish = rig.cell.load.rate
    if not isinstance(wish, str):
        return wish
    rig.enter("choosing the rate")
    windows = [rig.measure(group, rig.plan.timing.measure_s / 2) for group in rig.groups()]
    slowest = min(
        served_in(rig.records(index), [(w.start_s, w.end_s)]) / (w.end_s - w.start_s)
        for w in windows
        for index in w.variants
    )
    return float(f"{max(0.1, slowest * float(wish.removesuffix('%')) / 100):.3g}")


def _calibrate(rig: Rig, warming: Warming) -> float | None:
    rig.enter("calibrating the quota")
    cpus = rig.cell.cpus
    rig.turn_over(rig.everyone)
    late = [(end_s - (end_s - warming.load_start_s) / 4, end_s) for _, end_s in warming.variants]
    # That warm-up shows nothing of what storage costs this trial alone.
    if rig.cell.cluster.stands_in or rig.lane.has_company:
        alone = rig.measure(rig.everyone, PROBE_S, whole_round=True)
        late = [(alone.start_s, alone.end_s)] * len(late)
    records = [rig.records(index) for index in rig.everyone]
    quota = quotas.first_guess(rig.monitor.telemetry(), records, late, rig.cell, rig.plan.mode_of(rig.cell))
    groups = rig.groups()
    for _ in range(quotas.MAX_PROBES if gives_verdicts(rig.plan.preset) else 0):
        rig.limit_proxies(quota)
        # Less than a round would catch the proxy, or storage, between two waves.
        windows = [rig.measure(group, PROBE_S, whole_round=True) for group in groups]
        found = pressure(rig.monitor.telemetry(), windows, rig.cell, quota)
        if quotas.is_enough(found):
            break
        quota = quotas.step_down(quota, found, len(cpus.proxy) / len(groups[0]))
    return quota


def _calibrated_with(plan: Plan, cell: int, finished: Sequence[Trial]) -> Trial | None:
    """The trial whose quota applies. Cells that share proxies and differ only in users or rate share one."""

    def key(index: int) -> object:
        own = plan.cells[index]
        return (own.work, own.limits, own.cluster, own.mode) if plan.share_proxies else index

    return next((trial for trial in finished if key(trial.cell) == key(cell)), None)


def set_limits(rig: Rig, warming: Warming) -> None:
    """The first finished trial of a cell settles the quota and the rate for all its others."""
    rig.take_the_stage()
    rig.limit_support()
    wish, finished = rig.cell.limits.quota, rig.run.finished
    # Trials side by side cannot calibrate one quota. The analysis still checks that none was needed.
    if wish == "auto" and not rig.plan.measures_at_once(rig.cell):
        like = _calibrated_with(rig.plan, rig.at, finished)
        rig.limit_proxies(like.quota if like else _calibrate(rig, warming))
    else:
        rig.limit_proxies(None if isinstance(wish, str) else wish)
    earlier = next((trial for trial in finished if trial.cell == rig.at), None)
    rig.rate = earlier.rate if earlier else _choose_rate(rig)
