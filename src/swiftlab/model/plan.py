"""Everything that a run will do, as planning/ resolves it."""

import hashlib
import math
import random
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from swiftlab.model.base import Frozen
from swiftlab.model.capacity import Goal
from swiftlab.model.claim import Claim
from swiftlab.model.cpus import CpuPlan, MemoryCut
from swiftlab.model.hosts import Hosts
from swiftlab.model.metrics import Metric
from swiftlab.model.scenario import Scenario
from swiftlab.model.settings import ClusterShape, DriverName, Limits, Load, Mode, Preset, Timing
from swiftlab.model.stopping import Ending, Pace, Stopping
from swiftlab.model.suite import SuiteFigure
from swiftlab.model.traffic import Api, Traffic
from swiftlab.text import hiding
from swiftlab.text.secret_names import fetched_as_secrets

FORMAT = 1
CHUNK_BYTES = 65_536
DEFAULT_WARM_REQUESTS = 1000
# The least warm-up of a workload. In less, a slow JIT's first level would pass for its last.
LEAST_WARM_UP_S = 25
# A request waits on memcached and on storage, so it takes a few users to keep one worker busy.
BUSY_USERS_PER_WORKER = 4
LONGEST_SAMPLING_S = 30
# How proxy-server.conf names a filter of the package in middleware/.
TUNING = "egg:swiftlab-tuning#"
# Those of its filters that give up no guarantee, and all of them.
SAFE_FILTERS = (
    "connection_pool",
    "memcache_batch",
    "shortcuts",
    "quick_headers",
    "quick_logging",
    "streaming",
    "pacing",
    "interpreter",
)
TUNING_FILTERS = (*SAFE_FILTERS, "object_cache")

Sections = dict[str, dict[str, str]]
# Each start of proxies, in order: the trial's number, and the cells that they serve.
Starts = list[tuple[int, list[int]]]
# Each stretch of measurement in a trial, in order: the variants under load, and for how many seconds.
Slices = list[tuple[tuple[int, ...], float]]
Profiler = Literal["py-spy", "vmprof"]


def merge(*layers: Mapping[str, Mapping[str, str]]) -> Sections:
    merged: Sections = {}
    for layer in layers:
        for section, values in layer.items():
            merged.setdefault(section, {}).update(values)
    return merged


class Workload(Frozen):
    """A program to measure. Its text is part of the plan, so an edit cannot reach a run that has begun."""

    name: str
    program: str


class Variant(Frozen):
    name: str
    runtime: str
    # Of a runtime that the runner builds. Compose builds the others.
    base: str | None = None
    python: str | None = None
    swift: str | None = None
    swift_source: str | None = None
    swift_ref: str | None = None
    # A commit of `swift_source`, whose files are laid over those of the image when it starts.
    swift_commit: str | None = None
    # Whether it gets the agent, through which the lab can sample and trace it.
    agent: bool = False
    extras: str | None = None
    packages: tuple[str, ...] = ()
    middleware_folder: str | None = None
    # An existing cluster, of which the lab starts nothing.
    auth_url: str | None = None
    api: Api = "swift"
    credentials: str | None = None
    # The user's own configuration. `settings` is then the whole of it, after the `changes`.
    config: str | None = None
    changes: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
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
    def observed(self) -> bool:
        """Whether the lab starts it, and so can see its CPU time, its memory and its log."""
        return self.auth_url is None

    @property
    def may_have_jit(self) -> bool:
        return self.profiler == "vmprof" or self.warm_requests > DEFAULT_WARM_REQUESTS

    @property
    def is_nginx(self) -> bool:
        return self.extras == "nginx"

    @property
    def needs_tuning(self) -> bool:
        return any(values.get("use", "").startswith(TUNING) for values in self.settings.values())

    @property
    def image_tag(self) -> str:
        """The tag follows the recipe and not the files' content, so that a rebuild replaces the image."""
        own = (self.swift, self.swift_source, self.swift_ref, self.packages, self.middleware_folder)
        digest = hashlib.sha256(repr(own).encode()).hexdigest()[:12] if any(own) else None
        return "-".join(filter(None, (self.runtime, self.extras, "tuning" * self.needs_tuning, digest)))

    @property
    def role(self) -> str:
        """The key of this variant's image in environment.json."""
        return f"proxy:{self.image_tag}"

    def conf(self, lab: Sections) -> Sections:
        """Its whole configuration, given the lab's."""
        return merge({} if self.config else lab, self.settings)

    def secrets(self) -> list[str]:
        settings = {f"{s}.{key}": value for s, own in self.settings.items() for key, value in own.items()}
        tables = self.environment, self.parameters, settings
        return [part for table in tables for item in table.items() for part in hiding.secrets_in(*item)]


