"""Writes, reads, ACL changes and disconnects at once, and a judge of what the readers saw."""

import http.client
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

KEYS = range(6)
# The last spans several of the proxy's chunks, and is too large to cache.
SIZES = (40, 4096, 4096, 30_000, 600_000)


def body_of(key, version):
    rng = random.Random(f"{key}/{version}")
    return f"{key} {version} ".encode() + rng.randbytes(rng.choice(SIZES))


@dataclass
class Change:
    """`state` is a version, None for a deleted object, or whether guests may read."""

    state: object
    proxy: int
    start: float
    end: float = float("inf")


@dataclass
class Read:
    key: int
    user: str
    proxy: int
    start: float
    end: float
    status: int
    version: object


def possible(changes, read, lag):
    """Each state that had begun when the read ended, and that no change had replaced `lag` before it."""
    done = [at for at, change in enumerate(changes) if change.end + lag(change) < read.start]
    return [change.state for change in changes[max(done, default=0) :] if change.start < read.end]


class Churn:
    def __init__(self, ports, tokens, container, seed):
        self.ports, self.tokens, self.container, self.seed = ports, tokens, container, seed
        self.writes = {key: [Change(None, 0, 0, 0)] for key in KEYS}
        self.acls = [Change(False, 0, 0, 0)]
        self.reads, self.wrong, self.disconnects = [], [], 0
        # No replicator runs, so a node that missed a write would serve the old version for good.
        self.may_write = threading.Lock()
        self.over = threading.Event()

    def ask(self, proxy, method, path, user="owner", body=None, headers=()):
        # A new connection each time, or a thread would stay with one worker.
        with closing(http.client.HTTPConnection("127.0.0.1", self.ports[proxy], timeout=60)) as link:
            sent = {"X-Auth-Token": self.tokens[user], **dict(headers)}
            link.request(method, f"{self.container}{path}", body, sent)
            response = link.getresponse()
            return response.status, response.read()

    def change(self, log, state, proxy, *request, **options):
        with self.may_write:
            log.append(change := Change(state, proxy, time.monotonic()))
            status, _ = self.ask(proxy, *request, **options)
            change.end = time.monotonic()
        assert status in (201, 204), (request, status)

    def write(self, rng):
        key, proxy = rng.choice(KEYS), rng.randrange(len(self.ports))
        log = self.writes[key]
        if log[-1].state is not None and rng.random() < 0.2:
            self.change(log, None, proxy, "DELETE", f"/{key}")
        else:
            self.change(log, len(log), proxy, "PUT", f"/{key}", body=body_of(key, len(log)))
        self.over.wait(0.1)

    def change_acl(self, rng):
        self.over.wait(4)
        opened = not self.acls[-1].state
        acl = {"X-Container-Read": "system:guest" if opened else "nobody"}
        self.change(self.acls, opened, rng.randrange(len(self.ports)), "POST", "", headers=acl)

    def read(self, rng):
        key, proxy = rng.choice(KEYS), rng.randrange(len(self.ports))
        user = rng.choice(["owner", "owner", "owner", "guest", "guest", "stranger"])
        start = time.monotonic()
        status, body = self.ask(proxy, "GET", f"/{key}", user)
        end, version = time.monotonic(), None
        if status == 200:
            version = int(body.split(b" ", 2)[1])
            if body != body_of(key, version):
                self.wrong.append((key, body[:20]))
        self.reads.append(Read(key, user, proxy, start, end, status, version))

    def disconnect(self, rng):
        """Some of these also promise a body that they never send."""
        promise = rng.choice(["", "", "Content-Length: 200\r\n"])
        with socket.create_connection(("127.0.0.1", rng.choice(self.ports)), 60) as link:
            link.sendall(
                f"GET {self.container}/{rng.choice(KEYS)} HTTP/1.1\r\nHost: swift\r\n{promise}"
                f"X-Auth-Token: {self.tokens['owner']}\r\n\r\n".encode()
            )
            link.recv(rng.choice([0, 100, 10_000]))
        self.disconnects += 1
        self.over.wait(0.03)

    def run(self, meanwhile):
        def repeat(step, number):
            rng = random.Random(f"{self.seed}/{number}")
            while not self.over.is_set():
                step(rng)

        steps = [self.write, self.change_acl, self.disconnect, *[self.read] * 6]
        with ThreadPoolExecutor(len(steps)) as pool:
            running = [pool.submit(repeat, step, number) for number, step in enumerate(steps)]
            try:
                meanwhile()
            finally:
                self.over.set()
            for step in running:
                step.result()

    def stale(self, other_proxy_lag_s):
        """Through the proxy that took a write, no lag is allowed at all."""

        def allowed(read):
            def lag(change):
                return 0 if change.proxy == read.proxy else other_proxy_lag_s

            return possible(self.writes[read.key], read, lag)

        return [
            read for read in self.reads if read.status in (200, 404) and read.version not in allowed(read)
        ]

    def misjudged(self, acl_lag_s):
        def allowed(read):
            if read.user == "guest":
                return possible(self.acls, read, lambda _: acl_lag_s)
            return [read.user == "owner"]

        outcomes = {200: True, 404: True, 403: False}
        return [read for read in self.reads if outcomes.get(read.status) not in allowed(read)]
