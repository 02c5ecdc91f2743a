"""Resolves an experiment against a host into a plan, and refuses what cannot work. Pure."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from swiftlab.base import BadInput
from swiftlab.cpus import Layout
from swiftlab.inputs.catalog import Inputs
from swiftlab.inputs.claim import check_claims
from swiftlab.inputs.experiment import (
    ClusterShape,
    Driver,
    Limits,
    Load,
    Overrides,
    Preset,
    SweepBlock,
    Timing,
    VariantFile,
)
from swiftlab.inputs.reading import suggest, validate
from swiftlab.inputs.scenario import Scenario
from swiftlab.metrics import Study
from swiftlab.plan import HIDDEN, SECRET_NAME, Cell, Plan, Sections, Variant

MAX_CELLS = 256
DEFAULT_WARM_REQUESTS = 1000
PRESETS: dict[Preset, Timing] = {
    "smoke": Timing(trials=2, ramp_s=1, warm_max_s=2, measure_s=2, slice_s=1),
    "quick": Timing(trials=6, measure_s=12),
    "full": Timing(trials=12, measure_s=20, warm_factor=2, warm_max_s=600),
    "paper": Timing(trials=5, measure_s=600, slice_s=60, warm_max_s=900, warm_factor=2),
}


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
    extras = own.extras or parent.extras
    if extras and extras not in inputs.extras:
        raise BadInput(
            f"{where}.extras: there is no images/extras/{extras}.txt.", suggest(extras, inputs.extras)
        )
    return Variant(
        name=name,
        runtime=runtime,
        extras=extras,
        profiler=next((v.profiler for v in (own, *relatives) if v.profiler), "py-spy"),
        warm_requests=next(needs, DEFAULT_WARM_REQUESTS),
        settings=settings,
        environment=parent.environment | own.environment,
    )


def _apply(overrides: Overrides, scenario: Scenario) -> Scenario:
    changes = overrides.model_dump(exclude_none=True)
    size_changes: dict[str, Any] = {}
    if (size := changes.pop("object_size", None)) is not None:
        size_changes |= {"size_min": size, "size_max": size}
    if "initial_files" in changes:
        changes["initial_files"] = {size.name: overrides.initial_files for size in scenario.used_sizes()}
    if "crud_profile" in changes:
        size_changes["crud_profile"] = None
    sizes = tuple(size.model_copy(update=size_changes) for size in scenario.sizes)
    return scenario.model_copy(update=changes | {"sizes": sizes})


def _resolve_cell(
    point: dict[tuple[str, ...], Any], block: SweepBlock, inputs: Inputs, layout: Layout
) -> Cell:
    experiment = inputs.experiment

    def swept(table: str) -> dict[str, Any]:
        return {key[1]: value for key, value in point.items() if key[0] == table}

    source = f"{inputs.source}: sweep"
    overrides = validate(Overrides, dict(experiment.overrides) | swept("overrides"), f"{source}.overrides")
    limits = validate(Limits, dict(experiment.cpu) | swept("cpu"), f"{source}.cpu")
    load = validate(Load, dict(experiment.load) | swept("load"), f"{source}.load")
    cluster = validate(ClusterShape, dict(experiment.cluster) | swept("cluster"), f"{source}.cluster")
    settings = _merge(*({key[1]: {key[2]: value}} for key, value in point.items() if key[0] == "settings"))
    checked = overrides.model_dump(mode="json") | dict(limits) | dict(load) | dict(cluster)
    checked["rate"] = load.rate or "off"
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
    return Cell(
        factors=factors,
        scenario=scenario,
        variants=variants,
        limits=limits,
        load=load,
        cluster=cluster,
        warm_factor=block.warm_factor,
        measure_factor=block.measure_factor,
        max_trials=block.max_trials,
        cpus=cpus,
    )


def _check_for_ssbench(cell: Cell, source: str) -> None:
    keys = [f"load.{key}" for key in cell.load.model_dump(exclude_defaults=True)]
    if keys := keys + ["cpu.generator_quota"] * bool(cell.limits.generator_quota):
        raise BadInput(
            f"{source}: '{keys[0]}' needs the built-in generator.", "Remove it, or leave --driver out."
        )


def _resolve_sweep(block: SweepBlock, inputs: Inputs, layout: Layout) -> list[Cell]:
    tables = {"overrides": block.overrides, "cpu": block.cpu, "load": block.load, "cluster": block.cluster}
    axes: dict[tuple[str, ...], list[Any]] = {
        (name, key): values for name, table in tables.items() for key, values in table.items()
    }
    axes |= {("settings", name, k): v for name, section in block.settings.items() for k, v in section.items()}
    _check_count(math.prod(map(len, axes.values())), inputs.source)
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [_resolve_cell(point, block, inputs, layout) for point in points]


def _check_count(count: int, source: str) -> None:
    if count > MAX_CELLS:
        raise BadInput(f"{source}: 'sweep' has {count} cells.", f"Keep it to {MAX_CELLS} or fewer.")


def _resolve_cells(inputs: Inputs, preset: Preset, layout: Layout) -> tuple[list[Cell], list[Cell]]:
    """The preset's cells, and those of all presets."""
    experiment, source = inputs.experiment, inputs.source
    if experiment.sweeps and "sweep" in experiment.model_fields_set:
        raise BadInput(f"{source} has both 'sweep' and 'sweeps'.", "Make [sweep] one more [[sweeps]].")
    cells: list[Cell] = []
    every: list[Cell] = []
    for block in experiment.sweeps or [SweepBlock(**dict(experiment.sweep))]:
        found = _resolve_sweep(block, inputs, layout)
        every += found
        cells += found if preset in (block.presets or [preset]) else []
        _check_count(len(cells), source)
    if not cells:
        raise BadInput(
            f"{source}: none of 'sweeps' is for the preset {preset}.", "Add it to one's `presets`."
        )
    if any(cell.factors == other.factors for cell, other in itertools.combinations(cells, 2)):
        raise BadInput(f"{source}: 'sweep' gives a cell twice.", "List each value once, and sweep no secret.")
    return cells, every