class Cell(Frozen):
    factors: dict[str, Any]
    scenario: Traffic | Scenario
    variants: tuple[Variant, ...]
    limits: Limits
    load: Load = Load()
    cluster: ClusterShape = ClusterShape()
    # The user's own policies and constraints, which all of its proxies and its storage then have.
    swift_conf: Sections | None = None
    warm_factor: float = 1
    measure_factor: float = 1
    # Where it is swept. `Plan.mode_of` gives the one that applies.
    mode: Mode | None = None
    max_trials: int | None = None
    cpus: CpuPlan
    # The cpusets on which further starts may warm up while one does on `cpus.proxy`.
    lanes: tuple[tuple[int, ...], ...] = ()
    # That it stopped early. This is no part of the saved plan: see `Plan.ended`.
    ending: Ending | None = Field(None, exclude=True)

    @property
    def operations(self) -> str:
        if isinstance(self.scenario, Traffic):
            return repr(self.scenario.kinds)
        return repr([self.scenario.profile_of(size) for size in self.scenario.used_sizes()])

    def tokens(self, variant: Variant) -> int:
        """Beside Keystone, whose load they are about, v1.0 auth stays the baseline with one."""
        return 1 if not variant.keystone and any(own.keystone for own in self.variants) else self.load.tokens

    def burstiness(self, rate: float) -> float | None:
        """Of the arrivals at this fixed rate, or None if they are to be about even."""
        own = self.scenario.burstiness_at(rate) if isinstance(self.scenario, Traffic) else None
        return self.load.burstiness or own

    @property
    def streams(self) -> bool:
        """Whether objects span several of the proxy's chunks, and so run loops that small ones do not."""
        return any(size.size_max > CHUNK_BYTES for size in self.scenario.used_sizes())

    @property
    def can_saturate(self) -> bool:
        return not self.load.rate and self.scenario.user_count > 1

    @property
    def gated_metrics(self) -> tuple[Metric, ...]:
        """At a fixed rate, throughput shows only whether a variant keeps up."""
        return ("throughput", "cpu_per_request") if self.load.rate else ("throughput",)

    @property
    def work(self) -> str:
        """A key that is equal for cells that differ only in users, rate or limits, and share a warm-up."""
        return self.scenario.model_dump_json(exclude={"user_count"}) + self.load.body + self.load.popularity

    def proxies_key(self, number: int) -> str:
        """A key that is equal where one cell could use another's proxies in the trial of this number."""
        variants = [variant.model_dump(exclude={"warm_requests"}) for variant in self.variants]
        cluster = self.cluster.model_dump(exclude={"warm_on"})
        return repr(
            (variants, self.cpus.proxy, cluster, self.swift_conf, self.load.tokens, self.operations, number)
        )

    def cpus_of_lane(self, place: int) -> CpuPlan:
        return self.cpus.model_copy(update={"proxy": (self.cpus.proxy, *self.lanes)[place]})

    def workers(self, variant: int) -> int:
        settings = self.variants[variant].settings
        places = ("DEFAULT", "set workers"), ("app:proxy-server", "set workers"), ("DEFAULT", "workers")
        own = next(
            (settings[section][key] for section, key in places if key in settings.get(section, ())), ""
        )
        return max(1, int(own)) if own.isdecimal() else self.cpus.proxy_workers

    def has_many_workers(self, variant: int) -> bool:
        """Whether the lab starts several workers for it, which may share the load unevenly."""
        return self.variants[variant].observed and self.workers(variant) > 1

    def warming_users(self, variant: int) -> int:
        """The users of a warm-up, who must keep every worker busy however few are measured."""
        busy = BUSY_USERS_PER_WORKER * self.workers(variant) * self.has_many_workers(variant)
        return max(self.scenario.user_count, busy)

    def most_users(self, variant: int) -> int:
        return max(self.warming_users(variant), self.load.max_users or 0)

    def crowding(self, variant: int) -> float:
        """How many times longer than one worker alone its workers take to serve so many requests each."""
        return max(1, self.workers(variant) / self.cpus.lanes)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value


