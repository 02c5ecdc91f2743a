"""Decides whether the filters know this Swift's internals, and finds the proxy in a pipeline.

A release's number decides nothing. Each filter names the functions that it replaces or relies on, and
known.txt lists every version of their code that the filter has been checked against.
"""

import hashlib
import inspect
import pkgutil
import re

import swift
from eventlet.green import httplib
from swift.common.bufferedhttp import BufferedHTTPConnection
from swift.proxy.server import Application

MYPY = False
if MYPY:
    from typing import Any

KNOWN = frozenset(
    re.findall(r"(?m)^[0-9a-f]{12} \w+", (pkgutil.get_data(__name__, "known.txt") or b"").decode())
)
# A docstring, a line of comment, or an empty line.
PROSE = re.compile(r'(?ms)^ *(?:""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*|) *\n')


class Refusal(ValueError):
    """Stops the proxy at start-up, as Swift's own filters do."""


def unknown(name, why):
    # type: (str, str) -> Refusal
    return Refusal(
        "[filter:%s] does not know this Swift (%s): %s. Take it out of the pipeline."
        % (name, swift.__version__, why)
    )


def fingerprint(function):
    # type: (Any) -> str
    """A function's line in known.txt. It is the same on every interpreter."""
    code = PROSE.sub("", inspect.getsource(function))  # type: Any
    digest = hashlib.sha256(code if isinstance(code, bytes) else code.encode("utf-8")).hexdigest()
    return "%s %s" % (digest[:12], function.__name__)


def require_known(name, *functions):
    # type: (str, *Any) -> None
    """Refuses a Swift in which one of these has changed, since the filter would hide that change."""
    if not issubclass(BufferedHTTPConnection, httplib.HTTPConnection):
        raise unknown(name, "it does not run on eventlet")
    try:
        lines = [(fingerprint(own), own.__module__) for own in functions]
    except (EnvironmentError, TypeError):
        raise unknown(name, "a function that it needs is missing, or has no source")  # noqa: B904 - Python 2
    strange = sorted({"%s (in %s)" % own for own in lines if own[0] not in KNOWN})
    if strange:
        raise unknown(name, "known.txt lacks the code of " + ", ".join(strange))


def require_arguments(name, function, *expected):
    # type: (str, Any, *str) -> None
    """For a function that a filter only wraps, whose code may therefore change."""
    code = getattr(function, "__code__", None)
    if code is None or code.co_varnames[: code.co_argcount] != expected:
        found = getattr(function, "__name__", function)
        raise unknown(name, "its %s does not take (%s)" % (found, ", ".join(expected)))


def find_proxy(name, app):
    # type: (str, Any) -> Any
    while not isinstance(app, Application):
        if not hasattr(app, "app"):
            raise Refusal(
                "[filter:%s] cannot find the proxy behind %s. "
                "Put it last in a proxy's pipeline, just before proxy-server." % (name, type(app).__name__)
            )
        app = app.app
    return app
