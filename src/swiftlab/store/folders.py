"""The run folder. Every file appears whole or not at all, so a crash loses only the trial under way."""

import errno
import itertools
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.lib.npyio import NpzFile
from pydantic import BaseModel

from swiftlab.model.errors import BadInput, LabError, typed
from swiftlab.model.plan import FORMAT, Plan
from swiftlab.model.saved import (
    Environment,
    LoadData,
    Stop,
    SuitePlan,
    Telemetry,
    Trial,
    TrialData,
    proxy_source,
    trial_folder_name,
)
from swiftlab.model.stopping import Ending, Endings
from swiftlab.store import consistency, integrity
from swiftlab.store.integrity import TELEMETRY_FILE, TRIAL_FILE, Flaw, as_flaw, records_file
from swiftlab.store.ownership import hand_over, make_folder, require_kept
from swiftlab.store.recordfiles import open_npz, save_npz
from swiftlab.text.escaping import printable
from swiftlab.text.hiding import in_file

RESULTS = Path("results")
LATEST = RESULTS / "latest"
Model = TypeVar("Model", bound=BaseModel)
UNSAVED = "unsaved"
# Several blocks of any common file system.
RESERVE_BYTES = 1 << 16


class NotSaved(LabError):
    """Part of the results could not be written. What had been saved before is untouched."""

    def __init__(self, what: Path, error: OSError) -> None:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause, remedy = f"The disk is full, so {what} could not be saved.", "Free some space on it."
        else:
            cause, remedy = f"{what} could not be saved: {error.strerror}.", "Check the folder and its disk."
        super().__init__(cause, f"{remedy} What had been saved is safe.", UNSAVED)
        self.error = error


