"""One cell's drivers and telemetry around a trial's proxies, and the controls that work them."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from swiftlab.backend import Counters, Probe
from swiftlab.backend.account import REQUEST_TIMEOUT_S
from swiftlab.engine import blame
from swiftlab.engine.monitor import Monitor, Sampler
from swiftlab.engine.proxies import Proxies
from swiftlab.engine.run import Run
from swiftlab.engine.targets.target import Target
from swiftlab.load.driver import Driver, Job, Route
from swiftlab.model.errors import LabError, typed
from swiftlab.model.records import Pulse, Records, RecordStream, moved_back
from swiftlab.model.saved import Window, proxy_source, worker_counter

RAMP_STEP_S = 0.25
POLL_S = 0.1
SLOWEST_BYTES_PER_S = 1e5


@dataclass
class Side:
    """One variant in a trial: its target, and the driver that loads it. Times are on the runner's clock."""

    target: Target
    driver: Driver
    probe: Probe | None

    def driver_counters(self) -> Counters:
        total = self.driver.cpu_s()
        return {"cpu_s": total} | {worker_counter(at): own for at, own in enumerate(self.driver.parts_cpu_s)}

    def oldest_ns(self) -> float:
        """When the oldest request began that was under way at the driver's last answer, or infinity."""
        return (self.driver.status.oldest_ns or math.inf) - self.driver.clock_ahead_ns

    def has_nothing_older(self, time_ns: float) -> bool:
        self.driver.ask()
        return self.oldest_ns() > time_ns

    def records(self, start: int = 0, after_chunk: Callable[[], None] = lambda: None) -> RecordStream:
        records, ahead_ns = self.driver.records(start), self.driver.clock_ahead_ns

        def read() -> Iterator[Records]:
            for chunk in records.read():
                yield moved_back(chunk, ahead_ns) if ahead_ns else chunk
                after_chunk()

        return RecordStream(len(records), read)