def _hidden(data: dict[str, Any]) -> dict[str, Any]:
    """Hides the secrets in a plan's fields, and remembers them so that no later output can quote them."""
    variants = [variant for cell in data["cells"] for variant in cell["variants"]]
    confs = [*(variant["settings"] for variant in variants), data["proxy_conf"]]
    parts = [part for claim in data["claims"] for part in (claim, *claim["also"])]
    tables = [("", cell["factors"]) for cell in data["cells"]]
    tables += [("", part[key]) for part in parts for key in ("cell", "against")]
    tables += [("", variant[key]) for variant in variants for key in ("environment", "parameters")]
    tables += [(f"{section}.", values) for conf in confs for section, values in conf.items()]
    numbering, fetched = hiding.Numbering(), {name for conf in confs for name in fetched_as_secrets(conf)}
    for prefix, table in tables:
        table.update({key: numbering.hide(prefix + key, value, fetched) for key, value in table.items()})
    hiding.remember(numbering.secrets(), public=_strings(data | {"description": None, "workload": None}))
    return data


class Plan(Frozen):
    """All that a run will do. The planner's own plan holds secrets, and one from a file has them hidden."""

    holds_secrets: bool = Field(False, exclude=True)
    format: int = FORMAT
    experiment: str
    source: str
    description: str
    preset: Preset
    seed: int
    driver: DriverName = "builtin"
    # The user's own ssbench-master, in place of the optional image's.
    ssbench_master: str | None = None
    study: str = "speed"
    mode: Mode
    workload: Workload | None = None
    share_proxies: bool = False
    interleave: bool = False
    parallel: bool = False
    baseline: str
    margin: float
    fail_if_slower: float | None = None
    goal: Goal | None = None
    # Whether each trial also samples the proxies, after their timed window.
    explain: bool = False
    # The modules that a gate's patch changes. The first trial notes which of them run.
    changed_files: tuple[str, ...] = ()
    # What repeats the run, where that is not `run` or `profile` with the source.
    command: tuple[str, ...] = ()
    timing: Timing
    stopping: Stopping = Stopping()
    pace: Pace = Pace()
    claims: tuple[Claim, ...]
    # If a suite has cut the plan down to its claims: the suite's figures that it also serves.
    focus: tuple[SuiteFigure, ...] | None = None
    proxy_conf: Sections
    memory_cut: MemoryCut | None = None
    cells: tuple[Cell, ...]

    @model_validator(mode="wrap")
    @classmethod
    def _hide_unless_held(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Hides a saved plan's secrets, since earlier versions left some in the file."""
        plan = validate(data)
        hidden = _hidden(plan.model_dump())
        return plan if plan.holds_secrets else validate(hidden)

    @property
    def names(self) -> list[str]:
        return [variant.name for variant in self.cells[0].variants]

    @property
    def hosts(self) -> Hosts | None:
        return self.cells[0].cpus.hosts

    @property
    def baseline_at(self) -> int:
        return self.names.index(self.baseline)

    @property
    def others(self) -> list[int]:
        """The places of the variants that are compared with the baseline."""
        return [at for at, name in enumerate(self.names) if name != self.baseline]

    @property
    def observed(self) -> bool:
        return all(variant.observed for variant in self.cells[0].variants)

    def without_secrets(self) -> "Plan":
        return Plan.model_validate(self.model_dump())

    def start_order(self, trial: int) -> list[int]:
        """The variants' order in a trial. Each starts first, and gets each set of containers, as often."""
        return balanced_orders(len(self.names), trial + 1, f"{self.seed}")[trial]

    def trials(self, cell: Cell) -> int:
        """How many a cell needs, which is the most that it may have unless it has ended."""
        # The command line beats the experiment.
        own = None if self.pace.trials or self.pace.precision else cell.max_trials
        most = min(self.timing.trials, own or self.timing.trials)
        return cell.ending.trials if cell.ending else most

    def ended(self, endings: Mapping[int, Ending]) -> "Plan":
        """The plan as it turned out, in which those cells have stopped early."""
        cells = (cell.model_copy(update={"ending": endings.get(at)}) for at, cell in enumerate(self.cells))
        return self.model_copy(update={"cells": tuple(cells)})

    def mode_of(self, cell: Cell) -> Mode:
        return cell.mode or self.mode

    def measures_at_once(self, cell: Cell) -> bool:
        """Whether trials are also measured side by side. Large objects would keep memory storage too busy."""
        return self.parallel and bool(cell.lanes) and not cell.streams

    @property
    def total_trials(self) -> int:
        return sum(map(self.trials, self.cells))

    def starts(self) -> Starts:
        # A run that may end early goes round its cells, so that none is left with nothing.
        starts = self._starts_by_cell()
        by_round = self.interleave or self.stopping.may_end_early
        return sorted(starts, key=lambda start: start[0]) if by_round else starts

    def _starts_by_cell(self) -> Starts:
        if not self.share_proxies:
            return [(n, [at]) for at, cell in enumerate(self.cells) for n in range(self.trials(cell))]

        # A JIT gains a little for long after its warm-up, so no cell may always come last.
        def shuffled(group: list[int], number: int) -> list[int]:
            order = balanced_orders(len(group), number + 1, f"{self.seed}/cells")[number]
            return [group[at] for at in order if number < self.trials(self.cells[group[at]])]

        # Code that a JIT has fitted to reading is not what it would have made for writing.
        mixes: dict[tuple[str, ClusterShape], dict[str, list[int]]] = {}
        no_jit = self.timing.warm_requests_without_jit and not any(
            v.may_have_jit for v in self.cells[0].variants
        )
        for index, cell in enumerate(self.cells):
            mixes.setdefault(("" if no_jit else cell.operations, cell.cluster), {}).setdefault(
                cell.work, []
            ).append(index)
        return [
            (number, cells)
            for works in mixes.values()
            for number in range(self.timing.trials)
            if (cells := [cell for group in works.values() for cell in shuffled(group, number)])
        ]

    def first_batch(self, starts: Starts) -> Starts:
        """The first of these starts, and the later ones of the same cells that can warm up beside it."""
        indexes = starts[0][1]
        cell = min((self.cells[at] for at in indexes), key=lambda own: len(own.lanes))
        # Emptying real storage between two cells would take another lane's objects.
        lanes = len(cell.lanes) if len(indexes) == 1 or cell.cluster.storage == "memory" else 0
        return [start for start in starts if sorted(start[1]) == sorted(indexes)][: 1 + lanes]

    def proxies_keys(self, starts: Starts) -> list[str]:
        return [self.cells[cells[0]].proxies_key(number) for number, cells in starts]

    def warm_max_s(self, cell: Cell) -> float:
        """The longest warm-up. An experiment gives it for workers that each have a CPU of storage."""
        return self.timing.warm_max_s * max(map(cell.crowding, range(len(cell.variants))))

    def measure_s(self, cell: Cell) -> float:
        return self.timing.measure_s * cell.measure_factor

    def sample_s(self, cell: Cell) -> float:
        """A function has only a small part of the samples, so they take longer than the timed window."""
        return min(2 * self.measure_s(cell), LONGEST_SAMPLING_S) if self.explain else 0

    def traces(self, trial: int) -> bool:
        return bool(self.changed_files) and trial == 0

    def slices(self, cell: Cell, trial: int) -> Slices:
        count, seconds = len(self.names), self.measure_s(cell)
        if self.mode_of(cell) == "duet":
            return [(tuple(range(count)), seconds)]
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
