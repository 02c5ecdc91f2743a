"""Carries out a plan: every trial that the run folder does not hold yet."""

import errno
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from swiftlab.engine.lab import Events, Lab
from swiftlab.engine.shelf import Shelf
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Plan, Starts
from swiftlab.model.saved import ProxyNotes, Stop, Trial, TrialData
from swiftlab.store.folders import NotSaved, RunFolder

INTERRUPTED = Stop(kind="interrupted", cause="It was interrupted.", remedy="")


def unfinished_starts(plan: Plan, finished: list[Trial]) -> Starts:
    """The starts that lack a trial. Cells that share proxies share a warm-up, so they are redone together."""
    done = {(trial.number, trial.cell) for trial in finished}
    return [(number, cells) for number, cells in plan.starts() if any((number, c) not in done for c in cells)]


class Run:
    """A plan under way. Its study measures the trials that are missing, and saves each through this."""

    def __init__(self, plan: Plan, folder: RunFolder, lab: Lab, events: Events, shelf: Shelf) -> None:
        self.plan, self.lab, self.events, self.shelf, self._folder = plan, lab, events, shelf, folder
        self.images, self.finished = folder.environment().images, folder.trials()

    def starts(self) -> Starts:
        return unfinished_starts(self.plan, self.finished)

    def trial(
        self, cell: int, number: int, notes: Iterable[ProxyNotes], start_s: float | None = None
    ) -> Trial:
        """A trial's record. `start_s` is when its load began, and a trial with no load is dated now."""
        now = self.lab.clock.monotonic()
        start_s = now if start_s is None else start_s
        started = datetime.fromtimestamp(self.lab.clock.time() - (now - start_s), UTC)
        return Trial(
            cell=cell,
            number=number,
            started=started.isoformat(timespec="seconds"),
            seed=self.plan.seed + number,
            load_start_s=start_s,
            ramp_end_s=start_s,
            warm_end_s=start_s,
            proxies=tuple(notes),
        )

    def save(self, data: TrialData) -> None:
        self._folder.save_trial(data)
        self.finished.append(data.trial)
        self.events.end_trial(data)


def stop_for(error: LabError | OSError | KeyboardInterrupt) -> Stop:
    """What to record of the error that ended a run."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, LabError):
        return Stop(kind=error.kind, cause=error.cause, remedy=error.remedy)
    # The results have errors of their own, so this is about one of the runner's working files.
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Stop(kind="disk", cause="Docker's disk is full.", remedy="Free some space.")
    cause = f"{error.filename or 'A file'}: {error.strerror or error}."
    return Stop(kind="error", cause=cause, remedy="Check the path and its permissions.")


def try_to_save(folder: RunFolder, stop: Stop) -> Stop:
    """Saves why a run stopped if the disk allows, and returns it for the report to tell in any case."""
    with suppress(NotSaved):
        folder.save_stop(stop)
    return stop


def execute(
    measure: Callable[[Run], None], plan: Plan, folder: RunFolder, lab: Lab, events: Events, shelf: Shelf
) -> Stop | None:
    """Measures the unfinished trials and cleans up. Returns what stopped the run early, if anything did."""
    stop = None
    try:
        folder.save_stop(None)
        with folder.keeping_room():
            measure(Run(plan, folder, lab, events, shelf))
    except (LabError, OSError, KeyboardInterrupt) as error:
        stop = try_to_save(folder, stop_for(error))
    events.say("Cleaning up")
    # A second Ctrl-C skips this, and the next run does it instead.
    with suppress(KeyboardInterrupt):
        try:
            shelf.tidy()
            lab.backend.empty_storage()
        except LabError as error:
            events.say(f"The load's objects stay until the next run. {error.cause}")
    return stop
