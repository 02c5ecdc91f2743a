"""The header of a results file. It is read as loosely as ssbench read the scenario inside it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from swiftlab import __version__
from swiftlab.model.scenario import Scenario

# The release whose formats these are. Scripts look for it in a report's first line.
SSBENCH_VERSION = "0.3.9"
Amount = Annotated[float, Field(ge=0, le=1e24)]
Count = Annotated[int, Field(ge=0)]
Weights = Annotated[list[Amount], Field(min_length=4)]


class _Loose(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class SavedSize(_Loose):
    name: str
    size_min: Amount
    size_max: Amount
    crud_profile: Weights | None = None


class SavedScenario(_Loose):
    name: str
    sizes: list[SavedSize]
    initial_files: dict[str, Amount]
    crud_profile: Weights

    def classes(self) -> dict[str, SavedSize]:
        """A repeated name replaces the earlier class."""
        return {size.name: size for size in self.sizes}


class Extras(_Loose):
    """What our generator adds, under a key that ssbench ignores. The last five are known at the end."""

    version: str = __version__
    seed: Count
    threads: Count
    rate: Amount | None = None
    body: str = "fill"
    verify: bool = False
    warm_up_s: Amount = 0
    policy: str | None = None
    noop: bool = False
    complete: bool | None = None
    skipped_draws: Count | None = None
    unsent_draws: Count | None = None
    generator_cpu_s: Amount | None = None
    generator_wall_s: Amount | None = None


class Header(_Loose):
    scenario: SavedScenario = Field(alias="_scenario_data")
    version: str
    user_count: Count
    container_count: Count
    operation_count: Count | None
    run_seconds: Count | None
    delete_after: int | str | None = None
    swiftlab: Extras | None = None


def header_of(scenario: Scenario, extras: Extras) -> dict[str, Any]:
    repeated = {"name", "container_base", "container_count", "container_concurrency", "user_count"}
    repeated |= {"operation_count", "run_seconds", "delete_after"}
    return scenario.model_dump(include=repeated) | {
        "_scenario_data": scenario.model_dump(mode="json", exclude_none=True),
        "version": SSBENCH_VERSION,
        "swiftlab": extras.model_dump(),
    }
