"""Sends a file over loopback, by read and write or by sendfile. For Python 3.8 or later.

In a download a server sends it to a client's memory. In an upload a client sends it to a server's file.
The direction "iperf3" is a cross-check by that program, which has no checksum.
"""

import hashlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable

import workload

OPTIONS = workload.parameters(direction=("download", "upload", "iperf3"), send_bytes=65536, sendfile=False)
SEND_BYTES: int = OPTIONS["send_bytes"]
FILE_BYTES = 64 * 2**20
RECEIVE_BYTES = 128 * 2**10


def send(link: socket.socket, file: int) -> None:
    """Into one buffer, which is the cheapest that copying can be."""
    offset, buffer = 0, memoryview(bytearray(SEND_BYTES))
    while offset < FILE_BYTES:
        if OPTIONS["sendfile"]:
            offset += os.sendfile(link.fileno(), file, offset, SEND_BYTES)
        else:
            count = os.preadv(file, [buffer], offset)
            link.sendall(buffer[:count])
            offset += count


def receive(link: socket.socket, memory: memoryview, file: int) -> None:
    offset, upload = 0, OPTIONS["direction"] == "upload"
    while offset < FILE_BYTES:
        count = link.recv_into(memory[:RECEIVE_BYTES] if upload else memory[offset : offset + RECEIVE_BYTES])
        assert count, "The sender hung up."
        offset += os.pwrite(file, memory[:count], offset) if upload else count


def receiver(link: socket.socket, checksum: bytes) -> tuple[int, float, float]:
    """Asks for the file again and again. Returns how often, in what time, and with how much CPU."""
    memory, file = memoryview(bytearray(FILE_BYTES)), os.memfd_create("received")
    times: list[tuple[float, float]] = []
    # The first transfer grows the socket's buffers, and does not count.
    while sum(wall_s for wall_s, _ in times[1:]) < workload.MEASURE_S:
        os.ftruncate(file, 0)
        memory[:] = bytes(FILE_BYTES)
        start, cpu_start = workload.now(), time.process_time()
        link.sendall(b"?")
        receive(link, memory, file)
        times.append((workload.now() - start, time.process_time() - cpu_start))
        # Outside the timed part, or the checksum would be most of what is measured.
        received = os.pread(file, FILE_BYTES, 0) if OPTIONS["direction"] == "upload" else memory
        assert hashlib.sha256(received).digest() == checksum, "The file arrived damaged."
    link.close()
    return len(times) - 1, sum(t[0] for t in times[1:]), sum(t[1] for t in times[1:])


def by_python() -> tuple[float, float, float, float]:
    content, file = os.urandom(FILE_BYTES), os.memfd_create("sent")
    os.write(file, content)
    listener = socket.create_server(("127.0.0.1", 0))
    ends: list[Callable[[], socket.socket]] = [
        lambda: listener.accept()[0],
        lambda: socket.create_connection(listener.getsockname()),
    ]
    ours, theirs = reversed(ends) if OPTIONS["direction"] == "upload" else ends
    result = workload.helper(lambda: receiver(theirs(), hashlib.sha256(content).digest()))
    link, costs_s = ours(), []
    while link.recv(1):
        start = time.process_time()
        send(link, file)
        costs_s.append(time.process_time() - start)
    transfers, wall_s, receiver_s = result()
    return transfers * FILE_BYTES, wall_s, sum(costs_s[1:]), receiver_s


def by_iperf3() -> tuple[float, float, float, float]:
    folder = f"{workload.TOOLBOX}/iperf3"
    iperf3 = [f"{folder}/loader", "--library-path", folder, f"{folder}/iperf3"]
    aside = ["taskset", "-c", ",".join(map(str, workload.HELPER_CPUS))]
    server = [*aside, *iperf3, "--server", "--bind", "127.0.0.1", "--one-off", "--forceflush"]
    with subprocess.Popen(server, stdout=subprocess.PIPE) as running:
        assert running.stdout and running.stdout.readline(), "iperf3 did not start."
        client = [*iperf3, "--client", "127.0.0.1", "--json", "--length", str(SEND_BYTES)]
        client += ["--time", str(round(workload.MEASURE_S)), *["--zerocopy"] * OPTIONS["sendfile"]]
        end = json.loads(subprocess.check_output(client))["end"]
        running.communicate()
    seconds, busy = end["sum_received"]["seconds"], end["cpu_utilization_percent"]
    cpu_s = busy["host_total"] * seconds / 100, busy["remote_total"] * seconds / 100
    return end["sum_received"]["bytes"], seconds, *cpu_s


def main() -> None:
    size, wall_s, sender_s, receiver_s = by_iperf3() if OPTIONS["direction"] == "iperf3" else by_python()
    workload.report(
        bytes_per_second=size / wall_s,
        sender_cpu_per_kb=sender_s / size * 1024,
        receiver_cpu_per_kb=receiver_s / size * 1024,
    )


main()
