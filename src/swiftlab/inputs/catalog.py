"""Finds experiments, scenarios and variants, shipped or the user's own."""

import configparser
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from swiftlab.inputs import proxy_config
from swiftlab.inputs.experiment import Experiment
from swiftlab.inputs.scenario import read_scenario
from swiftlab.inputs.sources import locate
from swiftlab.inputs.syntax import read_text, read_toml
from swiftlab.inputs.traffic import TrafficFile, read_traffic
from swiftlab.inputs.validation import validate
from swiftlab.inputs.variant import VariantFile
from swiftlab.inputs.workload import read_workload
from swiftlab.model.errors import BadInput, closest, suggest
from swiftlab.model.plan import Sections, Workload
from swiftlab.model.policies import Policies
from swiftlab.model.scenario import NO_LOAD, Scenario
from swiftlab.model.suite import Suite


@dataclass(frozen=True)
class Inputs:
    """All that the files say about one experiment."""

    name: str
    source: str
    experiment: Experiment
    scenario: Scenario
    shipped_variants: dict[str, VariantFile]
    proxy_conf: dict[str, dict[str, str]]
    extras: tuple[str, ...]
    policies: Policies
    workload: Workload | None = None
    # In place of the scenario.
    traffic: TrafficFile | None = None
    # Those of single sweeps, by the names that these give.
    swept_traffic: dict[str, TrafficFile] = field(default_factory=dict)
    # The variants' own files: each proxy's configuration by its path, and the one swift.conf.
    configs: dict[str, Sections] = field(default_factory=dict)
    swift_conf: Sections | None = None


def home() -> Path:
    """A checkout, or the copy of one that an installed package carries."""
    package = Path(__file__).parents[1]
    own = package / "_lab" if (package / "_lab").is_dir() else package.parents[1]
    return Path(os.environ.get("SWIFTLAB_HOME") or own)


def _shipped(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((home() / "scenarios" / folder).glob("*.toml"))}


def shipped_variants() -> dict[str, VariantFile]:
    return {name: validate(VariantFile, read_toml(path), path) for name, path in _shipped("variants").items()}


def shipped_experiments() -> dict[str, Experiment]:
    return {name: validate(Experiment, read_toml(p), p) for name, p in _shipped("experiments").items()}


def shipped_suites() -> dict[str, Suite]:
    return {name: validate(Suite, read_toml(path), path) for name, path in _shipped("suites").items()}


def workloads_folder() -> Path:
    return home() / "scenarios" / "workloads"


def _find_scenario(name: str, experiment: Path) -> Path:
    for path in experiment.parent / name, home() / "scenarios" / name:
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            return path
    shipped = ", ".join(sorted(path.name for path in (home() / "scenarios").glob("*.scenario")))
    raise BadInput(
        f"{experiment}: 'scenario' is '{name}', and there is no such file.",
        f"Give its path from the experiment's folder, or a shipped one: {shipped}.",
    )


def _conf(name: str, *required: str) -> dict[str, dict[str, str]]:
    """Reads a file of swift-conf/, which must have the `required` section and key."""
    path = home() / "swift-conf" / name
    # No section is the default one here, so that [DEFAULT] stays apart from the others.
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="")
    try:
        parser.read_string(read_text(path), path.name)
        if required:
            parser.get(required[0], required[1])
    except configparser.Error as error:
        raise BadInput(f"{path}: {error}", "Correct the file.") from None
    return {section: dict(parser[section]) for section in parser.sections()}


def proxy_conf() -> dict[str, dict[str, str]]:
    return _conf("proxy-server.conf", "pipeline:main", "pipeline")


def swift_conf(own: Sections | None = None) -> Sections:
    """The lab's, with the user's own policies and constraints if there are any."""
    lab = _conf("swift.conf")
    return lab if own is None else {"swift-hash": lab["swift-hash"]} | own


def storage_policies(own: Sections | None = None) -> Policies:
    return Policies.of(swift_conf(own))


def load(name_or_path: str) -> Inputs:
    """An experiment to run, which compares its variants."""
    inputs = load_any(name_or_path)
    if len(inputs.experiment.variants) < 2:
        raise BadInput(
            f"{name_or_path}: 'variants' has only one, and `run` compares at least 2.",
            "Add another, or give this one to `capacity`, `tune`, `profile` or `serve` with --from.",
        )
    return inputs


