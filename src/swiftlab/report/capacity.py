"""The words, the table and the curves of a search for capacity."""

from collections.abc import Iterator, Sequence

import numpy as np

from swiftlab.model.capacity import Capacity
from swiftlab.model.summary import CellResult
from swiftlab.report.blocks import Answer, Chart, Flag, Series, Table
from swiftlab.report.units import figure_range, figure_value, quantity, size
from swiftlab.report.wording import count, listed

FIGURE = "rate_per_core"
# An interval that reaches below this share of its estimate is too wide to plan by.
WIDE = 0.7
TIERS = {"generator": "the generator", "disk": "storage's disk", "none": "a wait for storage"}


def _limit(found: Capacity) -> str:
    return f"p99 under {quantity('latency_p99', found.p99_s)}"


def _is_least(found: Capacity) -> bool:
    """Whether something else gave out first, so that the proxy could serve more."""
    return found.ended_by != "proxy"


def _span(found: Capacity) -> str:
    if found.cores_low == found.cores_high:
        return f"just {found.cores_low:,}"
    return f"{found.cores_low:,} to {f'{found.cores_high:,}' if found.cores_high else 'any number of'}"


def _cores(found: Capacity) -> str:
    if not found.cores:
        return "-"
    return f"{found.cores:,}" + (f" ({_span(found).removesuffix(' of')})" if found.cores_low else "")


def _unreached(found: Capacity) -> str:
    lowest = min(found.curve, key=lambda point: point.rate_per_core, default=None)
    if not lowest or lowest.failed * 2 > lowest.over_limit:
        return f"{found.variant} keeps {_limit(found)} at no rate, as its requests fail."
    return (
        f"{found.variant} keeps {_limit(found)} at no rate: at {lowest.rate_per_core:,.0f} requests a second "
        f"its p99 was {quantity('latency_p99', lowest.p99_s)}."
    )


def answer(every: Sequence[Capacity]) -> Answer:
    known = sorted((own for own in every if own.rate_per_core), key=lambda own: -(own.rate_per_core or 0))
    notes = [_unreached(own) for own in every if not own.rate_per_core]
    if not known:
        return Answer(notes[0], "bad", " ".join(notes[1:]))
    first, is_wide = known[0], any((own.low or 0) < WIDE * (own.rate_per_core or 0) for own in known)
    if first.rate:
        needs = [f"{o.variant} needs {'at most ' * _is_least(o)}{count(o.cores or 0, 'core')}" for o in known]
        lead = f"For {first.rate:,.10g} requests a second with {_limit(first)}, "
        lead += " where ".join(filter(None, [needs[0], listed(needs[1:])]))
        spans = [_span(own) for own in known if own.cores_low]
        notes += [f"The 95% interval{'s are' if spans[1:] else ' is'} {listed(spans)} cores."] * bool(spans)
    else:
        rates = (f"{'at least ' * _is_least(o)}{o.rate_per_core:,.0f} on {o.variant}" for o in known)
        lead = f"With {_limit(first)}, the requests that a core serves in a second are {listed(list(rates))}"
    notes += ["More --trials would make it surer."] * is_wide
    is_unsure = is_wide or any(own.doubt or _is_least(own) for own in known)
    return Answer(f"{lead}.", "unsure" if is_unsure else "even", " ".join(notes))


def warnings(every: Sequence[Capacity]) -> Iterator[str]:
    for own in filter(_is_least, every):
        yield (
            f"The search on '{own.variant}' was ended by {TIERS.get(own.ended_by, own.ended_by)}, and not by "
            "the proxy, which can serve more than was found. "
            + ("Raise overrides.user_count." if own.ended_by == "none" else "Give the lab more CPUs.")
        )


def table(every: Sequence[Capacity]) -> Table:
    head = ["Variant", "Requests a second for each core", "With no limit", "Memory for each core"]
    head += ["Cores needed", "Memory needed", "Ended by"]
    rows = [
        [
            own.variant,
            figure_range(FIGURE, own.rate_per_core, own.low, own.high),
            figure_value(FIGURE, own.saturated_rate_per_core),
            size(own.memory_bytes_per_core) if own.memory_bytes_per_core else "-",
            _cores(own),
            size(own.memory_bytes) if own.memory_bytes else "-",
            own.ended_by,
        ]
        for own in every
    ]
    return Table(head, rows)


def assumptions(cell: CellResult) -> Table:
    storage = (
        f"Storage is as quick as the lab's own nodes{'' if cell.hosts else ', which share one machine'}."
    )
    whose = "those of the proxies' host" if cell.hosts else "this machine's"
    if cell.cluster.storage == "memory":
        wait = f"after {cell.cluster.delay_ms:g} ms" if cell.cluster.delay_ms else "at once"
        storage = f"Storage answers {wait}. Whatever more yours takes must come off the limit."
    lines = [
        f"Your cores are as fast as {whose}, each has one worker, and they share the load evenly.",
        storage,
        "The memory counts a parent process for each worker, so a host with many needs somewhat less.",
        "memcached and the network keep up, and TLS ends before the proxy.",
        *["Your round trips are as long as the rig's, which count towards the limit."] * bool(cell.hosts),
        "Nothing is spare: add cores for peaks, for a failed host, and for workers that have just started.",
    ]
    return Table(["To multiply one core's figures up assumes this"], [[line] for line in lines])


def curves(every: Sequence[Capacity]) -> Chart:
    series, flags = [], []
    for colour, own in enumerate(every):
        for trial in sorted({point.trial for point in own.curve}):
            points = [point for point in own.curve if point.trial == trial and point.p99_s]
            x, y = np.array([(p.rate_per_core, 1000 * (p.p99_s or 0)) for p in points]).reshape(-1, 2).T
            notes = [f"median {quantity('latency_p50', p.p50_s)}, {p.requests:,} requests" for p in points]
            series.append(Series(own.variant, colour, x, y, trial + 1, "markers", notes=notes))
        if own.rate_per_core:
            flags.append(Flag(own.rate_per_core, own.variant, f"The capacity of {own.variant}", strong=True))
    caption = "Each dot is one window at a fixed rate. The lines mark the limit and each capacity."
    titles = "requests a second for each core", "99th percentile of latency, ms"
    return Chart(
        "Latency against load", caption, *titles, series, log_y=True, level=1000 * every[0].p99_s, flags=flags
    )
