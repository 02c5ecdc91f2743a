"""Takes away a container's ways out of the lab's network, before its program starts.

Docker's internal networks would not do: on most engines they still reach the host, and its name servers.
"""

from swiftlab.backend.docker.client import Client

# The host is the gateway. It may connect to the proxy, as a published port does, but not the reverse.
# A rig's overlay has no gateway, and so nothing to seal.
# A rule for all protocols would also make a kernel that filters by reverse path ignore the host's ARP.
SEAL = """
gateway=$(ip -4 route show default | cut -d ' ' -f 3)
[ -n "$gateway" ] || exit 0
ip rule add priority 1 to "$gateway" ipproto tcp sport 8080 lookup main
for protocol in tcp udp icmp; do ip rule add priority 2 to "$gateway" ipproto $protocol prohibit; done
if grep -qsv ' lo$' /proc/net/if_inet6; then ip -6 rule add priority 2 prohibit; fi
ip route del default
"""
# Goes before a command, which it never runs while there is a default route.
AWAIT_SEAL = [
    "sh",
    "-c",
    'for _ in $(seq 1200); do cut -f 2 /proc/net/route | grep -qx 00000000 || exec "$@"; sleep 0.1; done',
    "sealed",
]
# Docker answers for the lab's own names, and passes all others on to this.
NO_NAME_SERVER = ["127.0.0.1"]


def seal(client: Client, container_id: str) -> None:
    """The container itself has no privilege, and so cannot undo this."""
    client.run_once(
        client.image_of(client.runner)[1],
        ["-ec", SEAL],
        entrypoint="sh",
        network_mode=f"container:{container_id}",
        cap_drop=["ALL"],
        cap_add=["NET_ADMIN"],
    )
