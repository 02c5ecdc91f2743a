"""Finds the search that a folder holds, for the commands that take any saved run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from swiftlab.app import bisecting, tuning
from swiftlab.model.bisection import BisectPlan
from swiftlab.model.tuning import TunePlan
from swiftlab.store.searches import BisectFolder, TuneFolder


class Saved(NamedTuple):
    plan: BisectPlan | TunePlan
    # It is given --verbose.
    publish: Callable[[bool], object]
    # It is given --dry-run and --verbose, and returns the exit status.
    resume: Callable[[bool, bool], int]


def at(console: Console, path: Path) -> Saved | None:
    if BisectFolder.is_at(path):
        commits = BisectFolder(path)
        resume = partial(bisecting.run, console, commits.plan(), None, commits)
        return Saved(commits.plan(), partial(bisecting.publish, console, commits), resume)
    if TuneFolder.is_at(path):
        settings = TuneFolder(path)
        resume = partial(tuning.run, console, settings.plan(), None, settings)
        return Saved(settings.plan(), partial(tuning.publish, console, settings), resume)
    return None
