"""Resolves an experiment against a host into everything that a run will do. Pure."""

import itertools
import math
import random
import re
from collections.abc import Mapping
from typing import Any

from swiftlab.base import BadInput, Frozen
from swiftlab.cpus import CpuPlan, Layout
from swiftlab.inputs.catalog import Inputs
from swiftlab.inputs.experiment import (
    Claim,
    Driver,
    Limits,
    Load,
    Mode,
    Overrides,
    Preset,
    Timing,
    VariantFile,
)
from swiftlab.inputs.reading import suggest, validate
from swiftlab.inputs.scenario import Scenario

FORMAT = 1
MAX_CELLS = 256
DEFAULT_WARM_REQUESTS = 1000
PRESETS: dict[Preset, Timing] = {
    "smoke": Timing(trials=2, ramp_s=1, warm_max_s=2, measure_s=2, slice_s=1),
    "quick": Timing(trials=6, measure_s=12),
    "full": Timing(trials=12, measure_s=20, warm_factor=2, warm_max_s=600),
    "paper": Timing(trials=5, measure_s=600, slice_s=60, warm_max_s=900, warm_factor=2),
}
# `user_` lines hold tempauth's keys.
SECRET_NAME = re.compile(r"pass|secret|credential|(^|_)(key|token)($|_)|^user(64)?_", re.IGNORECASE)
HIDDEN = "<hidden>"

Sections = dict[str, dict[str, str]]


class Variant(Frozen):
    name: str
    runtime: str
    warm_requests: int
    settings: Sections
    environment: dict[str, str]

    def secrets(self) -> list[str]:
        tables = [self.environment, *self.settings.values()]
        return [value for table in tables for key, value in table.items() if SECRET_NAME.search(key)]


class Cell(Frozen):
    factors: dict[str, Any]
    scenario: Scenario
    variants: tuple[Variant, ...]
    limits: Limits
    load: Load = Load()
    cpus: CpuPlan

    def workers(self, variant: int) -> int:
        own = self.variants[variant].settings.get("DEFAULT", {}).get("workers", "")
        return max(1, int(own)) if own.isdecimal() else self.cpus.proxy_workers


class Plan(Frozen):
    format: int = FORMAT
    experiment: str
    source: str
    description: str
    preset: Preset
    seed: int
    driver: Driver = "builtin"
    # The user's own ssbench-master, in place of the optional image's.
    ssbench_master: str | None = None
    mode: Mode
    baseline: str
    margin: float
    timing: Timing
    claims: tuple[Claim, ...]
    proxy_conf: Sections
    cells: tuple[Cell, ...]

    @property
    def names(self) -> list[str]:
        return [variant.name for variant in self.cells[0].variants]

    def without_secrets(self) -> "Plan":
        data = self.model_dump()
        tables = list(data["proxy_conf"].values())
        for cell in data["cells"]:
            for variant in cell["variants"]:
                tables += [variant["environment"], *variant["settings"].values()]
        for table in tables:
            table.update({key: HIDDEN for key in table if SECRET_NAME.search(key)})
        return Plan.model_validate(data)

    def start_order(self, trial: int) -> list[int]:
        """Each variant starts first, and gets each set of containers, equally often."""
        return balanced_orders(len(self.names), trial + 1, f"{self.seed}")[trial]

    def slices(self, trial: int) -> list[tuple[tuple[int, ...], float]]:
        """Which variants are measured, and for how many seconds, in order."""
        count, timing = len(self.names), self.timing
        if self.mode == "duet":
            return [(tuple(range(count)), timing.measure_s)]
        rounds = count * math.ceil(timing.measure_s / timing.slice_s / count)
        orders = balanced_orders(count, rounds, f"{self.seed}/{trial}")
        return [((variant,), timing.measure_s / rounds) for order in orders for variant in order]


def balanced_orders(count: int, rounds: int, seed: str) -> list[list[int]]:
    """Rows of random Latin squares: in each `count` rounds, every variant has every position once."""
    rng = random.Random(seed)
    orders: list[list[int]] = []
    while len(orders) < rounds:
        first = rng.sample(range(count), count)
        orders += [first[shift:] + first[:shift] for shift in rng.sample(range(count), count)]
    return orders[:rounds]


