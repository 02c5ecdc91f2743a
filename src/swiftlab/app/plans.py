"""Makes plans by the rules of their studies, and forecasts their length."""

import math
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial

from swiftlab import studies
from swiftlab.inputs.catalog import Inputs
from swiftlab.model.capacity import Goal
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.plan import Plan, Starts, Variant
from swiftlab.model.settings import DriverName, Preset, StorageKind
from swiftlab.model.stopping import Pace
from swiftlab.planning import planner, stopping
from swiftlab.planning.forecast import run_guess_s, sure_starts
from swiftlab.planning.storage import beyond_memory
from swiftlab.text.hiding import quoted

# A request may wait for storage twice, and a fast worker begins two in a millisecond.
USERS_PER_DELAY_MS = 4


def make_plan(
    inputs: Inputs,
    preset: Preset,
    layout: Layout,
    seed: int,
    driver: DriverName = "builtin",
    ssbench_master: str | None = None,
) -> Plan:
    name = "workload" if inputs.workload else inputs.experiment.study
    if not inputs.workload and name not in (
        known := [n for n in studies.names() if studies.find(n).can_be_named]
    ):
        raise BadInput(f"{inputs.source}: 'study' is {quoted(repr(name)):.60}.", suggest(name, known))
    return planner.resolve(inputs, studies.find(name), preset, layout, seed, driver, ssbench_master)


def on_fitting_storage(
    inputs: Inputs, storage: StorageKind | None, resolve: Callable[[Inputs], Plan]
) -> Plan:
    """Plans the inputs of `operating.load_question`. Without a wish, storage is real only if it has to be."""

    def on(kind: StorageKind) -> Plan:
        own = inputs.experiment
        cluster = own.cluster.model_copy(
            update={"storage": kind} | ({"delay_ms": 0} if kind == "real" else {})
        )
        return resolve(replace(inputs, experiment=own.model_copy(update={"cluster": cluster})))

    plan = on(storage or "real")
    if storage or any(beyond_memory(plan, plan.cells[0], inputs.policies)):
        return plan
    return on(inputs.experiment.cluster.storage)


def make_capacity_plan(
    inputs: Inputs, goal: Goal, storage: StorageKind | None, preset: Preset, layout: Layout, seed: int
) -> Plan:
    own = inputs.experiment
    changes = {
        # Traffic has its own burstiness.
        "load": own.load.model_copy(
            update={"burstiness": own.load.burstiness or (None if inputs.traffic else 1.0)}
        ),
        "min_users_per_worker": min(
            1000, own.min_users_per_worker + round(USERS_PER_DELAY_MS * own.cluster.delay_ms)
        ),
    }
    resolve = partial(
        planner.resolve, study=studies.find("capacity"), preset=preset, layout=layout, seed=seed
    )
    plan = on_fitting_storage(replace(inputs, experiment=own.model_copy(update=changes)), storage, resolve)
    return plan.model_copy(update={"goal": goal})


def with_gate(plan: Plan, share: float | None) -> Plan:
    plan = plan.model_copy(update={"fail_if_slower": share})
    studies.find(plan.study).check(plan)
    return stopping.with_level(plan)


def with_pace(plan: Plan, pace: Pace) -> Plan:
    round_s = sum(trial_guesses_s(plan, [start for start in plan.starts() if start[0] == 0]))
    return plan if pace == Pace() else stopping.with_pace(plan, pace, studies.find(plan.study), round_s)


def _with_variants(plan: Plan, change: Callable[[Variant], dict[str, object]]) -> Plan:
    cells = (
        cell.model_copy(update={"variants": tuple(v.model_copy(update=change(v)) for v in cell.variants)})
        for cell in plan.cells
    )
    return plan.model_copy(update={"cells": tuple(cells)})


def with_explanation(plan: Plan) -> Plan:
    """Has each trial sample its proxies too."""

    def sampled(variant: Variant) -> dict[str, object]:
        if variant.profiler == "vmprof" and variant.extras not in (None, "vmprof"):
            raise BadInput(
                f"{plan.source}: '{variant.name}' has the extras '{variant.extras}', "
                "and sampling PyPy needs those of vmprof.",
                "Use a variant without extras.",
            )
        return {"agent": True} | ({"extras": "vmprof"} if variant.profiler == "vmprof" else {})

    if not studies.find(plan.study).can_explain or not plan.observed:
        raise BadInput(
            f"{plan.source}: --explain is for the speed of proxies that the lab starts.", "Leave it out."
        )
    return _with_variants(plan, sampled).model_copy(update={"explain": True})


def with_changed_files(plan: Plan, names: tuple[str, ...]) -> Plan:
    """Has the first trial note which of these run. Tracing would undo a JIT's warm-up."""
    if not names or any(variant.may_have_jit for variant in plan.cells[0].variants):
        return plan
    return _with_variants(plan, lambda _: {"agent": True}).model_copy(update={"changed_files": names})


def make_profile_plan(inputs: Inputs, preset: Preset, layout: Layout, seed: int) -> Plan:
    """Plans the inputs of `questions.load_profile`."""
    if len(inputs.experiment.variants) > 1:
        return with_explanation(make_plan(inputs, preset, layout, seed))
    ((name, own),), study = inputs.experiment.variants.items(), studies.find("profile")
    plan = planner.resolve(inputs, study, preset, layout, seed)
    if plan.cells[0].variants[0].profiler == "vmprof":
        # vmprof samples from inside the process, where a middleware switches it on and off.
        switch = {"filter:vmprof": {"paste.filter_factory": "swiftlab_vmprof:filter_factory"}}
        own = own.model_copy(
            update={"middleware": (*own.middleware, "vmprof"), "settings": own.settings | switch}
        )
        inputs = replace(inputs, experiment=inputs.experiment.model_copy(update={"variants": {name: own}}))
        plan = planner.resolve(inputs, study, preset, layout, seed)
    # Only a claim needs an interval, and each trial costs a warm-up.
    timing = plan.timing if plan.claims else plan.timing.model_copy(update={"trials": 1})
    return with_explanation(plan.model_copy(update={"timing": timing}))


def trial_guesses_s(plan: Plan, starts: Starts, shelved: Container[str] = ()) -> list[float]:
    """The length of each trial of these starts. `shelved` has the keys of proxies from earlier runs."""
    study, guesses = studies.find(plan.study), []
    for key, (_, indexes) in zip(plan.proxies_keys(starts), starts, strict=True):
        cells, taken = [plan.cells[index] for index in indexes], study.takes_warm_proxies and key in shelved
        guesses += [study.trial_s(plan, c, cells[:at], taken and not c.streams) for at, c in enumerate(cells)]
    return guesses


def length_guesses_s(plan: Plan, starts: Starts) -> tuple[float, float]:
    """Roughly the least and the most time that these starts take."""
    most_s = min(run_guess_s(trial_guesses_s(plan, starts)), plan.stopping.budget_s or math.inf)
    return min(run_guess_s(trial_guesses_s(plan, sure_starts(plan, starts))), most_s), most_s


def suite_guesses_s(plans: list[Plan], starts: list[Starts]) -> list[list[float]]:
    guesses, shelved = [], set[str]()
    for plan, own in zip(plans, starts, strict=True):
        guesses.append(trial_guesses_s(plan, own, shelved))
        shelved.update(plan.proxies_keys(own))
    return guesses
