"""Sets two saved runs side by side: whether their ratios agree, and what differed between them."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import ttest_ind

from swiftlab.analysis.judge import Analysis
from swiftlab.model.plan import Cell
from swiftlab.model.summary import Comparison
from swiftlab.text.hiding import HIDDEN, MARKER, unnumbered

# Every other field of a plan is compared, so a new one needs no mention here. These are the seed, and
# the path of the experiment with the name and the command line that follow from it.
NOT_COMPARED = {"seed", "source", "experiment", "command"}
# Only whether these are set is compared. The images tell whether the code that they led to differs.
PATHS = {"ssbench_master", "swift_source", "middleware_folder"}
NOT_SET = "not set"
Facts = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """One comparison in two runs. `bounds` is the 95% interval of the second ratio over the first."""

    first: Comparison
    second: Comparison
    bounds: tuple[float, float] | None


def change_bounds(first: Comparison, second: Comparison) -> tuple[float, float] | None:
    """Welch's interval, since trials of different runs are not pairs, and their spreads may differ.

    It is never narrower than either run's own. Welch's alone is when a few noisy trials agree by luck,
    and then covers the truth under 93% of the time.
    """
    pair = second, first
    if any(c.verdict == "invalid" or len(c.trial_ratios) < 2 or min(c.trial_ratios) <= 0 for c in pair):
        return None
    after, before = (np.log(c.trial_ratios) for c in pair)
    if not (np.ptp(after) or np.ptp(before)):
        return None
    with warnings.catch_warnings():
        # SciPy doubts the variance of a run whose trials are all alike, which is simply none.
        warnings.simplefilter("ignore", RuntimeWarning)
        low, high = ttest_ind(after, before, equal_var=False).confidence_interval(0.95)
    own = [math.log(c.high / c.low) / 2 for c in pair if c.low and c.high]
    centre, reach = float(low + high) / 2, max([float(high - low) / 2, *own])
    return math.exp(centre - reach), math.exp(centre + reach)


def _cell_name(factors: dict[str, Any]) -> str:
    """A name that matches across runs, also those from before swept secrets were numbered."""
    pairs = ", ".join(f"{name} = {value}" for name, value in sorted(factors.items()))
    return pairs.replace("<hidden 1>", HIDDEN)


def changes(first: Analysis, second: Analysis) -> list[Change]:
    def key(c: Comparison) -> tuple[object, ...]:
        return _cell_name(c.cell), c.baseline, c.variant, c.metric

    others = {key(c): c for c in second.summary.comparisons}
    pairs = [(c, others[key(c)]) for c in first.summary.comparisons if key(c) in others]

    def bounds(*pair: Comparison) -> tuple[float, float] | None:
        withheld = any(found.code == "smoke" or found.lacks_trials for found in pair)
        return None if withheld or first.lock_outs or second.lock_outs else change_bounds(*pair)

    return [Change(a, b, bounds(a, b)) for a, b in pairs]


def unfinished(first: Analysis, second: Analysis) -> list[str]:
    """A sentence for each run that lacks some of its trials."""
    return [
        f"The {which} run is partial: it has {run.summary.trials} of its "
        f"{run.summary.planned_trials} planned trials."
        for which, run in (("first", first), ("second", second))
        if run.summary.status != "complete"
    ]


def flatten(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flatten(f"{prefix} {key}".strip(), inner)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from flatten(prefix, dict(enumerate(value, 1)))
    elif value is not None:
        yield prefix, value


def _without_paths(fields: Facts) -> Facts:
    return fields | {key: "set" for key in PATHS if fields.get(key)}


def _digest(value: object) -> str:
    """Stands for what is too long to print."""
    return "sha256 " + hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _of_run(run: Analysis) -> Facts:
    plan = run.plan.without_secrets()
    fields = _without_paths(plan.model_dump(mode="json", exclude={"cells", *NOT_COMPARED}))
    fields["proxy-server.conf"] = fields.pop("proxy_conf")
    fields["claims"] = _digest(fields["claims"]) if plan.claims else None
    if plan.workload:
        fields["workload"]["program"] = _digest(plan.workload.program)
    # An image's role has the paths of a variant's code in it.
    roles = {variant.role for cell in plan.cells for variant in cell.variants}
    images = {role: role for role in run.environment.images if role not in roles}
    images |= {f"of {v.name} on {v.runtime}": v.role for cell in plan.cells for v in cell.variants}
    facts = {
        "host": {finding.name: finding.value for finding in run.environment.host if finding.steady},
        "image": {
            name: {"base": image.base, "id": image.id[7:19], **image.software}
            for name, role in images.items()
            if (image := run.environment.images.get(role))
        },
        "swiftlab": run.environment.swiftlab,
        "variants": ", ".join(plan.names),
        "cells": "; ".join(f"({_cell_name(cell.factors)})" for cell in plan.cells),
    }
    return dict(flatten("", facts | fields))


def _of_cell(run: Analysis, cell: Cell, variants: set[str]) -> Facts:
    fields = cell.model_dump(mode="json", exclude={"factors"})
    fields["cpu"] = fields.pop("limits")
    if hosts := cell.cpus.hosts:
        # In one line, however many there are.
        fields["cpus"]["hosts"] = f"{hosts.describe_support()} ({_digest(hosts.every)})"
    fields["variant"] = {
        v["name"]: _without_paths(v) for v in fields.pop("variants") if v["name"] in variants
    }
    if result := next((found for found in run.summary.cells if found.cell == cell.factors), None):
        fields |= {"quota": result.quota or "off", "rate": result.rate or "off"}
    return dict(flatten("", fields))


def _side_by_side(first: Analysis, second: Analysis) -> Iterator[tuple[str, Any, Any]]:
    """Each fact's name, and its value in each run. What holds for every cell comes once."""

    def paired(a: Facts, b: Facts) -> list[tuple[str, Any, Any]]:
        return [(key, a.get(key, NOT_SET), b.get(key, NOT_SET)) for key in a | b]

    yield from paired(_of_run(first), _of_run(second))
    variants = set(first.plan.names) & set(second.plan.names)
    a, b = (
        {_cell_name(c.factors): _of_cell(run, c, variants) for c in run.plan.without_secrets().cells}
        for run in (first, second)
    )
    places: dict[tuple[str, str, str], list[str]] = {}
    common = [name for name in a if name in b]
    for name in common:
        for key, ours, theirs in paired(a[name], b[name]):
            # A cell that has no trial yet has calibrated nothing.
            if key not in ("quota", "rate") or NOT_SET not in (ours, theirs):
                places.setdefault((key, repr(ours), repr(theirs)), []).append(name)
    for (key, _, _), names in places.items():
        for name in names if len(names) < len(common) else names[:1]:
            where = f" at {name}" if len(names) < len(common) else ""
            yield key + where, a[name].get(key, NOT_SET), b[name].get(key, NOT_SET)


def _is_unknown(a: Any, b: Any) -> bool:
    """Whether two values may or may not differ, since their secrets were hidden."""
    if NOT_SET in (a, b) or not MARKER.search(f"{a} {b}"):
        return False
    return HIDDEN in (a, b) or unnumbered(str(a)) == unnumbered(str(b))


def differences(first: Analysis, second: Analysis) -> list[str]:
    return [
        f"{key} differs: {a}, then {b}."
        for key, a, b in _side_by_side(first, second)
        if a != b and not _is_unknown(a, b)
    ]


def unknowns(first: Analysis, second: Analysis) -> list[str]:
    """The names of the facts that may or may not differ, since neither run saved its secrets."""
    found = (key for key, a, b in _side_by_side(first, second) if key != "cells" and _is_unknown(a, b))
    return list(dict.fromkeys(key.partition(" at ")[0] for key in found))
