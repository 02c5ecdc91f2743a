"""Resolves an experiment against a host into a plan, and refuses what cannot work. Pure."""

import itertools
import math
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from swiftlab.inputs.catalog import Inputs
from swiftlab.inputs.experiment import Overrides, PresetTable, SweepBlock
from swiftlab.inputs.validation import validate
from swiftlab.inputs.variant import SweptVariant, VariantFile
from swiftlab.model.claim import Claim, Part
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.plan import Cell, Plan, merge
from swiftlab.model.scenario import MAX_USERS, Scenario
from swiftlab.model.settings import ClusterShape, DriverName, Limits, Load, Preset, gives_verdicts
from swiftlab.model.traffic import Traffic
from swiftlab.planning import StudyRules, adopting, existing, hosts, lanes, memory, stopping, storage, traffic
from swiftlab.planning.claims import check_claims
from swiftlab.planning.variants import resolve_variant, with_s3
from swiftlab.text.hiding import Numbering
from swiftlab.text.secret_names import fetched_as_secrets

MAX_CELLS = 256
# Each takes a login at every start, and a proxy keeps no token itself.
MOST_CLIENTS_TOKENS = 50
# Each is a user in the proxy's settings, which must fit in one environment variable.
MOST_V1_TOKENS = 1000


def _apply(overrides: Overrides, scenario: Scenario) -> Scenario:
    changes = overrides.model_dump(exclude_none=True, exclude={"operations", "api"})
    size_changes: dict[str, Any] = {}
    if (size := changes.pop("object_size", None)) is not None:
        size_changes |= {"size_min": size, "size_max": size}
    if "initial_files" in changes:
        changes["initial_files"] = {size.name: overrides.initial_files for size in scenario.used_sizes()}
    if "crud_profile" in changes:
        size_changes["crud_profile"] = None
    sizes = tuple(size.model_copy(update=size_changes) for size in scenario.sizes)
    return scenario.model_copy(update=changes | {"sizes": sizes})


def _load(overrides: Overrides, inputs: Inputs) -> Scenario:
    """The scenario or the traffic, after the overrides. Some of those make a scenario into traffic."""
    source, policies = inputs.source, None if inputs.swift_conf is None else inputs.policies
    if inputs.traffic:
        if key := min(overrides.model_dump(exclude_none=True, exclude={"user_count", "api"}), default=None):
            raise BadInput(
                f"{source}: 'overrides.{key}' is for a scenario.", "Change the traffic's file instead."
            )
        keys, users = inputs.traffic.model_dump(), overrides.user_count
    else:
        scenario = _apply(overrides, inputs.scenario)
        if not overrides.operations and overrides.api != "s3":
            return scenario
        if scenario.policy or scenario.delete_after:
            raise BadInput(
                f"{source}: 'overrides.operations' or '.api' would lose the scenario's policy or expiry.",
                "Write the load as a traffic file.",
            )
        keys, users = traffic.of_scenario(scenario, overrides.operations), scenario.user_count
    found = traffic.resolve(traffic.in_api(keys, overrides.api, source), policies, source)
    return found.model_copy(update={"user_count": users or found.user_count})


