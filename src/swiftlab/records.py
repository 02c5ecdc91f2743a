"""The generator's flat record of one request. loadgen/src/record.rs writes this layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RECORD = np.dtype(
    [
        # When a fixed rate meant it to start. In a closed loop, the same as start_ns.
        ("due_ns", "<u8"),
        ("start_ns", "<u8"),
        ("first_byte_ns", "<u8"),
        ("end_ns", "<u8"),
        ("bytes", "<u8"),
        ("object", "<u4"),
        ("user", "<u4"),
        ("status", "<u2"),
        ("size_class", "<u2"),
        ("operation", "u1"),
        ("outcome", "u1"),
        ("retries", "u1"),
        ("reconnects", "u1"),
    ]
)
OPERATIONS = ("create", "read", "update", "delete")
OUTCOMES = (
    "ok",
    "HTTP error",
    "wrong length",
    "time-out",
    "connect failed",
    "connection lost",
    "ports exhausted",
    "wrong content",
    "TLS failed",
    "other",
)

Records = NDArray[Any]
Floats = NDArray[np.floating[Any]]


def with_every_field(saved: Records) -> Records:
    """A saved run may be older than some of the fields."""
    if saved.dtype == RECORD:
        return saved
    records = np.zeros(len(saved), RECORD)
    records["due_ns"] = saved["start_ns"]
    for name in saved.dtype.names or ():
        records[name] = saved[name]
    return records
