"""Measures what a second of telemetry costs the runner, on rigs of up to 100 hosts.

The runner's side is the real one. The agents are stand-ins in another process, so their cost is left out.
Run it with PYTHONPATH=src:tests. The exit status is 1 if the cost grows faster than the hosts.
"""

import importlib
import json
import multiprocessing
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from swiftlab.backend.swarm.backend import SwarmBackend
from swiftlab.backend.swarm.link import Link
from swiftlab.engine.lanes import Lane
from swiftlab.engine.monitor import Monitor, Sampler

SIZES = (5, 17, 50, 100)
ROUNDS, SAMPLES = 7, 40
# Of the largest rig's cost for a host, over that of the article's. Noise alone gives about a tenth.
MOST_GROWTH = 1.25
# The tests' helpers have no types.
agents: Any = importlib.import_module("support.agents")
simulated_rig: Any = importlib.import_module("support.simulated_rig")


def serve_all(connections: dict[str, socket.socket]) -> None:
    for name, connection in connections.items():
        threading.Thread(target=agents.serve, args=(agents.Worker(name), connection), daemon=True).start()
    threading.Event().wait()


def monitor_of(size: int, folder: Path, stack: ExitStack) -> Monitor:
    storage = json.dumps([f"s{number}" for number in range(size - 2)])
    path = folder / f"{size}.toml"
    path.write_text(f'proxy = "p"\ngenerator = "g"\nsubnet = "10.214.0.0/20"\nstorage = {storage}')
    cpus = simulated_rig.layout_of(path).plan()
    pairs = {host.name: socket.socketpair() for host in cpus.hosts.every}
    theirs = {name: pair[1] for name, pair in pairs.items()}
    (process := multiprocessing.get_context("spawn").Process(target=serve_all, args=(theirs,))).start()
    stack.callback(process.kill)
    links = [stack.enter_context(closing(Link(name, pair[0]))) for name, pair in pairs.items()]
    no_images: Any = None
    backend = SwarmBackend(cpus, links, no_images, folder)
    probes = {own.name: backend.probe(own) for own in (*backend.members("storage"), *backend.generators)}
    samplers: dict[str, Sampler] = {name: probe.sample for name, probe in probes.items()}

    def check() -> None:
        for probe in probes.values():
            probe.require_alive()

    samplers["host"] = partial(backend.sample_hosts, cpus)
    return Monitor(Lane(time), samplers, check, partial(backend.snapshot, cpus))


def cost_s(size: int, folder: Path) -> tuple[float, float]:
    """The CPU time of one sample, and the process's memory."""
    with ExitStack() as stack:
        monitor, costs = monitor_of(size, folder, stack), []
        for _ in range(ROUNDS):
            before_s = time.process_time()
            for _ in range(SAMPLES):
                monitor.sample()
            costs.append((time.process_time() - before_s) / SAMPLES)
        return median(costs), psutil.Process().memory_info().rss


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = {size: cost_s(size, Path(folder)) for size in SIZES}
    for size, (seconds, held) in found.items():
        each = f"{seconds / size * 1e6:4.0f} µs a host"
        print(f"{size:4} hosts: {seconds * 1e3:5.2f} ms a sample, {each}, {held / 1e6:.0f} MB")
    sys.exit(found[100][0] / 100 > MOST_GROWTH * found[17][0] / 17)


if __name__ == "__main__":
    main()