def _with_users(cell: Cell, per_worker: int) -> Cell:
    """Raises the users to so many for each worker. A cell that is named by its users gets the true name."""
    workers = (cell.workers(at) for at, variant in enumerate(cell.variants) if variant.observed)
    users = {
        "user_count": min(MAX_USERS, max(cell.scenario.user_count, per_worker * max(workers, default=1)))
    }
    factors = cell.factors | users if "user_count" in cell.factors else cell.factors
    return cell.model_copy(update={"scenario": cell.scenario.model_copy(update=users), "factors": factors})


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
    settings = merge(*({key[1]: {key[2]: value}} for key, value in point.items() if key[0] == "settings"))
    checked = overrides.model_dump(mode="json") | dict(limits) | dict(load) | dict(cluster)
    shared = validate(SweptVariant, swept("variant"), f"{source}.variant").model_dump(exclude_none=True)
    checked |= shared | swept("mode") | {"rate": load.rate or "off"}
    factors = {
        ".".join(key[1:]): value if key[0] in ("settings", "parameters", "environment") else checked[key[1]]
        for key, value in point.items()
    } | ({"traffic": PurePath(block.traffic).name} if block.traffic else {})

    if limits.proxy_cores and limits.proxy_cores < limits.min_proxy_cores:
        raise BadInput(f"{inputs.source}: cpu.proxy_cores is under cpu.min_proxy_cores.", "Keep one of them.")
    cpus = limits.cpus_on(layout, f"{inputs.source}: cpu.proxy_cores")
    if isinstance(limits.quota, float) and limits.quota > len(cpus.proxy):
        raise BadInput(
            f"{inputs.source}: cpu.quota is {limits.quota:g} cores, but the proxies have {len(cpus.proxy)}.",
            'Lower it, or use "off".',
        )
    if limits.quota == "auto" and layout.quota:
        limits = limits.model_copy(update={"quota": min(layout.quota, float(len(cpus.proxy)))})

    def changed(own: VariantFile) -> VariantFile:
        parameters = experiment.parameters | own.parameters | swept("parameters")
        environment = own.environment | swept("environment")
        return own.model_copy(update=shared | {"parameters": parameters, "environment": environment})

    variants = tuple(
        resolve_variant(name, changed(own), settings, inputs) for name, own in experiment.variants.items()
    )
    scenario = _load(overrides, inputs)
    if "s3" in scenario.apis():
        variants = tuple(with_s3(own, experiment.variants[own.name], inputs) for own in variants)
    if "swift" in scenario.apis() and (name := next((own.name for own in variants if own.api == "s3"), None)):
        raise BadInput(
            f"{inputs.source}: '{name}' is an S3 endpoint, and the load has requests in Swift's API.",
            'Set overrides.api = "s3".',
        )
    if inputs.traffic and "tokens" not in experiment.load.model_fields_set | swept("load").keys():
        load = load.model_copy(update={"tokens": min(inputs.traffic.clients, MOST_CLIENTS_TOKENS)})
    cell = Cell(
        factors=factors,
        scenario=scenario,
        swift_conf=None if inputs.swift_conf is None else adopting.adopt_policies(inputs.swift_conf).conf,
        variants=variants,
        limits=limits.in_whole_percents(),
        load=load,
        cluster=cluster,
        warm_factor=block.warm_factor,
        measure_factor=block.measure_factor,
        mode=swept("mode").get("mode"),
        max_trials=block.max_trials,
        cpus=cpus,
    )
    own = block.min_users_per_worker
    return _with_users(cell, experiment.min_users_per_worker if own is None else own)


def _warmed_on_real(cell: Cell) -> Cell:
    if not cell.cluster.stands_in:
        return cell
    cluster = cell.cluster.model_copy(update={"warm_on": "real", "delay_ms": 0.0})
    return cell.model_copy(update={"cluster": cluster})


def _check_for_ssbench(cell: Cell, source: str) -> None:
    keys = [f"load.{key}" for key in cell.load.model_dump(exclude_defaults=True)]
    keys += ["traffic"] * isinstance(cell.scenario, Traffic)
    if keys := keys + ["cpu.generator_quota"] * bool(cell.limits.generator_quota):
        raise BadInput(
            f"{source}: '{keys[0]}' needs the built-in generator.", "Remove it, or leave --driver out."
        )


def _check_swept_once(block: SweepBlock, inputs: Inputs) -> None:
    """Refuses a sweep that would override a variant's own value, and remove the difference asked about."""
    variants = inputs.experiment.variants
    parents = [inputs.shipped_variants.get(v.extends or name, VariantFile()) for name, v in variants.items()]
    differing = {key for key in SweptVariant.model_fields if len({getattr(p, key) for p in parents}) > 1}
    for name, own in variants.items():
        given = own.model_fields_set | differing | ({"runtime"} if own.base else set())
        clashes = [f"variant.{key}" for key in block.variant if key in given or own.url]
        clashes += [f"environment.{key}" for key in block.environment if key in own.environment]
        if clashes := clashes + [f"parameters.{key}" for key in block.parameters if key in own.parameters]:
            raise BadInput(
                f"{inputs.source}: 'sweep.{clashes[0]}' would replace that of the variant '{name}'.",
                "Set it in the sweep or in the variants, and not in both.",
            )


