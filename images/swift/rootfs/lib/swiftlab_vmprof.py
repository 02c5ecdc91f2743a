"""Proxy middleware for `swiftlab profile`: GET /swiftlab-vmprof/SECONDS samples the worker that answers."""

import collections
import tempfile

import eventlet
import vmprof

MYPY = False
if MYPY:
    from typing import Any, Callable

    App = Callable[[Any, Any], Any]

PATH = "/swiftlab-vmprof/"
PERIOD_S = 0.004


def sample(seconds):
    # type: (float) -> bytes
    """Lines of "frame;frame count", as py-spy writes them."""
    with tempfile.NamedTemporaryFile() as out:
        vmprof.enable(out.fileno(), period=PERIOD_S, native=False)
        try:
            eventlet.sleep(seconds)
        finally:
            vmprof.disable()
        stats = vmprof.read_profile(out.name)

    names = {}
    for address, label in stats.adr_dict.items():
        _, function, _, path = label.split(":", 3)
        names[address] = "%s (%s)" % (function, path)
    stacks = collections.Counter()  # type: collections.Counter[str]
    for trace in stats.profiles:
        frames = []  # type: list[str]
        # A compiled frame comes with the addresses of its machine code, which have no name.
        for address in trace[0]:
            if address in names:
                frames.append(names[address])
        stacks[";".join(frames)] += trace[1]
    return "".join("%s %d\n" % item for item in stacks.items()).encode("utf-8")


def filter_factory(global_conf, **local_conf):
    # type: (Any, **str) -> Callable[[App], App]
    def wrap(app):
        # type: (App) -> App
        def serve(environ, start_response):
            # type: (Any, Any) -> Any
            if not environ["PATH_INFO"].startswith(PATH):
                return app(environ, start_response)
            body = sample(float(environ["PATH_INFO"][len(PATH) :]))
            start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))])
            return [body]

        return serve

    return wrap