@contextmanager
def _saving(what: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotSaved(what, error) from None
    except NotSaved as inner:
        # A trial is known by its own name, and not by that of a file in its draft.
        raise NotSaved(what, inner.error) from None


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
                f"Name a new folder. If this one holds a run that stopped, use `{typed()} run --resume`.",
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
        with _saving(self.path / name):
            try:
                draft.write_text(text if text.endswith("\n") else text + "\n", encoding="utf-8", newline="")
                _seal(draft)
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)

    def _read(self, model: type[Model], path: Path) -> Model:
        try:
            data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
                raise BadInput(f"{path} has format {data['format']}, not {FORMAT}.", "Use a newer swiftlab.")
            return model.model_validate(data)
        except (OSError, ValueError, RecursionError) as error:
            detail = str(error).partition("\n")[0]
            raise BadInput(f"{path} is missing or damaged ({detail}).", "Restore it from a copy.") from None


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
            raise BadInput(f"{path} holds a suite of runs.", "Give the folder of one of them, inside it.")
        if not (path / "plan.json").is_file():
            raise BadInput(
                f"{path} is not a run folder: it has no plan.json.",
                f"Name a folder that a run made: one in {RESULTS}/, or the one that was given to --out.",
            )
        return cls(path)

    def save_environment(self, environment: Environment) -> None:
        """Saves it with the run's id, which is drawn the first time."""
        known = self.environment().run_id if (self.path / "environment.json").exists() else ""
        stamped = environment.model_copy(update={"run_id": known or uuid.uuid4().hex})
        self.write("environment.json", stamped.model_dump_json(indent=2))

    def plan(self) -> Plan:
        """The plan, with any cells that have stopped early."""
        return self._read(Plan, self.path / "plan.json").ended(self.endings())

    def endings(self) -> dict[int, Ending]:
        path = self.path / "endings.json"
        return dict(self._read(Endings, path).cells) if path.exists() else {}

    def save_endings(self, endings: dict[int, Ending]) -> None:
        self.write("endings.json", Endings(cells=endings).model_dump_json(indent=2))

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

    @contextmanager
    def keeping_room(self) -> Iterator[None]:
        """Holds a little of the disk back, so that stop.json fits afterwards even if the disk has filled."""
        reserve = self.path / ".reserve"
        with suppress(OSError):
            reserve.write_bytes(os.urandom(RESERVE_BYTES))
            hand_over(reserve)
        try:
            yield
        finally:
            with suppress(OSError):
                reserve.unlink()

    def _entries(self, plan: Plan) -> tuple[list[Path], list[Path]]:
        """The planned trials that trials/ holds, and its other folders. Hidden ones are the lab's drafts."""
        planned = {
            trial_folder_name(index, number)
            for index, cell in enumerate(plan.cells)
            for number in range(plan.trials(cell))
        }
        found = sorted((self.path / "trials").glob("[!.]*"))
        return [p for p in found if p.name in planned], [
            p for p in found if p.name not in planned and p.is_dir()
        ]

    def warnings(self) -> list[str]:
        """Names each folder in trials/ that is none of the plan's trials."""
        return [
            printable(
                f"The folder '{self.path.name}/trials/{stray.name}' is not a planned trial, and is left out."
            )
            for stray in self._entries(self.plan())[1]
        ]

    def trials(self) -> list[Trial]:
        """The planned trials that are finished. If any is damaged or misplaced, the error names them all."""
        plan, run_id = self.plan(), self.environment().run_id
        trials, flaws = [], {}
        for folder in self._entries(plan)[0]:
            try:
                trials.append(_check_trial(folder, plan, run_id))
            except Flaw as flaw:
                flaws[folder.name] = str(flaw)
        if not run_id:
            flaws |= {trial.folder_name: why for trial, why in consistency.clashes(trials)}
        if flaws:
            causes = (
                f"{self.path / 'trials' / name} is missing or damaged ({why})." for name, why in flaws.items()
            )
            raise BadInput(
                "\n  ".join(map(printable, causes)),
                "Restore it from a copy. "
                f"Or delete that trial's folder, and `swiftlab run --resume {self.path}` measures it again.",
            )
        return trials

    def load_trials(self) -> Iterator[TrialData]:
        """The checked trials, with the telemetry of any under load. Their records stay in their files."""
        for trial in self.trials():
            yield _open_trial(self.path / "trials" / trial.folder_name, trial)

    def _write_trial(self, data: TrialData) -> None:
        """Fills this folder with a trial's files."""
        if isinstance(data, LoadData):
            np.savez_compressed(self.path / TELEMETRY_FILE, allow_pickle=False, **data.telemetry.columns)
            for index, records in enumerate(data.records):
                save_npz(self.path / records_file(index), records)
        for index, log in enumerate(data.logs):
            self.write(f"{proxy_source(index)}.log", log)
        for path in self.path.glob("*.npz"):
            _seal(path)
        # Twice, so that its checksum is of the values as they reach the disk.
        self.write(TRIAL_FILE, data.trial.model_dump_json(indent=2))
        sealed = data.trial.model_copy(update={"checksums": integrity.checksums(self.path, data.trial)})
        self.write(TRIAL_FILE, sealed.model_dump_json(indent=2))

    def save_trial(self, data: TrialData) -> None:
        trial = data.trial.model_copy(update={"run_id": self.environment().run_id})
        final, draft, replaced = (
            self.path / "trials" / name for name in (trial.folder_name, ".part", ".old")
        )
        with _saving(final):
            try:
                shutil.rmtree(draft, ignore_errors=True)
                make_folder(draft)
                replace(self, path=draft)._write_trial(replace(data, trial=trial))
                # A resumed run measures again the cells that shared proxies with an unfinished one.
                if final.exists():
                    shutil.rmtree(replaced, ignore_errors=True)
                    final.rename(replaced)
                draft.rename(final)
                shutil.rmtree(replaced, ignore_errors=True)
            finally:
                shutil.rmtree(draft, ignore_errors=True)


def _open_trial(folder: Path, trial: Trial) -> TrialData:
    """Leaves the logs unread, since the analysis works from their counts in trial.json."""
    if not trial.windows:
        return TrialData(trial, [])
    with as_flaw(TELEMETRY_FILE), (folder / TELEMETRY_FILE).open("rb") as file:
        telemetry = Telemetry({name: np.asarray(column) for name, column in NpzFile(file).items()})
    records = []
    for name in map(records_file, range(len(trial.proxies))):
        with as_flaw(name):
            records.append(open_npz(folder / name))
    return LoadData(trial, [], records, telemetry)


def _check_trial(folder: Path, plan: Plan, run_id: str) -> Trial:
    with as_flaw(TRIAL_FILE):
        trial = Trial.model_validate(json.loads((folder / TRIAL_FILE).read_bytes()))
    integrity.check(folder, trial, plan, run_id)
    if not run_id:
        consistency.check(folder, _open_trial(folder, trial), plan)
    return trial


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
        runs = {name: RunFolder.open(self.path / name) for name in self.plan().runs}
        for name, run in runs.items():
            if (found := run.plan().experiment) != name:
                raise BadInput(
                    printable(
                        f"{run.path} holds a run of '{found}', and the suite needs one of '{name}' there."
                    ),
                    "Put the suite's own folder back.",
                )
        return runs
