"""How a proxy's workers shared its load.

A response does not say which worker sent it, so each worker's share is that of the CPU time.
"""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from swiftlab.model.plan import Cell
from swiftlab.model.saved import Span, Telemetry, Trial, Worker
from swiftlab.model.summary import Sharing

# Of an even share. A worker with no user still wakes up now and then.
IDLE_SHARE = 0.1


def used(telemetry: Telemetry, variant: int, measured: list[Span]) -> tuple[Worker, ...]:
    whole = [(float(telemetry.t[0]), float(telemetry.t[-1]))]
    return tuple(
        Worker(cpu_s=telemetry.growth(name, whole), measured_cpu_s=telemetry.growth(name, measured))
        for name in telemetry.workers(variant)
    )


def shares(cpu_s: Sequence[float]) -> list[float]:
    """Each worker's CPU time over an even share, or nothing if none is known to have used any."""
    return [own * len(cpu_s) / sum(cpu_s) for own in cpu_s] if sum(cpu_s) > 0 else []


def laggards_time(telemetry: Telemetry, variant: int) -> float:
    """When the average worker had used as much CPU time as the least busy one has now.

    Workers run the same code on the same kind of request, so that one is as warm as the average then was.
    """
    each = np.array([telemetry.columns[name] for name in telemetry.workers(variant)])
    each -= each[:, :1]
    return float(np.interp(each[:, -1].min(), each.mean(axis=0), telemetry.t))


def _measured_shares(trials: Sequence[Trial], variant: int) -> list[list[float]]:
    found = (shares([w.measured_cpu_s for w in trial.proxies[variant].workers]) for trial in trials)
    return [own for own in found if len(own) > 1]


def sharing(trials: Sequence[Trial], variant: int) -> Sharing | None:
    if not (found := _measured_shares(trials, variant)):
        return None
    return Sharing(
        workers=len(found[0]),
        least_share=median(map(min, found)),
        most_share=median(map(max, found)),
        idle=max(sum(share < IDLE_SHARE for share in own) for own in found),
    )


def idleness(cell: Cell, trials: Sequence[Trial]) -> Iterator[str]:
    """Warns of workers that a load which was meant to saturate them did not reach."""
    for at, variant in enumerate(cell.variants if cell.can_saturate else ()):
        if (found := sharing(trials, at)) and found.idle:
            yield (
                f"Up to {found.idle} of the {found.workers} workers of '{variant.name}' were all but idle "
                "while measured, since a user stays with one worker. "
                "Use 8 or more users for each worker, for example with min_users_per_worker = 8."
            )
