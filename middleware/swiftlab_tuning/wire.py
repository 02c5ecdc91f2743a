"""The plainest part of HTTP/1.1: a request with no body, and a response of known length.

All else is left to Swift's own client, so nothing here has to guess where a message ends. It is not
httplib since parsing headers with that costs more than opening a connection.
"""

import re
import sys

from swift.common.utils import quote

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Mapping, Optional, Tuple

PY2 = sys.version_info < (3,)
# Enough for a small object, and no more: Python allocates it all for each try.
RECEIVE_BYTES = 8192
MAX_HEAD_BYTES = 1 << 18
PLAIN_HEADERS = re.compile(r"(?:[A-Za-z0-9-]+: [ -~]*\r\n)*\Z")
# Swift passes a client's headers on, and never a GET's body. A storage server that was promised one
# would take it from the next request on the connection, which is another client's.
FRAMING = frozenset(("content-length", "transfer-encoding", "expect", "upgrade"))


class NotPlain(Exception):
    """The response is not one that this module reads."""


class Unanswered(Exception):
    """The connection ended before the response began."""


def native(text):
    # type: (Any) -> str
    return str(text.encode("utf-8") if PY2 and not isinstance(text, str) else text)


def plain_request(method, device, partition, path, headers):
    # type: (str, Any, Any, Any, Mapping[str, Any]) -> Optional[bytes]
    """None if the request is not plain."""
    lines = ["Accept-Encoding: identity\r\n"]
    for name, value in headers.items():
        lower = name.lower()
        if lower in FRAMING and (lower != "content-length" or value != "0"):
            return None
        if lower != "connection":
            lines.append(name + ": " + str(value) + "\r\n")
    head = "".join(lines)
    if head.count("\n") != len(lines) or not PLAIN_HEADERS.match(head):
        return None
    target = quote("/" + native(device) + "/" + str(partition) + native(path))
    request = method + " " + target + " HTTP/1.1\r\n" + head + "\r\n"  # type: Any
    return bytes(request if PY2 else request.encode("ascii"))


def _receive_head(sock):
    # type: (Any) -> Tuple[str, bytes]
    """With as much of the body as came with it."""
    try:
        data = sock.recv(RECEIVE_BYTES)
    except EnvironmentError as error:
        raise Unanswered(error)  # noqa: B904 - Python 2 has no `from`
    if not data:
        raise Unanswered("the storage server closed the connection")
    while b"\r\n\r\n" not in data:
        more = sock.recv(RECEIVE_BYTES)
        if not more or len(data) > MAX_HEAD_BYTES:
            raise NotPlain()
        data += more
    head, _, body = data.partition(b"\r\n\r\n")
    return head if PY2 else head.decode("latin-1"), body


class Response(object):
    """As much of Swift's BufferedHTTPResponse as the proxy uses.

    It calls `release` with the socket once the last byte has left it, and holds no reference after that.
    So a late close, by a request that timed out or lost its client, cannot touch the next one's connection.
    """

    def __init__(self, sock, method, release):
        # type: (Any, str, Callable[[Any], None]) -> None
        head, self._buffer = _receive_head(sock)
        lines = head.split("\r\n")
        version, _, rest = lines[0].partition(" ")
        status, _, self.reason = rest.partition(" ")
        if version != "HTTP/1.1" or head.count("\n") >= len(lines) or not _is_count(status):
            raise NotPlain()
        self.status = int(status)

        self._headers = []  # type: List[Tuple[str, str]]
        self._values = {}  # type: Dict[str, str]
        for line in lines[1:]:
            name, colon, value = line.partition(":")
            lower, value = name.lower(), value.strip(" \t")
            if not colon or line[0] in " \t" or lower in self._values:
                raise NotPlain()
            self._values[lower] = value
            # Each Swift expects what its Python's httplib gives.
            self._headers.append((lower if PY2 else name, value))

        bodiless = method == "HEAD" or self.status in (204, 304)
        length = "0" if bodiless else self._values.get("content-length", "")
        if self.status < 200 or "transfer-encoding" in self._values or not _is_count(length):
            raise NotPlain()
        self._unreceived = int(length) - len(self._buffer)
        if self._unreceived < 0:
            raise NotPlain()
        self._sock, self._release = sock, release
        self._release_if_complete()

    def _release_if_complete(self):
        # type: () -> None
        if not self._unreceived:
            sock, self._sock = self._sock, None
            if "close" in self._values.get("connection", "").lower():
                sock.close()
            else:
                self._release(sock)

    def _fill(self, size):
        # type: (int) -> None
        """Buffers `size` bytes, or all that there will be."""
        missing = min(size - len(self._buffer), self._unreceived)
        if missing <= 0 or self._sock is None:
            return
        chunks = [self._buffer]
        try:
            while missing:
                chunk = self._sock.recv(missing)
                if not chunk:
                    self.close()
                    break
                chunks.append(chunk)
                missing -= len(chunk)
                self._unreceived -= len(chunk)
        except BaseException:
            # Swift's time-outs are no Exception.
            self.close()
            raise
        self._buffer = b"".join(chunks)
        self._release_if_complete()

    def read(self, amt=None):
        # type: (Optional[int]) -> bytes
        """Like httplib's: a body that is cut short reads as short, unless it is read whole."""
        size = len(self._buffer) + self._unreceived if amt is None else amt
        self._fill(size)
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        if amt is None and self._unreceived:
            raise IOError("The response ended %d bytes early" % self._unreceived)
        return data

    def readline(self, size=1024):
        # type: (int) -> bytes
        self._fill(size)
        return self.read(self._buffer.find(b"\n") + 1 or size)

    def getheader(self, name, default=None):
        # type: (str, Any) -> Any
        return self._values.get(name.lower(), default)

    def getheaders(self):
        # type: () -> List[Tuple[str, str]]
        return self._headers[:]

    def close(self):
        # type: () -> None
        sock, self._sock, self._buffer = self._sock, None, b""
        if sock is not None:
            sock.close()

    nuke_from_orbit = close


def _is_count(text):
    # type: (str) -> bool
    return bool(text) and not text.strip("0123456789")
