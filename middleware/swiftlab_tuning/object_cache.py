"""The object_cache filter: small objects are served from the worker's memory.

It stands in for the storage servers, inside the object controller. So Swift itself has authorised a
request before the cache sees it, and every filter, from large objects to encryption, works on a hit as
on a miss. Every route by which a proxy writes an object ends in the same controller.
"""

import functools
import hashlib
import sys

from swift.common.swob import Response
from swift.common.utils import Timestamp, close_if_possible
from swift.proxy.controllers.obj import BaseObjectController

from swiftlab_tuning import internals, patching
from swiftlab_tuning.options import read_options
from swiftlab_tuning.reporting import Reporter
from swiftlab_tuning.store import Stamps, Store

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterable, List

    from swiftlab_tuning.store import Entry

NAME = "object_cache"
ARGUMENTS = "self", "req", "node_iter", "partition", "policy"
# The second authorises a read before it asks for the response.
NEEDS = [patching.stock(Response, "__call__"), patching.stock(BaseObjectController, "GETorHEAD")]
READS, WRITES = ("GET", "HEAD", "OPTIONS"), ("PUT", "POST", "DELETE")
# Headers that can change a storage server's answer.
SPECIAL = "HTTP_RANGE", "HTTP_IF_", "HTTP_X_NEWEST", "HTTP_X_BACKEND_"
# The first is part of an entry. The others matter only beside a range or a condition.
HARMLESS = (
    "HTTP_X_BACKEND_STORAGE_POLICY_INDEX",
    "HTTP_X_BACKEND_ETAG_IS_AT",
    "HTTP_X_BACKEND_IGNORE_RANGE_IF_METADATA_PRESENT",
)
NOT_FOR_SECURITY = {"usedforsecurity": False} if sys.version_info >= (3, 9) else {}  # type: Dict[str, Any]
# Swift loads the pipeline once before it forks, so all of a proxy's workers inherit this one.
STAMPS = Stamps()


def _is_plain(environ):
    # type: (Dict[str, Any]) -> bool
    for key in environ:
        if key.startswith(SPECIAL) and key not in HARMLESS:
            return False
    return not environ.get("QUERY_STRING")


class Fill(object):
    """Passes a body on, and stores it if it arrives whole and sound."""

    def __init__(self, store, entry, body):
        # type: (Store, Entry, Iterable[bytes]) -> None
        self._store, self._entry, self._body = store, entry, body
        self._iterator = iter(body)
        self._chunks = []  # type: List[bytes]
        self._missing = int(entry.headers["Content-Length"])

    def __iter__(self):
        # type: () -> Fill
        return self

    def __next__(self):
        # type: () -> bytes
        chunk = next(self._iterator)
        self._chunks.append(chunk)
        self._missing -= len(chunk)
        # Not at StopIteration, which a reader that knows the length never reaches.
        if not self._missing:
            self.finish()
        return chunk

    next = __next__

    def finish(self):
        # type: () -> None
        entry, body = self._entry, b"".join(self._chunks)
        # A storage server notices a damaged replica only after it has sent it.
        if hashlib.md5(body, **NOT_FOR_SECURITY).hexdigest() == entry.headers.get("Etag", "").strip('"'):
            entry.body = body
            self._store.finish(entry)

    def close(self):
        # type: () -> None
        close_if_possible(self._body)


class Cache(object):
    def __init__(self, store, max_object_bytes, reporter):
        # type: (Store, int, Reporter) -> None
        self.store, self._max_object_bytes, self.reporter = store, max_object_bytes, reporter

    def answer(self, request, entry):
        # type: (Any, Entry) -> Any
        response = Response(request=request, body=entry.body if request.method == "GET" else None)
        response.headers.clear()
        # They are in Swift's own spelling already.
        dict.update(response.headers, entry.headers)
        return response

    def fill(self, entry, response):
        # type: (Entry, Any) -> None
        length = response.content_length
        if response.status_int != 200 or length is None or length > self._max_object_bytes:
            return
        # Only the storage servers' clocks say when it is gone.
        if "X-Delete-At" in response.headers or response.app_iter is None:
            return
        entry.headers = dict(response.headers.items())
        fill = Fill(self.store, entry, response.app_iter)
        # Erasure coding has already chosen what the response will send.
        if response.response_iter is response.app_iter:
            response.response_iter = fill
        # Assigning to app_iter would close the old one, and forget the length.
        response._app_iter = fill
        if not length:
            fill.finish()


def _path(controller):
    # type: (Any) -> str
    return "/".join((controller.account_name, controller.container_name, controller.object_name))


def _reading(cache, stock):
    # type: (Cache, Callable[..., Any]) -> Callable[..., Any]
    def read(self, req, node_iter, partition, policy):
        # type: (Any, Any, Any, int, Any) -> Any
        if not _is_plain(req.environ):
            cache.reporter.count("bypasses")
            return stock(self, req, node_iter, partition, policy)
        path = _path(self)
        entry = cache.store.get(path, policy.idx)
        if entry is not None:
            cache.reporter.count("hits")
            return cache.answer(req, entry)
        cache.reporter.count("misses")
        entry = cache.store.begin(path, policy.idx)
        response = stock(self, req, node_iter, partition, policy)
        if req.method == "GET":
            cache.fill(entry, response)
        return response

    return read


def _writing(cache, stock):
    # type: (Cache, Callable[..., Any]) -> Callable[..., Any]
    @functools.wraps(stock)
    def write(self, req):
        # type: (Any, Any) -> Any
        timestamp = 0.0
        try:
            response = stock(self, req)
            if response.is_success and "X-Timestamp" in req.headers:
                timestamp = float(Timestamp(req.headers["X-Timestamp"]).normal)
            return response
        finally:
            # Afterwards, so that it also spoils a fill that began during the write. Whatever the
            # outcome, since a write that failed may still have reached a replica.
            cache.store.written(_path(self), timestamp)

    return write


def with_cache(cache, controller):
    # type: (Cache, Any) -> type
    internals.require_arguments(NAME, getattr(controller, "_get_or_head_response", None), *ARGUMENTS)
    for name in dir(controller):
        if name not in READS + WRITES and getattr(getattr(controller, name), "publicly_accessible", False):
            raise internals.unknown(NAME, "its %s might change an object unseen" % name)
    methods = {name: _writing(cache, getattr(controller, name)) for name in WRITES}
    methods["_get_or_head_response"] = _reading(cache, controller._get_or_head_response)
    return type(controller.__name__, (controller,), methods)


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    options = read_options(NAME, section, max_bytes=64 << 20, max_object_bytes=64 << 10, max_age=10)
    counters = "hits", "misses", "bypasses"
    reporter = Reporter(NAME, dict(global_conf, **section), options["report_interval"], *counters)
    reporter.trades("a write through another proxy can go unseen for %g s" % options["max_age"])

    def install(app):
        # type: (Any) -> Any
        store = Store(STAMPS, int(options["max_bytes"]), options["max_age"])
        cache = Cache(store, int(options["max_object_bytes"]), reporter)
        controllers = internals.find_proxy(NAME, app).obj_controller_router.policy_to_controller_cls
        cached = {stock: with_cache(cache, stock) for stock in set(controllers.values())}
        controllers.update([(policy, cached[stock]) for policy, stock in controllers.items()])
        return app

    return install
