"""The record type and the errors that every stage shares."""

import os

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LabError(Exception):
    """Something that the user can put right, shown without a traceback."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str, kind: str = "error") -> None:
        super().__init__(f"{cause}\n  {remedy}")
        self.cause = cause
        self.remedy = remedy
        self.kind = kind


class BadInput(LabError):
    exit_status = 2


def typed() -> str:
    """The command's name, as its user knows it. One who installed the package has no scripts/ to run."""
    return os.environ.get("SWIFTLAB_TYPED") or "scripts/swiftlab"
