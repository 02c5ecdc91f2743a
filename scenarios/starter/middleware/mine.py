"""WSGI middleware for Swift's proxy. This one adds a header to every response.

For a variant on Python 2.7, take out the annotations and their imports.
"""

from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


def filter_factory(global_conf: Any, **settings: str) -> Callable[[WSGIApplication], WSGIApplication]:
    def wrap(app: WSGIApplication) -> WSGIApplication:
        def handle(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            def respond(status: str, headers: Any, *error: Any) -> Any:
                return start_response(status, [*headers, ("X-Mine", "yes")], *error)

            return app(environ, respond)

        return handle

    return wrap
