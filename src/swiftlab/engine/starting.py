"""Waits for a server to start, for as long as it makes progress, however slow the host is."""

from collections.abc import Callable

from swiftlab.backend import Member, ports
from swiftlab.engine.lab import Lab
from swiftlab.model.errors import LabError
from swiftlab.model.saved import worker_counters

STALLED_AFTER_S = 90
GROWTH_BYTES = 2**20
POLL_S = 0.1
# More than an idle server uses.
STARVED_CORES = 0.04
QUIET_FOR_S = 0.5
# Of one core, for all of a proxy's workers together.
QUIET_CORES = 0.1


def await_ready(
    lab: Lab,
    member: Member,
    is_ready: Callable[[], bool],
    poll_s: float = POLL_S,
    stalled_after_s: float = STALLED_AFTER_S,
) -> bool:
    """Returns whether it became ready before it ended or stalled.

    To start is to load code, so progress is a new peak of memory. CPU time would not do, since a server
    whose workers die and are replaced uses it for ever. But one that shares its core with many others gets
    longer, while it works and has had little CPU time.
    """
    try:
        probe = lab.backend.probe(member)
    except LabError:
        if lab.backend.is_running(member):
            raise
        return False
    peak_bytes, moved_s, moved_cpu_s = 0.0, lab.clock.monotonic(), 0.0
    while lab.backend.is_running(member):
        if is_ready():
            return True
        counters, still_s = probe.sample(), lab.clock.monotonic() - moved_s
        is_starved = STARVED_CORES * still_s < counters["cpu_s"] - moved_cpu_s < stalled_after_s / 3
        if counters["memory_bytes"] > peak_bytes + GROWTH_BYTES:
            peak_bytes, moved_s, moved_cpu_s = counters["memory_bytes"], moved_s + still_s, counters["cpu_s"]
        elif still_s > stalled_after_s and not is_starved:
            break
        lab.clock.sleep(poll_s)
    return False


def await_health(lab: Lab, proxy: Member, remedy: str) -> None:
    # Any answer will do, since a pipeline may lack the healthcheck filter.
    url = f"http://{proxy.at(ports.PROXY)}/healthcheck"
    if await_ready(lab, proxy, lambda: lab.backend.answers(url, 5)):
        return
    stalled = f"it answers nothing, and has made no progress for {STALLED_AFTER_S} s"
    what = stalled if lab.backend.is_running(proxy) else "it ended"
    # Its last lines may still be on their way.
    lab.clock.sleep(3 * POLL_S)
    raise LabError(f"The proxy '{proxy.name}' did not start: {what}.", remedy, "start")


def await_workers(lab: Lab, proxy: Member, count: int) -> None:
    """Waits until every worker has loaded its code, or the first one to do so would take all the users."""
    found = 0

    def are_quiet() -> bool:
        nonlocal found
        probe = lab.backend.probe(proxy)
        before = probe.sample()
        lab.clock.sleep(QUIET_FOR_S)
        after, names = probe.sample(), worker_counters(before)
        found = len(names)
        return found >= count and sum(after[n] - before[n] for n in names) < QUIET_CORES * QUIET_FOR_S

    # A middleware may have work of its own, and never fall quiet.
    if not await_ready(lab, proxy, are_quiet) and found < count:
        raise LabError(
            f"The proxy '{proxy.name}' did not start: it has {found} of its {count} workers.",
            "Check that Docker has enough memory.",
            "start",
        )
