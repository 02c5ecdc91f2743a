"""The Python API: read-only access to saved runs and suites. docs/reference/python-api.md has examples."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from swiftlab.model.errors import BadInput as BadInput
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, SuitePlan, Trial, TrialData
from swiftlab.model.summary import Comparison, SuiteSummary, Summary
from swiftlab.store import tables
from swiftlab.store.folders import LATEST, RunFolder, SuiteFolder
from swiftlab.store.integrity import UNREADABLE, Flaw
from swiftlab.store.tables import Columns

log = logging.getLogger(__name__)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns any failure to read a folder into the API's one error."""
    try:
        yield
    except (Flaw, LookupError, *UNREADABLE) as error:
        raise BadInput(
            f"{path} cannot be read ({type(error).__name__}: {error}).",
            "Check the path and its permissions. If a file in it was changed, restore it from a copy.",
        ) from error


def _resolved(path: str | os.PathLike[str]) -> Path:
    """The folder itself, so that it stays the same when results/latest moves on to a newer run."""
    with _reading(Path(path)):
        return Path(path).expanduser().resolve()


class SavedRun:
    """One saved run, as `open_run` gives it. Its methods raise `BadInput` if a file is damaged."""

    path: Path
    """The run's folder, with any links followed."""
    plan: Plan
    """What the run set out to measure, with its secrets hidden."""
    environment: Environment
    """The host and the images, as they were when the run began."""
    trials: tuple[Trial, ...]
    """The trials that had finished when the run was opened, by cell and then by number."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self.path = folder, folder.path
        self.plan, self.environment = folder.plan(), folder.environment()
        self.trials = tuple(folder.trials())

    def __repr__(self) -> str:
        return f"<SavedRun {self.plan.experiment!r}: {len(self.trials)} of {self.plan.total_trials} trials>"

    @cached_property
    def summary(self) -> Summary:
        """The verdicts, judged from the trials on first use. The saved summary.json is not read."""
        # Imported late: the analysis needs SciPy, which a reader of columns should not wait for.
        from swiftlab.app.reporting import analyse_folder

        with _reading(self.path):
            return analyse_folder(self._folder).summary

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        """The summary's ratios to the baseline: one for each cell, variant and metric."""
        return self.summary.comparisons

    def _data(self, trials: Iterable[Trial] | None) -> Iterator[TrialData]:
        picked = self.trials if trials is None else list(trials) if isinstance(trials, Iterable) else [trials]
        if not all(isinstance(trial, Trial) for trial in picked):
            raise BadInput(
                "`trials` must be a list of the run's trials.", "Give, for example, run.trials[:1]."
            )
        wanted = {trial.folder_name: trial for trial in picked}
        for data in self._folder.load_trials():
            if data.trial == wanted.get(data.trial.folder_name):
                del wanted[data.trial.folder_name]
                yield data
        if wanted:
            raise BadInput(
                f"{self.path} does not hold this {min(wanted)}. It is another run's, or its folder changed.",
                "Open the run again, and pick from its `trials`.",
            )

    def requests(self, trials: Iterable[Trial] | None = None) -> Columns:
        """A row for each request, warm-up included, as NumPy columns. `trials` picks some of the run's."""
        with _reading(self.path):
            return tables.requests(self.plan, self._data(trials))

    def telemetry(self, trials: Iterable[Trial] | None = None) -> Columns:
        """A row for each sample of the counters, as NumPy columns. `trials` picks some of the run's."""
        with _reading(self.path):
            return tables.telemetry(self.plan, self._data(trials))


class SavedSuite:
    """One saved suite, as `open_suite` gives it."""

    path: Path
    """The suite's folder, with any links followed."""
    plan: SuitePlan
    """The suite's file, with the preset and the seed that it was run with."""
    runs: dict[str, SavedRun]
    """Its runs by their experiments' names, in the order in which they were planned."""

    def __init__(self, folder: SuiteFolder) -> None:
        self.path, self.plan = folder.path, folder.plan()
        self.runs = {name: open_run(run.path) for name, run in folder.runs().items()}

    def __repr__(self) -> str:
        return f"<SavedSuite {self.plan.name!r}: {', '.join(self.runs)}>"

    @cached_property
    def summary(self) -> SuiteSummary:
        """The merged claims and the comparisons of all its runs, judged on first use."""
        from swiftlab.analysis.suite import summarise

        return summarise(self.plan, {name: run.summary for name, run in self.runs.items()})


def open_run(path: str | os.PathLike[str] = LATEST) -> SavedRun:
    """Opens a run's folder and checks its trials. It writes nothing, and needs no Docker.

    Raises `BadInput` if the path is not a run's folder, or if a file in it is missing or damaged.
    """
    path = _resolved(path)
    with _reading(path):
        if SuiteFolder.is_at(path):
            names = ", ".join(SuiteFolder(path).plan().runs)
            raise BadInput(
                f"{path} holds a suite of runs.",
                f"Use swiftlab.open_suite, or name one of its runs: {names}.",
            )
        folder = RunFolder.open(path)
        for warning in folder.warnings():
            log.warning(warning)
        return SavedRun(folder)


def open_suite(path: str | os.PathLike[str] = LATEST) -> SavedSuite:
    """Opens a suite's folder, and each run in it as `open_run` does. Raises `BadInput` as that does."""
    path = _resolved(path)
    with _reading(path):
        if not SuiteFolder.is_at(path):
            raise BadInput(
                f"{path} is not a suite's folder: it has no suite.json.",
                "Check the path. For a single run, use swiftlab.open_run.",
            )
        return SavedSuite(SuiteFolder(path))


def load_requests(run: str | os.PathLike[str] = LATEST) -> Columns:
    """Every request of a saved run, as NumPy columns. It is short for `open_run(run).requests()`."""
    return open_run(run).requests()
