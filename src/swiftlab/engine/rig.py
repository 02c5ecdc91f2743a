"""One cell's generators and telemetry around a trial's proxies, and the controls that work them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from swiftlab.backend.docker import workers
from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.images import installation
from swiftlab.backend.docker.objects import PREFIX, REQUEST_TIMEOUT_S, auth_url, log_in
from swiftlab.backend.docker.probes import ContainerProbe, MemcachedProbe, sample_host
from swiftlab.engine import keystone, remote
from swiftlab.engine.monitor import Monitor, Probe
from swiftlab.engine.proxies import Proxies
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.load.driver import BuiltIn, Driver
from swiftlab.load.upstream import Upstream
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Cell, Plan, Variant
from swiftlab.model.records import Records, RecordStream
from swiftlab.model.saved import Environment, Window, proxy_source

RAMP_STEP_S = 0.25
POLL_S = 0.1
SLOWEST_BYTES_PER_S = 1e5


@dataclass
class Side:
    """One variant's proxy and the generator that loads it. An existing cluster has no probe."""

    variant: Variant
    log: ProxyLog
    generator: Driver
    probe: ContainerProbe | None
    paused: bool = False

    def generator_counters(self) -> dict[str, float]:
        return {"cpu_s": self.generator.cpu_s()}

    def has_nothing_older(self, time_ns: int) -> bool:
        oldest = self.generator.ask().oldest_ns
        return oldest is None or oldest > time_ns


