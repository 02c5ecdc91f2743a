"""The generator's flat record of one request. loadgen/src/record.rs writes this layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RECORD = np.dtype(
    [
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
)

Records = NDArray[Any]
Floats = NDArray[np.floating[Any]]
