"""A lab with no containers and no waiting: a back end and a clock over one model of a cluster.

Proxies share their CPUs equally, each within its quota, and storage serves what its CPUs allow. Each worker
warms by its own requests. Time passes only when the engine sleeps.
"""

import gzip
import itertools
import math
import random
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from support.simulated_agent import obey
from support.simulated_users import Users
from swiftlab.backend import Member, crash_error, paused_error
from swiftlab.engine import agent
from swiftlab.engine.lab import Lab
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Finding, Image, worker_counter
from swiftlab.swift.auth import Access
from swiftlab.swift.http import Transport
from swiftlab.swift.rings import RELOAD_S

LONGEST_STEP_S = 0.5
STANDING = {
    "storage": ["storage1", "storage2", "storage3"],
    "memcached": ["memcached"],
    "proxy": ["proxy-cpython", "proxy-pypy"],
    "generator": ["runner"],
}


@dataclass(frozen=True)
class Speed:
    """How a variant behaves. A worker costs `cold` times as much until it has served `warms_in` requests."""

    cost_s: float = 0.004
    cold: float = 1
    warms_in: int = 0
    failing: float = 0
    # With more users than this, every request fails.
    bears_users: float = math.inf
    leaks_bytes: int = 0
    starts: bool = True
    log: str = ""
    # Its first worker loads code for this long, and its last for twice as long. It may then hang.
    loads_s: float = 0
    hangs: bool = False
    # The share of the load that its first worker gets, against each of the others.
    first_workers_share: float = 1
    # By the name of a function of simulated_agent.py, or of a new one: what it adds to `cost_s`.
    planted_s: dict = field(default_factory=dict)


@dataclass
class Box:
    """A container, which is also its own probe."""

    member: Member
    cpus: tuple = ()
    quota: float | None = None
    paused: bool = False
    # What became of it, once it or one of its workers has ended.
    fate: str = ""
    cpu_s: float = 0
    served: int = 0
    age_s: float = 0
    # For each of a trial proxy's workers.
    worker_cpu_s: np.ndarray = field(default_factory=lambda: np.zeros(0))
    worker_served: np.ndarray = field(default_factory=lambda: np.zeros(0))
    speed: Speed = field(default_factory=Speed)
    # Each start of a process has a speed of its own.
    luck: float = 1
    mood: float = 1
    settings: dict = field(default_factory=dict)
    # By name: the memory storage that a ring of its own leads to, or None for the standing nodes.
    rings: dict = field(default_factory=dict)
    # When it will have noticed a new ring, and its rings from then on.
    reloads: tuple | None = None
    # What its agent was last told to do, and its CPU time then.
    order: tuple | None = None

    @property
    def costs_s(self):
        cold = self.worker_served < self.speed.warms_in
        return (
            (self.speed.cost_s + sum(self.speed.planted_s.values()))
            * self.luck
            * self.mood
            * np.where(cold, self.speed.cold, 1)
        )

    @property
    def loading(self):
        return self.age_s < self.speed.loads_s * np.linspace(1, 2, len(self.worker_cpu_s))

    def sample(self):
        zeros = ("periods", "throttled_periods", "disk_read_bytes", "disk_write_bytes", "received_bytes")
        loaded_bytes = min(self.age_s, 2 * self.speed.loads_s) * 1e5
        return dict.fromkeys(zeros, 0.0) | {
            **{worker_counter(at): float(seconds) for at, seconds in enumerate(self.worker_cpu_s)},
            "cpu_s": self.cpu_s,
            "frozen": float(self.paused),
            "memory_bytes": 50e6 + loaded_bytes + self.served * self.speed.leaks_bytes,
            "descriptors": 20.0,
            "sent_bytes": self.served * 5000.0,
        }

    def limits(self):
        return format_cpuset(self.cpus), self.quota

    def require_alive(self):
        if self.fate:
            raise crash_error(self.member, self.fate)

    def require_unpaused(self):
        if self.paused:
            raise paused_error(self.member)


