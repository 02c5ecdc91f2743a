"""Decides whether this Swift is one whose internals the filters know, and finds the proxy in a pipeline."""

import swift
from swift.proxy.server import Application

MYPY = False
if MYPY:
    from typing import Any

# Add a release only once tests/live/test_tuning.py passes on it.
KNOWN_RELEASES = ("2.15.2", "2.38.3")


class Refusal(ValueError):
    """Stops the proxy at start-up, as Swift's own filters do."""


def require_known_swift(name):
    # type: (str) -> None
    if swift.__version__ not in KNOWN_RELEASES:
        raise Refusal(
            "[filter:%s] hooks into the internals of Swift %s, and this is Swift %s. "
            "Take it out of the pipeline." % (name, " or ".join(KNOWN_RELEASES), swift.__version__)
        )


def require_arguments(name, function, *expected):
    # type: (str, Any, *str) -> None
    """Catches a patched Swift that keeps its release's number."""
    code = getattr(function, "__code__", None)
    if code is None or code.co_varnames[: code.co_argcount] != expected:
        raise Refusal(
            "[filter:%s] does not know this Swift: its %s does not take (%s). Take it out of the pipeline."
            % (name, getattr(function, "__name__", function), ", ".join(expected))
        )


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
