"""The program that does a runner's work on one host, and cleans up there however the runner ends."""

import itertools
import os
import queue
import select
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from swiftlab.backend.swarm import wire
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST

MOST_AT_ONCE = 64
# These must not wait for a thread, whose start would count as an error of the clocks.
AT_ONCE = ("clocks",)


class Worker(Protocol):
    # Lines of proxies' logs, each with its log's number. They go with the next reply.
    logs: "queue.SimpleQueue[tuple[int, bytes]]"

    def release(self) -> None: ...


def _read(descriptor: int, count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        is_ready = select.select([descriptor], [], [], wire.ABANDONED_AFTER_S)[0]
        if not (more := is_ready and os.read(descriptor, count - len(data))):
            raise EOFError
        data += more
    return bytes(data)


def _attempt(work: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        return work(*arguments)
    except LabError as error:
        return wire.Failure(error.cause, error.remedy, error.kind)
    except Exception as error:
        return wire.Failure(
            f"The lab's agent failed: {error!r}.", "Check the host's disk and memory.", LOST_HOST
        )


def serve(worker: Worker, requests: int, send: Callable[[bytes], object]) -> None:
    """Answers requests until the runner hangs up or falls silent."""
    pool, numbers, pending = ThreadPoolExecutor(MOST_AT_ONCE), itertools.count(), dict[int, Future[object]]()

    def answer(request: Any) -> object:
        if not isinstance(request, wire.Pending):
            method, arguments = request
            if method in AT_ONCE:
                return getattr(worker, method)(*arguments)
            request = wire.Pending(next(numbers))
            pending[request.number] = pool.submit(_attempt, getattr(worker, method), arguments)
        is_done = wait([pending[request.number]], wire.PROMPT_S).done
        return pending.pop(request.number).result() if is_done else request

    try:
        with suppress(EOFError, OSError):
            while True:
                reply = answer(wire.receive(partial(_read, requests)))
                send(wire.encode((reply, [worker.logs.get() for _ in range(worker.logs.qsize())])))
    finally:
        worker.release()


def _write(descriptor: int, data: bytes) -> None:
    """Over a cut link, a long reply would block for as long as TCP keeps trying."""
    left = memoryview(data)
    while left:
        if not select.select([], [descriptor], [], wire.ABANDONED_AFTER_S)[1]:
            raise EOFError
        left = left[os.write(descriptor, left) :]


def main() -> None:
    # Imported late, so that the loop above can be used where there is no Docker.
    from swiftlab.backend.swarm.node import Node

    # Nothing else may print among the replies.
    replies = os.dup(1)
    os.dup2(2, 1)
    os.set_blocking(replies, False)
    serve(Node(), 0, partial(_write, replies))
    # A thread may still be waiting for a container that has gone.
    os._exit(0)


if __name__ == "__main__":
    main()
