"""Finds the runs in a folder, and reads just enough of each for a history. It opens no trial's records."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from swiftlab.model.bisection import BisectSummary
from swiftlab.model.plan import FORMAT
from swiftlab.model.saved import Environment
from swiftlab.model.summary import SuiteSummary, Summary
from swiftlab.model.tuning import TuneSummary
from swiftlab.store import searches
from swiftlab.store.integrity import TRIAL_FILE

UNREADABLE = (OSError, ArithmeticError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
# Enough for results/nightly/monday/, and for the runs of a suite in there.
DEEPEST = 4
# A history shows none of these, and they are most of a summary.
UNREAD = "breakdown", "differences"


@dataclass(frozen=True)
class Entry:
    """A run or a suite. `problem` says why it has no summary, and `plan` is its plan.json as it was saved."""

    path: Path
    started: datetime
    has_report: bool
    summary: Summary | SuiteSummary | BisectSummary | TuneSummary | None = None
    problem: str = ""
    environment: Environment | None = None
    plan: dict[str, Any] = field(default_factory=dict)


def _folders(folder: Path, depth: int) -> Iterator[Path]:
    """Links are left out, since results/latest would count its run twice."""
    with suppress(OSError):
        for found in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if found.is_dir(follow_symlinks=False) and not found.name.startswith("."):
                yield from _examine(Path(found.path), depth)


def _examine(path: Path, depth: int) -> Iterator[Path]:
    try:
        names = {entry.name for entry in os.scandir(path)}
    except OSError:
        yield path
        return
    # The many short runs of a search belong to no trend.
    is_run = "plan.json" in names or {"environment.json", "trials"} <= names or searches.kind_at(path)
    if is_run or "suite.json" in names:
        yield path
    if not is_run and depth < DEEPEST:
        yield from _folders(path, depth + 1)


def _began(path: Path, started: str | None) -> datetime:
    """An older summary has no date, and a damaged run may have only its folder's."""
    with suppress(*UNREADABLE):
        first = (
            own
            for place in ("trials", "*/trials")
            for own in sorted(path.glob(f"{place}/cell*/{TRIAL_FILE}"))
        )
        return datetime.fromisoformat(
            started or json.loads(next(first, path).read_bytes())["started"]
        ).astimezone(UTC)
    with suppress(OSError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return datetime.fromtimestamp(0, UTC)


def _read(path: Path) -> Entry:
    entry = Entry(path, datetime.min, os.path.isfile(path / "report.html"))  # noqa: PTH113 - it never raises
    name, started = "summary.json", None
    try:
        data = json.loads((path / name).read_bytes())
        if data.get("format", FORMAT) != FORMAT:
            return replace(entry, started=_began(path, None), problem="It needs a newer swiftlab.")
        if (path / "suite.json").exists():
            summary: Summary | SuiteSummary | BisectSummary | TuneSummary = SuiteSummary.model_validate(data)
        elif kind := searches.kind_at(path):
            summary = kind.summary.model_validate(data)
        else:
            summary = Summary.model_validate({key: data[key] for key in data.keys() - UNREAD})
            if not 0 < summary.margin < 1:
                raise ValueError(summary.margin)
            environment = Environment.model_validate(
                json.loads((path / (name := "environment.json")).read_bytes())
            )
            entry = replace(
                entry,
                environment=environment,
                plan=json.loads((path / (name := "plan.json")).read_bytes()) | {},
            )
        entry, started = replace(entry, summary=summary), summary.started
    except UNREADABLE as error:
        missing = isinstance(error, FileNotFoundError)
        problem = f"Its {name} is {'missing' if missing else 'damaged'}."
        if name == "summary.json":
            problem += f" {'If the run has ended, ' * missing}`swiftlab report` writes it again."
        entry = replace(entry, problem=problem)
    return replace(entry, started=_began(path, started))


def entries(folder: Path) -> list[Entry]:
    """Oldest first. A run that cannot be read is listed with its problem."""
    return sorted(map(_read, _folders(folder, 1)), key=lambda entry: entry.started)
