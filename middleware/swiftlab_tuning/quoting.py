"""Quoting for URLs that first looks whether the text needs any. Most text does not."""

import re

from swift.common import swob, utils

from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any, Callable

STOCK_QUOTE, STOCK_WSGI_QUOTE = stock(utils, "quote"), stock(swob, "wsgi_quote")


def needs_none(safe):
    # type: (str) -> Callable[[str], Any]
    """A test of whether quoting, with these further characters safe, would leave a text as it is."""
    return re.compile(r"[A-Za-z0-9_.\-%s]*\Z" % re.escape(safe)).match


_is_plain = needs_none("/")


def quote(value, safe="/"):
    # type: (Any, str) -> Any
    return value if type(value) is str and safe == "/" and _is_plain(value) else STOCK_QUOTE(value, safe)


def wsgi_quote(wsgi_str, safe="/"):
    # type: (Any, str) -> Any
    """A request's path is quoted about ten times, each of which walks over it in Python."""
    if type(wsgi_str) is str and safe == "/" and _is_plain(wsgi_str):
        return wsgi_str
    return STOCK_WSGI_QUOTE(wsgi_str, safe)
