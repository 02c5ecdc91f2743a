"""Lays out the requests and telemetry of trials as NumPy columns, for pandas and its like."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftlab.model.plan import Plan
from swiftlab.model.records import OPERATIONS, OUTCOMES, RECORD, Floats
from swiftlab.model.saved import LoadData, Span, Trial, TrialData

Columns = dict[str, NDArray[Any]]


def _repeated(value: object, count: int) -> NDArray[Any]:
    if isinstance(value, list):
        value = ":".join(f"{weight:g}" for weight in value)
    return np.full(count, value, object if value is None or isinstance(value, str) else None)


def _labels(plan: Plan, trial: Trial) -> dict[str, Any]:
    """What tells a trial's rows from those of others. A value that its cell does not sweep is None."""
    swept = dict.fromkeys(name for cell in plan.cells for name in cell.factors)
    return {"cell": trial.cell} | swept | plan.cells[trial.cell].factors | {"trial": trial.number}


def _rows(labels: dict[str, Any], trial: Trial, times_s: Floats, spans: list[Span]) -> Columns:
    """The columns that every table begins with, for a row at each of the times."""
    measured = np.zeros(len(times_s), bool)
    for start_s, end_s in spans:
        measured |= (start_s <= times_s) & (times_s < end_s)
    columns = {name: _repeated(value, len(times_s)) for name, value in labels.items()}
    return columns | {"measured": measured, "time_s": times_s - trial.load_start_s}


def _joined(parts: list[Columns]) -> Columns:
    """Puts the parts end to end. A column is NaN in the rows of a part that lacks it."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate([p[name] if name in p else np.full(len(p["time_s"]), np.nan) for p in parts])
        for name in names
    }


def _of_variant(plan: Plan, data: TrialData, index: int) -> Columns:
    records = np.asarray(data.records[index]) if isinstance(data, LoadData) else np.zeros(0, RECORD)
    trial = data.trial
    due_s = records["due_ns"] / 1e9
    return (
        _rows(_labels(plan, trial) | {"variant": plan.names[index]}, trial, due_s, trial.spans(index))
        | {"latency_s": records["end_ns"] / 1e9 - due_s}
        | {name: records[name] for name in RECORD.names or ()}
        | {"operation": np.array(OPERATIONS, object)[records["operation"]]}
        | {"outcome": np.array(OUTCOMES, object)[records["outcome"]]}
    )


def _samples(plan: Plan, data: LoadData) -> Columns:
    spans = [(window.start_s, window.end_s) for window in data.trial.windows]
    return _rows(_labels(plan, data.trial), data.trial, data.telemetry.t, spans) | data.telemetry.columns


def requests(plan: Plan, trials: Iterable[TrialData]) -> Columns:
    return _joined([_of_variant(plan, data, index) for data in trials for index in range(len(plan.names))])


def telemetry(plan: Plan, trials: Iterable[TrialData]) -> Columns:
    return _joined([_samples(plan, data) for data in trials if isinstance(data, LoadData)])
