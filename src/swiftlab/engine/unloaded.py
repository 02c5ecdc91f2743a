"""The record of a trial that puts no load on Swift, and so has no requests and no telemetry."""

import time
from datetime import UTC, datetime
from typing import Any

import numpy as np

from swiftlab.model.records import RECORD
from swiftlab.model.saved import ProxyNotes, Telemetry, Trial, TrialData


def bare_notes(**known: Any) -> ProxyNotes:
    blank: dict[str, Any] = {
        "cpuset": "",
        "quota": None,
        "warmed": False,
        "skipped_draws": 0,
        "log_counts": {},
    }
    return ProxyNotes.model_validate(blank | {"warm_end_s": time.monotonic()} | known)


def unloaded_trial(cell: int, number: int, seed: int, notes: list[ProxyNotes], logs: list[str]) -> TrialData:
    now = time.monotonic()
    trial = Trial(
        cell=cell,
        number=number,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seed=seed,
        quota=None,
        load_start_s=now,
        ramp_end_s=now,
        warm_end_s=now,
        windows=(),
        proxies=tuple(notes),
    )
    return TrialData(trial, [np.zeros(0, RECORD)] * len(notes), Telemetry({"t": np.array([now])}), logs)