class Rig:
    """Has the scenario preloaded and no load on, once it is made. Closing `stack` leaves only the proxies."""

    def __init__(self, run: Run, proxies: Proxies, at: int, number: int, stack: ExitStack) -> None:
        self.run, self.proxies, self.at, self.number = run, proxies, at, number
        self.plan, self.cell = run.plan, run.plan.cells[at]
        self.backend, self.now, self.lane = run.lab.backend, run.lab.clock.monotonic, proxies.lane
        self.parallel = self.lane.has_company and self.plan.measures_at_once(self.cell)
        self.everyone = tuple(range(len(self.cell.variants)))
        # Warm-up and calibration are a closed loop in any case.
        self.rate: float | None = None
        self.quota: float | None = None
        self.users = self.cell.scenario.user_count
        self.enter("preloading")
        stack.callback(self.backend.lift_quotas)
        self.sides, jobs = [], []
        # Trials that are under way at once may read the same containers, but must not write to them.
        first_place = self.lane.place * len(self.everyone) * self.cell.scenario.writes

        def log_in(index: int) -> Route:
            proxies.targets[index].log.counts.clear()
            return proxies.targets[index].route(self.cell, first_place + proxies.order.index(index), stack)

        routes = blame.for_each(self.plan.names, log_in, ("error",) * self.plan.observed)
        for index, (target, route) in enumerate(zip(proxies.targets, routes, strict=True)):
            jobs.append(
                Job(self.plan, self.cell, run.images, index, self.plan.seed + number, route, self._keep_up)
            )
            self.sides.append(Side(target, self._drive(jobs[-1], stack), target.probe()))
        self.monitor = Monitor(
            self.lane,
            self._samplers(stack),
            self._after_sample,
            partial(self.backend.snapshot, self.cell.cpus),
        )
        self.monitor.sample()
        self._await_preload([side.driver for side in self.sides], jobs)
        if proxies.storage.stand_in:
            # The same objects once more, through the proxies themselves, which put them in memory.
            with ExitStack() as own:
                jobs = [replace(job, route=replace(job.route, setup_access=job.route.access)) for job in jobs]
                self._await_preload([self._drive(job, own) for job in jobs], jobs)

    def _drive(self, job: Job, stack: ExitStack) -> Driver:
        return stack.enter_context(closing(self.run.lab.drivers[self.plan.driver](self.backend, job)))

    def _await_preload(self, drivers: list[Driver], jobs: list[Job]) -> None:
        scenario, patience_s = self.cell.scenario, max(job.route.patience_s for job in jobs)
        items = scenario.container_count + sum(scenario.initial_files.values())
        limit_s = REQUEST_TIMEOUT_S + items * (1 + patience_s) + scenario.preload_bytes / SLOWEST_BYTES_PER_S
        kinds = ("generator",) * self.plan.observed
        blame.for_each(self.plan.names, lambda index: self.wait(drivers[index].is_ready, limit_s), kinds)

    def _samplers(self, stack: ExitStack) -> dict[str, Sampler]:
        backend, servers = self.backend, self.proxies.servers
        helpers = (member for side in self.sides for member in side.driver.members)
        members = (*self.proxies.storage.nodes(), *servers.caches, *helpers, servers.keystone)
        self._support = {member.name: backend.probe(member) for member in members if member}
        samplers: dict[str, Sampler] = {}
        # First, so that the least time passes between the clock and the counters that ratios rest on.
        for index, side in enumerate(self.sides):
            samplers |= {proxy_source(index): side.probe.sample} if side.probe else {}
            samplers[f"loadgen{index}"] = side.driver_counters
        samplers |= {name: probe.sample for name, probe in self._support.items()}
        samplers |= {member.name: backend.probe(member).sample for member in backend.generators}
        samplers["host"] = partial(
            backend.sample_hosts, self.proxies.cpus if self.parallel else self.cell.cpus
        )
        return samplers | {"cache": stack.enter_context(backend.watch_cache(servers.caches[0]))}

    def enter(self, phase: str, detail: str = "") -> None:
        self._phase = phase
        if self.lane.leads:
            self.run.events.begin_trial(self.at, self.number)
            self.run.events.show(phase, detail)

    def _check(self) -> None:
        for probe in self._support.values():
            probe.require_alive()
        watched = {side.target.variant.name: side.probe for side in self.sides if side.probe}
        names = list(watched)
        blame.for_each(names, lambda at: watched[names[at]].require_alive(), ("crash",))
        self.enter(self._phase)

    def _pulses(self) -> list[Pulse]:
        return [
            Pulse(side.target.variant.name, served, self.monitor.latest(f"{proxy_source(index)}.cpu_s"))
            for index, side in enumerate(self.sides)
            if (served := side.driver.served()) is not None
        ]

    def _after_sample(self) -> None:
        if self.lane.leads:
            self.run.events.watch(self._pulses)
        self._check()

    def _keep_up(self) -> None:
        self.monitor.keep_up()

    def records(self, variant: int, start: int = 0) -> RecordStream:
        """A variant's records so far, for use during the trial: sampling goes on while they are read."""
        return self.sides[variant].records(start, self._keep_up)

    def wait(self, done: Callable[[], bool], limit_s: float) -> None:
        deadline = self.now() + limit_s
        while not done():
            if self.now() > deadline:
                for probe in self._support.values():
                    probe.require_unpaused()
                raise LabError(
                    f"The trial made no progress for {limit_s:.0f} s while {self._phase}.",
                    "Lower load.rate, which may be far beyond what the proxy can serve."
                    if self.rate
                    else f"Look in `{typed()} logs`, and check that no container is paused or starved.",
                    "stalled",
                )
            self.monitor.sleep(POLL_S)

    def groups(self) -> list[tuple[int, ...]]:
        """The variants that are loaded at the same time."""
        is_duet = self.plan.mode_of(self.cell) == "duet"
        return [self.everyone] if is_duet else [(index,) for index in self.everyone]

    def set_users(self, variants: Iterable[int], users: int) -> None:
        for index in variants:
            self.sides[index].driver.ask(users, self.rate)

    def ramp(self, variants: tuple[int, ...], seconds: float) -> None:
        """Adds users step by step, since all at once would overwhelm a cold JIT."""
        steps = max(1, round(seconds / RAMP_STEP_S))
        for step in range(1, steps + 1):
            self.set_users(variants, math.ceil(self.users * step / steps))
            self.monitor.sleep(seconds / steps)

    def turn_over(self, variants: Iterable[int], at_s: float | None = None) -> None:
        """Waits until every request that is under way now, or was at that time, has ended."""
        now = (self.now() if at_s is None else at_s) * 1e9
        largest = max(size.size_max for size in self.cell.scenario.used_sizes())
        # A delete may first wait for a read of the same object.
        limit_s = 2 * (REQUEST_TIMEOUT_S + largest / SLOWEST_BYTES_PER_S)
        for index in variants:
            self.wait(partial(self.sides[index].has_nothing_older, now), limit_s)

    def drain(self, variants: tuple[int, ...]) -> None:
        self.set_users(variants, 0)
        self.turn_over(variants)

    def take_the_stage(self) -> None:
        """Waits until no other trial is warming up, nor being measured unless the plan is parallel."""
        if not self.lane.has_company:
            return
        self.drain(self.everyone)
        if self.parallel:
            return self.lane.meet()
        self.proxies.set_paused(True)
        self.lane.take_turn()
        self.proxies.set_paused(False)
        self.proxies.move(self.cell.cpus)
        self._phase = "taking its turn"
        self.monitor.sample()

    def limit_proxies(self, quota: float | None) -> None:
        self.quota = quota
        for target in self.proxies.targets:
            target.limit(quota, self.cell.limits.period_ms)
            self._keep_up()
        self.require_limits()

    def require_limits(self) -> None:
        for target in self.proxies.targets:
            target.require_limits(self.proxies.cpus, self.quota)

    def limit_support(self) -> None:
        limits = self.cell.limits
        if limits.storage_quota:
            for node in self.proxies.storage.nodes():
                self.backend.limit(node, limits.storage_quota)
        for generator in self.backend.generators if limits.generator_quota else ():
            self.backend.limit(generator, limits.generator_quota)

    def load_only(self, variants: tuple[int, ...], ramp_s: float = 0) -> None:
        """Loads these variants in full, and pauses the others once their requests have ended."""
        # A fixed rate starts with an empty queue.
        self.drain(tuple(index for index in self.everyone if self.rate or index not in variants))
        # Or a proxy that has just died would be reported as Docker's failure to pause it.
        self._check()
        for index, side in enumerate(self.sides):
            side.target.set_paused(index not in variants)
            self._keep_up()
        self.ramp(variants, ramp_s)

    def rest(self) -> None:
        """Ends the load, and leaves the proxies running free."""
        self.set_users(self.everyone, 0)
        self.proxies.set_paused(False)
        self.limit_proxies(None)
        self.backend.lift_quotas()
        # That reaches only the standing containers.
        for server in self.proxies.storage.own() if self.cell.limits.storage_quota else ():
            self.backend.limit(server, None)
        self.turn_over(self.everyone)

    def measure(
        self,
        variants: tuple[int, ...],
        seconds: float,
        ramp_s: float = 0,
        whole_round: bool = False,
        settle_s: float = POLL_S,
    ) -> Window:
        """Loads these variants for one window. Requests that straddle its edges meet the same load.

        A saturated proxy answers in waves, and latency is that of the requests sent in the window. With
        `whole_round`, the window stays open until every user has sent one.
        """
        self.load_only(variants, ramp_s)
        self.monitor.sleep(settle_s)
        self.turn_over(variants)
        start = self.monitor.sample()
        self.monitor.sleep(start + seconds - self.now())
        if whole_round:
            self.turn_over(variants, start)
        end = self.monitor.sample()
        self.turn_over(variants)
        return Window(start_s=start, end_s=end, variants=variants)
