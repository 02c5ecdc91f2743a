"""A saved run as columns, for pandas and its like."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftlab.model.records import OPERATIONS, OUTCOMES, RECORD
from swiftlab.model.saved import LoadData
from swiftlab.store.folders import RunFolder

Columns = dict[str, NDArray[Any]]


def _repeated(value: object, count: int) -> NDArray[Any]:
    if isinstance(value, list):
        value = ":".join(f"{weight:g}" for weight in value)
    return np.full(count, value, object if value is None or isinstance(value, str) else None)


def _of_variant(data: LoadData, index: int, labels: dict[str, Any]) -> Columns:
    records, trial = np.asarray(data.records[index]), data.trial
    due_s = records["due_ns"] / 1e9
    measured = np.zeros(len(records), bool)
    for start_s, end_s in trial.spans(index):
        measured |= (start_s <= due_s) & (due_s < end_s)
    return (
        {name: _repeated(value, len(records)) for name, value in labels.items()}
        | {"measured": measured, "time_s": due_s - trial.load_start_s}
        | {"latency_s": records["end_ns"] / 1e9 - due_s}
        | {name: records[name] for name in RECORD.names or ()}
        | {"operation": np.array(OPERATIONS, object)[records["operation"]]}
        | {"outcome": np.array(OUTCOMES, object)[records["outcome"]]}
    )


def requests(run: Path) -> Columns:
    folder = RunFolder.open(run)
    plan, parts = folder.plan(), []
    for warning in folder.warnings():
        logging.getLogger(__name__).warning(warning)
    swept = dict.fromkeys(name for cell in plan.cells for name in cell.factors)
    for data in (data for data in folder.load_trials() if isinstance(data, LoadData)):
        labels = {"cell": data.trial.cell} | swept | plan.cells[data.trial.cell].factors
        for index, name in enumerate(plan.names):
            parts.append(_of_variant(data, index, labels | {"trial": data.trial.number, "variant": name}))
    return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
