"""The streaming filter: a fast transfer moves in large chunks, and a slow one in Swift's usual ones.

A larger object_chunk_size or client_chunk_size saves as much, but then every client must move that many
bytes within client_timeout. Here a chunk grows only by what the kernel can hand over without waiting.
"""

import fcntl
import socket
import struct
import termios

from greenlet import getcurrent
from swift.proxy.controllers import base, obj

from swiftlab_tuning import internals
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterator, Tuple

NAME = "streaming"
STOCK_PARTS = stock(base, "http_response_to_document_iters")
STOCK_STORE = stock(obj, "ReplicatedObjectController", "_store_object")
NEEDS = [STOCK_PARTS]
ARGUMENTS = "self", "req", "data_source", "nodes", "partition", "outgoing_headers"
# Swift's usual chunk. An object that has few of them gains nothing.
SMALL_BYTES = 2 * 65536


def _arrived(sock):
    # type: (Any) -> int
    return int(struct.unpack("i", fcntl.ioctl(sock.fileno(), termios.FIONREAD, b"\0" * 4))[0])


class Download(object):
    """A storage server's body, for Swift's loop over its chunks."""

    def __init__(self, body, client, max_bytes):
        # type: (Any, Any, int) -> None
        self._body, self._client, self._max_bytes = body, client, max_bytes

    def read(self, size):
        # type: (int) -> Any
        # Either kind of response drops this once it has its last byte.
        source = self._body.fp
        if source is not None:
            # Linux wakes a writer once a third of its buffer is free, so this waits no longer than any write.
            room = self._client.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 4
            size = max(size, min(self._max_bytes, room, _arrived(source)))
        return self._body.read(size)


class Upload(object):
    """A client's body, for Swift's loop over its chunks."""

    def __init__(self, body, client, max_bytes):
        # type: (Any, Any, int) -> None
        self._body, self._client, self._max_bytes = body, client, max_bytes

    def read(self, size):
        # type: (int) -> Any
        return self._body.read(max(size, min(self._max_bytes, _arrived(self._client))))


def parts(response, *arguments, **options):
    # type: (Any, *Any, **Any) -> Any
    found, transfer = (
        STOCK_PARTS(response, *arguments, **options),
        getattr(getcurrent(), "swiftlab_client", None),
    )
    if transfer is None or int(response.getheader("Content-Length") or 0) <= SMALL_BYTES:
        return found
    # The parts of a response with several ranges have readers of their own.
    return (own[:4] + (Download(response, *transfer),) if own[4] is response else own for own in found)  # noqa: RUF005


def store_object(self, req, *arguments):
    # type: (Any, Any, *Any) -> Any
    transfer, body = getattr(getcurrent(), "swiftlab_client", None), req.environ["wsgi.input"]
    # A subrequest, such as a copy's, has a body that does not come from the client.
    if transfer is None or req.environ.get("swift.source") or 0 < (req.content_length or 0) <= SMALL_BYTES:
        return STOCK_STORE(self, req, *arguments)
    req.environ["wsgi.input"] = Upload(body, *transfer)
    try:
        return STOCK_STORE(self, req, *arguments)
    finally:
        req.environ["wsgi.input"] = body


class Streaming(object):
    """Notes the client's socket on its greenlet, where the subrequests for a large object find it too."""

    def __init__(self, app, max_bytes):
        # type: (Any, int) -> None
        self.app, self._max_bytes = app, max_bytes

    def __call__(self, env, start_response):
        # type: (Dict[str, Any], Any) -> Any
        if "eventlet.input" in env:
            getcurrent().swiftlab_client = env["eventlet.input"].get_socket(), self._max_bytes
        return self.app(env, start_response)


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    internals.require_arguments(NAME, STOCK_STORE, *ARGUMENTS)
    options = read_options(NAME, section, max_chunk_bytes=1 << 20)

    def install(app):
        # type: (Any) -> Any
        base.http_response_to_document_iters = parts
        obj.ReplicatedObjectController._store_object = store_object
        return Streaming(app, int(options["max_chunk_bytes"]))

    return install
