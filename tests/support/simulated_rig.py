"""The simulated lab as a rig: each host has CPUs, a clock and a link of its own."""

from collections import defaultdict

from support.simulated import World
from support.synthetic import TWO_CPUS
from swiftlab.backend.swarm.engines import Engine, Swarm
from swiftlab.inputs.hosts import read_hosts
from swiftlab.model.hosts import host_counter

REQUEST_BYTES = 5000


def layout_of(path, cpus=12):
    """What the real back end would plan with, if every engine had so many CPUs."""
    swarm = Swarm.__new__(Swarm)
    swarm.file = read_hosts(path)
    swarm.engines = [Engine(own, None, {"NCPU": cpus, "MemTotal": 64e9}) for own in swarm.file.working]
    return swarm.layout(TWO_CPUS)


class _Placed:
    def __init__(self, box, place):
        self._box, self._place = box, place

    def __getattr__(self, name):
        return getattr(self._box, name)

    def sample(self):
        return self._box.sample() | {"host": self._place}


class RigWorld(World):
    """Tests set `link_bytes_per_s` by host. The proxies' link carries each request in and out."""

    def __init__(self, shared, hosts):
        self.hosts, self.link_bytes_per_s, self._requests = hosts, defaultdict(lambda: 1e9), 0
        names = [f"storage{at}" for at, _ in enumerate(hosts.of("storage"), 1)]
        clients = [f"generator{at}" for at, _ in enumerate(hosts.of("generator"), 1)]
        super().__init__(
            shared, {"storage": names, "memcached": [], "proxy": [], "generator": ["runner", *clients]}
        )
        self.generators = [self.standing[name].member for name in clients]
        self._homes = dict(zip(names + clients, hosts.of("storage") + hosts.of("generator"), strict=True))

    def _host(self, member):
        roles = {"storage": "storage", "memcached": "memcached", "keystone": "memcached"}
        return self._homes.get(member.name) or self.hosts.of(roles.get(member.tier, "proxy"))[0]

    def _shares(self):
        """The share of the requests that passes each host's link."""
        of_role = {role: 1 / len(self.hosts.of(role)) for role in ("storage", "generator", "proxy")}
        return {host.name: max(of_role.get(role, 0) for role in host.roles) for host in self.hosts.every}

    def _room(self, nodes):
        links = (
            self.link_bytes_per_s[name] / REQUEST_BYTES / share
            for name, share in self._shares().items()
            if share
        )
        return min(sum(len(host.cpus) for host in self.hosts.of("storage")) / self.storage_s, *links)

    def _charge(self, work):
        self._requests += work
        for member in self.generators:
            self.boxes[member.id].cpu_s += work * self.generator_s / len(self.generators)

    def probe(self, member):
        return _Placed(self.boxes[member.id], self.hosts.every.index(self._host(member)))

    def sample_hosts(self, cpus):
        used_s, age_s = defaultdict(float), self.now - self._began
        for box in [*self.standing.values(), *self.started]:
            used_s[self._host(box.member).name, box.member.tier == "proxy"] += box.cpu_s
        found = {"proxy_idle_s": len(cpus.proxy) * age_s - used_s[self.hosts.proxy.name, True]}
        found |= {
            "proxy_iowait_s": 0,
            "proxy_steal_s": 0,
            "runner_cpu_s": 0,
            "disk_free_bytes": self.free_disk,
        }
        for place, (host, share) in enumerate(zip(self.hosts.every, self._shares().values(), strict=True)):
            own = dict.fromkeys(("support_iowait_s", "support_steal_s", "disk0_busy_s", "clock_error_s"), 0)
            own["support_idle_s"] = len(cpus.support_on(host)) * age_s - used_s[host.name, False]
            own |= {"kernel": place, "round_trip_s": 2e-4, "clock_ahead_s": place, "wall_clock_ahead_s": 0}
            for way in "received", "sent":
                own[f"{way}_bytes"] = self._requests * share * REQUEST_BYTES
                own[f"most_{way}_bytes_per_s"] = self.link_bytes_per_s[host.name]
            found |= {host_counter(place, name): value for name, value in own.items()}
        return found
