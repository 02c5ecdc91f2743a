"""One trial's fresh proxies, generators and telemetry, and the controls that work them."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from swiftlab.base import LabError
from swiftlab.cpus import format_cpuset
from swiftlab.lab.cluster import Cluster, Member
from swiftlab.lab.driver import BuiltIn, Driver
from swiftlab.lab.monitor import Monitor, Probe
from swiftlab.lab.objects import PREFIX, REQUEST_TIMEOUT_S, auth_url, log_in
from swiftlab.lab.probes import ContainerProbe, MemcachedProbe, process_cpu_s, sample_host
from swiftlab.lab.proxylog import ProxyLog
from swiftlab.lab.upstream import Upstream
from swiftlab.plan import Cell, Plan, Variant
from swiftlab.saved import Environment, Window, proxy_source
from swiftlab.swift.http import Transport, send

START_TIMEOUT_S = 90
POLL_S = 0.1
SLOWEST_BYTES_PER_S = 1e5


@dataclass
class Side:
    """One variant's proxy and the generator that loads it."""

    variant: Variant
    log: ProxyLog
    proxy: Member
    generator: Driver
    probe: ContainerProbe
    paused: bool = False

    def generator_counters(self) -> dict[str, float]:
        return {"cpu_s": self.generator.cpu_s()}

    def has_nothing_older(self, time_ns: int) -> bool:
        oldest = self.generator.ask().oldest_ns
        return oldest is None or oldest > time_ns


def await_health(proxy: Member) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline and not math.isnan(process_cpu_s(proxy.pid)):
        try:
            # Any answer will do, since a pipeline may lack the healthcheck filter.
            send("GET", f"http://{proxy.address}:8080/healthcheck", Transport(5, 5))
        except LabError:
            time.sleep(POLL_S)
        else:
            return
    raise LabError(f"The proxy '{proxy.name}' did not start.", "Check its settings against its log.", "start")