def _merge(*layers: Mapping[str, Mapping[str, str]]) -> Sections:
    merged: Sections = {}
    for layer in layers:
        for section, values in layer.items():
            merged.setdefault(section, {}).update(values)
    return merged


def _check_sections(settings: Mapping[str, Mapping[str, Any]], known: Sections, where: str) -> None:
    """Swift ignores a section that nothing uses, so a typo would measure no change at all."""
    for section, values in settings.items():
        if section not in known and not {"use", "paste.filter_factory"} & set(values):
            raise BadInput(f"{where}: proxy-server.conf has no section '{section}'.", suggest(section, known))


def _resolve_variant(name: str, own: VariantFile, swept: Sections, inputs: Inputs) -> Variant:
    where = f"{inputs.source}: variants.{name}"
    shipped = inputs.shipped_variants
    parent_name = own.extends or name
    if parent_name not in shipped and (own.extends or not own.runtime):
        raise BadInput(
            f"{where}: no shipped variant is called '{parent_name}'.",
            f"{suggest(parent_name, shipped)} A new variant names its starting point with `extends`.",
        )
    parent = shipped.get(parent_name, VariantFile())
    settings = _merge(parent.settings, own.settings)
    _check_sections(settings, inputs.proxy_conf, f"{where}.settings")
    _check_sections(swept, _merge(inputs.proxy_conf, settings), f"{inputs.source}: sweep.settings")
    settings = _merge(settings, swept)

    if added := [*parent.middleware, *own.middleware]:
        conf = _merge(inputs.proxy_conf, settings)
        for filter_name in added:
            if f"filter:{filter_name}" not in conf:
                raise BadInput(
                    f"{where}.middleware: '{filter_name}' is not defined.",
                    f'Define it in [variants.{name}.settings."filter:{filter_name}"].',
                )
        pipeline = conf["pipeline:main"]["pipeline"].split()
        # After auth, and ahead of the closing "proxy-logging proxy-server".
        pipeline[-2:-2] = added
        settings = _merge(settings, {"pipeline:main": {"pipeline": " ".join(pipeline)}})

    pipeline = _merge(inputs.proxy_conf, settings)["pipeline:main"]["pipeline"].split()
    for section in settings:
        if section.startswith("filter:") and section.removeprefix("filter:") not in pipeline:
            raise BadInput(
                f"{where}: [{section}] has settings but is not in the pipeline, so they would do nothing.",
                f'Add middleware = ["{section.removeprefix("filter:")}"] to the variant.',
            )

    runtime = own.runtime or parent.runtime or parent_name
    # The need for warm-up comes with the runtime, whatever the variant extends.
    relatives = [v for v in (parent, *shipped.values()) if v.runtime == runtime]
    needs = (v.warm_requests for v in (own, *relatives) if v.warm_requests is not None)
    return Variant(
        name=name,
        runtime=runtime,
        warm_requests=next(needs, DEFAULT_WARM_REQUESTS),
        settings=settings,
        environment=parent.environment | own.environment,
    )


def _apply(overrides: Overrides, scenario: Scenario) -> Scenario:
    changes = overrides.model_dump(exclude_none=True)
    size_changes: dict[str, Any] = {}
    if (size := changes.pop("object_size", None)) is not None:
        size_changes |= {"size_min": size, "size_max": size}
    if "crud_profile" in changes:
        size_changes["crud_profile"] = None
    sizes = tuple(size.model_copy(update=size_changes) for size in scenario.sizes)
    return scenario.model_copy(update=changes | {"sizes": sizes})