def load_any(name_or_path: str) -> Inputs:
    shipped = _shipped("experiments")
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise BadInput(
            f"'{name_or_path}' is neither a shipped experiment nor a file.",
            suggest(name_or_path, shipped | _shipped("suites")),
        )
    if path.suffix in (".scenario", ".json"):
        raise BadInput(
            f"{path} is a scenario, and `run` takes an experiment.",
            f'Run a TOML file with the lines: scenario = "{path.name}" and variants = ["cpython", "pypy"]',
        )
    return _read(path, name_or_path)


def find_suite(name_or_path: str) -> tuple[Suite, Path] | None:
    """A file is a suite if it lists experiments."""
    path = _shipped("suites").get(name_or_path, Path(name_or_path))
    if name_or_path in _shipped("experiments") or path.suffix.lower() != ".toml" or not path.is_file():
        return None
    data = read_toml(path)
    is_suite = any(closest(key, ["experiments"]) for key in data) and "variants" not in data
    return (validate(Suite, data, path), path) if is_suite else None


def load_in_suite(name: str, suite: Path) -> Inputs:
    shipped, beside = _shipped("experiments"), suite.parent / name
    if name not in shipped and not os.path.isfile(beside):  # noqa: PTH113
        raise BadInput(
            f"{suite}: 'experiments' has '{name}', which is neither shipped nor a file beside the suite.",
            suggest(name, shipped),
        )
    return load(name if name in shipped else str(beside))


def _inherited(variants: Mapping[str, VariantFile], path: Path) -> dict[str, VariantFile]:
    """Gives each variant the keys of any other of the user's that it extends. A shipped name comes first."""
    shipped = _shipped("variants")

    def whole(name: str, *heirs: str) -> VariantFile:
        own, where = variants[name], f"{path}: variants.{name}"
        if name in heirs:
            raise BadInput(
                f"{where} extends itself, by way of '{heirs[0]}'.", "Let one extend a shipped variant."
            )
        if not own.extends or own.extends in shipped or own.extends not in variants:
            return own
        return validate(VariantFile, own.over(whole(own.extends, name, *heirs)), where)

    return {name: whole(name) for name in variants}


def with_variants(inputs: Inputs, variants: Mapping[str, VariantFile]) -> Inputs:
    """Gives the inputs these variants, and reads the configurations that they name."""
    configs = {
        own.config: proxy_config.read_proxy(Path(own.config)) for own in variants.values() if own.config
    }
    paths = sorted({own.swift_conf for own in variants.values() if own.swift_conf})
    found = [proxy_config.read_swift_conf(Path(path)) for path in paths]
    first = found[0] if found else None
    if any(own != first for own in found):
        raise BadInput(
            f"{inputs.source}: the variants' 'swift_conf' files differ, but they share one storage.",
            "Name the same one for all.",
        )
    experiment = inputs.experiment.model_copy(update={"variants": dict(variants)})
    return replace(
        inputs, experiment=experiment, configs=configs, swift_conf=first, policies=storage_policies(first)
    )


def _read(path: Path, source: str) -> Inputs:
    if "requests" in (keys := read_toml(path)):
        raise BadInput(
            f"{path} is a traffic model, and no experiment.",
            f'Run a TOML file with the lines: traffic = "{path.name}" and variants = ["cpython311", "pypy3"]',
        )
    experiment = validate(Experiment, keys, path)
    scenario, workload = NO_LOAD, None
    if experiment.workload:
        workload = read_workload(experiment.workload, path, workloads_folder())
    elif not experiment.traffic:
        scenario = read_scenario(_find_scenario(experiment.scenario or "", path))
    variants = {
        name: locate(variant, path.parent, f"{path}: variants.{name}")
        for name, variant in _inherited(experiment.variants, path).items()
    }
    traffic = read_traffic(path.parent / experiment.traffic) if experiment.traffic else None
    swept = {own.traffic: read_traffic(path.parent / own.traffic) for own in experiment.sweeps if own.traffic}
    extras = tuple(sorted(file.stem for file in (home() / "images" / "extras").glob("*.txt")))
    shipped = shipped_variants(), proxy_conf(), extras, storage_policies()
    return with_variants(
        Inputs(path.stem, source, experiment, scenario, *shipped, workload, traffic, swept), variants
    )


def read_shipped(name: str, source: str) -> Inputs:
    """The load of a command that has no experiment file."""
    return _read(home() / "scenarios" / f"{name}.toml", source)
