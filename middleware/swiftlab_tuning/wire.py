"""The plainest part of HTTP/1.1: the head of a request, and a response of known length.

All else is left to Swift's own client, so nothing here has to guess where a message ends. It is not
httplib since parsing headers with that costs more than opening a connection.
"""

import re
import sys

from swift.common import utils

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Mapping, Optional, Tuple

PY2 = sys.version_info < (3,)
# Enough for a small object, and no more: Python allocates it all for each try.
RECEIVE_BYTES = 8192
# For a body. What a server announces must not decide how much is allocated.
MAX_RECEIVE_BYTES = 1 << 20
MAX_HEAD_BYTES = 1 << 18
PLAIN_HEADERS = re.compile(r"(?:[A-Za-z0-9-]+: [ -~]*\r\n)*\Z")
# HTTP clients disagree about a head with a stray control character, or a space in a name, and so about
# where its body ends. Names may hold bytes beyond ASCII, as those of Swift's metadata do.
PLAIN_RESPONSE_HEAD = re.compile(
    r"HTTP/1\.1 [2-5][0-9][0-9](?: [ -~]*)?(?:\r\n[!-9;-~\x80-\xff]+:[\t -~\x80-\xff]*)*\Z"
)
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


def _is_plain_framing(method, name, value):
    # type: (str, str, Any) -> bool
    if name == "content-length":
        return (value == "0") != (method == "PUT") and _is_count(str(value))
    return method == "PUT" and name == "expect"


def plain_request(method, device, partition, path, headers):
    # type: (str, Any, Any, Any, Mapping[str, Any]) -> Optional[bytes]
    """None if the request is not plain."""
    lines = ["Accept-Encoding: identity\r\n"]
    for name, value in headers.items():
        lower = name.lower()
        if lower in FRAMING and not _is_plain_framing(method, lower, value):
            return None
        if lower != "connection":
            lines.append(name + ": " + str(value) + "\r\n")
    head = "".join(lines)
    if head.count("\n") != len(lines) or not PLAIN_HEADERS.match(head):
        return None
    target = utils.quote("/" + native(device) + "/" + str(partition) + native(path))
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
        if data.count(b"\n") != data.count(b"\r\n"):
            # With such line ends, the head may be over already.
            raise NotPlain()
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
        if not PLAIN_RESPONSE_HEAD.match(head):
            raise NotPlain()
        lines = head.split("\r\n")
        status, _, self.reason = lines[0].partition(" ")[2].partition(" ")
        self.status = int(status)

        pairs = [line.split(":", 1) for line in lines[1:]]
        # Each Swift expects what its Python's httplib gives.
        self._headers = [(name.lower() if PY2 else name, value.strip(" \t")) for name, value in pairs]
        self._values = {name.lower(): value for name, value in self._headers}
        if len(self._values) < len(pairs):
            raise NotPlain()

        bodiless = method == "HEAD" or self.status in (204, 304)
        length = "0" if bodiless else self._values.get("content-length", "")
        if "transfer-encoding" in self._values or not _is_count(length):
            raise NotPlain()
        if self.status == 204 and method != "HEAD" and self._values.get("content-length", "0") != "0":
            # It announces a body that it must not have, and may yet send it.
            raise NotPlain()
        self._unreceived = int(length) - len(self._buffer)
        if self._unreceived < 0:
            raise NotPlain()
        self.sock, self._release = sock, release
        self._release_if_complete()

    @property
    def fp(self):
        # type: () -> Any
        return self.sock

    def _release_if_complete(self):
        # type: () -> None
        if not self._unreceived:
            sock, self.sock = self.sock, None
            if "close" in self._values.get("connection", "").lower():
                sock.close()
            else:
                self._release(sock)

    def _fill(self, size):
        # type: (int) -> None
        """Buffers `size` bytes, or all that there will be."""
        missing = min(size - len(self._buffer), self._unreceived)
        if missing <= 0 or self.sock is None:
            return
        # Joining a single chunk copies nothing.
        chunks = [self._buffer] if self._buffer else []
        try:
            while missing:
                chunk = self.sock.recv(min(missing, MAX_RECEIVE_BYTES))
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
        return self.read(self._buffer.find(b"\n", 0, size) + 1 or size)

    def getheader(self, name, default=None):
        # type: (str, Any) -> Any
        return self._values.get(name.lower(), default)

    def getheaders(self):
        # type: () -> List[Tuple[str, str]]
        return self._headers[:]

    def close(self):
        # type: () -> None
        sock, self.sock, self._buffer = self.sock, None, b""
        if sock is not None:
            sock.close()

    nuke_from_orbit = close


def _is_count(text):
    # type: (str) -> bool
    return 0 < len(text) < 19 and not text.strip("0123456789")