def _resolve_cell(point: dict[tuple[str, ...], Any], inputs: Inputs, layout: Layout) -> Cell:
    experiment = inputs.experiment

    def swept(table: str) -> dict[str, Any]:
        return {key[1]: value for key, value in point.items() if key[0] == table}

    source = f"{inputs.source}: sweep"
    overrides = validate(Overrides, dict(experiment.overrides) | swept("overrides"), f"{source}.overrides")
    limits = validate(Limits, dict(experiment.cpu) | swept("cpu"), f"{source}.cpu")
    load = validate(Load, dict(experiment.load) | swept("load"), f"{source}.load")
    settings = _merge(*({key[1]: {key[2]: value}} for key, value in point.items() if key[0] == "settings"))
    checked = overrides.model_dump(mode="json") | dict(limits) | dict(load)
    factors = {
        ".".join(key[1:]): (HIDDEN if SECRET_NAME.search(key[-1]) else value)
        if key[0] == "settings"
        else checked[key[1]]
        for key, value in point.items()
    }

    cpus = layout.plan(limits.proxy_cores, f"{inputs.source}: cpu.proxy_cores")
    if isinstance(limits.quota, float) and limits.quota > len(cpus.proxy):
        raise BadInput(
            f"{inputs.source}: cpu.quota is {limits.quota:g} cores, but the proxies have {len(cpus.proxy)}.",
            'Lower it, or use "off".',
        )
    variants = tuple(
        _resolve_variant(name, own, settings, inputs) for name, own in experiment.variants.items()
    )
    scenario = _apply(overrides, inputs.scenario)
    return Cell(factors=factors, scenario=scenario, variants=variants, limits=limits, load=load, cpus=cpus)


def _check_for_ssbench(cell: Cell, source: str) -> None:
    keys = [f"load.{key}" for key in cell.load.model_dump(exclude_defaults=True)]
    if keys := keys + ["cpu.generator_quota"] * bool(cell.limits.generator_quota):
        raise BadInput(
            f"{source}: '{keys[0]}' needs the built-in generator.", "Remove it, or leave --driver out."
        )


def make_plan(
    inputs: Inputs,
    preset: Preset,
    layout: Layout,
    seed: int,
    driver: Driver = "builtin",
    ssbench_master: str | None = None,
) -> Plan:
    experiment, sweep = inputs.experiment, inputs.experiment.sweep
    names = list(experiment.variants)
    baseline = experiment.baseline or names[0]
    if baseline not in names:
        raise BadInput(
            f"{inputs.source}: 'baseline' is '{baseline}', not a variant.", suggest(baseline, names)
        )
    others = [name for name in names if name != baseline]
    for claim in experiment.claims:
        if claim.variant not in others:
            raise BadInput(
                f"{inputs.source}: the claim '{claim.id}' is about '{claim.variant}', which is not compared.",
                suggest(claim.variant, others),
            )

    axes: dict[tuple[str, ...], list[Any]] = {("overrides", k): v for k, v in sweep.overrides.items()}
    axes |= {("cpu", key): values for key, values in sweep.cpu.items()}
    axes |= {("load", key): values for key, values in sweep.load.items()}
    axes |= {("settings", name, k): v for name, section in sweep.settings.items() for k, v in section.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise BadInput(f"{inputs.source}: 'sweep' has {count} cells.", f"Keep it to {MAX_CELLS} or fewer.")
    if count > 1 and experiment.claims:
        raise BadInput(f"{inputs.source}: a claim cannot span a sweep.", "Remove 'claims' or 'sweep'.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cells = tuple(_resolve_cell(point, inputs, layout) for point in points)
    if len({repr(cell.factors) for cell in cells}) < len(cells):
        raise BadInput(
            f"{inputs.source}: 'sweep' gives a cell twice.", "List each value once, and sweep no secret."
        )
    for cell in cells if driver == "ssbench" else ():
        _check_for_ssbench(cell, inputs.source)

    own_timing = experiment.presets.get(preset, Timing()).model_dump(exclude_unset=True)
    return Plan(
        experiment=inputs.name,
        source=inputs.source,
        description=experiment.description,
        preset=preset,
        seed=seed,
        driver=driver,
        ssbench_master=ssbench_master,
        mode=experiment.mode,
        baseline=baseline,
        margin=experiment.margin,
        timing=PRESETS[preset].model_copy(update=own_timing),
        claims=experiment.claims,
        proxy_conf=inputs.proxy_conf,
        cells=cells,
    )
