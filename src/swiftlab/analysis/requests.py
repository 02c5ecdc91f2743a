"""Rates, latencies and errors from request records."""

from collections import Counter

import numpy as np

from swiftlab.records import OUTCOMES, Floats, Records
from swiftlab.saved import Span


def served_by(records: Records, times: Floats) -> Floats:
    """Good requests served by each time, counting one under way by the share of it that has passed.

    A saturated proxy answers its users in waves. Counting whole requests would move a window's rate
    by up to one wave, depending on where its edges fall.
    """
    good = records[records["outcome"] == 0]
    if not len(good):
        return np.zeros_like(times)
    starts, ends = good["start_ns"].astype(np.int64), good["end_ns"].astype(np.int64)
    origin = starts.min()
    ends = np.maximum(ends, starts + 1000)
    pace = 1e9 / (ends - starts)
    edges = (np.concatenate([starts, ends]) - origin) / 1e9
    order = np.argsort(edges, kind="stable")
    rate = np.cumsum(np.concatenate([pace, -pace])[order])
    total = np.concatenate([[0], np.cumsum(rate[:-1] * np.diff(edges[order]))])
    return np.asarray(np.interp(times - origin / 1e9, edges[order], total), dtype=np.float64)


def served_in(records: Records, spans: list[Span]) -> float:
    edges = served_by(records, np.array(spans, dtype=np.float64).ravel())
    served = float(np.sum(edges[1::2] - edges[::2]))
    # What is left of nothing after rounding.
    return served if served > 1e-3 else 0.0


def started_in(records: Records, spans: list[Span]) -> Records:
    starts = records["start_ns"] / 1e9
    return records[np.logical_or.reduce([(starts >= start) & (starts < end) for start, end in spans])]


def overlapping(records: Records, spans: list[Span]) -> Records:
    starts, ends = records["start_ns"] / 1e9, records["end_ns"] / 1e9
    return records[np.logical_or.reduce([(ends >= start) & (starts < end) for start, end in spans])]


def latencies_s(records: Records) -> Floats:
    good = records[records["outcome"] == 0]
    return np.asarray((good["end_ns"] - good["start_ns"]) / 1e9, dtype=np.float64)


def error_causes(records: Records) -> Counter[str]:
    bad = records[records["outcome"] != 0]
    return Counter(
        f"HTTP {status}" if OUTCOMES[outcome] == "HTTP error" else OUTCOMES[outcome]
        for outcome, status in zip(bad["outcome"].tolist(), bad["status"].tolist(), strict=True)
    )
