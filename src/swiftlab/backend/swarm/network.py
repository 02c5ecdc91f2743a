"""One host's link: its traffic, its round trip to the proxies' host, and what it can carry."""

import hmac
import math
import socket
import socketserver
import struct
import sys
import threading
import time
from contextlib import suppress
from ipaddress import IPv4Address

from swiftlab.backend import ports
from swiftlab.backend.docker.cgroups import read
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST

# The host's first process is in the host's own network namespace, whichever the agent is in.
HOST_NET = "/proc/1/net"
BLOCK = bytes(2**18)
PING_EVERY_S, PING_PATIENCE_S = 1.0, 3.0
# An overlay takes a few seconds to learn where a new member is.
FIRST_CONTACT_S = 20
# A shaper's burst, and TCP's slow start, are over by then.
RAMP_S, MEASURE_S = 0.3, 0.4
LEAST_SEEN_SHARE = 0.25
FIREWALL_REMEDY = "Open the ports that docs/reference/hosts.md lists between the hosts."


def interface_of(address: str, routes: str) -> str:
    """The interface of the most specific route that holds the host's own address."""
    own = int.from_bytes(IPv4Address(address).packed, sys.byteorder)
    rows = [line.split() for line in routes.splitlines()[1:]]
    fitting = [
        (int(row[7], 16).bit_count(), row[0]) for row in rows if own & int(row[7], 16) == int(row[1], 16)
    ]
    return max(fitting, default=(0, ""))[1]


def tcp_counters(pid: int) -> dict[str, float]:
    """Those of a process's network namespace."""
    rows = [line.split() for line in read(f"/proc/{pid}/net/snmp").splitlines() if line.startswith("Tcp:")]
    found = dict(zip(*rows, strict=True)) if rows else {}
    return {
        "segments": float(found.get("OutSegs", math.nan)),
        "resent": float(found.get("RetransSegs", math.nan)),
    }


class _Sink(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: str, token: bytes) -> None:
        super().__init__((address, ports.LINK_TEST), socketserver.BaseRequestHandler)
        self._token = token

    def finish_request(self, request: object, _: object) -> None:
        assert isinstance(request, socket.socket)
        request.settimeout(PING_PATIENCE_S)
        with suppress(OSError):
            greeting = request.recv(len(self._token) + 1)
            if hmac.compare_digest(greeting[1:], self._token):
                while request.send(BLOCK) if greeting[:1] == b"r" else request.recv(len(BLOCK)):
                    pass


class HostLink:
    def __init__(self, address: str) -> None:
        self._interface = interface_of(address, read(f"{HOST_NET}/route"))
        self._round_trip_s, self._heard_s = math.nan, math.inf
        self._sink: _Sink | None = None

    def _traffic(self) -> dict[str, float]:
        rows = (line.replace(":", " ").split() for line in read(f"{HOST_NET}/dev").splitlines()[2:])
        row = next((row for row in rows if row[0] == self._interface), ["nan"] * 10)
        return {"received_bytes": float(row[1]), "sent_bytes": float(row[9])}

    def sample(self) -> dict[str, float]:
        silent_s = max(0, time.monotonic() - self._heard_s)
        return self._traffic() | {"round_trip_s": self._round_trip_s, "silent_s": silent_s}

    def _ping(self, address: str) -> bool:
        """The other kernel's refusal of a closed port is answer enough, so nothing has to listen."""
        with socket.socket() as probe:
            probe.settimeout(PING_PATIENCE_S)
            sent_s = time.monotonic()
            try:
                with suppress(ConnectionRefusedError):
                    probe.connect((address, ports.LINK_TEST))
            except OSError:
                return False
            self._heard_s = heard_s = time.monotonic()
        self._round_trip_s = heard_s - sent_s
        return True

    def watch(self, address: str) -> None:
        """Keeps timing the round trip to the proxies' host."""
        deadline = time.monotonic() + FIRST_CONTACT_S
        while not self._ping(address):
            if time.monotonic() > deadline:
                raise LabError(
                    "The proxies' host cannot be reached over the lab's network.", FIREWALL_REMEDY, LOST_HOST
                )
            time.sleep(PING_EVERY_S / 5)

        def keep_pinging() -> None:
            while True:
                # Side by side, so that one lost packet does not hold up the next.
                threading.Thread(target=self._ping, args=(address,), daemon=True).start()
                time.sleep(PING_EVERY_S)

        threading.Thread(target=keep_pinging, daemon=True).start()

    def open_sink(self, address: str, token: bytes) -> None:
        """Takes and sends bytes for whoever has the token, until `close_sink`."""
        self._sink = _Sink(address, token)
        threading.Thread(target=self._sink.serve_forever, args=(0.05,), daemon=True).start()

    def close_sink(self) -> None:
        if self._sink:
            self._sink.shutdown()
            self._sink.server_close()

    def flood(self, address: str, token: bytes, way: str) -> float:
        """Fills the link to a sink, and returns the bytes a second that were "received" or "sent".

        They are read from the counters that a trial reads, so both include the same headers.
        """
        try:
            link = socket.create_connection((address, ports.LINK_TEST), FIRST_CONTACT_S)
        except OSError as error:
            raise LabError(f"Its link cannot be measured: {error}.", FIREWALL_REMEDY, LOST_HOST) from None

        def keep_full(seconds: float) -> tuple[float, float, int]:
            end_s, moved = time.monotonic() + seconds, 0
            while time.monotonic() < end_s:
                with suppress(TimeoutError):
                    moved += link.send(BLOCK) if way == "sent" else len(link.recv(len(BLOCK)))
            return self._traffic()[f"{way}_bytes"], time.monotonic(), moved

        with link:
            link.sendall(way[:1].encode() + token)
            # What is still queued at the end is dropped, or it would fill a slow link for seconds more.
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.settimeout(RAMP_S / 10)
            (before, began_s, _), (after, ended_s, moved) = keep_full(RAMP_S), keep_full(MEASURE_S)
        # What is sent may still be in a buffer, but what is received has crossed the wire.
        if way == "received" and not after - before >= LEAST_SEEN_SHARE * moved:
            raise LabError(
                f"The lab's traffic does not pass its address's interface {self._interface}.",
                "Give the host's table the 'address' that it has on the network of the load.",
            )
        return (after - before) / (ended_s - began_s)