class Rig:
    def __init__(
        self, cell: Cell, cluster: Cluster, proxies: Proxies, show: Callable[[str, str], None]
    ) -> None:
        self.cell, self.cluster, self.proxies = cell, cluster, proxies
        self.everyone = tuple(range(len(cell.variants)))
        self.sides: list[Side] = []
        self.monitor: Monitor
        # Warm-up and calibration are a closed loop in any case.
        self.rate: float | None = None
        self._show = show
        self._phase = ""
        self._support: list[ContainerProbe] = []

    @property
    def _probes(self) -> list[ContainerProbe]:
        return [side.probe for side in self.sides if side.probe]

    def enter(self, phase: str, detail: str = "") -> None:
        self._phase = phase
        self._show(phase, detail)

    def start(self, plan: Plan, environment: Environment, number: int, stack: ExitStack) -> None:
        """Leaves the scenario preloaded and no load on. Closing `stack` leaves only the proxies."""
        self.enter("preloading")
        cell, cluster, order = self.cell, self.cluster, self.proxies.order
        stack.callback(cluster.lift_quotas)
        setup_target, threads = log_in(cluster.members("proxy")[0]), cell.cpus.generator_threads
        preloaders, helpers = [], []
        for index, variant in enumerate(cell.variants):
            log = self.proxies.logs[index]
            log.counts.clear()
            if variant.auth_url:
                target = remote.credentials_of(variant)()
                scenario = stack.enter_context(remote.borrow(variant, cell.scenario))
                own = BuiltIn(scenario, cell.load, plan.seed + number, threads, target, target)
                preloaders.append(stack.enter_context(closing(own)))
                self.sides.append(Side(variant, log, own, None))
                continue
            proxy = self.proxies.members[index]
            # Each variant has containers of its own, or one would delete what another is reading.
            base = f"{PREFIX}{order.index(index)}-{cell.scenario.container_base}"
            scenario = cell.scenario.model_copy(update={"container_base": base})
            # It preloads for ssbench too, which would take an old object of any size for its own.
            auth = self.proxies.keystone
            target = (
                keystone.log_in(auth, proxy, cell.load.tokens) if auth and variant.keystone else log_in(proxy)
            )
            own = BuiltIn(scenario, cell.load, plan.seed + number, threads, target, setup_target)
            preloaders.append(stack.enter_context(closing(own)))
            generator: Driver = own
            if plan.driver == "ssbench":
                helpers.append(
                    cluster.start_helper(
                        f"generator{index}",
                        environment.images["ssbench"].id,
                        cell.cpus.support,
                        binds=installation(plan.ssbench_master),
                        # The installation belongs to the user.
                        cap_add=["DAC_OVERRIDE"],
                    )
                )
                stack.callback(cluster.remove, helpers[-1].id)
                upstream = Upstream(
                    cluster,
                    helpers[-1],
                    plan.ssbench_master,
                    scenario,
                    auth_url(proxy),
                    threads,
                    self._keep_up,
                )
                generator = stack.enter_context(closing(upstream))
            self.sides.append(Side(variant, log, generator, ContainerProbe(proxy)))
        self._start_telemetry(helpers, stack)

        items = cell.scenario.container_count + sum(cell.scenario.initial_files.values())
        limit_s = REQUEST_TIMEOUT_S + items + cell.scenario.preload_bytes / SLOWEST_BYTES_PER_S
        for preloader in preloaders:
            self.wait(preloader.is_ready, limit_s + remote.longest_wait_s(plan, items))

    def _start_telemetry(self, helpers: list[Member], stack: ExitStack) -> None:
        caches = self.proxies.caches
        members = (*self.cluster.members("storage"), *caches, *helpers, self.proxies.keystone)
        support = [ContainerProbe(member) for member in members if member]
        self._support = support
        cache = MemcachedProbe(caches[0].address)
        stack.callback(cache.close)
        probes: dict[str, Probe] = {}
        # First, so that the least time passes between the clock and the counters that ratios rest on.
        for index, side in enumerate(self.sides):
            probes |= {proxy_source(index): side.probe.sample} if side.probe else {}
            probes[f"loadgen{index}"] = side.generator_counters
        probes |= {probe.member.name: probe.sample for probe in support}
        probes["generator"] = ContainerProbe(self.cluster.runner).sample
        probes |= {"host": partial(sample_host, self.cell.cpus), "cache": cache.sample}
        self.monitor = Monitor(probes, self._check)
        self.monitor.sample()

    def _check(self) -> None:
        for probe in self._support + self._probes:
            probe.require_alive()
        self._show(self._phase, "")

    def _keep_up(self) -> None:
        self.monitor.keep_up()

    def records(self, variant: int, start: int = 0) -> RecordStream:
        """A variant's records so far, for use during the trial: sampling goes on while they are read."""
        records = self.sides[variant].generator.records(start)

        def read() -> Iterator[Records]:
            for chunk in records.read():
                yield chunk
                self._keep_up()

        return RecordStream(len(records), read)

    def wait(self, done: Callable[[], bool], limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        while not done():
            if time.monotonic() > deadline:
                for probe in self._support:
                    probe.require_unpaused()
                raise LabError(
                    f"The trial made no progress for {limit_s:.0f} s while {self._phase}.",
                    "Lower load.rate, which may be far beyond what the proxy can serve."
                    if self.rate
                    else f"Look in `{typed()} logs`, and check that no container is paused or starved.",
                    "stalled",
                )
            self.monitor.sleep(POLL_S)

    def set_users(self, variants: Iterable[int], users: int) -> None:
        for index in variants:
            self.sides[index].generator.ask(users, self.rate)

    def ramp(self, variants: tuple[int, ...], seconds: float) -> None:
        """All users at once would overwhelm a cold JIT."""
        steps = max(1, round(seconds / RAMP_STEP_S))
        for step in range(1, steps + 1):
            self.set_users(variants, math.ceil(self.cell.scenario.user_count * step / steps))
            self.monitor.sleep(seconds / steps)

    def turn_over(self, variants: Iterable[int], at_s: float | None = None) -> None:
        """Waits until every request that is under way now, or was at that time, has ended."""
        now = time.monotonic_ns() if at_s is None else round(at_s * 1e9)
        largest = max(size.size_max for size in self.cell.scenario.used_sizes())
        # A delete may first wait for a read of the same object.
        limit_s = 2 * (REQUEST_TIMEOUT_S + largest / SLOWEST_BYTES_PER_S)
        for index in variants:
            self.wait(partial(self.sides[index].has_nothing_older, now), limit_s)

    def drain(self, variants: tuple[int, ...]) -> None:
        self.set_users(variants, 0)
        self.turn_over(variants)

    def limit_proxies(self, quota: float | None) -> None:
        for probe in self._probes:
            self.cluster.limit(probe.member, quota)
        self.require_limits(quota)

    def require_limits(self, quota: float | None) -> None:
        for probe in self._probes:
            cpuset, applied = probe.cgroup.cpuset(), probe.cgroup.quota()
            if cpuset != format_cpuset(self.cell.cpus.proxy) or abs((applied or 0) - (quota or 0)) > 1e-4:
                probe.require_alive()
                raise LabError(
                    f"A proxy's limits are not the plan's: its cpuset is '{cpuset}' and quota {applied}.",
                    "Rootless Docker needs the cpu and cpuset controllers delegated to its user.",
                )
        for side in self.sides:
            if side.probe and side.variant.pinned:
                workers.require_pinned(side.probe.member)

    def limit_support(self) -> None:
        limits = self.cell.limits
        if limits.storage_quota:
            for node in self.cluster.members("storage"):
                self.cluster.limit(node, limits.storage_quota)
        if limits.generator_quota:
            self.cluster.limit(self.cluster.runner, limits.generator_quota)

    def _pause(self, side: Side, paused: bool) -> None:
        if side.probe and side.paused != paused:
            side.paused = paused
            self.cluster.set_paused(side.probe.member, paused)

    def _run_only(self, variants: tuple[int, ...], ramp_s: float) -> None:
        """Loads these variants in full, and pauses the others once their requests have ended."""
        # A fixed rate starts with an empty queue.
        self.drain(tuple(index for index in self.everyone if self.rate or index not in variants))
        # Or a proxy that has just died would be reported as Docker's failure to pause it.
        self._check()
        for index, side in enumerate(self.sides):
            self._pause(side, index not in variants)
        self.ramp(variants, ramp_s)

    def rest(self) -> None:
        """Ends the load, and leaves the proxies running free."""
        self.set_users(self.everyone, 0)
        for side in self.sides:
            self._pause(side, False)
        self.limit_proxies(None)
        self.cluster.lift_quotas()
        self.turn_over(self.everyone)

    def measure(
        self, variants: tuple[int, ...], seconds: float, ramp_s: float = 0, whole_round: bool = False
    ) -> Window:
        """Requests that straddle either edge of the window run under the same load and limits.

        A saturated proxy answers in waves, and latency is that of the requests sent in the window. With
        `whole_round`, the window stays open until every user has sent one.
        """
        self._run_only(variants, ramp_s)
        self.monitor.sleep(POLL_S)
        self.turn_over(variants)
        start = self.monitor.sample()
        self.monitor.sleep(start + seconds - time.monotonic())
        if whole_round:
            self.turn_over(variants, start)
        end = self.monitor.sample()
        self.turn_over(variants)
        return Window(start_s=start, end_s=end, variants=variants)
