"""Makes the plan of a stopped run again, with its secrets, and refuses if it would now measure otherwise."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from swiftlab import studies
from swiftlab.app import connection
from swiftlab.app.plans import make_plan, with_explanation, with_gate
from swiftlab.inputs import catalog, proxy_config
from swiftlab.inputs.variant import VariantFile
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput, typed
from swiftlab.model.plan import Plan, Variant, merge
from swiftlab.planning import focus
from swiftlab.store.folders import Folder, RunFolder
from swiftlab.text import hiding

# These say what a run is about, and not what it measures. A resumed run keeps those that it began with.
LABELS = ("description", "claims")


def _as_saved(folder: RunFolder) -> Plan:
    """The saved plan, with any secrets that an earlier version left in it. Those need no other source."""
    # This explains a damaged file.
    folder.plan()
    return Plan.model_validate(json.loads((folder.path / "plan.json").read_bytes()) | {"holds_secrets": True})


def _measured(plan: Plan) -> dict[str, Any]:
    """The fields that decide what is measured. A cell's factors and notes only repeat its other fields."""
    fields = plan.model_dump(exclude={"source", *LABELS})
    cells = (
        cell
        | {
            "factors": None,
            "lanes": None,
            "cpus": [cell["cpus"][key] for key in ("proxy", "support", "hosts")],
        }
        for cell in fields["cells"]
    )
    return fields | {"cells": list(cells)}


def _agree(saved: Any, real: Any, hidden: Any) -> bool:
    """Whether a saved value can stand for the one that applies now, given as it is and as it is saved."""
    if isinstance(saved, dict) and isinstance(real, dict):
        return saved.keys() == real.keys() and all(_agree(saved[k], real[k], hidden[k]) for k in saved)
    if isinstance(saved, list | tuple) and isinstance(real, list | tuple):
        return len(saved) == len(real) and all(map(_agree, saved, real, hidden))
    # Earlier versions did not number what they hid, and hid some values that are no secrets.
    if isinstance(saved, str) and isinstance(real, str) and hiding.HIDDEN in saved:
        return hiding.could_be(saved, real)
    return saved in (real, hidden)


def _lacks_secrets(plan: Plan) -> bool:
    """Whether a plan has hidden values. Those of swift-conf/ do not count, as that is read again."""
    return bool(hiding.MARKER.search(repr(_measured(plan) | {"proxy_conf": None})))


def _shipped_parent(plan: Plan) -> str | None:
    """The shipped variant that a profile or a gate runs. They have no experiment file."""
    if "--on" in plan.command:
        return plan.command[plan.command.index("--on") + 1]
    return plan.names[0] if plan.command or studies.find(plan.study).command != "run" else None


def _with_shipped_secrets(variant: Variant, parent: str) -> Variant:
    def filled(saved: dict[str, str], real: dict[str, str]) -> dict[str, str]:
        return saved | {k: v for k, v in real.items() if hiding.MARKER.search(saved.get(k, ""))}

    shipped = catalog.shipped_variants().get(parent, VariantFile())
    # Of an imported configuration, the secrets of others' filters are kept.
    real = merge(
        proxy_config.read_proxy(Path(variant.config))
        if variant.config and hiding.MARKER.search(repr(variant.settings))
        else {},
        shipped.settings,
    )
    settings = {name: filled(own, real.get(name, {})) for name, own in variant.settings.items()}
    environment = filled(variant.environment, shipped.environment)
    return variant.model_copy(update={"settings": settings, "environment": environment})


def _from_saved(saved: Plan, layout: Layout) -> Plan:
    parent, cells = _shipped_parent(saved), []
    for cell in saved.cells:
        cpus = cell.limits.cpus_on(layout)
        # A profile's variants are named after their own parents.
        own = [parent if "--on" in saved.command else v.name.removesuffix(" again") for v in cell.variants]
        pairs = zip(cell.variants, own, strict=True)
        variants = tuple(_with_shipped_secrets(v, name) if parent and name else v for v, name in pairs)
        cells.append(cell.model_copy(update={"cpus": cpus, "variants": variants}))
    return saved.model_copy(update={"proxy_conf": catalog.proxy_conf(), "cells": tuple(cells)})


def _from_file(saved: Plan, source: str, layout: Layout) -> Plan:
    inputs = catalog.load(source)
    plan = make_plan(inputs, saved.preset, layout, saved.seed, saved.driver, saved.ssbench_master)
    if saved.focus is not None:
        plan = focus.on_claims(plan, saved.focus) or plan
    plan = with_gate(with_explanation(plan) if saved.explain else plan, saved.fail_if_slower)
    # The rule is fixed when a run begins, whatever the flags, a later default or a later forecast would say.
    timing = plan.timing.model_copy(update={"trials": saved.timing.trials})
    return plan.model_copy(update={"timing": timing, "stopping": saved.stopping, "pace": saved.pace})


def _plan_now(folder: RunFolder, saved: Plan, source: str | None) -> Plan:
    # The proxies keep the size that they began with, whatever a new estimate of memory would say.
    layout = connection.layout_on(Path(saved.hosts.source) if saved.hosts else None).model_copy(
        update={"memory_bytes": None, "memory_cut": saved.memory_cut}
    )
    if _shipped_parent(saved):
        if source not in (None, saved.source):
            kind = saved.command[0] if saved.command else "profile"
            raise BadInput(
                f"{folder.path} is a {kind}, and no run of '{source}'.",
                f"Give only the folder: {shlex.join([typed(), 'run', '--resume', str(folder.path)])}",
            )
        if _lacks_secrets(plan := _from_saved(saved, layout)):
            raise BadInput(
                f"{folder.path} needs a secret that no shipped variant has.",
                "Undo any change to the shipped variants, or start a new run.",
            )
        return plan
    if not source and not _lacks_secrets(saved):
        return _from_saved(saved, layout)
    if not source and not os.path.isfile(saved.source) and saved.source not in catalog.shipped_experiments():  # noqa: PTH113
        raise BadInput(
            f"{folder.path} has no copy of its secrets, and {saved.source}, which has them, is not seen.",
            f"Name that file: {shlex.join([typed(), 'run', 'FILE', '--resume', '--out', str(folder.path)])}",
        )
    return _from_file(saved, source or saved.source, layout)


def resume_command(folder: Folder) -> str:
    """The command that finishes a run or suite. It names the experiment's file where that holds secrets."""
    words = ["--resume", str(folder.path)]
    if isinstance(folder, RunFolder):
        saved = _as_saved(folder)
        if _lacks_secrets(saved) and not _shipped_parent(saved):
            words = [saved.source, "--resume", "--out", str(folder.path)]
    return shlex.join([typed(), "run", *words])


def plan_again(folder: RunFolder, source: str | None) -> Plan:
    """The plan with which a stopped run goes on. `source` is the experiment that the user named, if any."""
    saved, public = _as_saved(folder), folder.plan()
    plan = _plan_now(folder, saved, source)
    then, now, hidden = map(_measured, (saved, plan, plan.without_secrets()))
    if changed := [key for key in then if not _agree(then[key], now[key], hidden[key])]:
        raise BadInput(
            f"{folder.path} was planned with other {', '.join(changed)} than apply now.",
            "Undo the change to the experiment, swift-conf/, the CPUs or the hosts, or start a new run.",
        )
    pairs = zip(plan.cells, public.cells, strict=True)
    kept = ("factors", "lanes", "ending")
    cells = tuple(cell.model_copy(update={key: getattr(old, key) for key in kept}) for cell, old in pairs)
    return plan.model_copy(update={key: getattr(public, key) for key in LABELS} | {"cells": cells})
