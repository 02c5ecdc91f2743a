"""The shortcuts that pay only on PyPy 2.7."""

import hashlib
import re

import eventlet.hubs.hub
from six.moves.urllib import parse
from swift.common import memcached, utils
from swift.common.middleware import proxy_logging
from swift.common.ring import Ring

from swiftlab_tuning.clock import now
from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any, Dict, List

STOCK_QUOTE = parse.quote
NEEDS = [stock(Ring, "_get_part_nodes")]
_unsafe = {}  # type: Dict[str, Any]


def quote(text, safe="/"):
    # type: (Any, str) -> Any
    """Most text needs no quoting, which urllib is slow to find out. An access line has 21 fields."""
    if safe not in _unsafe:
        _unsafe[safe] = re.compile(r"[^A-Za-z0-9_.\-%s]" % re.escape(safe))
    return text if type(text) is str and not _unsafe[safe].search(text) else STOCK_QUOTE(text, safe)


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
    # The same clock, without ctypes. The hub reads it for every timer, and each worker's is made after this.
    eventlet.hubs.hub.monotonic = now
    # In a proxy these hash only names. hashlib goes through cffi, and leaves a finaliser for each.
    if utils.md5 is hashlib.md5:
        utils.md5 = memcached.md5 = __import__("_md5").new
    parse.quote = utils._quote = proxy_logging.quote = quote
    Ring._get_part_nodes = part_nodes
