"""The shortcuts filter: quicker ways to the same results, where a profile of the proxy shows waste."""

from greenlet import getcurrent
from swift.common.bufferedhttp import BufferedHTTPConnection
from swift.common.utils import GreenAsyncPile, get_logger
from swift.proxy.controllers import base

from swiftlab_tuning import internals, quoting
from swiftlab_tuning.copying import clone
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import PY2, PYPY, everywhere, present, stock
from swiftlab_tuning.pile import pile

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, FrozenSet

NAME = "shortcuts"
STOCK_ALLOWED_METHODS = stock(base, "Controller", "allowed_methods")
STOCK_GETEXPECT = stock(BufferedHTTPConnection, "getexpect")
NEEDS = [STOCK_ALLOWED_METHODS, STOCK_GETEXPECT, quoting.STOCK_QUOTE]
NEEDS += [stock(GreenAsyncPile, name) for name in ("spawn", "_run_func", "waitfirst", "_wait")]
# They use the pile.
NEEDS += present(base.GetOrHeadHandler, "_find_source _get_source_and_node")
NEEDS += present(base.Controller, "make_requests _make_requests")
NEEDS += filter(None, [quoting.STOCK_WSGI_QUOTE])
if PYPY:
    from swiftlab_tuning import on_pypy

    NEEDS += on_pypy.NEEDS
elif not PY2:
    from swiftlab_tuning import timestamps

    NEEDS += timestamps.NEEDS
_methods = {}  # type: Dict[type, FrozenSet[str]]


def allowed_methods(controller):
    # type: (Any) -> Any
    """Swift inspects every attribute of a new controller, for each request."""
    if controller._allowed_methods is None:
        kind = type(controller)
        if kind not in _methods:
            _methods[kind] = frozenset(STOCK_ALLOWED_METHODS(controller))
        # A copy, since the account controller takes methods out of its own.
        controller._allowed_methods = set(_methods[kind])
    return controller._allowed_methods


def getexpect(connection):
    # type: (Any) -> Any
    """Swift drops a "100 Continue" unclosed. On PyPy it holds the PUT's socket until a major collection."""
    response = STOCK_GETEXPECT(connection)
    if response.status == 100:
        response.close()
    return response


def _on_greenlet(name):
    # type: (str) -> property
    return property(
        lambda _: getattr(getcurrent(), name, None), lambda _, value: setattr(getcurrent(), name, value)
    )


class LogContext(object):
    """What Swift's log lines say of the request. eventlet's thread-local looks through weak references."""

    txn_id = _on_greenlet("swiftlab_txn_id")
    client_ip = _on_greenlet("swiftlab_client_ip")


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    read_options(NAME, section)
    log_adapter = type(get_logger(global_conf, log_route="swiftlab-" + NAME))

    def install(app):
        # type: (Any) -> Any
        base.Controller.allowed_methods = property(allowed_methods)
        # Of a container's info, twice for each request.
        base.deepcopy = clone
        log_adapter._cls_thread_local = LogContext()
        BufferedHTTPConnection.getexpect = getexpect
        base.GreenAsyncPile = pile
        everywhere(quoting.STOCK_QUOTE, quoting.quote)
        if quoting.STOCK_WSGI_QUOTE:
            everywhere(quoting.STOCK_WSGI_QUOTE, quoting.wsgi_quote)
        if PYPY:
            on_pypy.install()
        elif not PY2:
            timestamps.install()
        return app

    return install
