"""When a comparison must not be believed, and what a reader should know when it may."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from swiftlab.analysis import symptoms
from swiftlab.analysis.bottleneck import LINK_SATURATED, LOSSY
from swiftlab.analysis.measure import LATENCIES, TrialMeasure
from swiftlab.model.metrics import Metric
from swiftlab.model.plan import Cell
from swiftlab.model.saved import Trial, proxy_source
from swiftlab.model.summary import Bottleneck, ReasonCode, Verdict

MAX_ERROR_SHARE = 0.001
# Beyond this Swift shuns a node, and does less work for each request without any client's noticing.
MAX_STORAGE_ERRORS = 10
MAX_STEAL_SHARE = 0.05
MAX_OTHER_LOAD_SHARE = 0.10
# Enough to reach the 99th percentile of latency.
MAX_GENERATOR_THROTTLED_SHARE = 0.01
MAX_CPU_GAP = 0.02
KEPT_RATE = 0.95
# A trial that the host disturbed widens the interval by itself; more than this share is a pattern.
STRAY_TRIAL_SHARE = 0.25


class Doubt(NamedTuple):
    """Why a comparison gets no verdict, or an invalid one."""

    code: ReasonCode
    reason: str

    def withhold(self, verdict: Verdict) -> dict[str, Any]:
        """The fields of a comparison that this changes."""
        return {"verdict": verdict, "code": self.code, "reason": self.reason, "trials_needed": None}


GENERATOR_SATURATED = Doubt(
    "generator-saturated",
    "The load generator was saturated, so these rates are its limit and not Swift's. "
    "Give it more CPU, raise any cpu.generator_quota, or lower the proxies' quota.",
)


def cell_bottleneck(trials: list[TrialMeasure]) -> Bottleneck:
    counts = Counter(trial.pressure.bottleneck() for trial in trials)
    others = [(tier, count) for tier, count in counts.most_common() if tier != "proxy"]
    return "proxy" if sum(count for _, count in others) <= STRAY_TRIAL_SHARE * len(trials) else others[0][0]


def _error_report(name: str, errors: Counter[str], trials: list[TrialMeasure], variant: int) -> str:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in errors.most_common(3))
    logged = sum((Counter(trial.trial.proxies[variant].log_counts) for trial in trials), Counter[str]())
    advice = symptoms.explain(errors, logged) or "The proxy's log is in each trial's folder."
    return f"'{name}' failed requests ({causes}). {advice}"


def _share_of_rate(trial: TrialMeasure, variant: int) -> float:
    """The share of a fixed rate that was served, allowing for one request at each edge of a window."""
    spans, rate = trial.trial.spans(variant), trial.trial.rate
    slack = 2 * len(spans) / sum(end - start for start, end in spans)
    return (trial.sides[variant].metrics["throughput"] + slack) / rate if rate else 1


def failed_too_often(trials: list[TrialMeasure], variant: int) -> bool:
    sides = (trial.sides[variant] for trial in trials)
    return any(side.errors.total() > MAX_ERROR_SHARE * side.attempts for side in sides)


def _storage_errors(trials: list[TrialMeasure], variant: int) -> int:
    return max(trial.trial.proxies[variant].log_counts.get("storage_error", 0) for trial in trials)


def is_cold(trials: Sequence[Trial], variant: int) -> bool:
    return sum(not trial.proxies[variant].warmed for trial in trials) > STRAY_TRIAL_SHARE * len(trials)


def _stall_reports(trials: list[TrialMeasure], measured: bool) -> list[str]:
    """A sentence for each server that stood still inside the measured windows, or else only outside them."""
    return [
        f"{stall.server} was frozen for about {max(1, stall.measured_s or stall.total_s):.0f} s "
        f"{'while' if measured else 'outside the time in which'} {trial.trial.folder_name} was measured."
        for trial in trials
        for stall in trial.stalls
        if (stall.measured_s > 0) == measured
    ]


def why_stalled(trials: list[TrialMeasure]) -> Doubt | None:
    """Why no figure of these trials holds, if a server stood still while one of them was measured.

    Requests wait for it, so rates fall and latencies rise by amounts that owe nothing to the proxies. In
    solo mode, only the variant whose turn it was pays.
    """
    if not (reports := _stall_reports(trials, measured=True)):
        return None
    return Doubt(
        "stalled",
        f"{' '.join(reports)} The figures include that wait, so they are not the proxies' own. "
        "Delete the folder of each trial named here. `swiftlab run --resume RUN_FOLDER` measures it again.",
    )


def why_invalid(
    cell: Cell, trials: list[TrialMeasure], pair: tuple[int, int], metric: Metric, margin: float
) -> Doubt | None:
    # First, since it also causes failed requests and idle proxies, for which the advice would be wrong.
    if stalled := why_stalled(trials):
        return stalled
    for variant in pair:
        name, sides = cell.variants[variant].name, [trial.sides[variant] for trial in trials]
        if failed_too_often(trials, variant):
            report = _error_report(
                name, sum((side.errors for side in sides), Counter[str]()), trials, variant
            )
            return Doubt("variant-failed" if variant == pair[0] else "baseline-failed", report)
        if _storage_errors(trials, variant) > MAX_STORAGE_ERRORS:
            return Doubt(
                "storage-errors",
                f"'{name}' may have left out a storage node. {symptoms.ADVICE['storage_error']}",
            )
        if not all(side.metrics[metric] > 0 for side in sides):
            return Doubt(
                "served-too-little",
                f"'{name}' served too little to measure in a trial. Raise measure_s or the quota.",
            )
        if metric in LATENCIES and (share := min(_share_of_rate(t, variant) for t in trials)) < KEPT_RATE:
            return Doubt(
                "rate-not-kept",
                f"'{name}' served only about {share:.0%} of the fixed rate. Its queue grew, so its latency "
                "depends on how long it was measured. Lower load.rate, or raise user_count.",
            )

    bottleneck = cell_bottleneck(trials)
    if bottleneck == "generator":
        return GENERATOR_SATURATED
    # With a quota of the user's choosing, a limit elsewhere may be the very thing under study.
    if cell.limits.quota != "auto" or metric == "cpu_per_request":
        return None
    if cell.load.rate:
        if bottleneck in ("proxy", "none"):
            return None
        return Doubt(
            "other-bottleneck", f"Latency is not the proxy's own (bottleneck: {bottleneck}). Lower load.rate."
        )
    remedy = "Close other programs, raise user_count, or set a lower cpu.quota."
    if bottleneck == "network":
        remedy = "Mend the link that the warnings name, or set a lower cpu.quota."
    if bottleneck != "proxy":
        return Doubt(
            "other-bottleneck",
            f"The proxy was meant to be the limit, and was not (bottleneck: {bottleneck}). {remedy}",
        )
    used = [np.mean([trial.usage[proxy_source(variant)]["cores"] for trial in trials]) for variant in pair]
    if max(used) / min(used) > 1 + max(margin, MAX_CPU_GAP):
        return Doubt(
            "unequal-cpu",
            f"The proxies did not get equal CPU: {used[0]:.3f} and {used[1]:.3f} cores. {remedy}",
        )
    return None


def _variant_warnings(name: str, trials: list[TrialMeasure], variant: int, meant_warm: bool) -> Iterator[str]:
    sides = [trial.sides[variant] for trial in trials]
    notes = [trial.trial.proxies[variant] for trial in trials]
    if errors := sum((side.errors + side.other_errors for side in sides), Counter[str]()):
        yield _error_report(name, errors, trials, variant)
    if count := _storage_errors(trials, variant):
        yield f"'{name}' logged up to {count:,} failed calls to storage nodes in a trial."
    if meant_warm and (cold := sum(not note.warmed for note in notes)):
        yield f"'{name}' had not settled in {cold} of {len(trials)} trials. Raise warm_max_s."
    if reconnects := sum(side.reconnects for side in sides):
        yield f"'{name}' closed {reconnects:,} kept connections while measured, and was asked again."
    if skipped := sum(note.skipped_draws for note in notes):
        yield f"'{name}' skipped {skipped:,} draws for lack of objects. Delete less, or create more."


def of_servers(names: list[str], trials: list[TrialMeasure], meant_warm: bool) -> Iterator[str]:
    """Warnings about the proxies and the servers behind them."""
    if stalled := why_stalled(trials):
        yield stalled.reason
    yield from _stall_reports(trials, measured=False)
    for variant, name in enumerate(names):
        yield from _variant_warnings(name, trials, variant, meant_warm)


def _of_network(trials: list[TrialMeasure]) -> Iterator[str]:
    def typical(found: Iterable[tuple[float, str]]) -> tuple[float, str]:
        return sorted(found)[len(trials) // 2]

    share, host = typical(trial.pressure.link for trial in trials)
    free_share, free_host = typical(trial.free_link for trial in trials)
    if share >= LINK_SATURATED:
        yield f"The network link of '{host}' was {share:.0%} full. This load needs a faster one."
    elif free_share >= LINK_SATURATED:
        yield (
            f"The network limits this rig: with no quota on the proxies, the link of '{free_host}' was "
            f"{free_share:.0%} full. The rig cannot serve more than it did while they warmed up."
        )
    share, host = typical(trial.pressure.loss for trial in trials)
    if share >= LOSSY:
        yield f"The network loses packets: '{host}' sent {share:.1%} of its TCP segments again."


def of_host(trials: list[TrialMeasure]) -> Iterator[str]:
    """Warnings about the generator, the machines and the network between them."""
    yield from _of_network(trials)
    bottleneck = cell_bottleneck(trials)
    throttled = np.mean([trial.usage["generator"]["throttled_share"] for trial in trials])
    if bottleneck != "generator" and throttled > MAX_GENERATOR_THROTTLED_SHARE:
        yield (
            f"The generator was throttled in {throttled:.0%} of the periods in which it had work. That adds "
            "to every variant's latency, and pulls their ratios towards 1. Raise cpu.generator_quota."
        )
    if (steal := np.mean([trial.host["steal_share"] for trial in trials])) > MAX_STEAL_SHARE:
        yield f"The hypervisor took {steal:.0%} of the CPUs' time (steal), which widens the intervals."
    if (other := np.mean([trial.host["other_load_share"] for trial in trials])) > MAX_OTHER_LOAD_SHARE:
        whose = (
            "one host's CPUs, which the report's table of hosts shows"
            if trials[0].hosts
            else "the lab's CPUs"
        )
        yield f"Other programs used {other:.0%} of {whose}. Close them for narrower intervals."
