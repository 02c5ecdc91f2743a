"""One request to a storage server on a pooled connection, in place of Swift's connection object."""

import socket

from eventlet import Timeout
from eventlet.green.socket import create_connection
from eventlet.hubs import trampoline
from swift.common import bufferedhttp
from swift.common.exceptions import ConnectionTimeout

from swiftlab_tuning import wire

MYPY = False
if MYPY:
    from typing import Any, List, Tuple

CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


def _await_answer(sock):
    # type: (Any) -> None
    """eventlet would try to read first, which fails so soon after a request."""
    trampoline(sock.fd, read=True)


def _look(sock):
    # type: (Any) -> bytes
    return bytes(sock.recv(wire.RECEIVE_BYTES, socket.MSG_PEEK))


class Exchange(object):
    """Sends a request's head, and sends it again if the pooled connection turns out to be dead."""

    def __init__(self, pool, request, arguments):
        # type: (Any, bytes, Tuple[Any, ...]) -> None
        self._pool, self._request, self._arguments = pool, request, arguments
        self._address = arguments[0], int(arguments[1])
        self._sock = pool.idle.take(self._address)
        self._reused = self._sock is not None
        if self._reused:
            pool.reporter.count("reused")
        try:
            self._send()
        except EnvironmentError:
            if not self._reused:
                raise
            self._send_afresh()

    def _send(self):
        # type: () -> None
        try:
            if self._sock is None:
                self._pool.reporter.count("opened")
                self._sock = create_connection(self._address)
                self._sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sock.sendall(self._request)
        except BaseException:
            self.close()
            raise

    def _send_afresh(self):
        # type: () -> None
        """A server may close an idle connection at any moment. Swift would hold that against the node."""
        self._pool.reporter.count("retried")
        # After a restart its other connections are dead too.
        self._pool.idle.forget(self._address)
        self._reused = False
        with ConnectionTimeout(self._pool.conn_timeout):
            self._send()

    def _release(self, sock):
        # type: (Any) -> None
        self._pool.idle.give(self._address, sock)

    def _receive(self):
        # type: () -> Any
        raise NotImplementedError

    def _first_answer(self):
        # type: () -> Any
        try:
            return self._receive()
        except wire.Unanswered:
            if not self._reused:
                raise
        except Timeout:
            # If the node has vanished, each of its other connections would take as long to show it.
            self._pool.idle.forget(self._address)
            raise
        self._send_afresh()
        return self._first_answer()

    def close(self):
        # type: () -> None
        sock, self._sock = self._sock, None
        if sock is not None:
            sock.close()


class Read(Exchange):
    """A GET or a HEAD, which changes nothing and so may be sent twice."""

    def _receive(self):
        # type: () -> wire.Response
        sock, self._sock = self._sock, None
        try:
            _await_answer(sock)
            return wire.Response(sock, self._arguments[4], self._release)
        except BaseException:
            sock.close()
            raise

    def getresponse(self):
        # type: () -> Any
        try:
            return self._first_answer()
        except wire.NotPlain:
            self._pool.reporter.count("bypassed")
            return bufferedhttp.http_connect(*self._arguments).getresponse()


class Continue(object):
    status = 100


class Arrived(object):
    """Passes for a socket that gives these bytes and ends."""

    def __init__(self, data):
        # type: (bytes) -> None
        self._data = data

    def recv(self, size):
        # type: (int) -> bytes
        data, self._data = self._data[:size], self._data[size:]
        return data

    def close(self):
        # type: () -> None
        pass


class Put(Exchange):
    """An object's PUT of known length. A server stores nothing until it has the body, which it asks for.

    So the head may be sent twice, and the body never is. An answer is first looked at without being taken.
    Any but the usual two is left on the socket for Swift's own reader, and that connection is not used again.
    """

    # Swift's own response to the head, if it was not the usual one.
    _first = None  # type: Any

    def _receive(self):
        # type: () -> Any
        self._unsent = int(self._arguments[6]["Content-Length"])
        try:
            try:
                data = _look(self._sock)
            except EnvironmentError as error:
                raise wire.Unanswered(error)  # noqa: B904 - Python 2 has no `from`
            if not data:
                raise wire.Unanswered("the storage server closed the connection")
            if data == CONTINUE:
                self._sock.recv(len(data))
                return Continue
            self._first = bufferedhttp.BufferedHTTPResponse(self._sock, method="PUT")
            self._first.expect_response()
            return self._first
        except BaseException:
            self.close()
            raise

    def getexpect(self):
        # type: () -> Any
        return self._first_answer()

    def send(self, data):
        # type: (bytes) -> None
        # Or eventlet would copy the rest of a large chunk after each partial write.
        self._sock.sendall(memoryview(data))
        self._unsent -= len(data)

    def _created(self, sock):
        # type: (Any) -> Any
        """The response, if it has arrived whole and is a 201. After any other, some body may be unread."""
        data, complete = _look(sock), []  # type: bytes, List[Any]
        try:
            response = wire.Response(Arrived(data), "PUT", complete.append)
        except (wire.NotPlain, wire.Unanswered):
            return None
        if not complete or response.status != 201:
            return None
        sock.recv(len(data))
        return response

    def getresponse(self):
        # type: () -> Any
        # Swift closes this once it has a quorum, and goes on waiting here for a slow replica.
        sock, self._sock = self._sock, None
        try:
            response = None if self._first or self._unsent else self._created(sock)
            if response:
                self._release(sock)
                sock = None
            else:
                response = bufferedhttp.BufferedHTTPResponse(sock, method="PUT")
                response.begin()
            return response
        finally:
            # Swift's response keeps the descriptor open until it has been read.
            if sock is not None:
                sock.close()

    def close(self):
        # type: () -> None
        if self._first is not None:
            self._first.close()
        Exchange.close(self)
