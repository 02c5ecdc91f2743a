"""A suite: several experiments that run in turn and end in one scorecard."""

from typing import Any

from pydantic import Field

from swiftlab.model.base import Frozen
from swiftlab.model.metrics import Metric
from swiftlab.model.settings import Preset


class SuiteFigure(Frozen):
    title: str
    experiment: str
    # One of those that the experiment's study draws.
    chart: str
    cell: dict[str, Any] = {}
    metric: Metric = "throughput"


class Suite(Frozen):
    description: str = ""
    # Shipped names, or files beside the suite's.
    experiments: tuple[str, ...] = Field(min_length=1, max_length=100)
    # Shipped variants, each as by `swiftlab profile`.
    profiles: tuple[str, ...] = ()
    # The scorecard's order.
    claims: tuple[str, ...] = ()
    figures: tuple[SuiteFigure, ...] = ()
    # At these, only the experiments, cells and variants that a claim or a figure rests on are measured.
    claims_only: tuple[Preset, ...] = ()
    # How the lab differs from the rig behind the claims.
    differences: tuple[str, ...] = ()
