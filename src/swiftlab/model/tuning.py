"""What `swiftlab tune` saves: its plan in tune.json, the request for each run, and its summary.json.

Every gain is a ratio of requests for a second of the proxy's CPU time, so that over 1 is faster.
"""

import math
from typing import Literal

from swiftlab.model.base import Frozen
from swiftlab.model.plan import FORMAT
from swiftlab.model.saved import Stop
from swiftlab.model.settings import Preset, StorageKind
from swiftlab.model.summary import Ratio, Status

Stage = Literal["explore", "refine", "trim", "compare", "confirm"]
# By knob, the values in which a candidate differs from the user's variant. They are in the knobs' order.
Changes = tuple[tuple[str, str], ...]
ON, OFF = "on", "off"


class Knob(Frozen):
    """One thing that can be set. Its `values` are in order of size, and `own` is among them."""

    name: str
    kind: Literal["setting", "environment", "filter"]
    values: tuple[str, ...]
    own: str
    # Where a setting goes, and under which key. For a filter, its section and what it goes before.
    section: str = ""
    key: str = ""
    # The filter without which it does nothing.
    needs: str | None = None
    # The default, if that is among the values.
    usual: str | None = None
    # The values that may cost more than memory, or undo a choice of the user's. They must show a gain.
    costly: tuple[str, ...] = ()


class TunePlan(Frozen):
    """It names the user's files and holds nothing of them, since they may have secrets."""

    format: int = FORMAT
    variant: str
    experiment: str | None
    # By option, such as "config".
    files: dict[str, str]
    storage: StorageKind | None
    memory_bytes: float
    knobs: tuple[Knob, ...] = ()
    # Where the variant differs from the user's real proxy in a way that bends the advice.
    caveats: tuple[str, ...] = ()
    # Each start of such a proxy takes many times as long, so the search makes do with fewer.
    has_jit: bool = False
    # The runs that explore, and the most candidates in one run.
    rounds: int = 0
    width: int = 1
    preset: Preset
    seed: int
    command: tuple[str, ...]

    @property
    def combinations(self) -> int:
        """How many ways there are to set the knobs, other than the user's own."""
        return math.prod(len(knob.values) for knob in self.knobs) - 1


class Request(Frozen):
    """One run. The candidates are compared with the reference, which is the run's first variant."""

    stage: Stage
    reference: Changes = ()
    candidates: tuple[Changes, ...]


class Change(Frozen):
    name: str
    value: str
    was: str
    # The speed with this change over that without. It is from the fresh trials if the winner has no others,
    # or only others that share the figure.
    worth: float | None
    # Whether that figure is of all the added filters together.
    shared: bool = False


class Tried(Frozen):
    """A candidate's last measurement against the user's variant. One that failed has no gain."""

    changes: dict[str, str]
    stage: Stage
    gain: float | None
    memory_bytes: float | None
    problem: str


class TuneSummary(Frozen):
    format: int = FORMAT
    experiment: str = "tune"
    status: Status
    started: str | None
    preset: Preset
    stop: Stop | None
    variant: str
    outcome: Literal["gain", "no gain", "unsure"]
    # Why the best candidate is not advised, if one had fresh trials.
    reason: str = ""
    # From the fresh trials alone, which are in the run of this name.
    gain: Ratio | None = None
    trials: int = 0
    run: str | None = None
    # For the workers of one core: the most that was measured, and what they may grow to.
    memory_bytes: float | None = None
    expected_memory_bytes: float | None = None
    own_memory_bytes: float | None = None
    memory_limit_bytes: float
    # These are empty unless the outcome is a gain.
    changes: tuple[Change, ...] = ()
    config: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    trades: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    refused_filters: tuple[str, ...] = ()
    tried: tuple[Tried, ...] = ()
