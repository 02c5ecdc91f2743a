"""One worker's idle connections, by storage server."""

import errno
import socket

import eventlet

from swiftlab_tuning.clock import now

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

    Address = Tuple[str, int]


def _is_silent(sock):
    # type: (Any) -> bool
    """Bytes that nobody asked for would be taken for the next client's response."""
    try:
        sock.fd.recv(1)
    except socket.error as error:
        return error.errno == errno.EAGAIN
    return False


class IdleConnections(object):
    def __init__(self, max_idle, idle_timeout):
        # type: (int, float) -> None
        self._max_idle = max_idle
        self._idle_timeout = idle_timeout
        # Oldest first, each with the time at which it expires.
        self._stacks = {}  # type: Dict[Address, List[Tuple[float, Any]]]
        self._expiring = False

    def take(self, address):
        # type: (Address) -> Any
        """The newest, so that those which a burst left behind can expire. None if there is none."""
        stack = self._stacks.get(address)
        while stack:
            sock = stack.pop()[1]
            if _is_silent(sock):
                return sock
            sock.close()
        return None

    def give(self, address, sock):
        # type: (Address, Any) -> None
        stack = self._stacks.setdefault(address, [])
        if len(stack) >= self._max_idle:
            sock.close()
            return
        stack.append((now() + self._idle_timeout, sock))
        if not self._expiring:
            self._expiring = True
            eventlet.spawn_after(self._idle_timeout, self._expire)

    def forget(self, address):
        # type: (Address) -> None
        for _, sock in self._stacks.pop(address, ()):
            sock.close()

    def _expire(self):
        # type: () -> None
        moment = now()
        for address, stack in list(self._stacks.items()):
            while stack and stack[0][0] <= moment:
                stack.pop(0)[1].close()
            if not stack:
                del self._stacks[address]
        self._expiring = bool(self._stacks)
        if self._expiring:
            # In lumps, or a busy worker would wake for each connection.
            wait = min(stack[0][0] for stack in self._stacks.values()) - moment
            eventlet.spawn_after(max(wait, self._idle_timeout / 10), self._expire)
