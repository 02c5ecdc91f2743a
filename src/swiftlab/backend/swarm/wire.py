"""The messages between the runner and an agent. They pass through the engine, so no agent listens."""

import dataclasses
import io
import pickle
import struct
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

LENGTH = struct.Struct("!I")
# An agent that hears nothing for so long takes its runner for dead, and cleans up.
ABANDONED_AFTER_S = 15
# An agent answers within this time, if only to say that the work goes on.
PROMPT_S = 0.2


@dataclasses.dataclass(frozen=True)
class Failure:
    """A `LabError` on its way."""

    cause: str
    remedy: str
    kind: str


@dataclasses.dataclass(frozen=True)
class Pending:
    """A reply, and then a request: the work with this number is still under way."""

    number: int


class _RecordsOnly(pickle.Unpickler):
    """A host must not be able to run code in the runner, which can reach all the others."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("swiftlab.") and "__" not in module and "." not in name:
            found = super().find_class(module, name)
            is_record = isinstance(found, type) and (
                dataclasses.is_dataclass(found) or issubclass(found, BaseModel)
            )
            if is_record and found.__module__.startswith("swiftlab."):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is none of the lab's records")


def encode(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


def receive(read: Callable[[int], bytes]) -> Any:
    """`read` gives exactly so many bytes, or raises an error."""
    return _RecordsOnly(io.BytesIO(read(*LENGTH.unpack(read(LENGTH.size))))).load()
