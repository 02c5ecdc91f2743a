"""The runner's end of the connection to one host's agent. No wait on it is without a deadline."""

import queue
import socket
import struct
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from swiftlab.backend.swarm import wire
from swiftlab.backend.swarm.engines import on_host
from swiftlab.model.errors import LabError
from swiftlab.model.hosts import LOST_HOST

PATIENCE_S = 12.0
# Work that goes on for longer is stuck, as on a dead disk. The longest is the clients' checks.
LIMIT_S = 900.0
BEAT_S = 2.0
# A proxy's log is dated on its arrival.
LOGGING_BEAT_S = 0.2
CLOCK_PROBES = 8
# Docker puts this before each piece of a container's output: which stream it is of, and its length.
FRAME = struct.Struct("!B3xI")
STDERR = 2
HOST_REMEDY = "Bring it back, and resume the run. Its agent frees what was paused or throttled there."


@dataclass(frozen=True)
class Offsets:
    """How far a host's clocks are ahead of the runner's, to within `error_s`."""

    ahead_ns: int = 0
    wall_ahead_s: float = 0
    error_s: float = 0


@dataclass(frozen=True)
class _Call:
    request: object
    patience_s: float
    result: "Future[Any]"
    is_timed: bool = False
    limit_s: float = LIMIT_S
    began_s: float = field(default_factory=time.monotonic)


class Link:
    """One thread does all the talking, so Ctrl-C cannot cut a message in two, and hosts work side by side."""

    def __init__(self, name: str, connection: socket.socket) -> None:
        self.name, self._socket, self._stream = name, connection, connection.makefile("rb")
        self._unread, self._complaints = bytearray(), b""
        self._calls = queue.SimpleQueue[_Call | None]()
        self._failure: LabError | None = None
        self.offsets = Offsets()
        # By the number that the agent was given for a proxy's log.
        self.listeners: dict[int, Callable[[bytes], None]] = {}
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def begin(
        self, method: str, *arguments: object, patience_s: float = PATIENCE_S, limit_s: float = LIMIT_S
    ) -> "Future[Any]":
        """Has the agent's `Node` do something. Patience is for signs of life, the limit for the result."""
        return self._put(_Call((method, arguments), patience_s, Future(), limit_s=limit_s))

    def _put(self, call: _Call) -> "Future[Any]":
        self._calls.put(call)
        if self._thread.ident is None:
            self._thread.start()
        return call.result

    def call(self, method: str, *arguments: object) -> Any:
        return self.begin(method, *arguments).result()

    def compare_clocks(self) -> Offsets:
        """As NTP does: the quickest of several exchanges leaves the least room for error."""
        probes = [self._put(_Call(("clocks", ()), PATIENCE_S, Future(), True)) for _ in range(CLOCK_PROBES)]
        found: list[Offsets] = [probe.result() for probe in probes]
        self.offsets = min(found, key=lambda own: own.error_s)
        return self.offsets

    def _read(self, count: int) -> bytes:
        while len(self._unread) < count:
            if len(head := self._stream.read(FRAME.size)) < FRAME.size:
                raise EOFError
            kind, length = FRAME.unpack(head)
            if kind == STDERR:
                self._complaints = (self._complaints + self._stream.read(length))[-1000:]
            else:
                self._unread += self._stream.read(length)
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    def _exchange(self, call: _Call) -> Any:
        self._socket.settimeout(call.patience_s)
        sent_ns = time.monotonic_ns()
        self._socket.sendall(wire.encode(call.request))
        reply, logs = wire.receive(self._read)
        half_ns, wall_s = (time.monotonic_ns() - sent_ns) // 2, time.time()
        for number, data in logs:
            if listener := self.listeners.get(number):
                listener(data)
        if isinstance(reply, wire.Pending) and time.monotonic() - call.began_s > call.limit_s:
            raise TimeoutError
        if call.is_timed and isinstance(reply, tuple):
            return Offsets(reply[0] - sent_ns - half_ns, reply[1] - wall_s + half_ns / 1e9, half_ns / 1e9)
        return reply

    def _lost(self, error: Exception, waited_s: float) -> LabError:
        said = self._complaints.decode(errors="replace").strip().rpartition("\n")[2]
        what = f"has not answered for {waited_s:.0f} s" if isinstance(error, TimeoutError) else "was lost"
        what += "" if isinstance(error, OSError | EOFError) else f" ({error!r})"
        cause = f"The host '{self.name}' {what}." + f" Its agent's last words: {said}" * bool(said)
        return LabError(cause, HOST_REMEDY, LOST_HOST)

    def _next(self) -> _Call | None:
        try:
            return self._calls.get(timeout=LOGGING_BEAT_S if self.listeners else BEAT_S)
        except queue.Empty:
            return _Call(("clocks", ()), PATIENCE_S, Future())

    def _serve(self) -> None:
        while call := self._next():
            try:
                reply = None if self._failure else self._exchange(call)
            # Whatever it is, a caller would wait for ever if this thread ended.
            except Exception as error:
                self._failure = self._lost(error, time.monotonic() - call.began_s)
                self._hang_up()
            if self._failure:
                call.result.set_exception(self._failure)
            elif isinstance(reply, wire.Pending):
                self._calls.put(
                    replace(call, request=reply, patience_s=min(call.patience_s, PATIENCE_S), is_timed=False)
                )
            elif isinstance(reply, wire.Failure):
                call.result.set_exception(on_host(self.name, LabError(reply.cause, reply.remedy, reply.kind)))
            else:
                call.result.set_result(reply)
        self._hang_up()

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """The agent then cleans up and ends."""
        self._calls.put(None)
        if self._thread.ident is None:
            self._hang_up()
