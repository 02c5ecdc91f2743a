"""The inputs of `capacity` and `tune`: a shipped question, with the user's variants, files and load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from swiftlab.inputs.catalog import Inputs, load_any, read_shipped, with_variants
from swiftlab.inputs.experiment import MOST_VARIANTS, Overrides
from swiftlab.inputs.questions import named
from swiftlab.inputs.scenario import read_scenario
from swiftlab.inputs.traffic import read_traffic
from swiftlab.model.errors import BadInput


@dataclass(frozen=True)
class Deployment:
    """The files that a command line names. Each replaces what an experiment says."""

    config: Path | None = None
    swift_conf: Path | None = None
    traffic: Path | None = None
    scenario: Path | None = None


def _with_load_of(inputs: Inputs, theirs: Inputs) -> Inputs:
    """Takes an experiment's load, cluster, cores and presets. Its question and its quota do not apply."""
    own, other = inputs.experiment, theirs.experiment
    if theirs.workload:
        raise BadInput(f"{theirs.source} is a workload, and has no Swift load.", "Name another experiment.")
    if other.sweeps or "sweep" in other.model_fields_set:
        raise BadInput(
            f"{theirs.source} has a sweep, and `{inputs.name}` takes one load.", "Remove the sweep."
        )
    cores = other.cpu.model_dump(
        include={"proxy_cores", "min_proxy_cores", "max_proxy_cores"}, exclude_unset=True
    )
    presets = {
        name: table.model_copy(update=other.presets[name].model_dump(exclude_unset=True))
        for name, table in own.presets.items()
        if name in other.presets
    }
    changes: dict[str, object] = {
        "overrides": other.overrides,
        "load": other.load.model_copy(update={"rate": None, "max_users": None}),
        "cpu": own.cpu.model_copy(update={"max_proxy_cores": None} | cores) if cores else own.cpu,
        "presets": other.presets | own.presets | presets,
    }
    given = other.cluster.model_fields_set
    changes["cluster"] = own.cluster.model_copy(
        update={k: v for k, v in other.cluster if k in given - {"warm_on"}}
    )
    experiment = own.model_copy(update=changes)
    return replace(inputs, experiment=experiment, scenario=theirs.scenario, traffic=theirs.traffic)


def load_question(command: str, names: Sequence[str], experiment: str | None, given: Deployment) -> Inputs:
    if given.traffic and given.scenario:
        raise BadInput("--traffic and --scenario both give the load.", "Keep one of them.")
    if len(set(names)) < len(names) or len(names) > MOST_VARIANTS:
        raise BadInput(f"{command} takes up to {MOST_VARIANTS} different variants.", "Name each one once.")
    inputs = read_shipped(command, experiment or command)
    inputs = _with_load_of(inputs, load_any(experiment)) if experiment else inputs
    if given.traffic or given.scenario:
        inputs = replace(
            inputs,
            experiment=inputs.experiment.model_copy(update={"overrides": Overrides()}),
            scenario=read_scenario(given.scenario) if given.scenario else inputs.scenario,
            traffic=read_traffic(given.traffic) if given.traffic else None,
        )
    files = {key: str(path) for key in ("config", "swift_conf") if (path := getattr(given, key))}
    variants = {name: named(name, experiment, or_shipped=True).model_copy(update=files) for name in names}
    return with_variants(inputs, variants)
