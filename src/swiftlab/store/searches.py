"""The folder of a search: its plan, and a run folder for each run that it has made."""

import os
import re
from pathlib import Path
from typing import ClassVar, Self

from swiftlab.model.bisection import BisectPlan, BisectSummary
from swiftlab.model.tuning import Request, TunePlan, TuneSummary
from swiftlab.store.folders import Folder, RunFolder

RUN_NAME = re.compile(r"\d{3,}-[a-z]+")


class SearchFolder(Folder):
    # Its plan is in a JSON file of this name.
    command: ClassVar[str]
    summary: ClassVar[type[BisectSummary | TuneSummary]]

    @classmethod
    def is_at(cls, path: Path) -> bool:
        return os.path.isfile(path / f"{cls.command}.json")  # noqa: PTH113 - Path.is_file raises on a long name

    @classmethod
    def create(cls, out: Path | None, plan: BisectPlan | TunePlan) -> Self:
        folder = cls._new(out, cls.command)
        folder.write(f"{cls.command}.json", plan.model_dump_json(indent=2))
        if out is None:
            folder._make_latest()
        return folder

    def _paths(self) -> list[Path]:
        found = (path for path in self.path.iterdir() if RUN_NAME.fullmatch(path.name))
        return sorted(found, key=lambda path: int(path.name.partition("-")[0]))

    def runs(self) -> list[RunFolder]:
        """In the order in which they were made. One that was cut off before it had a plan holds nothing."""
        return [RunFolder(path) for path in self._paths() if (path / "plan.json").exists()]

    def next_path(self, purpose: str) -> Path:
        last = max((int(path.name.partition("-")[0]) for path in self._paths()), default=0)
        return self.path / f"{last + 1:03}-{purpose}"


class BisectFolder(SearchFolder):
    command, summary = "bisect", BisectSummary

    def plan(self) -> BisectPlan:
        return self._read(BisectPlan, self.path / "bisect.json")


class TuneFolder(SearchFolder):
    command, summary = "tune", TuneSummary

    def plan(self) -> TunePlan:
        return self._read(TunePlan, self.path / "tune.json")

    def ask(self, request: Request) -> Path:
        """Saves what the next run is to measure, and returns where that run goes."""
        path = self.next_path(request.stage)
        self.write(f"{path.name}.json", request.model_dump_json(indent=2))
        return path

    def request(self, run: RunFolder) -> Request:
        return self._read(Request, self.path / f"{run.path.name}.json")


def kind_at(path: Path) -> type[SearchFolder] | None:
    return next((kind for kind in (BisectFolder, TuneFolder) if kind.is_at(path)), None)
