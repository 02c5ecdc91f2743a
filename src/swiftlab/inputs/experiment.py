"""The model of an experiment file. docs/reference/experiments.md describes every key."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from swiftlab.inputs.variant import Line, Scalar, SettingKey, Value, VariantFile
from swiftlab.model.base import Frozen, Number, Whole, Word, one_line
from swiftlab.model.claim import Claim
from swiftlab.model.records import Operation
from swiftlab.model.scenario import ContainerCount, CrudProfile, Size, Users
from swiftlab.model.settings import ClusterShape, Limits, Load, Mode, Preset, Timing
from swiftlab.model.traffic import Api

# Keys that mean something only under Swift load: of the experiment, of a variant, and of a sweep.
LOAD_KEYS = {"study", "share_proxies", "overrides", "cpu", "load", "cluster", "min_users_per_worker"}
LOAD_KEYS |= {"parallel", "settings", "pipeline", "middleware", "keystone", "auth_url", "s3_url"}
LOAD_KEYS |= {"traffic", "config", "swift_conf"}
MOST_VARIANTS = 16


Name = Annotated[str, Field(min_length=1, max_length=60), AfterValidator(one_line)]
Variants = Annotated[dict[Name, VariantFile], Field(min_length=1, max_length=MOST_VARIANTS)]
VariantNames = Annotated[list[Name], Field(min_length=1, max_length=MOST_VARIANTS)]


class Overrides(Frozen):
    """Scenario values that an experiment replaces."""

    user_count: Users | None = None
    container_count: ContainerCount | None = None
    crud_profile: CrudProfile | None = None
    object_size: Size | None = None
    initial_files: Whole | None = Field(None, ge=1, le=10_000)
    operations: dict[Operation, Annotated[Number, Field(gt=0, le=1e12)]] | None = Field(None, min_length=1)
    api: Api | None = None


Values = Annotated[list[Any], Field(min_length=1)]


class Sweep(Frozen):
    """Lists of values, of which every combination is a cell."""

    mode: tuple[Mode, ...] = ()
    overrides: dict[str, Values] = {}
    cpu: dict[str, Values] = {}
    load: dict[str, Values] = {}
    cluster: dict[str, Values] = {}
    variant: dict[str, Values] = {}
    parameters: dict[Word, Annotated[list[Scalar], Field(min_length=1)]] = {}
    environment: dict[Word, Annotated[list[Value], Field(min_length=1)]] = {}
    settings: dict[Word, dict[SettingKey, Annotated[list[Value], Field(min_length=1)]]] = {}


class SweepBlock(Sweep):
    """One of several sweeps, whose cells follow each other."""

    presets: tuple[Preset, ...] = ()
    traffic: Line | None = None
    warm_factor: Number = Field(1, ge=0, le=1000)
    measure_factor: Number = Field(1, ge=1, le=1000)
    max_trials: Whole | None = Field(None, ge=1, le=1000)
    min_users_per_worker: Whole | None = Field(None, ge=0, le=1000)


class PresetTable(Timing):
    """What an experiment changes of a preset."""

    min_trials: Whole | None = Field(None, ge=2, le=1000)
    max_trials: Whole | None = Field(None, ge=2, le=1000)
    precision: Number | None = Field(None, gt=0, lt=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if "trials" in self.model_fields_set and (self.min_trials or self.max_trials or self.precision):
            raise ValueError("'trials' is a fixed number, so nothing can end it early.\nUse 'max_trials'.")
        if (self.min_trials or 0) > (self.max_trials or 1000):
            raise ValueError("'min_trials' is above 'max_trials'.\nSwap them.")
        return self


class Experiment(Frozen):
    """An experiment as its file gives it, before it is fitted to a host."""

    description: str = ""
    scenario: str | None = None
    traffic: Line | None = None
    workload: Line | None = None
    parameters: dict[Word, Scalar] = {}
    variants: Variants
    baseline: str | None = None
    study: str = "speed"
    mode: Mode = "duet"
    share_proxies: bool = False
    interleave: bool = False
    parallel: bool = False
    margin: Number = Field(0.02, gt=0, lt=1)
    seed: Whole | None = Field(None, ge=0, lt=2**53)
    min_users_per_worker: Whole = Field(0, ge=0, le=1000)
    overrides: Overrides = Overrides()
    cpu: Limits = Limits()
    load: Load = Load()
    cluster: ClusterShape = ClusterShape()
    sweep: Sweep = Sweep()
    sweeps: tuple[SweepBlock, ...] = Field((), max_length=256)
    presets: dict[Preset, PresetTable] = {}
    claims: tuple[Claim, ...] = ()

    @field_validator("variants", mode="before", json_schema_input_type=Variants | VariantNames)
    @classmethod
    def _names_alone(cls, value: object) -> object:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            if len(set(value)) < len(value):
                raise ValueError("should name each variant once")
            return {name: {} for name in value}
        return value

    @model_validator(mode="after")
    def _fit_the_load(self) -> Self:
        if self.scenario is None and not self.workload and not self.traffic:
            raise ValueError(
                "'scenario' is missing.\nAdd it or 'traffic', or name a 'workload' that is not Swift load."
            )
        if self.scenario and self.traffic:
            raise ValueError("'scenario' and 'traffic' both give the load.\nKeep one of them.")
        tables: dict[str, Frozen] = {"": self, "sweep.": self.sweep}
        tables |= {f"sweeps[{at}].": block for at, block in enumerate(self.sweeps)}
        tables |= {f"variants.{name}.": variant for name, variant in self.variants.items()}
        unfit = LOAD_KEYS | {"scenario"} if self.workload else {"parameters"}
        for prefix, table in tables.items():
            if key := min(table.model_fields_set & unfit, default=None):
                needs = "Swift load, and 'workload' makes none" if self.workload else "a 'workload'"
                raise ValueError(f"'{prefix}{key}' is for {needs}.\nRemove it.")
        return self
