"""The machines of a rig, as a plan holds them. How to reach them stays in the user's file."""

from typing import Literal

from swiftlab.model.base import Frozen

Role = Literal["proxy", "storage", "memcached", "generator"]
Network = Literal["overlay", "host"]
# The kind of an error that one of a rig's hosts, or the way to it, is to blame for.
LOST_HOST = "host"
NAMED_AT_MOST = 3


class Host(Frozen):
    name: str
    roles: tuple[Role, ...]
    # Those that the lab may use.
    cpus: tuple[int, ...]
    disks: tuple[str, ...] = ()


def listed(names: list[str]) -> str:
    if len(names) > NAMED_AT_MOST:
        return f"{names[0]} and {len(names) - 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Hosts(Frozen):
    """Telemetry knows a host by its place in `every`."""

    source: str
    network: Network
    every: tuple[Host, ...]

    def of(self, role: Role) -> list[Host]:
        return [host for host in self.every if role in host.roles]

    @property
    def proxy(self) -> Host:
        return self.of("proxy")[0]

    @property
    def proxy_is_alone(self) -> bool:
        return self.proxy.roles == ("proxy",)

    def describe_support(self) -> str:
        titles: dict[Role, str] = {"storage": "storage", "memcached": "memcached", "generator": "the load"}
        parts = [
            f"{title} on {listed([own.name for own in self.of(role)])}" for role, title in titles.items()
        ]
        network = "an overlay network" if self.network == "overlay" else "the hosts' own network"
        return f"{'; '.join(parts)}; over {network}"


def host_counter(place: int, name: str) -> str:
    """The name under which the source "host" has one counter of one of a rig's hosts."""
    return f"{place}.{name}"


def disk_counter(disk: int) -> str:
    return f"disk{disk}_busy_s"
