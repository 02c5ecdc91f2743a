"""Everything that a run will do, as planner.py resolves it. Pure."""

import hashlib
import math
import random
import re
from typing import Any

from swiftlab.base import Frozen
from swiftlab.cpus import CpuPlan
from swiftlab.inputs.claim import Claim
from swiftlab.inputs.experiment import ClusterShape, Driver, Limits, Load, Mode, Preset, Timing
from swiftlab.inputs.scenario import Scenario
from swiftlab.inputs.variant import Profiler
from swiftlab.inputs.workload import Workload
from swiftlab.metrics import Study

FORMAT = 1
CHUNK_BYTES = 65_536
DEFAULT_WARM_REQUESTS = 1000
# `user_` lines hold tempauth's keys.
SECRET_NAME = re.compile(
    r"pass|secret|credential|(^|_)(key|token)($|_(?!cache_time$))|^user(64)?_", re.IGNORECASE
)
HIDDEN = "<hidden>"
# How proxy-server.conf names a filter of the package in middleware/.
TUNING = "egg:swiftlab-tuning#"

Sections = dict[str, dict[str, str]]
# Each start of proxies, in order: the trial's number, and the cells that they serve.
Starts = list[tuple[int, list[int]]]


def is_secret(name: str, value: object) -> bool:
    """Settings and variables are always text. A workload's number, such as `passes`, is no secret."""
    return isinstance(value, str) and bool(SECRET_NAME.search(name))


class Variant(Frozen):
    name: str
    runtime: str
    # Of a runtime that the runner builds. Compose builds the others.
    base: str | None = None
    python: str | None = None
    swift: str | None = None
    swift_source: str | None = None
    swift_ref: str | None = None
    extras: str | None = None
    packages: tuple[str, ...] = ()
    middleware_folder: str | None = None
    # An existing cluster, of which the lab starts nothing.
    auth_url: str | None = None
    credentials: str | None = None
    profiler: Profiler = "py-spy"
    warm_requests: int
    settings: Sections
    environment: dict[str, str]
    keystone: bool = False
    # None leaves it as the host has it, unchecked.
    aslr: bool | None = None
    pinned: bool = False
    parameters: dict[str, Any] = {}

    @property
    def needs_tuning(self) -> bool:
        return any(values.get("use", "").startswith(TUNING) for values in self.settings.values())

    @property
    def image_tag(self) -> str:
        """By the recipe and not by the files' content, so that a rebuild replaces the image."""
        own = (self.swift, self.swift_source, self.swift_ref, self.packages, self.middleware_folder)
        digest = hashlib.sha256(repr(own).encode()).hexdigest()[:12] if any(own) else None
        return "-".join(filter(None, (self.runtime, self.extras, "tuning" * self.needs_tuning, digest)))

    @property
    def role(self) -> str:
        """Its image's key in environment.json."""
        return f"proxy:{self.image_tag}"

    def secrets(self) -> list[str]:
        tables = [self.environment, self.parameters, *self.settings.values()]
        return [value for table in tables for key, value in table.items() if is_secret(key, value)]


class Cell(Frozen):
    factors: dict[str, Any]
    scenario: Scenario
    variants: tuple[Variant, ...]
    limits: Limits
    load: Load = Load()
    cluster: ClusterShape = ClusterShape()
    warm_factor: float = 1
    measure_factor: float = 1
    max_trials: int | None = None
    cpus: CpuPlan

    @property
    def operations(self) -> str:
        return repr([self.scenario.profile_of(size) for size in self.scenario.used_sizes()])

    @property
    def streams(self) -> bool:
        """Whether objects span several of the proxy's chunks, and so run loops that small ones do not."""
        return any(size.size_max > CHUNK_BYTES for size in self.scenario.used_sizes())

    @property
    def can_saturate(self) -> bool:
        return not self.load.rate and self.scenario.user_count > 1

    @property
    def work(self) -> str:
        """The same for cells that differ only in users, rate or limits, and so share one warm-up."""
        return self.scenario.model_dump_json(exclude={"user_count"}) + self.load.body + self.load.popularity

    def proxies_key(self, number: int) -> str:
        """Equal where one cell could use another's proxies. Each trial's number keeps a start of its own."""
        variants = [variant.model_dump(exclude={"warm_requests"}) for variant in self.variants]
        return repr((variants, self.cpus.proxy, self.cluster, self.operations, number))

    def workers(self, variant: int) -> int:
        own = self.variants[variant].settings.get("DEFAULT", {}).get("workers", "")
        return max(1, int(own)) if own.isdecimal() else self.cpus.proxy_workers


