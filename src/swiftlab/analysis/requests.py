"""Rates, latencies and errors from request records."""

from collections import Counter

import numpy as np

from swiftlab.records import OUTCOMES, Floats, Records
from swiftlab.saved import Span


def served_by(records: Records, times: Floats, in_bytes: bool = False) -> Floats:
    """Good requests, or their bytes, served by each time. One under way counts by its elapsed share.

    A saturated proxy answers its users in waves. Counting whole requests would move a window's rate
    by up to one wave, depending on where its edges fall.
    """
    good = records[records["outcome"] == 0]
    if not len(good):
        return np.zeros_like(times)
    starts, ends = good["start_ns"].astype(np.int64), good["end_ns"].astype(np.int64)
    origin = starts.min()
    ends = np.maximum(ends, starts + 1000)
    pace = (good["bytes"] if in_bytes else 1) * 1e9 / (ends - starts)
    edges = (np.concatenate([starts, ends]) - origin) / 1e9
    order = np.argsort(edges, kind="stable")
    rate = np.cumsum(np.concatenate([pace, -pace])[order])
    total = np.concatenate([[0], np.cumsum(rate[:-1] * np.diff(edges[order]))])
    return np.asarray(np.interp(times - origin / 1e9, edges[order], total), dtype=np.float64)


def served_in(records: Records, spans: list[Span], in_bytes: bool = False) -> float:
    edges = served_by(records, np.array(spans, dtype=np.float64).ravel(), in_bytes)
    served = float(np.sum(edges[1::2] - edges[::2]))
    # What is left of nothing after rounding.
    return served if served > 1e-3 else 0.0


def due_in(records: Records, spans: list[Span]) -> Records:
    starts = records["due_ns"] / 1e9
    return records[np.logical_or.reduce([(starts >= start) & (starts < end) for start, end in spans])]


def overlapping(records: Records, spans: list[Span]) -> Records:
    starts, ends = records["due_ns"] / 1e9, records["end_ns"] / 1e9
    return records[np.logical_or.reduce([(ends >= start) & (starts < end) for start, end in spans])]


def latencies_s(records: Records, since: str) -> Floats:
    """Of the good requests, or one NaN if there are none."""
    good = records[records["outcome"] == 0]
    return np.asarray((good["end_ns"] - good[since]) / 1e9 if len(good) else [np.nan], dtype=np.float64)


def error_causes(records: Records) -> Counter[str]:
    """Only upstream ssbench retries. Its record leaves out the failed attempts, so it counts here too."""
    bad = records[(records["outcome"] != 0) | (records["retries"] != 0)]
    names = ("retried by ssbench", *OUTCOMES[1:])
    return Counter(
        f"HTTP {status}" if names[outcome] == "HTTP error" and status else names[outcome]
        for outcome, status in zip(bad["outcome"].tolist(), bad["status"].tolist(), strict=True)
    )
