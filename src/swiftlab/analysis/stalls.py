"""Finds the servers that stood still during a trial, from its telemetry.

A container that `docker pause` has frozen says so in its cgroup. Runs saved before the lab sampled that
flag are judged by CPU time alone: a server that used none at all, while there was work for it.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from swiftlab.model.records import Floats
from swiftlab.model.saved import Span, Telemetry, Tier, Trial, proxy_source

SERVERS: tuple[Tier, ...] = ("storage", "memcached", "keystone")
# A throttled server gets some CPU time in every tenth of a second, and an idle one wakes for its timers.
MIN_SILENCE_S = 1.9
# More than the stray broadcasts that reach an idle container.
MIN_UNANSWERED_BYTES = 1000
# Proxies that wait for a server fall below this share of their usual CPU use.
WAITING_SHARE = 0.5


@dataclass(frozen=True)
class Stall:
    """How long one server stood still in a trial, to within a second or two."""

    server: str
    measured_s: float
    total_s: float


def _frozen_share(telemetry: Telemetry, source: str) -> Floats:
    """For each step between two samples, the share of it in which the container was paused."""
    flags = np.nan_to_num(telemetry.at(f"{source}.frozen", telemetry.t))
    return (flags[:-1] + flags[1:]) / 2


def _had_work(telemetry: Telemetry, source: str, silence: Span, trial: Trial) -> bool:
    """Whether requests reached a silent server, or the proxies stood waiting while it was silent."""
    if telemetry.growth(f"{source}.received_bytes", [silence]) >= MIN_UNANSWERED_BYTES:
        return True
    windows = [(window.start_s, window.end_s) for window in trial.windows]
    inside = [
        (max(a, silence[0]), min(b, silence[1])) for a, b in windows if a < silence[1] and silence[0] < b
    ]
    during, usual = (
        sum(telemetry.rate(f"{proxy}.cpu_s", spans) for proxy in telemetry.sources("proxy"))
        for spans in (inside or windows, windows)
    )
    # The usual rate includes the silence, so a long one would otherwise hide itself.
    silent_share = sum(b - a for a, b in inside) / sum(b - a for a, b in windows)
    return during * (1 - silent_share) < WAITING_SHARE * (usual - during * silent_share)


def _silent_share(telemetry: Telemetry, source: str, trial: Trial) -> Floats:
    """For each step between two samples, 1 if it belongs to a long silence of a server that had work."""
    t = telemetry.t
    silent = np.diff(telemetry.at(f"{source}.cpu_s", t)) == 0
    edges = np.flatnonzero(np.diff(np.concatenate([[False], silent, [False]])))
    share = np.zeros(len(silent))
    for first, last in itertools.islice(itertools.pairwise(edges), 0, None, 2):
        if t[last] - t[first] >= MIN_SILENCE_S and _had_work(telemetry, source, (t[first], t[last]), trial):
            share[first:last] = 1
    return share


def _seconds(telemetry: Telemetry, share: Floats, spans: list[Span]) -> float:
    total = np.concatenate([[0], np.cumsum(share * np.diff(telemetry.t))])
    return float(sum(np.diff(np.interp(span, telemetry.t, total))[0] for span in spans))


def find_stalls(telemetry: Telemetry, trial: Trial, names: list[str]) -> list[Stall]:
    """The servers that stood still in this trial. `names` are those of its variants."""
    windows, whole = [(w.start_s, w.end_s) for w in trial.windows], [(trial.load_start_s, telemetry.t[-1])]
    found = []
    for source in (source for tier in SERVERS for source in telemetry.sources(tier)):
        if np.isfinite(telemetry.peak(f"{source}.frozen")):
            share = _frozen_share(telemetry, source)
        else:
            share = _silent_share(telemetry, source, trial)
        found.append(Stall(source, _seconds(telemetry, share, windows), _seconds(telemetry, share, whole)))
    # The lab itself pauses a proxy between its windows, so only those count.
    for index, name in enumerate(names):
        seconds = _seconds(telemetry, _frozen_share(telemetry, proxy_source(index)), trial.spans(index))
        found.append(Stall(f"The proxy '{name}'", seconds, seconds))
    return [stall for stall in found if stall.total_s > 0]
