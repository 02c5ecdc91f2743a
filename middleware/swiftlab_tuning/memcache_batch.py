"""The memcache_batch filter: look-ups that wait at the same moment share one trip to memcached.

A look-up joins only a batch that has not been sent, so its answer is as fresh as if it had gone alone.
Nothing is kept from one request for another.
"""

from bisect import bisect

import eventlet
from eventlet.event import Event
from greenlet import getcurrent
from swift.common.memcached import MemcacheRing, md5hash
from swift.common.middleware.memcache import MemcacheMiddleware

from swiftlab_tuning import internals
from swiftlab_tuning.copying import clone
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import PY2, stock
from swiftlab_tuning.reporting import Reporter

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Tuple

NAME = "memcache_batch"
# A whole batch has to arrive within one io_timeout.
MAX_KEYS = 128
STOCK_GET = vars(MemcacheRing)["get"]
STOCK_CALL = vars(MemcacheMiddleware)["__call__"]
NEEDS = [stock(MemcacheRing, "_get_conns")]
# Python 2 sees only their decorator.
NEEDS += [] if PY2 else [STOCK_GET, stock(MemcacheRing, "get_multi")]


def _route(ring, key):
    # type: (Any, str) -> Tuple[str, ...]
    """The servers that Swift would try for this key, in order. A batch goes where one of its keys would."""
    servers = []  # type: List[str]
    if len(ring._client_cache) > 1:
        position = bisect(ring._sorted, md5hash(key))
        while len(servers) < ring._tries:
            position = (position + 1) % len(ring._sorted)
            if ring._ring[ring._sorted[position]] not in servers:
                servers.append(ring._ring[ring._sorted[position]])
    return tuple(servers)


class Batch(object):
    def __init__(self):
        # type: () -> None
        # How many have yet to collect each key's value.
        self.askers = {}  # type: Dict[str, int]
        self.values = {}  # type: Dict[str, Any]
        self.done = Event()

    def collect(self, key):
        # type: (str) -> Any
        """Callers change what they are given, so only the last gets the original."""
        self.askers[key] -= 1
        return clone(self.values[key]) if self.askers[key] else self.values[key]


class Ahead(object):
    """What one read of an object is going to look up. It goes along with its first look-up."""

    def __init__(self, ring, account, container):
        # type: (Any, str, str) -> None
        self.ring = ring
        self.wanted = "account/" + account, "container/" + account + "/" + container  # type: Tuple[str, ...]
        self.fetched = {}  # type: Dict[str, Batch]


class Batcher(object):
    def __init__(self, reporter):
        # type: (Reporter) -> None
        self._reporter = reporter
        self._open = {}  # type: Dict[Tuple[Any, Tuple[str, ...]], Batch]

    def _lead(self, ring, route, batch):
        # type: (Any, Tuple[str, ...], Batch) -> None
        try:
            try:
                # Every request that is ready to run gets its turn, and may join.
                eventlet.sleep(0)
            finally:
                if self._open.get((ring, route)) is batch:
                    del self._open[ring, route]
            keys = list(batch.askers)
            self._reporter.count("trips")
            values = ring.get_multi(keys, keys[0]) or ()
            batch.values = {keys[index]: value for index, value in enumerate(values)}
        finally:
            batch.done.send()

    def _fetch(self, ring, route, keys):
        # type: (Any, Tuple[str, ...], List[str]) -> Batch
        batch = self._open.get((ring, route))
        leads = batch is None or len(batch.askers) + len(keys) > MAX_KEYS
        if batch is None or leads:
            batch = self._open[ring, route] = Batch()
        for key in keys:
            batch.askers[key] = batch.askers.get(key, 0) + 1
        if leads:
            self._lead(ring, route, batch)
        else:
            batch.done.wait()
        return batch

    def get(self, ring, key, ahead=None):
        # type: (Any, str, Optional[Ahead]) -> Any
        self._reporter.count("lookups")
        keys = [key]
        if ahead is not None and ahead.ring is ring:
            if key in ahead.fetched:
                return ahead.fetched.pop(key).collect(key)
            keys += [other for other in ahead.wanted if other != key]
            ahead.wanted = ()
        route = _route(ring, key)
        if route:
            keys = [other for other in keys if _route(ring, other) == route]
        batch = self._fetch(ring, route, keys)
        if not batch.values:
            # The trip failed, or its leader was stopped. One bad connection must not fail every token.
            return STOCK_GET(ring, key)
        if ahead is not None:
            for other in keys[1:]:
                ahead.fetched[other] = batch
        return batch.collect(key)


def _looking_ahead(self, env, start_response):
    # type: (Any, Dict[str, Any], Any) -> Any
    parts = env.get("PATH_INFO", "").split("/", 4)
    # A write could change the info between the look-up and its use.
    if len(parts) < 5 or env["REQUEST_METHOD"] not in ("GET", "HEAD"):
        return STOCK_CALL(self, env, start_response)
    request = getcurrent()
    request.swiftlab_ahead = Ahead(self.memcache, parts[2], parts[3])
    try:
        return STOCK_CALL(self, env, start_response)
    finally:
        request.swiftlab_ahead = None


def is_installed():
    # type: () -> bool
    return vars(MemcacheRing)["get"] is not STOCK_GET


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    options = read_options(NAME, section)
    counters = "lookups", "trips"
    batcher = Batcher(Reporter(NAME, dict(global_conf, **section), options["report_interval"], *counters))

    def get(ring, key, *wishes, **named):
        # type: (Any, str, *Any, **Any) -> Any
        if any(wishes) or any(named.values()):
            return STOCK_GET(ring, key, *wishes, **named)
        return batcher.get(ring, key, getattr(getcurrent(), "swiftlab_ahead", None))

    def install(app):
        # type: (Any) -> Any
        MemcacheRing.get = get
        MemcacheMiddleware.__call__ = _looking_ahead
        return app

    return install