def _resolve_sweep(block: SweepBlock, inputs: Inputs, layout: Layout) -> list[Cell]:
    tables = {"overrides": block.overrides, "cpu": block.cpu, "load": block.load, "cluster": block.cluster}
    tables |= {"variant": block.variant, "parameters": block.parameters, "environment": block.environment}
    axes: dict[tuple[str, ...], list[Any]] = {
        (name, key): values for name, table in tables.items() for key, values in table.items()
    }
    axes |= {("settings", name, k): v for name, section in block.settings.items() for k, v in section.items()}
    axes |= {("mode", "mode"): list(block.mode)} if block.mode else {}
    _check_swept_once(block, inputs)
    _check_count(math.prod(map(len, axes.values())), inputs.source)
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    if block.traffic:
        # The experiment's other overrides are about its scenario.
        kept = Overrides(**inputs.experiment.overrides.model_dump(include={"user_count", "api"}))
        experiment = inputs.experiment.model_copy(update={"overrides": kept})
        inputs = replace(inputs, experiment=experiment, traffic=inputs.swept_traffic[block.traffic])
    return [_resolve_cell(point, block, inputs, layout) for point in points]


def _check_count(count: int, source: str) -> None:
    if count > MAX_CELLS:
        raise BadInput(f"{source}: 'sweep' has {count} cells.", f"Keep it to {MAX_CELLS} or fewer.")


def _resolve_cells(inputs: Inputs, preset: Preset, layout: Layout) -> tuple[list[Cell], list[Cell]]:
    """Returns the preset's cells, and those of all presets."""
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
        raised = experiment.min_users_per_worker or any(b.min_users_per_worker for b in experiment.sweeps)
        raise BadInput(
            f"{source}: 'sweep' gives a cell twice.",
            "List each value once."
            + " If 'min_users_per_worker' has raised two user counts to the same, lower it." * bool(raised),
        )
    return cells, every


class _Labels:
    """Hides swept secrets in the factors by which cells are named, and by which claims pick them."""

    def __init__(self, cells: list[Cell], inputs: Inputs) -> None:
        confs = [inputs.proxy_conf, *(variant.settings for cell in cells for variant in cell.variants)]
        self._fetched = {name for conf in confs for name in fetched_as_secrets(conf)}
        self._numbering = Numbering()

    def _hide(self, factors: dict[str, Any]) -> dict[str, Any]:
        return {name: self._numbering.hide(name, value, self._fetched) for name, value in factors.items()}

    def cell(self, cell: Cell) -> Cell:
        return cell.model_copy(update={"factors": self._hide(cell.factors)})

    def claim(self, claim: Claim) -> Claim:
        def picks(part: Part) -> dict[str, Any]:
            return {"cell": self._hide(part.cell), "against": self._hide(part.against)}

        also = tuple(part.model_copy(update=picks(part)) for part in claim.also)
        return claim.model_copy(update=picks(claim) | {"also": also})


def _check_seeking(plan: Plan, study: StudyRules) -> None:
    if not (cells := [cell for cell in plan.cells if cell.load.max_users]):
        return
    where = f"{plan.source}: 'load.max_users'"
    if not study.seeks_failures:
        raise BadInput(f"{where} is for a study of errors.", 'Remove it, or set study = "errors".')
    spans = {(cell.scenario.user_count, cell.load.max_users or 0) for cell in cells}
    if len(spans) > 1 or any(least > most for least, most in spans) or any(c.load.rate for c in cells):
        raise BadInput(
            f"{where} gives one range of users for the whole run, in a closed loop.",
            "Give its cells one user_count, one max_users that is no lower, and no load.rate.",
        )


