"""The shortcuts that pay only on PyPy."""

import re
import sys

import eventlet.hubs.hub
from swift.common import memcached, utils
from swift.common.middleware import proxy_logging
from swift.common.ring import Ring

from swiftlab_tuning.clock import now
from swiftlab_tuning.patching import PY2, stock

MYPY = False
if MYPY:
    from typing import Any, Dict, List

NEEDS = [stock(Ring, "_get_part_nodes")]
OWN_MD5 = getattr(__import__("_md5"), "new" if PY2 else "md5")
_unsafe = {}  # type: Dict[str, Any]
# Only Python 2's Swifts are sure to have six.
parse = stock(sys.modules.get("six"), "moves", "urllib", "parse")
STOCK_QUOTE = stock(parse, "quote")


def quote(text, safe="/"):
    # type: (Any, str) -> Any
    """Most text needs no quoting, which Python 2's urllib is slow to find out."""
    if safe not in _unsafe:
        _unsafe[safe] = re.compile(r"[^A-Za-z0-9_.\-%s]" % re.escape(safe))
    return text if type(text) is str and not _unsafe[safe].search(text) else STOCK_QUOTE(text, safe)


def md5(string=b"", usedforsecurity=True):
    # type: (bytes, bool) -> Any
    """PyPy's own. hashlib goes through cffi, and leaves a finaliser for each name that it hashes."""
    return OWN_MD5(string)


def part_nodes(ring, part):
    # type: (Any, int) -> List[Dict[str, Any]]
    """Swift's dict(node, index=...) hashes every key again, where a copy does not."""
    ids, nodes = [], []  # type: List[int], List[Dict[str, Any]]
    for replica in ring._replica2part2dev_id:
        if part < len(replica) and replica[part] not in ids:
            nodes.append(ring.devs[replica[part]].copy())
            nodes[-1]["index"] = len(ids)
            ids.append(replica[part])
    return nodes


def install():
    # type: () -> None
    # Only where a proxy hashes names. For a body, OpenSSL is faster.
    utils.md5 = memcached.md5 = md5
    Ring._get_part_nodes = part_nodes
    if PY2:
        # The same clock, without ctypes. A hub reads it for each timer, and a worker's is made later.
        eventlet.hubs.hub.monotonic = now
        parse.quote = utils._quote = proxy_logging.quote = quote
