"""A TCP server with a thread for each connection, which reads lines a byte at a time and counts for each."""

import random
import resource
import socket
import threading

import workload

LINE = b"x" * 100 + b"\n"
OPTIONS = workload.parameters(threads=4, lines=3000, loop=2000)


def send_lines(address):
    # type: (tuple[str, int]) -> None
    links = [socket.create_connection(address) for _ in range(OPTIONS["threads"])]
    draws = random.Random(0)
    for _ in range(OPTIONS["lines"]):
        draws.choice(links).sendall(LINE)
    for link in links:
        link.close()


def serve(link, handled):
    # type: (socket.socket, list[bytes]) -> None
    line = b""
    for byte in iter(lambda: link.recv(1), b""):
        line += byte
        if byte == b"\n":
            for _ in range(OPTIONS["loop"]):
                pass
            handled.append(line)
            line = b""


def main():
    # type: () -> None
    if len(workload.CPUS) < 2:
        workload.unavailable("with one CPU, pinning changes nothing")
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(OPTIONS["threads"])
    client = workload.helper(lambda: send_lines(listener.getsockname()))
    handled = []  # type: list[bytes]
    links = [listener.accept()[0] for _ in range(OPTIONS["threads"])]
    threads = [threading.Thread(target=serve, args=(link, handled)) for link in links]

    before, start = resource.getrusage(resource.RUSAGE_SELF), workload.now()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    wall_s, after = workload.now() - start, resource.getrusage(resource.RUSAGE_SELF)

    client()
    assert handled == [LINE] * OPTIONS["lines"], "Lines were lost."
    workload.report(
        wall_time=wall_s,
        user_time=after.ru_utime - before.ru_utime,
        system_time=after.ru_stime - before.ru_stime,
        context_switches=after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw,
    )


main()
