"""The blocks that every report is made of, and what the renderers ask of a study."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import ClassVar, Protocol

from swiftlab.analysis.judge import Analysis
from swiftlab.model.plan import Plan
from swiftlab.model.summary import Summary


@dataclass(frozen=True)
class Table:
    head: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    """What a report says about one cell, or about a whole run that has no cells under load."""

    title: str
    headlines: list[str]
    tables: list[Table]
    facts: list[str]
    warnings: list[str]
    # `tables` has one for each headline, or none. These follow them.
    details: list[Table] = field(default_factory=list)

    def leads(self) -> list[tuple[str, Table | None]]:
        return list(zip_longest(self.headlines, self.tables))


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: str


class Presenter(Protocol):
    """What the renderers need to know of a study. studies/base/study.py explains each member."""

    command: ClassVar[str]

    def describe(self, summary: Summary) -> list[Section]: ...

    def illustrate(self, analysis: Analysis) -> list[Chart]: ...

    def illustrate_cell(self, analysis: Analysis, at: int) -> list[Chart]: ...

    def method(self, plan: Plan) -> str: ...
