"""Spares CPython 3 the parsing of one timestamp five times over in a request."""

import functools

from swift.common.utils import Timestamp

from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any

STOCK_INIT = stock(Timestamp, "__init__")
NEEDS = [STOCK_INIT]
if hasattr(Timestamp, "_parse"):
    NEEDS += [stock(Timestamp.__base__, "__init__"), stock(Timestamp, "_parse"), stock(Timestamp, "_create")]


# Too few to last from one read of an object to the next, so that popular objects gain no more than others.
@functools.lru_cache(maxsize=8)
def _parsed(value):
    # type: (Any) -> Any
    timestamp = object.__new__(Timestamp)
    STOCK_INIT(timestamp, value)
    return vars(timestamp)


def init(self, timestamp, *arguments, **named):
    # type: (Any, Any, *Any, **Any) -> None
    # Any other number is the present moment, which does not come again.
    recurs = type(timestamp) is str or (type(timestamp) in (int, float) and not timestamp)
    if recurs and type(self) is Timestamp and not arguments and not named:
        self.__dict__ = _parsed(timestamp).copy()
    else:
        STOCK_INIT(self, timestamp, *arguments, **named)


def install():
    # type: () -> None
    Timestamp.__init__ = init