class World:
    """The back end and the clock. Tests set `speeds` by variant, and plant faults with `when`."""

    reaches_outside = False

    def __init__(self, shared, standing=STANDING):
        self._tiers = standing
        self.shared, self.now, self.wall_ahead_s, self.driver_clock_ahead_s = shared, 1000.0, 1.7e9, 0
        self.speeds, self.storage_s, self.generator_s = {}, 0.003, 0.0001
        self.memory_s, self.devices, self.luck_spread = 0.0001, {}, 0.003
        # How much a proxy's speed changes from one step of time to the next.
        self.wobble, self.driver = 0, Users
        self.free_disk, self.free_memory, self.storage_used, self.emptied = 50e9, 16 * 2**30, False, 0
        # What each of a trial's proxies takes of that memory.
        self.proxy_bytes = 0
        # What answers commands, and by variant what takes a line of its log.
        self.on_execute, self.logs = None, {}
        self.boxes, self.started, self.drivers, self._faults = {}, [], [], []
        self.draws, self._luck, self._ids = np.random.default_rng(1), random.Random(1), itertools.count()
        self._busy_s, self._began = defaultdict(float), self.now
        self.standing = {name: self._add(name, tier) for tier, names in standing.items() for name in names}
        self.runner = self.standing["runner"].member
        self.generators = [replace(self.runner, name="generator")]

    def lab(self):
        clock = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now + self.wall_ahead_s)
        clock.sleep = self.sleep
        return Lab(self, clock, {"builtin": self.driver})

    def when(self, holds, act):
        """Acts once, as soon as the condition holds."""
        self._faults.append((holds, act))

    def _running(self):
        return [box for box in self.boxes.values() if box.member.name not in self.standing]

    def proxies(self):
        """The trial's, by variant."""
        return {box.member.name: box for box in self._running() if box.member.tier == "proxy"}

    def assert_tidy(self):
        assert list(self.boxes.values()) == list(self.standing.values()) and not self.drivers
        assert not any(box.quota for box in self.boxes.values())

    def sleep(self, seconds):
        end = self.now + seconds
        while self.now < end:
            step = min(LONGEST_STEP_S, end - self.now)
            self._work(step)
            self.now = end if step < LONGEST_STEP_S else self.now + step
            for fault in [fault for fault in self._faults if fault[0]()]:
                self._faults.remove(fault)
                fault[1]()

    def _use(self, box, cpu_s):
        box.cpu_s += cpu_s
        for cpu in box.cpus:
            self._busy_s[cpu] += cpu_s / len(box.cpus)

    def _serve(self, users, rate, seconds, servers, server_s):
        cost_s, shares = users.cost_s, users.shares
        work = users.serve(rate, seconds)
        users.proxy.worker_cpu_s += work * shares * users.proxy.costs_s
        users.proxy.worker_served += work * shares
        self._use(users.proxy, work * cost_s)
        self._charge(work)
        for server in servers:
            self._use(server, work * server_s / len(servers))

    def _charge(self, work):
        self._use(self.standing["runner"], work * self.generator_s)

    def _room(self, nodes):
        """The most requests a second that all but the proxies allow."""
        runner = self.standing["runner"]
        return min(
            len(runner.cpus) / (self.storage_s + self.generator_s),
            *(0 if node.paused else len(nodes) * (node.quota or math.inf) / self.storage_s for node in nodes),
            (runner.quota or math.inf) / self.generator_s,
        )

    def _work(self, seconds):
        for box in (box for box in self._running() if box.member.tier == "proxy"):
            box.worker_cpu_s += box.loading * seconds
            box.age_s += seconds
            box.mood = self._luck.gauss(1, self.wobble) if self.wobble else 1
            if box.reloads and box.reloads[0] <= self.now:
                box.rings, box.reloads = box.reloads[1], None
        nodes, runner = [self.standing[name] for name in self._tiers["storage"]], self.standing["runner"]
        busy = [users for users in self.drivers if len(users.sent) and not users.proxy.paused]
        sharing = Counter(users.proxy.cpus for users in busy)
        # A proxy on the other tiers' CPUs gets what they leave.
        offered = {cpus: len(cpus) * (0.9 if set(cpus) <= set(runner.cpus) else 1) for cpus in sharing}
        fair = {cpus: (offered[cpus] if len(sharing) > 1 else len(cpus)) / n for cpus, n in sharing.items()}
        wanted = {
            users: min(
                min(users.proxy.quota or math.inf, fair[users.proxy.cpus], np.count_nonzero(users.shares))
                / users.cost_s,
                users.rate or math.inf,
            )
            for users in busy
        }
        for users in (users for users in busy if users.proxy.rings.get("object")):
            server = users.proxy.rings["object"]
            assert server.member.id in self.boxes
            self._serve(users, wanted.pop(users), seconds, [server], self.memory_s)
        room = self._room(nodes)
        for place, users in enumerate(sorted(wanted, key=wanted.get) if room else ()):
            rate = min(wanted[users], room / (len(wanted) - place))
            room -= rate
            self._serve(users, rate, seconds, nodes, self.storage_s)

    def _add(self, name, tier, cpus=(), **facts):
        identity = f"{next(self._ids):012}"
        member = Member(identity, name, tier, f"{name}.{identity}.invalid")
        self.boxes[identity] = Box(member, tuple(cpus), **facts)
        return self.boxes[identity]

    def _start(self, name, tier, cpus, **facts):
        self.started.append(self._add(name, tier, cpus, **facts))
        return self.started[-1].member

    def examine(self, needed_bytes):
        return (Finding(name="turbo", value="off", state="good"),)

    def images(self, plan, roles, say):
        wanted = [*(variant.role for cell in plan.cells for variant in cell.variants), *roles, "runner"]
        builds = {"proxy:cpython": {"JIT": "no"}} if plan.timing.warm_requests_without_jit else {}
        return {r: Image(name=r, id=f"sha256:{r}", base="none", build=builds.get(r, {})) for r in wanted}

    def members(self, tier):
        for box in (boxes := [self.standing[name] for name in self._tiers[tier]]):
            box.require_unpaused()
            if box.fate:
                raise LabError(f"{box.member.name} is not running.", "Start it.", "crash")
        return [box.member for box in boxes]

    def refresh_proxies(self):
        pass

    def speed_of(self, variant):
        return self.speeds.get(variant.swift_commit or variant.name, Speed())

    def start_proxy(self, variant, images, cpus, on_output, served_on=None, rings=None, swift_conf=None):
        speed = self.speed_of(variant)
        on_output(speed.log.encode())
        self.logs[variant.name] = on_output
        facts = {"speed": speed, "luck": self._luck.gauss(1, self.luck_spread), "settings": variant.settings}
        facts["rings"] = {name: self._behind(ring) for name, ring in (rings or {}).items()}
        workers = int(variant.settings.get("DEFAULT", {}).get("workers", len(cpus)))
        facts |= {"worker_cpu_s": np.zeros(workers), "worker_served": np.zeros(workers)}
        return self._start(variant.name, "proxy", cpus, fate="" if speed.starts else "has died", **facts)

    def _behind(self, ring):
        servers = (box for box in self._running() if box.member.tier == "storage")
        return next((box for box in servers if box.member.address.encode() in gzip.decompress(ring)), None)

    def start_node(self, name, image, cpus, swift_conf):
        return self._start(name, "storage", cpus, settings=swift_conf)

    def standing_rings(self):
        return dict.fromkeys(("account", "container", "object", "object-1"), gzip.compress(b""))

    def replace_ring(self, proxy, name, by):
        box = self.boxes[proxy.id]
        box.reloads = self.now + RELOAD_S - 1, box.rings | {name: box.rings[by]}

    def make_devices(self, node, names):
        self.devices[node.name] = list(names)

    def place_workers(self, proxy, variant, cpus):
        pass

    def require_pinned(self, proxy):
        pass

    def start_memcached(self, name, cpus):
        return self._start(name, "memcached", cpus)

    def start_server(self, tier, image, cpus, command):
        return self._start(tier, tier, cpus)

    def start_helper(self, name, image, cpus, reads="", watches=None):
        return self._start(name, "generator", cpus)

    def start_sandboxes(self, cell, images, files):
        return [self._start(variant.name, "workload", cell.cpus.every) for variant in cell.variants]

    def is_running(self, member):
        return not self.boxes[member.id].fate

    def answers(self, url, patience_s):
        box = next(box for box in self.boxes.values() if f"//{box.member.address}:" in url)
        return not box.speed.hangs and not box.loading[:1].any()

    def log_in(self, proxy, keystone=None, tokens=1):
        return Access((f"http://{proxy.address}",), proxy.id, None, Transport())

    def open_account(self, access):
        pass

    def execute(self, member, command, environment=None):
        if agent.FOLDER in " ".join(command):
            return obey(self.boxes[member.id], command[-1], self.draws)
        return self.on_execute(member, command, environment)

    def pin(self, member, cpus):
        self.boxes[member.id].cpus = tuple(cpus)

    def limit(self, member, cores, period_ms=100):
        self.boxes[member.id].quota = cores

    def set_paused(self, member, paused):
        box = self.boxes[member.id]
        # Docker refuses this too.
        assert box.paused != paused
        assert not (paused and any(users.proxy is box and len(users.sent) for users in self.drivers))
        box.paused = paused

    def lift_quotas(self):
        for box in self.standing.values():
            box.quota = None

    def probe(self, member):
        return self.boxes[member.id]

    def watch_cache(self, memcached):
        return nullcontext(lambda: dict.fromkeys(("cmd_get", "get_misses", "curr_connections"), 0.0))

    def sample_hosts(self, cpus):
        sides = {"proxy": cpus.proxy, "support": cpus.support}
        zeros = [f"{side}_{what}_s" for side in sides for what in ("iowait", "steal")]
        idle = {
            f"{side}_idle_s": sum(self.now - self._began - self._busy_s[cpu] for cpu in own)
            for side, own in sides.items()
        }
        return (
            dict.fromkeys([*zeros, "disk_busy_s", "runner_cpu_s"], 0.0)
            | idle
            | {"disk_free_bytes": self.free_disk}
        )

    def snapshot(self, cpus):
        return nullcontext(0.0)

    def spare_memory(self):
        return self.free_memory - self.proxy_bytes * sum(
            box.member.tier == "proxy" for box in self._running()
        )

    def mark_storage_used(self):
        self.storage_used = True

    def empty_storage(self):
        self.emptied, self.storage_used = self.emptied + self.storage_used, False
        self.devices.clear()

    def remove(self, *members):
        for member in members:
            self.boxes.pop(member.id, None)

    def tidy(self, keep=()):
        for box in self.started:
            if box.member not in keep:
                self.remove(box.member)
        self.lift_quotas()