class Plan(Frozen):
    format: int = FORMAT
    experiment: str
    source: str
    description: str
    preset: Preset
    seed: int
    driver: Driver = "builtin"
    # The user's own ssbench-master, in place of the optional image's.
    ssbench_master: str | None = None
    study: Study = "speed"
    mode: Mode
    workload: Workload | None = None
    share_proxies: bool = False
    interleave: bool = False
    baseline: str
    margin: float
    fail_if_slower: float | None = None
    # What repeats the run, where that is not `run` or `profile` with the source.
    command: tuple[str, ...] = ()
    timing: Timing
    claims: tuple[Claim, ...]
    proxy_conf: Sections
    cells: tuple[Cell, ...]

    @property
    def names(self) -> list[str]:
        return [variant.name for variant in self.cells[0].variants]

    @property
    def has_remote(self) -> bool:
        return any(variant.auth_url for variant in self.cells[0].variants)

    def without_secrets(self) -> "Plan":
        data = self.model_dump()
        tables = list(data["proxy_conf"].values())
        for cell in data["cells"]:
            for variant in cell["variants"]:
                tables += [variant["environment"], variant["parameters"], *variant["settings"].values()]
        for table in tables:
            table.update({key: HIDDEN for key, value in table.items() if is_secret(key, value)})
        return Plan.model_validate(data)

    def start_order(self, trial: int) -> list[int]:
        """Each variant starts first, and gets each set of containers, equally often."""
        return balanced_orders(len(self.names), trial + 1, f"{self.seed}")[trial]

    def trials(self, cell: Cell) -> int:
        return min(self.timing.trials, cell.max_trials or self.timing.trials)

    @property
    def total_trials(self) -> int:
        return sum(map(self.trials, self.cells))

    def starts(self) -> Starts:
        if not self.share_proxies:
            each = [(n, [at]) for at, cell in enumerate(self.cells) for n in range(self.trials(cell))]
            return sorted(each) if self.interleave else each

        # A JIT gains a little for long after its warm-up, so no cell may always come last.
        def shuffled(group: list[int], number: int) -> list[int]:
            order = balanced_orders(len(group), number + 1, f"{self.seed}/cells")[number]
            return [group[at] for at in order if number < self.trials(self.cells[group[at]])]

        # Code that a JIT has fitted to reading is not what it would have made for writing.
        mixes: dict[str, dict[str, list[int]]] = {}
        for index, cell in enumerate(self.cells):
            mixes.setdefault(cell.operations, {}).setdefault(cell.work, []).append(index)
        return [
            (number, cells)
            for works in mixes.values()
            for number in range(self.timing.trials)
            if (cells := [cell for group in works.values() for cell in shuffled(group, number)])
        ]

    def measure_s(self, cell: Cell) -> float:
        return self.timing.measure_s * cell.measure_factor

    def slices(self, cell: Cell, trial: int) -> list[tuple[tuple[int, ...], float]]:
        """Which variants are measured, and for how many seconds, in order."""
        count, seconds = len(self.names), self.measure_s(cell)
        if self.mode == "duet":
            return [(tuple(range(count)), seconds)]
        # A lock-out outlasts a pause, so a second slice would only show the first one's end.
        if self.study == "errors":
            return [((variant,), seconds) for variant in self.start_order(trial)]
        rounds = count * math.ceil(seconds / self.timing.slice_s / count)
        orders = balanced_orders(count, rounds, f"{self.seed}/{trial}")
        return [((variant,), seconds / rounds) for order in orders for variant in order]


def balanced_orders(count: int, rounds: int, seed: str) -> list[list[int]]:
    """Rows of random Latin squares: in each `count` rounds, every variant has every position once."""
    rng = random.Random(seed)
    orders: list[list[int]] = []
    while len(orders) < rounds:
        first = rng.sample(range(count), count)
        orders += [first[shift:] + first[:shift] for shift in rng.sample(range(count), count)]
    return orders[:rounds]
