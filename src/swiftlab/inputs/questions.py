"""The inputs of gate, profile, bisect and serve. Those of capacity and tune are in operating.py."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from swiftlab.inputs.catalog import Inputs, load_any, read_shipped, shipped_variants, with_variants
from swiftlab.inputs.experiment import Overrides, PresetTable
from swiftlab.inputs.scenario import read_scenario
from swiftlab.inputs.sources import locate
from swiftlab.inputs.validation import validate
from swiftlab.inputs.variant import VariantFile
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.scenario import Scenario
from swiftlab.model.settings import ClusterShape, Limits, StorageKind
from swiftlab.swift.paste_config import footer_filters

USUAL_RUNTIME = "cpython311"
# How many of the gate's loads suit a scenario of the user's. The others replace its operations or its sizes.
SCENARIO_SWEEPS = 2


def _with(inputs: Inputs, **changes: object) -> Inputs:
    return replace(inputs, experiment=inputs.experiment.model_copy(update=changes))


def _require_shipped(variant: str) -> None:
    if variant not in (shipped := shipped_variants()):
        raise BadInput(f"No shipped variant is called '{variant}'.", suggest(variant, shipped))


def _on_real_storage(inputs: Inputs) -> Inputs:
    """The same load on the usual cluster, with the usual windows, which a quota's few requests need."""
    presets = {
        name: PresetTable(warm_max_s=own.warm_max_s) for name, own in inputs.experiment.presets.items()
    }
    return _with(inputs, cpu=Limits(), cluster=ClusterShape(), parallel=False, presets=presets)


def _under(inputs: Inputs, scenario: Scenario | None) -> Inputs:
    if scenario is None:
        return inputs
    sweeps = inputs.experiment.sweeps[:SCENARIO_SWEEPS]
    own = _with(inputs, overrides=Overrides(), min_users_per_worker=0, sweeps=sweeps, claims=())
    return replace(own, scenario=scenario)


def _on_storage(inputs: Inputs, storage: StorageKind | None) -> Inputs:
    confs = (
        (inputs.configs.get(own.config or "", inputs.proxy_conf), own.settings)
        for own in inputs.experiment.variants.values()
    )
    is_coded = not inputs.policies.named(inputs.scenario.policy).replicated
    needs_real = is_coded or any(footer_filters(*layers) for layers in confs)
    return _on_real_storage(inputs) if storage == "real" or (needs_real and not storage) else inputs


def named(variant: str, experiment: str | None, or_shipped: bool = False) -> VariantFile:
    """A variant of that experiment's, or a shipped one. It stays the same under another name."""
    variants = load_any(experiment).experiment.variants if experiment else {}
    if experiment and variant not in variants and not (or_shipped and variant in shipped_variants()):
        raise BadInput(f"{experiment} has no variant '{variant}'.", suggest(variant, variants))
    if not experiment:
        _require_shipped(variant)
    own = variants.get(variant, VariantFile())
    if own.parameters:
        raise BadInput(f"{experiment}: '{variant}' is for a workload.", "Name a variant of a proxy.")
    if own.url:
        raise BadInput(f"{experiment}: '{variant}' is an existing cluster.", "Name one that the lab starts.")
    return own.model_copy(update={"extends": own.extends or variant} if variant in shipped_variants() else {})


def of_checkout(checkout: Path, ref: str | None, on: str, name: str, command: str) -> VariantFile:
    """A commit of a Swift checkout, or without a ref its files as they are, on a shipped variant."""
    _require_shipped(on)
    own = validate(VariantFile, {"extends": on, "swift_source": str(checkout), "swift_ref": ref}, command)
    return locate(own, Path(), name)


def load_alone(variant: str, experiment: str | None) -> Inputs:
    """One variant, shipped or that experiment's, with no sweep."""
    inputs = _on_real_storage(_with(read_shipped("gate", experiment or variant), sweeps=()))
    return with_variants(inputs, {variant: named(variant, experiment)})


def load_gate(
    checkout: Path,
    before: str,
    after: str | None,
    on: str,
    scenario: Path | None,
    storage: StorageKind | None = None,
) -> Inputs:
    variants = {
        name: of_checkout(checkout, ref, on, name, "gate")
        for name, ref in (("before", before), ("after", after))
    }
    inputs = _with(
        read_shipped("gate", "gate"),
        variants=variants,
        description=f"{after or 'The working tree'} against {before}",
    )
    return _on_storage(_under(inputs, read_scenario(scenario) if scenario else None), storage)


def load_explained(
    name: str,
    variants: Mapping[str, VariantFile],
    scenario: Scenario | None,
    storage: StorageKind | None = None,
) -> Inputs:
    """Variants to compare by their CPU time, of which the first is the baseline."""
    inputs = with_variants(read_shipped("explain", name), variants)
    return replace(_on_storage(_under(inputs, scenario), storage), name=name)


@dataclass(frozen=True)
class Subject:
    """What `profile` is asked about: a variant, or a checkout. Its rival is then a variant, or a ref."""

    target: str
    against: str | None = None
    experiment: str | None = None
    ref: str | None = None
    on: str | None = None

    @property
    def is_checkout(self) -> bool:
        return not self.experiment and self.target not in shipped_variants() and Path(self.target).is_dir()

    def _variant(self, word: str | None) -> tuple[str, VariantFile]:
        if not self.is_checkout:
            assert word
            return word, named(word, self.experiment)
        name = (word or "working tree")[:40]
        return name, of_checkout(Path(self.target), word, self.on or USUAL_RUNTIME, name, "profile")

    def variants(self) -> dict[str, VariantFile]:
        """With any rival first."""
        if not self.is_checkout and (flag := "--ref" if self.ref else "--on" if self.on else None):
            raise BadInput(
                f"{flag} is for a checkout, and '{self.target}' is no folder of Swift.",
                f"Check its path, or leave {flag} out.",
            )
        name, own = self._variant(self.ref if self.is_checkout else self.target)
        rival = dict([self._variant(self.against)] if self.against else [])
        return rival | {name + " again" * (name in rival): own}


def load_profile(
    subject: Subject | str, scenario: Path | None = None, storage: StorageKind | None = None
) -> Inputs:
    """The claims about a shipped variant hold only for the shipped load."""
    subject = Subject(subject) if isinstance(subject, str) else subject
    variants, own = subject.variants(), read_scenario(scenario) if scenario else None
    name = "profile-" + ("swift" if subject.is_checkout else subject.target)
    if subject.against:
        return load_explained(name, variants, own, storage)
    inputs = read_shipped("profile", subject.target)
    is_shipped = not (subject.experiment or subject.is_checkout or storage == "memory")
    claims = tuple(
        claim for claim in inputs.experiment.claims if claim.variant == subject.target and is_shipped
    )
    inputs = _with(
        with_variants(inputs, variants), claims=claims, cluster=ClusterShape(storage=storage or "real")
    )
    inputs = _with(inputs, description=inputs.experiment.description.partition(":")[0]) if own else inputs
    return replace(_under(inputs, own), name=name)
