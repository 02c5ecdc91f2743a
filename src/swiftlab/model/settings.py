"""The tables of an experiment that a plan takes over as they are: limits, load, cluster and timing."""

import math
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator

from swiftlab.model.base import Frozen, Number, Whole

Mode = Literal["duet", "solo"]
Preset = Literal["smoke", "quick", "full", "paper"]
DriverName = Literal["builtin", "ssbench"]
# The kernel's least: 1 ms in each 100 ms period.
MIN_QUOTA = 0.01


def whole_percents(cores: float) -> float:
    """Rounds a quota up as runc does under systemd, so that every engine applies the one that was planned."""
    # 0.07 times 100 is a little over 7.
    return math.ceil(round(cores * 100, 6)) / 100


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


Cores = Annotated[Number, Field(ge=MIN_QUOTA, le=4096)]
_QuotaInput = Cores | Literal["auto", "off"]
Quota = Annotated[float | Literal["auto", "off"], PlainValidator(_quota, json_schema_input_type=_QuotaInput)]
_RateInput = float | Literal["off"] | Annotated[str, Field(pattern=r"%\s*$")]


class Limits(Frozen):
    quota: Quota = "auto"
    proxy_cores: Whole | None = None
    min_proxy_cores: Whole = Field(1, ge=1, le=4096)
    storage_quota: Cores | None = None
    generator_quota: Cores | None = None

    def in_whole_percents(self) -> Self:
        """The limits for a new plan. Validation does not round, since a saved plan must load as it ran."""
        quotas = {key: getattr(self, key) for key in ("quota", "storage_quota", "generator_quota")}
        return self.model_copy(
            update={key: whole_percents(cores) for key, cores in quotas.items() if isinstance(cores, float)}
        )


class ClusterShape(Frozen):
    memcached_servers: Whole = Field(1, ge=1, le=16)


class Load(Frozen):
    """A rate in percent is of the slowest variant's closed-loop throughput."""

    rate: Annotated[float | str, PlainValidator(_rate, json_schema_input_type=_RateInput)] | None = None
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


def gives_verdicts(preset: Preset) -> bool:
    """The smoke preset only checks that the lab works, so its runs are neither calibrated nor judged."""
    return preset != "smoke"
