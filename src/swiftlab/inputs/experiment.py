"""The experiment file. docs/experiments.md describes every key."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, field_validator, model_validator

from swiftlab.base import Frozen
from swiftlab.inputs.claim import Claim
from swiftlab.inputs.reading import Number, Whole, Word, one_line
from swiftlab.inputs.scenario import ContainerCount, CrudProfile, Size, Users
from swiftlab.inputs.variant import Line, Scalar, SettingKey, Value, VariantFile

Mode = Literal["duet", "solo"]
Preset = Literal["smoke", "quick", "full", "paper"]
Driver = Literal["builtin", "ssbench"]

# The kernel's least: 1 ms in each 100 ms period.
MIN_QUOTA = 0.01
# Keys that mean something only under Swift load: of the experiment, of a variant, and of a sweep.
LOAD_KEYS = {"study", "share_proxies", "overrides", "cpu", "load", "cluster"}
LOAD_KEYS |= {"settings", "pipeline", "middleware", "keystone", "auth_url"}


def _quota(value: object) -> object:
    if value in ("auto", "off"):
        return value
    try:
        if MIN_QUOTA <= float(str(value)) <= 4096:
            return float(str(value))
    except ValueError:
        pass
    raise ValueError(f'should be "auto", "off" or a number of cores from {MIN_QUOTA} up')


def _rate(value: object) -> object:
    text = str(value).strip()
    if text == "off":
        return None
    with suppress(ValueError):
        if text.endswith("%") and 1 <= (percent := float(text[:-1])) <= 200:
            return f"{percent:g}%"
        if 0.1 <= float(text) <= 1e7:
            return float(text)
    raise ValueError('should be requests per second from 0.1 up, a share from "1%" to "200%", or "off"')


Quota = Annotated[float | Literal["auto", "off"], PlainValidator(_quota)]
Cores = Annotated[Number, Field(ge=MIN_QUOTA, le=4096)]
Name = Annotated[str, Field(min_length=1, max_length=60), AfterValidator(one_line)]


class Overrides(Frozen):
    """Scenario values that an experiment replaces."""

    user_count: Users | None = None
    container_count: ContainerCount | None = None
    crud_profile: CrudProfile | None = None
    object_size: Size | None = None
    initial_files: Whole | None = Field(None, ge=1, le=10_000)


class Limits(Frozen):
    quota: Quota = "auto"
    proxy_cores: Whole | None = None
    min_proxy_cores: Whole = Field(1, ge=1, le=4096)
    storage_quota: Cores | None = None
    generator_quota: Cores | None = None


class ClusterShape(Frozen):
    memcached_servers: Whole = Field(1, ge=1, le=16)


class Load(Frozen):
    """A rate in percent is of the slowest variant's closed-loop throughput."""

    rate: Annotated[float | str, PlainValidator(_rate)] | None = None
    popularity: Literal["in-turn", "uniform", "zipf"] = "in-turn"
    body: Literal["fill", "random"] = "fill"
    verify: bool = False
    # Of a variant that logs in with Keystone. v1.0 auth gives a user one token at a time.
    tokens: Whole = Field(1, ge=1, le=10_000)


class Timing(Frozen):
    trials: Whole = Field(6, ge=1, le=1000)
    ramp_s: Number = Field(3, ge=0, le=3600)
    warm_factor: Number = Field(1, ge=0, le=1000)
    warm_max_s: Number = Field(300, ge=0, le=86_400)
    measure_s: Number = Field(15, ge=1, le=86_400)
    slice_s: Number = Field(3, ge=0.5, le=86_400)


Values = Annotated[list[Any], Field(min_length=1)]


class Sweep(Frozen):
    overrides: dict[str, Values] = {}
    cpu: dict[str, Values] = {}
    load: dict[str, Values] = {}
    cluster: dict[str, Values] = {}
    variant: dict[str, Values] = {}
    parameters: dict[Word, Annotated[list[Scalar], Field(min_length=1)]] = {}
    settings: dict[Word, dict[SettingKey, Annotated[list[Value], Field(min_length=1)]]] = {}


class SweepBlock(Sweep):
    """One of several sweeps, whose cells follow each other."""

    presets: tuple[Preset, ...] = ()
    warm_factor: Number = Field(1, ge=0, le=1000)
    measure_factor: Number = Field(1, ge=1, le=1000)
    max_trials: Whole | None = Field(None, ge=1, le=1000)


class Experiment(Frozen):
    description: str = ""
    scenario: str | None = None
    workload: Line | None = None
    parameters: dict[Word, Scalar] = {}
    variants: dict[Name, VariantFile] = Field(min_length=2, max_length=16)
    baseline: str | None = None
    # Not "profile": its privileges are for the command of that name alone.
    study: Literal["speed", "warm-up", "errors", "soak", "checks"] = "speed"
    mode: Mode = "duet"
    share_proxies: bool = False
    interleave: bool = False
    margin: Number = Field(0.02, gt=0, lt=1)
    seed: Whole | None = Field(None, ge=0, lt=2**53)
    overrides: Overrides = Overrides()
    cpu: Limits = Limits()
    load: Load = Load()
    cluster: ClusterShape = ClusterShape()
    sweep: Sweep = Sweep()
    sweeps: tuple[SweepBlock, ...] = Field((), max_length=256)
    presets: dict[Preset, Timing] = {}
    claims: tuple[Claim, ...] = ()

    @field_validator("variants", mode="before")
    @classmethod
    def _names_alone(cls, value: object) -> object:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            if len(set(value)) < len(value):
                raise ValueError("should name each variant once")
            return {name: {} for name in value}
        return value

    @model_validator(mode="after")
    def _fit_the_load(self) -> Self:
        if self.scenario is None and not self.workload:
            raise ValueError("'scenario' is missing.\nAdd it, or name a 'workload' that is not Swift load.")
        tables: dict[str, Frozen] = {"": self, "sweep.": self.sweep}
        tables |= {f"sweeps[{at}].": block for at, block in enumerate(self.sweeps)}
        tables |= {f"variants.{name}.": variant for name, variant in self.variants.items()}
        unfit = LOAD_KEYS | {"scenario"} if self.workload else {"parameters"}
        for prefix, table in tables.items():
            if key := min(table.model_fields_set & unfit, default=None):
                needs = "Swift load, and 'workload' makes none" if self.workload else "a 'workload'"
                raise ValueError(f"'{prefix}{key}' is for {needs}.\nRemove it.")
        return self
