"""ssbench's scenario file."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from swiftlab.base import Frozen
from swiftlab.inputs.reading import Number, Whole, suggest

# Swift's own max_file_size.
MAX_OBJECT_BYTES = 5 * 2**30 + 2
MAX_USERS = 16_384


def _four_weights(weights: tuple[float, ...]) -> tuple[float, ...]:
    if len(weights) != 4 or sum(weights) <= 0:
        raise ValueError("should be four weights for CREATE, READ, UPDATE and DELETE, not all 0")
    return weights


def _one_path_segment(name: str) -> str:
    if "/" in name or not name.isprintable():
        raise ValueError("should have no slash and no control character")
    return name


CrudProfile = Annotated[tuple[Annotated[Number, Field(ge=0, le=1e12)], ...], AfterValidator(_four_weights)]
Size = Annotated[Whole, Field(ge=0, le=MAX_OBJECT_BYTES)]
Users = Annotated[Whole, Field(ge=1, le=MAX_USERS)]
ContainerCount = Annotated[Whole, Field(ge=1, le=100_000)]
NamePart = Annotated[str, Field(min_length=1, max_length=50), AfterValidator(_one_path_segment)]


class SizeClass(Frozen):
    name: str = Field(min_length=1, max_length=200)
    size_min: Size
    size_max: Size
    crud_profile: CrudProfile | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.size_min > self.size_max:
            raise ValueError(f"size_min {self.size_min} is above size_max {self.size_max}.\nSwap them.")
        return self


class Scenario(Frozen):
    name: str
    sizes: tuple[SizeClass, ...] = Field(min_length=1, max_length=1000)
    initial_files: dict[str, Annotated[Whole, Field(ge=0, le=1_000_000)]]
    crud_profile: CrudProfile
    user_count: Users
    # Accepted for ssbench's sake: in an experiment the preset sets the length of a trial.
    operation_count: Whole | None = Field(None, ge=0)
    run_seconds: Whole | None = Field(None, ge=0)
    container_base: NamePart = "ssbench"
    container_count: ContainerCount = 100
    container_concurrency: Whole = Field(10, ge=1, le=1000)
    delete_after: Whole | None = Field(None, ge=0, le=10**9)
    policy: NamePart | None = None

    @model_validator(mode="after")
    def _classes_match(self) -> Self:
        names = [size.name for size in self.sizes]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"'sizes' has two classes named '{name}'.\nRename or remove one.")
        for name in self.initial_files:
            if name not in names:
                raise ValueError(f"'initial_files.{name}' is not in 'sizes'.\n{suggest(name, names)}")
        if not any(self.initial_files.values()):
            raise ValueError(
                "'initial_files' has no count above 0.\nGive one: it is also the class's share of requests."
            )
        return self

    def used_sizes(self) -> list[SizeClass]:
        return [size for size in self.sizes if self.initial_files.get(size.name)]

    def profile_of(self, size: SizeClass) -> tuple[float, ...]:
        return size.crud_profile or self.crud_profile

    @property
    def writes(self) -> bool:
        profiles = map(self.profile_of, self.used_sizes())
        return any(create or update or delete for create, _, update, delete in profiles)

    @property
    def preload_bytes(self) -> int:
        return sum(self.initial_files[s.name] * (s.size_min + s.size_max) // 2 for s in self.used_sizes())
