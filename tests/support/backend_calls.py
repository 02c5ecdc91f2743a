"""Memory storage as a process on loopback, which is asked directly, as a proxy would ask it."""

import http.client
import itertools
import json
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager

from support.lab import wait_for

KINDS = "account", "container", "object"


class Server:
    def __init__(self, process, ports):
        self.process, self._ports, self._ticks = process, ports, itertools.count(1_500_000_000)

    def ask(self, method, path, body=None, at=None, **headers):
        """The status, the headers with lower-case names, and the body. The path begins with the account."""
        kind = KINDS[min(2, path.partition("?")[0].count("/"))]
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self._ports[kind], timeout=30)) as link:
            link.request(method, f"/d1/7/{path}", body, sent | {"X-Timestamp": str(at or next(self._ticks))})
            response = link.getresponse()
            return response.status, {k.lower(): v for k, v in response.getheaders()}, response.read()

    def listens(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", max(self._ports.values())))


@contextmanager
def memory_storage(limit_bytes=2**26, delay_s=0):
    with ExitStack() as stack:
        ports = {
            kind: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for kind in KINDS
        }
    settings = {"address": "127.0.0.1", "ports": {port: kind for kind, port in ports.items()}}
    settings |= {"limit_bytes": limit_bytes, "delay_s": delay_s, "policies": {0: "gold"}}
    with subprocess.Popen(["swiftlab-storage-server", json.dumps(settings)]) as process:
        try:
            server = Server(process, ports)
            wait_for(server.listens, "memory storage", 30)
            assert [server.ask("PUT", path)[0] for path in ("a", "a/c")] == [201, 201]
            yield server
        finally:
            process.kill()
