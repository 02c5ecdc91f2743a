"""summary.json. Its fields are a promise: add to them, and never rename or remove one."""

from typing import Any, Literal

from swiftlab.model.base import Frozen
from swiftlab.model.capacity import Capacity
from swiftlab.model.causes import Cost, Explanation, PartChange
from swiftlab.model.metrics import Figure, Metric
from swiftlab.model.plan import FORMAT
from swiftlab.model.saved import Check, Stop
from swiftlab.model.settings import ClusterShape, DriverName, Mode, Preset
from swiftlab.model.stopping import Ending, Stopping

Verdict = Literal["better", "worse", "same", "inconclusive", "invalid"]
Bottleneck = Literal[
    "proxy", "storage", "generator", "memcached", "keystone", "disk", "network", "none", "unknown"
]
Shape = Literal["flat", "warm-up", "slowdown", "no steady state", "too short"]
ClaimVerdict = Literal["reproduced", "weaker", "stronger", "contradicted", "inconclusive", "not-measurable"]
Effect = Literal["confirmed", "refuted", "unknown"]
Direction = Literal["rise", "fall"]
Status = Literal["complete", "partial", "failed"]
GateOutcome = Literal["passed", "failed", "inconclusive"]
DifferenceKind = Literal[
    "cluster", "Swift", "interpreter", "build", "library", "middleware", "setting", "environment", "option"
]
# Why a comparison has no verdict, for programs and for the lab's own decisions. `reason` says it in words.
ReasonCode = Literal[
    "",
    # The verdict is "inconclusive".
    "one-trial",
    "wide-interval",
    "no-ratio",
    "cold",
    "smoke",
    "unfinished",
    # The verdict is "invalid".
    "stalled",
    "variant-failed",
    "baseline-failed",
    "storage-errors",
    "served-too-little",
    "rate-not-kept",
    "generator-saturated",
    "other-bottleneck",
    "unequal-cpu",
]
Figures = dict[str, float | None]


class Ratio(Frozen):
    """With its 95% interval."""

    ratio: float
    low: float
    high: float


class Comparison(Frozen):
    """One metric of a variant, as a ratio to the baseline's.

    Values are geometric means over the trials, in requests or bytes per second, or in seconds.
    """

    cell: dict[str, Any]
    baseline: str
    variant: str
    metric: Metric
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    trials: int
    errors: int
    bottleneck: Bottleneck
    verdict: Verdict
    reason: str = ""
    trials_needed: int | None = None
    baseline_value: float | None = None
    variant_value: float | None = None
    trial_ratios: tuple[float, ...] = ()
    # False when a variant had not finished warming up.
    steady: bool = True
    # The least share by which the ratio can be seen to change. The interval reaches at least this far.
    resolution: float = 0
    planned_trials: int | None = None
    code: ReasonCode = ""

    @property
    def lacks_trials(self) -> bool:
        return self.trials < (self.planned_trials or 0)


class KindResult(Frozen):
    """One metric of one variant, for one operation on one class of sizes. The ratio is to the baseline."""

    cell: dict[str, Any]
    operation: str
    size_class: str
    size_min: int
    size_max: int
    variant: str
    requests: int
    errors: int
    metric: Metric
    value: float | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    code: ReasonCode = ""


class Reading(Frozen):
    """One variant's figure: the mean over the trials. `doubt` says why it must not be relied on."""

    cell: dict[str, Any]
    variant: str
    figure: Figure
    value: float | None
    low: float | None
    high: float | None
    trial_values: tuple[float | None, ...] = ()
    doubt: str = ""
    # The least step that the figure can show, in its own unit.
    resolution: float = 0


class Growth(Frozen):
    """What a proxy kept for each request that it served, in bytes or in descriptors."""

    cell: dict[str, Any]
    variant: str
    resource: Literal["memory", "descriptors"]
    requests: float
    first: float | None = None
    last: float | None = None
    per_request: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Literal["leak", "no leak", "inconclusive"]
    reason: str


class CheckResult(Check):
    variant: str


class PartResult(Frozen):
    """One of the figures that a claim rests on."""

    label: str
    experiment: str
    metric: str
    rule: Literal["about", "above", "below"]
    claimed: float
    claimed_to: float | None
    measured: float | None
    low: float | None
    high: float | None
    verdict: ClaimVerdict
    reason: str
    # The experiment's author's guess at why ours differs, if it was written for this outcome.
    differs: str
    effect: Effect = "unknown"
    # False where the source gives no figure, and `claimed` is a limit of the experiment's author's.
    published: bool = True
    premise: bool = False
    # False where something kept the figure from being held against the claim.
    judged: bool = False
    # The way in which a ratio is claimed to differ from 1, if it is.
    direction: Direction | None = None
    # The range or the limit that the claim's tolerance gives, if the verdict rests on it.
    tolerated: tuple[float, ...] = ()
    caveat: str = ""
    # That the run has not finished, in a sentence, or nothing if it has.
    unfinished: str = ""


class ClaimResult(Frozen):
    """Whether a claim's effect is there, and whether it has the claimed size (`verdict`).

    The label, metric and figures are those of the part that decided the verdict.
    """

    id: str
    claimed: float
    measured: float | None
    low: float | None
    high: float | None
    verdict: ClaimVerdict
    reason: str
    source: str
    text: str = ""
    parts: tuple[PartResult, ...] = ()
    effect: Effect = "unknown"
    published: bool = True
    label: str = ""
    metric: str = "throughput"


