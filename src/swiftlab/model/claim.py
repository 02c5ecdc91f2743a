"""A published claim, with the rule that judges it. docs/reference/claims.md describes every key."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from swiftlab.model.base import Frozen, Number, Word
from swiftlab.model.metrics import is_figure

Factors = Mapping[str, Any]
# The verdicts that say that our figure is not the claimed one.
Departure = Literal["weaker", "stronger", "contradicted"]
# Limits that only a count of 0 stays under. Lines in a log are a mean over the trials.
NONE_BELOW = {"leaks": 1, "failed_checks": 1, "memcached_timeouts": 0.01, "memcached_lockouts": 0.01}
DEFAULT_TOLERANCE = 0.1
# A range has its own leeway. A tenth more would take "10 to 20% faster" down to no gain at all.
RANGE_TOLERANCE = 0.03


class Part(Frozen):
    """One figure, and what is claimed of it. `cell` and `against` each pick cells by their swept values."""

    label: str = ""
    variant: str
    # A metric, or one of the study's own figures.
    metric: str = "throughput"
    cell: dict[str, Any] = {}
    against: dict[str, Any] = {}
    rule: Literal["about", "above", "below"] = "about"
    claimed: Number = Field(ge=0)
    claimed_to: Number | None = None
    tolerance: Number | None = Field(None, gt=0, lt=1)
    bottleneck: Literal["proxy", "storage", "keystone", "any"] = "proxy"
    differs: str = ""
    differs_if: tuple[Departure, ...] = Field(get_args(Departure), min_length=1)
    caveat: str = ""
    premise: bool = False

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not self.claimed and (self.rule == "about" or not is_figure(self.metric)):
            raise ValueError("'claimed' is 0.\nGive more: only a figure can be above or below 0.")
        if self.claimed_to is not None and (self.rule != "about" or self.claimed_to <= self.claimed):
            raise ValueError(
                "'claimed_to' ends no range.\nMake it more than 'claimed', under the rule about."
            )
        if len(set(self.differs_if)) < len(get_args(Departure)) and not self.differs:
            raise ValueError("'differs_if' says when to show 'differs', which is missing.\nAdd it.")
        if self.premise and self.rule == "about":
            raise ValueError("'premise' needs a side.\nSet 'rule' to above or below.")
        return self

    @property
    def slack(self) -> float:
        usual = RANGE_TOLERANCE if self.claimed_to else DEFAULT_TOLERANCE
        return self.tolerance or (usual if self.rule == "about" else 0)


class Claim(Part):
    id: Word
    source: str
    text: str = ""
    published: bool = True
    also: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self, *self.also


def claims_none(metric: str, rule: str, claimed: float) -> bool:
    """Whether the claim is that something which the lab counts never happens."""
    return rule == "below" and 0 < claimed <= NONE_BELOW.get(metric, 0)


def picks(wanted: Factors, factors: Factors) -> bool:
    return all(factors.get(key) == value for key, value in wanted.items())
