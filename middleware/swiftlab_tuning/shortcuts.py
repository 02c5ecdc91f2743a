"""The shortcuts filter: quicker ways to the same results, where a profile of the proxy shows waste."""

import sys

from greenlet import getcurrent
from swift.common.bufferedhttp import BufferedHTTPConnection
from swift.common.utils import get_logger
from swift.proxy.controllers import base

from swiftlab_tuning import internals
from swiftlab_tuning.copying import clone
from swiftlab_tuning.options import read_options

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, FrozenSet

NAME = "shortcuts"
PYPY2 = "__pypy__" in sys.builtin_module_names and sys.version_info < (3,)
STOCK_ALLOWED_METHODS = vars(base.Controller)["allowed_methods"]
STOCK_GETEXPECT = vars(BufferedHTTPConnection)["getexpect"]
_methods = {}  # type: Dict[type, FrozenSet[str]]


def allowed_methods(controller):
    # type: (Any) -> Any
    """Swift inspects every attribute of a new controller, for each request."""
    if controller._allowed_methods is None:
        kind = type(controller)
        if kind not in _methods:
            _methods[kind] = frozenset(STOCK_ALLOWED_METHODS.fget(controller))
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
    internals.require_known_swift(NAME)
    read_options(NAME, section)
    log_adapter = type(get_logger(global_conf, log_route="swiftlab-" + NAME))

    def install(app):
        # type: (Any) -> Any
        base.Controller.allowed_methods = property(allowed_methods)
        # Of a container's info, twice for each request.
        base.deepcopy = clone
        log_adapter._cls_thread_local = LogContext()
        BufferedHTTPConnection.getexpect = getexpect
        if PYPY2:
            from swiftlab_tuning import pypy2

            pypy2.install()
        return app

    return install
