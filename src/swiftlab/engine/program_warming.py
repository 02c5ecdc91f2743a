"""Tells a workload when it is warm, as warming.py does for a proxy. Its own Python has no classifier."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from swiftlab.model.plan import LEAST_WARM_UP_S
from swiftlab.stats.changepoints import classify


class WarmUps:
    """Each warm-up adds a line of requests and CPU time to a *.series file every second.

    A rename ends it: to *.warm here, or to *.cold by a workload that is out of time. Only one can succeed.
    """

    def __init__(self, folder: Path, floors: Mapping[str, float]) -> None:
        self._folder, self._floors = folder, floors
        shutil.rmtree(folder, ignore_errors=True)
        for index in range(len(floors)):
            self.folder(index).mkdir(parents=True)
            # Workloads do not run as the runner's user.
            self.folder(index).chmod(0o777)

    def folder(self, index: int) -> Path:
        return self._folder / str(index)

    def is_warm(self, index: int) -> bool:
        """Whether every warm-up that the variant began was ended here."""
        return all(path.suffix == ".warm" for path in self.folder(index).iterdir())

    def check(self) -> str:
        """Ends those that have become warm. Returns how far the others are."""
        progress = []
        for index, (name, floor) in enumerate(self._floors.items()):
            for series in self.folder(index).glob("*.series"):
                with suppress(FileNotFoundError):
                    # The last line may be half written.
                    lines = series.read_text().split("\n")[:-1]
                    served, cpu_s = np.array([line.split() for line in lines], dtype=float).reshape(-1, 2).T
                    cost_s = np.divide(
                        cpu_s, served, out=np.full_like(cpu_s, np.nan), where=served * cpu_s > 0
                    )
                    is_due = served.sum() >= floor and len(lines) >= LEAST_WARM_UP_S
                    if is_due and classify(cost_s).steady_from is not None:
                        series.rename(series.with_suffix(".warm"))
                    else:
                        progress.append(f"{name} {served.sum():,.0f}")
        return f"requests so far: {', '.join(progress)}" if progress else ""
