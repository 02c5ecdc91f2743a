"""The run folder. Every file appears whole or not at all, so a crash loses only the trial under way."""

import itertools
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from pydantic import BaseModel

from swiftlab.base import BadInput
from swiftlab.hiding import in_file
from swiftlab.paths import hand_over, make_folder, require_kept
from swiftlab.plan import FORMAT, Plan
from swiftlab.records import with_every_field
from swiftlab.saved import Environment, Stop, SuitePlan, Telemetry, Trial, TrialData, proxy_source

RESULTS = Path("results")
LATEST = RESULTS / "latest"
Model = TypeVar("Model", bound=BaseModel)


def _seal(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
    hand_over(path)


@dataclass(frozen=True)
class Folder:
    path: Path

    @staticmethod
    def check_free(out: Path) -> None:
        require_kept(out)
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise BadInput(
                f"--out {out} exists and is not an empty folder.",
                "Name a new folder, or add --resume to continue the run in this one.",
            )

    @classmethod
    def _new(cls, out: Path | None, name: str) -> Self:
        stem = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-" + re.sub(r"[^\w.-]+", "_", name)[:60]
        names = (RESULTS / (f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
        folder = cls(out or next(path for path in names if not path.exists()))
        make_folder(folder.path)
        return folder

    def _make_latest(self) -> None:
        if LATEST.is_symlink() or not LATEST.exists():
            LATEST.unlink(missing_ok=True)
            LATEST.symlink_to(self.path.name)
            hand_over(LATEST)

    def write(self, name: str, text: str) -> None:
        draft = self.path / f".{name}.part"
        text = in_file(name, text)
        draft.write_text(text if text.endswith("\n") else text + "\n", encoding="utf-8", newline="")
        _seal(draft)
        draft.replace(self.path / name)

    def _read(self, model: type[Model], path: Path) -> Model:
        try:
            data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
                raise BadInput(f"{path} has format {data['format']}, not {FORMAT}.", "Use a newer swiftlab.")
            return model.model_validate(data)
        except (OSError, ValueError) as error:
            raise self._damaged(path, error) from None

    def _damaged(self, path: Path, error: Exception) -> BadInput:
        remedy = "Restore it from a copy."
        if path.is_relative_to(self.path / "trials"):
            remedy += " Or delete that trial's folder, and `swiftlab run --resume` measures it again."
        return BadInput(f"{path} is missing or damaged ({str(error).partition(chr(10))[0]}).", remedy)


class RunFolder(Folder):
    @classmethod
    def create(cls, out: Path | None, plan: Plan, environment: Environment) -> Self:
        folder = cls._new(out, plan.experiment)
        make_folder(folder.path / "trials")
        folder.save_environment(environment)
        folder.write("plan.json", plan.without_secrets().model_dump_json(indent=2))
        if out is None:
            folder._make_latest()
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        if SuiteFolder.is_at(path):
            raise BadInput(f"{path} holds a suite of runs.", f"Give one of them, such as {path / 'read'}.")
        if not (path / "plan.json").is_file():
            raise BadInput(f"{path} is not a run folder: it has no plan.json.", f"Give one such as {LATEST}.")
        return cls(path)

    def save_environment(self, environment: Environment) -> None:
        self.write("environment.json", environment.model_dump_json(indent=2))

    def plan(self) -> Plan:
        return self._read(Plan, self.path / "plan.json")

    def environment(self) -> Environment:
        return self._read(Environment, self.path / "environment.json")

    def stop(self) -> Stop | None:
        path = self.path / "stop.json"
        return self._read(Stop, path) if path.exists() else None

    def save_stop(self, stop: Stop | None) -> None:
        if stop:
            self.write("stop.json", stop.model_dump_json(indent=2))
        else:
            (self.path / "stop.json").unlink(missing_ok=True)

    def _trial_folders(self) -> list[Path]:
        return sorted((self.path / "trials").glob("cell*-trial*"))

    def trials(self) -> list[Trial]:
        return [self._read(Trial, folder / "trial.json") for folder in self._trial_folders()]

    def save_trial(self, data: TrialData) -> None:
        draft = self.path / "trials" / ".part"
        shutil.rmtree(draft, ignore_errors=True)
        make_folder(draft)
        (draft / "trial.json").write_text(data.trial.model_dump_json(indent=2) + "\n")
        np.savez_compressed(draft / "telemetry.npz", allow_pickle=False, **data.telemetry.columns)
        for index, (records, log) in enumerate(zip(data.records, data.logs, strict=True)):
            np.savez_compressed(draft / f"{proxy_source(index)}.npz", records=records)
            (draft / f"{proxy_source(index)}.log").write_text(log, encoding="utf-8")
        for path in draft.iterdir():
            _seal(path)
        final, replaced = (
            draft.with_name(f"cell{data.trial.cell:03}-trial{data.trial.number:03}"),
            draft.with_name(".old"),
        )
        # A resumed run measures again the cells that shared proxies with an unfinished one.
        if final.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            final.rename(replaced)
        draft.rename(final)
        shutil.rmtree(replaced, ignore_errors=True)

    def load_trials(self) -> Iterator[TrialData]:
        """One at a time, since a long run's records need not fit in memory together."""
        for folder in self._trial_folders():
            trial = self._read(Trial, folder / "trial.json")
            sources = [proxy_source(index) for index in range(len(trial.proxies))]
            try:
                with np.load(folder / "telemetry.npz") as columns:
                    telemetry = Telemetry(dict(columns))
                records = [
                    with_every_field(np.load(folder / f"{source}.npz")["records"]) for source in sources
                ]
            except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
                raise self._damaged(folder, error) from None
            # Analysis works from the log counts in trial.json.
            yield TrialData(trial, records, telemetry, logs=[])


class SuiteFolder(Folder):
    """Holds a run folder for each of a suite's experiments, from the start."""

    @staticmethod
    def is_at(path: Path) -> bool:
        return os.path.isfile(path / "suite.json")  # noqa: PTH113 - Path.is_file raises on a name that is too long

    @classmethod
    def create(cls, out: Path | None, suite: SuitePlan, plans: list[Plan], host: Environment) -> Self:
        folder = cls._new(out, suite.name)
        for name, plan in zip(suite.runs, plans, strict=True):
            RunFolder.create(folder.path / name, plan, host)
        folder.write("suite.json", suite.model_dump_json(indent=2))
        if out is None:
            folder._make_latest()
        return folder

    def plan(self) -> SuitePlan:
        return self._read(SuitePlan, self.path / "suite.json")

    def runs(self) -> dict[str, RunFolder]:
        return {name: RunFolder.open(self.path / name) for name in self.plan().runs}
