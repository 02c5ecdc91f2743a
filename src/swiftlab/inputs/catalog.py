"""Finds experiments, scenarios and variants, shipped or the user's own."""

import configparser
import os
from dataclasses import dataclass
from pathlib import Path

from swiftlab.base import BadInput
from swiftlab.inputs.experiment import Experiment, VariantFile
from swiftlab.inputs.reading import suggest, validate
from swiftlab.inputs.scenario import Scenario, read_scenario
from swiftlab.inputs.syntax import read_text, read_toml


@dataclass(frozen=True)
class Inputs:
    """All that the files say about one experiment."""

    name: str
    source: str
    experiment: Experiment
    scenario: Scenario
    shipped_variants: dict[str, VariantFile]
    proxy_conf: dict[str, dict[str, str]]


def home() -> Path:
    return Path(os.environ.get("SWIFTLAB_HOME") or Path(__file__).parents[3])


def _shipped(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((home() / "scenarios" / folder).glob("*.toml"))}


def shipped_variants() -> dict[str, VariantFile]:
    return {name: validate(VariantFile, read_toml(path), path) for name, path in _shipped("variants").items()}


def shipped_experiments() -> dict[str, Experiment]:
    return {name: validate(Experiment, read_toml(p), p) for name, p in _shipped("experiments").items()}


def _find_scenario(name: str, experiment: Path) -> Path:
    for path in experiment.parent / name, home() / "scenarios" / name:
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            return path
    shipped = ", ".join(sorted(path.name for path in (home() / "scenarios").glob("*.scenario")))
    raise BadInput(
        f"{experiment}: 'scenario' is '{name}', and there is no such file.",
        f"Give a file in the experiment's folder or under the current one, or a shipped one: {shipped}.",
    )


def proxy_conf() -> dict[str, dict[str, str]]:
    path = home() / "swift-conf" / "proxy-server.conf"
    # No section is the default one here, so that [DEFAULT] stays apart from the others.
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="")
    try:
        parser.read_string(read_text(path), path.name)
        parser.get("pipeline:main", "pipeline")
    except configparser.Error as error:
        raise BadInput(f"{path}: {error}", "Correct the file.") from None
    return {section: dict(parser[section]) for section in parser.sections()}


def load(name_or_path: str) -> Inputs:
    shipped = _shipped("experiments")
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise BadInput(
            f"'{name_or_path}' is neither a shipped experiment nor a file.", suggest(name_or_path, shipped)
        )
    if path.suffix in (".scenario", ".json"):
        raise BadInput(
            f"{path} is a scenario, and `run` takes an experiment.",
            f'Run a TOML file with the lines: scenario = "{path.name}" and variants = ["cpython", "pypy"]',
        )
    experiment = validate(Experiment, read_toml(path), path)
    scenario = read_scenario(_find_scenario(experiment.scenario, path))
    return Inputs(path.stem, name_or_path, experiment, scenario, shipped_variants(), proxy_conf())
