"""Proxy middleware that leaks a known amount for each request, to check the soak's verdict."""

import os

MYPY = False
if MYPY:
    from typing import Any, Callable

    App = Callable[[Any, Any], Any]


class Leak(object):
    def __init__(self, app, size, descriptors):
        # type: (App, int, int) -> None
        self.app = app
        self.size = size
        self.descriptors = descriptors
        self.kept = []  # type: list[bytes]

    def __call__(self, environ, start_response):
        # type: (Any, Any) -> Any
        self.kept.append(b"x" * self.size)
        for _ in range(self.descriptors):
            os.open(os.devnull, os.O_RDONLY)
        return self.app(environ, start_response)


def filter_factory(global_conf, size="20000", descriptors="0", **local_conf):
    # type: (Any, str, str, **str) -> Callable[[App], App]
    return lambda app: Leak(app, int(size), int(descriptors))