def _check_study(plan: Plan) -> None:
    first, source = plan.cells[0], plan.source
    proxies = [(cell.variants, cell.cpus, cell.cluster) for cell in plan.cells]
    if plan.share_proxies and proxies.count(proxies[0]) < len(proxies):
        raise BadInput(
            f"{source}: 'share_proxies' is on, but the cells need different proxies.",
            "Turn it off, or sweep no settings, cpu.proxy_cores or cluster key.",
        )
    if plan.study != "speed" and plan.share_proxies:
        raise BadInput(f"{source}: the study '{plan.study}' needs fresh proxies.", "Remove 'share_proxies'.")
    if plan.study != "speed" and plan.driver == "ssbench":
        raise BadInput(
            f"{source}: the study '{plan.study}' needs the built-in generator.", "Leave --driver out."
        )
    if plan.study == "errors" and any(cell.limits.quota == "auto" for cell in plan.cells):
        raise BadInput(
            f"{source}: the study 'errors' has no warm-up from which to calibrate 'cpu.quota'.",
            'Set it to "off", or to a number of cores.',
        )
    if plan.study == "soak" and plan.mode == "solo":
        raise BadInput(f"{source}: the study 'soak' needs one unbroken window.", "Remove 'mode'.")
    if plan.study == "checks" and first.factors:
        raise BadInput(f"{source}: the study 'checks' has no load to sweep.", "Remove 'sweep'.")


def _plan(
    inputs: Inputs,
    study: Study,
    preset: Preset,
    layout: Layout,
    seed: int,
    driver: Driver,
    master: str | None,
) -> Plan:
    experiment = inputs.experiment
    names = list(experiment.variants)
    baseline = experiment.baseline or names[0]
    if baseline not in names:
        raise BadInput(
            f"{inputs.source}: 'baseline' is '{baseline}', not a variant.", suggest(baseline, names)
        )
    cells, every = _resolve_cells(inputs, preset, layout)
    check_claims(experiment.claims, study, names, baseline, [cell.factors for cell in every], inputs.source)
    for cell in cells if driver == "ssbench" else ():
        _check_for_ssbench(cell, inputs.source)

    own_timing = experiment.presets.get(preset, Timing()).model_dump(exclude_unset=True)
    plan = Plan(
        experiment=inputs.name,
        source=inputs.source,
        description=experiment.description,
        preset=preset,
        seed=seed,
        driver=driver,
        ssbench_master=master,
        study=study,
        mode=experiment.mode,
        share_proxies=experiment.share_proxies,
        baseline=baseline,
        margin=experiment.margin,
        timing=PRESETS[preset].model_copy(update=own_timing),
        claims=experiment.claims,
        proxy_conf=inputs.proxy_conf,
        cells=tuple(cells),
    )
    _check_study(plan)
    return plan


def make_plan(
    inputs: Inputs,
    preset: Preset,
    layout: Layout,
    seed: int,
    driver: Driver = "builtin",
    ssbench_master: str | None = None,
) -> Plan:
    return _plan(inputs, inputs.experiment.study, preset, layout, seed, driver, ssbench_master)


def make_profile_plan(inputs: Inputs, preset: Preset, layout: Layout, seed: int) -> Plan:
    """For the inputs of `catalog.load_profile`."""
    (name,) = inputs.experiment.variants
    if inputs.shipped_variants[name].profiler == "vmprof":
        # vmprof samples from inside the process, where a middleware switches it on and off.
        switch = {"filter:vmprof": {"paste.filter_factory": "swiftlab_vmprof:filter_factory"}}
        own = VariantFile(extras="vmprof", middleware=("vmprof",), settings=switch)
        inputs = replace(inputs, experiment=inputs.experiment.model_copy(update={"variants": {name: own}}))
    plan = _plan(inputs, "profile", preset, layout, seed, "builtin", None)
    # Only a claim needs an interval, and each trial costs a warm-up.
    timing = plan.timing if plan.claims else plan.timing.model_copy(update={"trials": 1})
    return plan.model_copy(update={"timing": timing})