def _check_combinations(plan: Plan) -> None:
    first, source = plan.cells[0], plan.source
    proxies = [(cell.variants, cell.cpus, cell.cluster.memcached_servers) for cell in plan.cells]
    if plan.share_proxies and proxies.count(proxies[0]) < len(proxies):
        raise BadInput(
            f"{source}: 'share_proxies' is on, but the cells need different proxies.",
            "Turn it off, or sweep no settings, variant, cpu.proxy_cores or cluster.memcached_servers.",
        )
    if plan.share_proxies and plan.interleave:
        raise BadInput(f"{source}: cells that share proxies take turns already.", "Remove 'interleave'.")
    if plan.driver == "ssbench" and any(variant.keystone for variant in first.variants):
        raise BadInput(f"{source}: 'keystone' needs the built-in generator.", "Leave --driver out.")
    if (
        plan.share_proxies
        and len({cell.load.tokens for cell in plan.cells}) > 1
        and not any(v.keystone for v in first.variants)
    ):
        raise BadInput(
            f"{source}: a proxy has a user for each token, so these cells cannot share it.",
            "Remove 'share_proxies'.",
        )
    if any(c.tokens(v) > MOST_V1_TOKENS and not v.keystone for c in plan.cells for v in c.variants):
        raise BadInput(f"{source}: 'load.tokens' needs Keystone for over {MOST_V1_TOKENS:,}.", "Lower it.")
    if any(isinstance(cell.scenario, Traffic) and cell.load.popularity != "in-turn" for cell in plan.cells):
        raise BadInput(
            f"{source}: 'load.popularity' is for a scenario.", "Set the traffic's own 'popularity'."
        )


def resolve(
    inputs: Inputs,
    study: StudyRules,
    preset: Preset,
    layout: Layout,
    seed: int,
    driver: DriverName = "builtin",
    ssbench_master: str | None = None,
) -> Plan:
    inputs = existing.with_defaults(inputs, driver)
    # A workload uses no network, so a rig has nothing to offer it.
    layout = layout.home if inputs.workload and layout.home else layout
    experiment = inputs.experiment
    names = list(experiment.variants)
    baseline = experiment.baseline or names[0]
    if baseline not in names:
        raise BadInput(
            f"{inputs.source}: 'baseline' is '{baseline}', not a variant.", suggest(baseline, names)
        )
    cells, every = _resolve_cells(inputs, preset, layout)
    if (fitted := memory.fit(layout, cells, study, inputs.source)) != layout:
        cells, every = _resolve_cells(inputs, preset, fitted)
    labels = _Labels(every, inputs)
    every, cells = list(map(labels.cell, every)), list(map(labels.cell, cells))
    for cell in cells if driver == "ssbench" else ():
        _check_for_ssbench(cell, inputs.source)
    # Upstream ssbench preloads only once, and the smoke preset hardly warms at all.
    if driver == "ssbench" or not gives_verdicts(preset):
        cells = list(map(_warmed_on_real, cells))

    timing, rule = stopping.resolve(
        experiment.presets.get(preset, PresetTable()), preset, study, inputs.source
    )
    plan = Plan(
        holds_secrets=True,
        experiment=inputs.name,
        source=inputs.source,
        description=experiment.description,
        preset=preset,
        seed=seed,
        driver=driver,
        ssbench_master=ssbench_master,
        study=study.name,
        workload=inputs.workload,
        mode=experiment.mode if "mode" in experiment.model_fields_set else study.default_mode,
        share_proxies=experiment.share_proxies,
        interleave=experiment.interleave,
        parallel=experiment.parallel,
        baseline=baseline,
        margin=experiment.margin,
        timing=timing,
        stopping=rule,
        claims=tuple(map(labels.claim, experiment.claims)),
        proxy_conf=inputs.proxy_conf,
        memory_cut=fitted.memory_cut,
        cells=tuple(cells),
    )
    check_claims(plan, study, [cell.factors for cell in every])
    study.check(plan)
    _check_combinations(plan)
    _check_seeking(plan, study)
    hosts.check(plan)
    storage.check(plan, inputs.policies)
    return stopping.with_level(lanes.with_lanes(plan, layout, study))
