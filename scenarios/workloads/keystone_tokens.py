"""One Keystone worker issues tokens for a password, and validates them. It needs `extras = "keystone"`.

Rates are for each second of the worker's CPU time, since the workers of a duet share a core.
"""

import json
import socket
import subprocess
import sys
import time
from collections import deque
from multiprocessing.pool import ThreadPool

import swiftlab_keystone
import workload
from six.moves import http_client

MYPY = False
if MYPY:
    from typing import Callable

# Enough that the worker never waits for a request.
CLIENTS = 3
USER = {"name": swiftlab_keystone.USER, "domain": {"id": "default"}, "password": swiftlab_keystone.PASSWORD}
IDENTITY = {"methods": ["password"], "password": {"user": USER}}
LOGIN = json.dumps({"auth": {"identity": IDENTITY, "scope": {"project": {"id": swiftlab_keystone.PROJECT}}}})

tokens = deque(maxlen=100)  # type: deque[str]


def ask(method, status, body, headers):
    # type: (str, int, str | None, dict[str, str]) -> str
    link = http_client.HTTPConnection("127.0.0.1", 5000)
    link.request(method, "/v3/auth/tokens", body, dict(headers, **{"Content-Type": "application/json"}))
    response = link.getresponse()
    content = response.read()
    link.close()
    assert response.status == status, "Keystone answered %d: %r" % (response.status, content[:200])
    return str(response.getheader("X-Subject-Token"))


def issue():
    # type: () -> None
    tokens.append(ask("POST", 201, LOGIN, {}))


def validate():
    # type: () -> None
    tokens.rotate()
    ask("GET", 200, None, {"X-Auth-Token": tokens[0], "X-Subject-Token": tokens[-1]})


def serve(worker, seconds, *requests):
    # type: (int, float, *Callable[[], None]) -> tuple[int, float]
    """Makes these requests in turn. Returns how many there were, and the worker's CPU time for them."""
    end, start_s = workload.now() + seconds, workload.cpu_s(worker)

    def client(_):
        # type: (int) -> int
        count = 0
        while workload.now() < end:
            for request in requests:
                request()
            count += len(requests)
        return count

    pool = ThreadPool(CLIENTS)
    count = sum(pool.map(client, range(CLIENTS)))
    pool.close()
    return count, workload.cpu_s(worker) - start_s


def await_worker(server):
    # type: (subprocess.Popen[bytes]) -> int
    while server.poll() is None:
        try:
            issue()
        except socket.error:
            time.sleep(0.5)
        else:
            with open(swiftlab_keystone.WORKER_PID) as file:
                return int(file.read())
    sys.exit("Keystone did not start.")


def main():
    # type: () -> None
    server = subprocess.Popen([sys.executable, "-m", "swiftlab_keystone", "127.0.0.1:5000", "1"])
    try:
        workload.step_aside()
        worker, rates = await_worker(server), {}
        workload.warm_up(lambda seconds: serve(worker, seconds, issue, validate))
        for name, request in ("tokens_issued", issue), ("tokens_validated", validate):
            workload.together(name)
            count, cpu_s = serve(worker, workload.MEASURE_S / 2.0, request)
            rates[name] = count / cpu_s
            workload.resolution(**{name: 1.0 / count + workload.TICK_S / cpu_s})
        workload.report(**rates)
    finally:
        if server.poll() is None:
            server.terminate()
        server.wait()


main()
