"""Resolves an experiment against a host into a plan. Nothing here does I/O."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

from swiftlab.model.metrics import Figure, Metric
from swiftlab.model.plan import Cell, Plan
from swiftlab.model.settings import Mode


class StudyRules(Protocol):
    """What the planner needs to know of a study. studies/base/study.py explains each member."""

    figures: ClassVar[Mapping[Figure, str]]
    ratios: ClassVar[tuple[Metric, ...]]
    figures_need_baseline: ClassVar[bool]
    default_mode: ClassVar[Mode]
    stops_early: ClassVar[bool]
    overlaps_trials: ClassVar[bool]
    seeks_failures: ClassVar[bool]

    @property
    def name(self) -> str: ...

    def processes(self, cell: Cell, variant: int) -> int: ...

    def check(self, plan: Plan) -> None: ...
