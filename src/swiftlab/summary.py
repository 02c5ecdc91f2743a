"""summary.json. Its fields are a promise: add to them, and never rename or remove one."""

from typing import Any, Literal

from swiftlab.analysis.bottleneck import Bottleneck
from swiftlab.analysis.stats import Verdict
from swiftlab.analysis.warmup import Shape
from swiftlab.base import Frozen
from swiftlab.inputs.experiment import Driver, Metric, Mode, Preset
from swiftlab.plan import FORMAT
from swiftlab.saved import Stop

ClaimVerdict = Literal["reproduced", "weaker", "stronger", "contradicted", "inconclusive", "not-measurable"]
Figures = dict[str, float | None]


class Comparison(Frozen):
    """Values are geometric means over the trials, in requests or bytes per second, or in seconds."""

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


class ClaimResult(Frozen):
    id: str
    claimed: float
    measured: float | None
    low: float | None
    high: float | None
    verdict: ClaimVerdict
    reason: str
    source: str


class WarmUp(Frozen):
    """Medians over the trials that have the figure."""

    shape: Shape
    shapes: dict[Shape, int]
    seconds: float | None
    requests_per_worker: float | None
    payback_seconds: float | None
    payback_requests_per_worker: float | None


class VariantResult(Frozen):
    name: str
    warm_up: WarmUp
    errors: dict[str, int]
    errors_outside_measurement: dict[str, int]
    usage: Figures
    planted_share: float | None


class CellResult(Frozen):
    cell: dict[str, Any]
    trials: int
    quota: float | None
    # Requests per second for each variant, or None for a closed loop.
    rate: float | None = None
    bottleneck: Bottleneck
    evidence: str
    variants: tuple[VariantResult, ...]
    tiers: dict[str, Figures]
    host: Figures
    warnings: tuple[str, ...]


class Summary(Frozen):
    format: int = FORMAT
    experiment: str
    status: Literal["complete", "partial", "failed"]
    preset: Preset
    driver: Driver = "builtin"
    mode: Mode
    margin: float
    stop: Stop | None
    comparisons: tuple[Comparison, ...]
    claims: tuple[ClaimResult, ...]
    cells: tuple[CellResult, ...]
    warnings: tuple[str, ...]
