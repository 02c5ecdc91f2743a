"""Finds our own figure for one part of a claim, among a run's comparisons and readings."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from swiftlab.analysis.findings import Findings
from swiftlab.model.claim import Part, picks
from swiftlab.model.metrics import is_figure
from swiftlab.model.summary import Comparison, Reading
from swiftlab.stats import intervals


@dataclass(frozen=True)
class Ours:
    """Our figure and its 95% interval. `doubt` says why no verdict may rest on it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    doubt: str = ""


@dataclass(frozen=True)
class _Term:
    """One cell's share of a figure that spans several. A ratio is held as its logarithm."""

    weight: float
    trial_values: list[float]
    interval: intervals.Interval | None
    resolution: float


def _term(found: Comparison | Reading, weight: float) -> _Term:
    if isinstance(found, Comparison):
        values, ends = list(map(math.log, found.trial_ratios)), (found.ratio, found.low, found.high)
        interval = tuple(math.log(end) for end in ends if end)
        step = math.log1p(found.resolution)
    else:
        values = [value for value in found.trial_values if value is not None]
        interval = tuple(end for end in (found.value, found.low, found.high) if end is not None)
        step = found.resolution
    return _Term(weight, values, interval if len(interval) == 3 else None, step)


def _paired(terms: list[_Term], level: float) -> tuple[float, ...]:
    """Pools cells trial by trial, since the cells of one trial may have shared their proxies."""
    trials = zip(*(term.trial_values for term in terms), strict=False)
    values = [float(np.dot([term.weight for term in terms], trial)) for trial in trials]
    step = sum(abs(term.weight) * term.resolution for term in terms)
    return intervals.mean_interval(values, step, level) if len(values) > 1 else tuple(values)


def _apart(terms: list[_Term]) -> tuple[float, ...]:
    """Pools cells that had proxies of their own, each with an interval that is made for lock-outs."""
    known = [(term.weight, term.interval) for term in terms if term.interval]
    if len(known) < len(terms):
        return (sum(term.weight * fmean(term.trial_values) for term in terms),)
    return intervals.weighted_sum(known)


def _doubt(found: Comparison | Reading, limit: str) -> str:
    if isinstance(found, Reading):
        return found.doubt
    if found.verdict == "invalid":
        return "our comparison is invalid"
    if not found.steady:
        return "a variant had not finished warming up"
    return "" if limit in ("any", found.bottleneck) else f"the {limit} was not the limit"


def find(part: Part, findings: Findings, level: float) -> Ours | None:
    """The mean over the part's cells, less (or for a ratio, over) the mean over those that it is against."""
    own: list[Comparison | Reading] = [
        *(c for c in findings.comparisons if (c.variant, c.metric) == (part.variant, part.metric)),
        *(r for r in findings.readings if (r.variant, r.figure) == (part.variant, part.metric)),
    ]
    cells = [found for found in own if picks(part.cell, found.cell)]
    others = [found for found in own if part.against and picks(part.against, found.cell)]
    if not cells or (part.against and not others):
        return None
    limit = part.bottleneck if findings.cells else "any"
    doubt = next(filter(None, (_doubt(found, limit) for found in cells + others)), "")
    if len(cells + others) == 1:
        (one,) = cells
        return Ours(one.ratio if isinstance(one, Comparison) else one.value, one.low, one.high, doubt)

    terms = [_term(found, 1 / len(cells)) for found in cells]
    terms += [_term(found, -1 / len(others)) for found in others]
    if not all(term.trial_values for term in terms) or (doubt and is_figure(part.metric)):
        return Ours(doubt=doubt)
    pooled = _apart(terms) if findings.lock_outs else _paired(terms, level)
    value, *ends = pooled if is_figure(part.metric) else map(math.exp, pooled)
    low, high = ends or (None, None)
    return Ours(value, low, high, doubt)
