"""What a search of Swift's history saves: its plan in bisect.json, and its summary.json.

Every ratio is of speed, as requests for a second of the proxy's CPU time, so that under 1 is slower.
"""

from swiftlab.model.base import Frozen
from swiftlab.model.causes import Explanation, PartChange
from swiftlab.model.plan import FORMAT
from swiftlab.model.saved import Stop
from swiftlab.model.scenario import Scenario
from swiftlab.model.settings import Preset
from swiftlab.model.summary import Ratio, Status


class Revision(Frozen):
    """A commit. `place` counts along the first parents, from 0 for the old one."""

    commit: str
    subject: str
    date: str
    place: int


class BisectPlan(Frozen):
    """`revisions` has the old commit, and those of the `commits` after it that touch the proxy's code."""

    format: int = FORMAT
    checkout: str
    old: str
    new: str
    step: float
    on: str
    scenario: Scenario | None
    preset: Preset
    seed: int
    command: tuple[str, ...]
    commits: int
    revisions: tuple[Revision, ...]


class Step(Revision, Ratio):
    """A commit's change of speed, from fresh trials against its `parent`."""

    parent: str
    # Commits in between that do not run, any of which may be the real cause.
    suspects: tuple[str, ...]
    trials: int
    run: str
    functions: tuple[PartChange, ...]
    # Those that have surely changed.
    middleware: tuple[PartChange, ...] = ()


class Drift(Ratio):
    """A sure change over a stretch of commits in which the search found no step."""

    first: str
    last: str
    commits: int


class Level(Revision, Ratio):
    """A measured commit, against the old one."""

    starts: int


class Skipped(Revision):
    why: str


class BisectSummary(Frozen):
    format: int = FORMAT
    experiment: str = "bisect"
    status: Status
    started: str | None
    preset: Preset
    stop: Stop | None
    step: float
    steps: tuple[Step, ...]
    # These looked like steps, but their fresh trials did not show one.
    unconfirmed: tuple[Step, ...]
    drifts: tuple[Drift, ...]
    # The last commit that runs against the old one, and what is left of that without the steps.
    total: Ratio | None
    rest: Ratio | None
    levels: tuple[Level, ...]
    skipped: tuple[Skipped, ...]
    # Of the whole range, from the run with this name.
    run: str | None
    explanation: Explanation | None
    functions: tuple[PartChange, ...]
    middleware: tuple[PartChange, ...] = ()