class Rig:
    def __init__(self, cell: Cell, cluster: Cluster, show: Callable[[str, str], None]) -> None:
        self.cell, self.cluster = cell, cluster
        self.everyone = tuple(range(len(cell.variants)))
        self.logs = [ProxyLog(variant.secrets()) for variant in cell.variants]
        self.sides: list[Side] = []
        self.monitor: Monitor
        # Warm-up and calibration are a closed loop in any case.
        self.rate: float | None = None
        self._show = show
        self._phase = ""
        self._watched: list[ContainerProbe] = []

    def enter(self, phase: str, detail: str = "") -> None:
        self._phase = phase
        self._show(phase, detail)

    def start(self, plan: Plan, environment: Environment, number: int, stack: ExitStack) -> None:
        """Leaves the scenario preloaded and no load on. Closing `stack` removes everything."""
        self.enter("starting fresh proxies")
        cell, cluster, order = self.cell, self.cluster, plan.start_order(number)
        stack.callback(cluster.tidy)
        proxies = {}
        for index in order:
            variant = cell.variants[index]
            image = environment.images[f"proxy:{variant.runtime}"]
            proxies[index] = cluster.start_proxy(variant, image, cell.cpus.proxy, self.logs[index].feed)
        for proxy in proxies.values():
            await_health(proxy)

        setup_target, threads = log_in(cluster.members("proxy")[0]), cell.cpus.generator_threads
        preloaders, helpers = [], []
        for index, variant in enumerate(cell.variants):
            proxy = proxies[index]
            # Each variant has containers of its own, or one would delete what another is reading.
            base = f"{PREFIX}{order.index(index)}-{cell.scenario.container_base}"
            scenario = cell.scenario.model_copy(update={"container_base": base})
            # It preloads for ssbench too, which would take an old object of any size for its own.
            own = BuiltIn(scenario, cell.load, plan.seed + number, threads, log_in(proxy), setup_target)
            preloaders.append(stack.enter_context(closing(own)))
            generator: Driver = own
            if plan.driver == "ssbench":
                helpers.append(
                    cluster.start_ssbench(
                        f"generator{index}",
                        environment.images["ssbench"],
                        plan.ssbench_master,
                        cell.cpus.support,
                    )
                )
                upstream = Upstream(
                    cluster, helpers[-1], plan.ssbench_master, scenario, auth_url(proxy), threads
                )
                generator = stack.enter_context(closing(upstream))
            self.sides.append(Side(variant, self.logs[index], proxy, generator, ContainerProbe(proxy)))
        self._start_telemetry(helpers, stack)

        self.enter("preloading")
        items = cell.scenario.container_count + sum(cell.scenario.initial_files.values())
        limit_s = REQUEST_TIMEOUT_S + items + cell.scenario.preload_bytes / SLOWEST_BYTES_PER_S
        for preloader in preloaders:
            self._wait(preloader.is_ready, limit_s)

    def _start_telemetry(self, helpers: list[Member], stack: ExitStack) -> None:
        memcached = self.cluster.members("memcached")[0]
        support = [
            ContainerProbe(member) for member in (*self.cluster.members("storage"), memcached, *helpers)
        ]
        self._watched = support + [side.probe for side in self.sides]
        cache = MemcachedProbe(memcached.address)
        stack.callback(cache.close)
        probes: dict[str, Probe] = {}
        # First, so that the least time passes between the clock and the counters that ratios rest on.
        for index, side in enumerate(self.sides):
            probes |= {proxy_source(index): side.probe.sample, f"loadgen{index}": side.generator_counters}
        probes |= {probe.member.name: probe.sample for probe in support}
        probes["generator"] = ContainerProbe(self.cluster.runner).sample
        probes |= {"host": partial(sample_host, self.cell.cpus), "cache": cache.sample}
        self.monitor = Monitor(probes, self._check)
        self.monitor.sample()

    def _check(self) -> None:
        for probe in self._watched:
            probe.require_alive()
        self._show(self._phase, "")

    def _wait(self, done: Callable[[], bool], limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        while not done():
            if time.monotonic() > deadline:
                raise LabError(
                    f"The trial made no progress for {limit_s:.0f} s while {self._phase}.",
                    "Lower load.rate, which may be far beyond what the proxy can serve."
                    if self.rate
                    else "Look in `docker compose logs`, and check that no container is paused or starved.",
                    "stalled",
                )
            self.monitor.sleep(POLL_S)

    def set_users(self, variants: Iterable[int], users: int) -> None:
        for index in variants:
            self.sides[index].generator.ask(users, self.rate)

    def turn_over(self, variants: Iterable[int]) -> None:
        """Waits until every request now under way has ended."""
        now = time.monotonic_ns()
        largest = max(size.size_max for size in self.cell.scenario.used_sizes())
        # A delete may first wait for a read of the same object.
        limit_s = 2 * (REQUEST_TIMEOUT_S + largest / SLOWEST_BYTES_PER_S)
        for index in variants:
            self._wait(partial(self.sides[index].has_nothing_older, now), limit_s)

    def drain(self, variants: tuple[int, ...]) -> None:
        self.set_users(variants, 0)
        self.turn_over(variants)

    def limit_proxies(self, quota: float | None) -> None:
        for side in self.sides:
            self.cluster.limit(side.proxy, quota)
        self.require_limits(quota)

    def require_limits(self, quota: float | None) -> None:
        for side in self.sides:
            cpuset, applied = side.probe.cgroup.cpuset(), side.probe.cgroup.quota()
            if cpuset != format_cpuset(self.cell.cpus.proxy) or abs((applied or 0) - (quota or 0)) > 1e-4:
                side.probe.require_alive()
                raise LabError(
                    f"A proxy's limits are not the plan's: its cpuset is '{cpuset}' and quota {applied}.",
                    "Rootless Docker needs the cpu and cpuset controllers delegated to its user.",
                )

    def limit_support(self) -> None:
        limits = self.cell.limits
        if limits.storage_quota:
            for node in self.cluster.members("storage"):
                self.cluster.limit(node, limits.storage_quota)
        if limits.generator_quota:
            self.cluster.limit(self.cluster.runner, limits.generator_quota)

    def _run_only(self, variants: tuple[int, ...]) -> None:
        """Loads these variants in full, and pauses the others once their requests have ended."""
        # A fixed rate starts with an empty queue.
        self.drain(tuple(index for index in self.everyone if self.rate or index not in variants))
        # Or a proxy that has just died would be reported as Docker's failure to pause it.
        self._check()
        for index, side in enumerate(self.sides):
            if side.paused != (index not in variants):
                side.paused = not side.paused
                self.cluster.set_paused(side.proxy, side.paused)
        self.set_users(variants, self.cell.scenario.user_count)

    def measure(self, variants: tuple[int, ...], seconds: float) -> Window:
        """Requests that straddle either edge of the window run under the same load and limits."""
        self._run_only(variants)
        self.monitor.sleep(POLL_S)
        self.turn_over(variants)
        start = self.monitor.sample()
        self.monitor.sleep(start + seconds - time.monotonic())
        end = self.monitor.sample()
        self.turn_over(variants)
        return Window(start_s=start, end_s=end, variants=variants)
