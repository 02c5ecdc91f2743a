"""Tells a workload when it is warm, as trial.py does for a proxy. Its own Python has no classifier."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from swiftlab.analysis.warmup import classify

# With fewer seconds, a slow JIT's first level would pass for its last.
LEAST_POINTS = 25


class WarmUps:
    """Each variant adds a line of requests and CPU time to its file each second, until it is marked warm."""

    def __init__(self, folder: Path, floors: Mapping[str, float]) -> None:
        self._folder, self._floors = folder, floors
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # Workloads do not run as the runner's user.
        folder.chmod(0o777)

    def files(self, index: int) -> tuple[Path, Path]:
        """The variant's series, and its mark."""
        return self._folder / f"{index}.series", self._folder / f"{index}.warm"

    def check(self) -> str:
        """Marks those that have become warm. Returns how far the others are."""
        progress = []
        for index, (name, floor) in enumerate(self._floors.items()):
            series, mark = self.files(index)
            if mark.exists() or not series.exists():
                continue
            # The last line may be half written.
            lines = series.read_text().split("\n")[:-1]
            served, cpu_s = np.array([line.split() for line in lines], dtype=float).reshape(-1, 2).T
            cost_s = np.divide(cpu_s, served, out=np.full_like(cpu_s, np.nan), where=served * cpu_s > 0)
            is_due = served.sum() >= floor and len(lines) >= LEAST_POINTS
            if is_due and classify(cost_s).steady_from is not None:
                mark.touch()
            else:
                progress.append(f"{name} {served.sum():,.0f}")
        return f"requests so far: {', '.join(progress)}" if progress else ""