class WarmUp(Frozen):
    """How a proxy warmed up. Each figure is the median over the trials that have it."""

    shape: Shape
    shapes: dict[Shape, int]
    seconds: float | None
    requests_per_worker: float | None
    payback_seconds: float | None
    payback_requests_per_worker: float | None


class Sharing(Frozen):
    """How evenly a proxy's workers shared its CPU time while measured. An even share is 1."""

    workers: int
    # Of the least and of the most busy worker, as medians over the trials.
    least_share: float
    most_share: float
    # The most workers, in any trial, that had under a tenth of an even share.
    idle: int


class VariantResult(Frozen):
    name: str
    warm_up: WarmUp
    errors: dict[str, int]
    errors_outside_measurement: dict[str, int]
    usage: Figures
    planted_share: float | None
    # Of the filters in middleware/, while measured and over all trials, such as "object_cache.hits".
    counters: dict[str, int] = {}
    # By filter: the guarantee that it gives up.
    trades: dict[str, str] = {}
    # An existing cluster, whose CPU time and process starts the lab cannot see.
    remote: bool = False
    # The size to which PyPy's nursery was pinned. None on another interpreter, or where PyPy chose it.
    nursery: str | None = None
    # None for a proxy of one worker, for an existing cluster, and in older runs.
    sharing: Sharing | None = None


class LoadResult(Frozen):
    """What a cell's users did. Each dictionary has the planned shares of the requests, less any zeros."""

    scenario: str
    users: int
    operations: dict[str, float]
    size_classes: dict[str, float]
    size_min: int
    size_max: int


class CellResult(Frozen):
    cell: dict[str, Any]
    trials: int
    # The trials in which the proxies came warm from another cell.
    came_warm: int = 0
    quota: float | None
    # Requests per second for each variant, or None for a closed loop.
    rate: float | None = None
    # Where `load.max_users` let the lab choose them.
    users: int | None = None
    bottleneck: Bottleneck
    evidence: str
    variants: tuple[VariantResult, ...]
    tiers: dict[str, Figures]
    host: Figures
    warnings: tuple[str, ...]
    cluster: ClusterShape = ClusterShape()
    mode: Mode = "duet"
    # Whether its trials were measured side by side, on different CPUs.
    parallel: bool = False
    load: LoadResult | None = None
    # A rig's, by name.
    hosts: dict[str, Figures] = {}


class CellEnding(Ending):
    cell: dict[str, Any]


class Difference(Frozen):
    """One way in which a variant differs from the baseline. A value is None where a side lacks it."""

    variant: str
    baseline: str
    kind: DifferenceKind
    name: str
    value: str | None
    baseline_value: str | None
    # False where an earlier version hid both values, so that they may be equal.
    known: bool = True


class GateCheck(Frozen):
    """The gate's ruling on one comparison. `speed` is under 1 for a slower variant, whatever the metric."""

    cell: dict[str, Any]
    baseline: str
    variant: str
    metric: Metric
    outcome: GateOutcome
    reason: str
    speed: float | None = None
    low: float | None = None
    high: float | None = None
    # What decided the outcome, if the interval and the limit did not.
    doubt: str = ""


class Gate(Frozen):
    outcome: GateOutcome
    fail_if_slower: float
    reasons: tuple[str, ...]
    checks: tuple[GateCheck, ...] = ()


class Summary(Frozen):
    format: int = FORMAT
    experiment: str
    status: Status
    # When the first trial began, in ISO 8601.
    started: str | None = None
    trials: int = 0
    planned_trials: int = 0
    preset: Preset
    driver: DriverName = "builtin"
    study: str = "speed"
    mode: Mode
    margin: float
    stop: Stop | None
    comparisons: tuple[Comparison, ...]
    breakdown: tuple[KindResult, ...] = ()
    readings: tuple[Reading, ...] = ()
    growth: tuple[Growth, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    capacity: tuple[Capacity, ...] = ()
    claims: tuple[ClaimResult, ...]
    cells: tuple[CellResult, ...]
    differences: tuple[Difference, ...] = ()
    # By variant: what the lab changed in a configuration of the user's.
    config_changes: dict[str, tuple[str, ...]] = {}
    gate: Gate | None = None
    costs: tuple[Cost, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    # Only those that have surely changed.
    functions: tuple[PartChange, ...] = ()
    middleware: tuple[PartChange, ...] = ()
    # The changed modules in which no load ran a function.
    unrun_files: tuple[str, ...] = ()
    # What this host could not measure, and why: by figure, or under "workload" for all of them.
    unavailable: dict[str, str] = {}
    stopping: Stopping = Stopping()
    # The cells that stopped before their most trials.
    endings: tuple[CellEnding, ...] = ()
    warnings: tuple[str, ...]


class SuiteComparison(Comparison):
    experiment: str


class SuiteRun(Frozen):
    """One run of a suite. `experiment` is also the name of its folder, inside the suite's."""

    experiment: str
    status: Status
    stop: Stop | None


class SuiteSummary(Frozen):
    format: int = FORMAT
    experiment: str
    status: Status
    started: str | None = None
    preset: Preset
    runs: tuple[SuiteRun, ...]
    comparisons: tuple[SuiteComparison, ...]
    claims: tuple[ClaimResult, ...]
    warnings: tuple[str, ...]
