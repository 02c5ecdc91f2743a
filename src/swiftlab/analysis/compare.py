"""Sets two saved runs side by side."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from swiftlab.analysis.judge import Analysis
from swiftlab.summary import Comparison


@dataclass(frozen=True)
class Change:
    """`bounds` is the 95% interval of the second run's ratio over the first's, where both are valid."""

    first: Comparison
    second: Comparison
    bounds: tuple[float, float] | None


def _welch(first: Comparison, second: Comparison) -> tuple[float, float] | None:
    """Trials of different runs are not pairs, and their spreads may differ."""
    if any(c.verdict == "invalid" or len(c.trial_ratios) < 2 for c in (first, second)):
        return None
    logs = [np.log(c.trial_ratios) for c in (first, second)]
    variances = [max(float(x.var(ddof=1)) / len(x), 1e-30) for x in logs]
    freedom = sum(variances) ** 2 / sum(v**2 / (len(x) - 1) for v, x in zip(variances, logs, strict=True))
    centre = float(logs[1].mean() - logs[0].mean())
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(sum(variances))
    return math.exp(centre - reach), math.exp(centre + reach)


def changes(first: Analysis, second: Analysis) -> list[Change]:
    def key(c: Comparison) -> tuple[object, ...]:
        return c.cell, c.baseline, c.variant, c.metric

    pairs = [
        (a, b) for a in first.summary.comparisons for b in second.summary.comparisons if key(a) == key(b)
    ]
    judged = "smoke" not in (first.plan.preset, second.plan.preset)
    return [Change(a, b, _welch(a, b) if judged else None) for a, b in pairs]


def _flatten(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten(f"{prefix} {key}".strip(), inner)
    else:
        yield prefix, value


def _circumstances(run: Analysis) -> dict[str, Any]:
    plan, cell = run.plan, run.plan.cells[0]
    images = run.environment.images
    facts = {
        "host": {finding.name: finding.value for finding in run.environment.host if finding.steady},
        "image": {
            name: {"base": image.base, "id": image.id[7:19], **image.software}
            for name, image in images.items()
        },
        "swiftlab": run.environment.swiftlab,
        "driver": plan.driver,
        "mode": plan.mode,
        "preset": plan.preset,
        "CPUs": cell.cpus.describe(),
        "quota": [result.quota for result in run.summary.cells],
        "cpu": cell.limits.model_dump(),
        "load": cell.load.model_dump(),
        "rate": [result.rate for result in run.summary.cells],
        "scenario": cell.scenario.model_dump(),
        "workload": plan.workload and hashlib.sha256(plan.workload.program.encode()).hexdigest()[:12],
        "proxy-server.conf": plan.proxy_conf,
        "variant": {variant.name: variant.model_dump() for variant in cell.variants},
    }
    return dict(_flatten("", facts))


def differences(first: Analysis, second: Analysis) -> list[str]:
    a, b = _circumstances(first), _circumstances(second)
    return [
        f"{key} differs: {a.get(key, 'not set')}, then {b.get(key, 'not set')}."
        for key in a | b
        if a.get(key) != b.get(key)
    ]
