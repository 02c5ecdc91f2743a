"""Quicker methods for Swift's two maps of headers, on Python 3.

Swift spells a header's name anew, by way of bytes, whenever it touches the header. These remember it.
"""

from collections.abc import ItemsView

from swift.common import request_helpers, swob
from swift.common.header_key_dict import HeaderKeyDict
from swift.common.swob import HeaderEnvironProxy

from swiftlab_tuning.patching import ByName, everywhere, stock

MYPY = False
if MYPY:
    from typing import Any, Iterator, List, Tuple

    View = ItemsView[str, Any]
else:
    View = ItemsView

STOCK_SET_IN_DICT, STOCK_UPDATE = stock(HeaderKeyDict, "__setitem__"), stock(HeaderKeyDict, "update")
STOCK_SET_IN_ENVIRON, STOCK_KEYS = stock(HeaderEnvironProxy, "__setitem__"), stock(HeaderEnvironProxy, "keys")
STOCK_USES_REPLICATION = stock(request_helpers, "is_use_replication_network")
NEEDS = [STOCK_SET_IN_DICT, STOCK_UPDATE, STOCK_SET_IN_ENVIRON, STOCK_KEYS]
NEEDS += [stock(HeaderKeyDict, "_title"), stock(swob, "header_to_environ_key")]
NEEDS += [stock(HeaderEnvironProxy, name) for name in ("__getitem__", "__contains__", "__iter__")]
# Swift only inherits the last two. A release with its own would be unknown.
NEEDS += filter(None, [STOCK_USES_REPLICATION] + [vars(HeaderEnvironProxy).get(n) for n in ("get", "items")])

TITLES = ByName(stock(HeaderKeyDict, "_title"))
KEYS = ByName(stock(swob, "header_to_environ_key"))
# For each key of a WSGI environment, its header's name, or None if it is no header.
NAMES = ByName(lambda key: STOCK_KEYS(HeaderEnvironProxy([key]))[0] if key.startswith("HTTP_") else None)
_store = dict.__setitem__


def set_in_dict(self, key, value):
    # type: (Any, str, Any) -> None
    if type(value) is str:
        _store(self, self._title(key), value)
    else:
        STOCK_SET_IN_DICT(self, key, value)


def update(self, other):
    # type: (Any, Any) -> None
    # A subclass, such as s3api's, may spell names in its own way.
    if type(self) is not HeaderKeyDict:
        STOCK_UPDATE(self, other)
        return
    if type(other) in (dict, HeaderEnvironProxy):
        other = other.items()
    elif hasattr(other, "keys"):
        other = [(key, other[key]) for key in other.keys()]  # noqa: SIM118 - it need not be a dict
    for key, value in other:
        if type(value) is str:
            _store(self, TITLES[key], value)
        else:
            STOCK_SET_IN_DICT(self, key, value)


def set_in_environ(self, key, value):
    # type: (Any, str, Any) -> None
    if type(value) is str:
        self.environ[KEYS[key]] = value
    else:
        STOCK_SET_IN_ENVIRON(self, key, value)


def keys(self):
    # type: (Any) -> List[str]
    environ = self.environ
    names = [name for name in map(NAMES.__getitem__, environ) if name is not None]
    if "CONTENT_LENGTH" in environ:
        names.append("Content-Length")
    if "CONTENT_TYPE" in environ:
        names.append("Content-Type")
    return names


class Items(View):
    __slots__ = ()

    def __iter__(self):
        # type: (Any) -> Iterator[Tuple[str, Any]]
        environ = self._mapping.environ
        for name in keys(self._mapping):
            yield name, environ[KEYS[name]]


def uses_replication(headers=None):
    # type: (Any) -> Any
    """Swift lists all of a request's headers to find this one, for each node that it tries."""
    if (
        type(headers) is HeaderEnvironProxy
        and "HTTP_X_BACKEND_USE_REPLICATION_NETWORK" not in headers.environ
    ):
        return False
    return STOCK_USES_REPLICATION(headers)


def install():
    # type: () -> None
    HeaderKeyDict._title = staticmethod(TITLES.__getitem__)
    HeaderKeyDict.__setitem__, HeaderKeyDict.update = set_in_dict, update
    HeaderEnvironProxy.__getitem__ = lambda self, key: self.environ[KEYS[key]]
    HeaderEnvironProxy.__contains__ = lambda self, key: KEYS[key] in self.environ
    HeaderEnvironProxy.get = lambda self, key, default=None: self.environ.get(KEYS[key], default)
    HeaderEnvironProxy.__setitem__, HeaderEnvironProxy.keys = set_in_environ, keys
    HeaderEnvironProxy.__iter__ = lambda self: iter(keys(self))
    HeaderEnvironProxy.items = lambda self: Items(self)
    if STOCK_USES_REPLICATION:
        everywhere(STOCK_USES_REPLICATION, uses_replication)
