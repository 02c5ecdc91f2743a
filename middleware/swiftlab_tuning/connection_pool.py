"""The connection_pool filter: a proxy's reads, and its PUTs of objects, reuse connections to storage."""

from swift.common import bufferedhttp
from swift.proxy.controllers import base, obj

from swiftlab_tuning import internals, wire
from swiftlab_tuning.exchanges import Put, Read
from swiftlab_tuning.idle import IdleConnections
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import present, stock
from swiftlab_tuning.reporting import Reporter

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Optional

NAME = "connection_pool"
STOCK_BODY = stock(base, "GetOrHeadHandler", "_make_app_iter")
NEEDS = [
    bufferedhttp.http_connect,
    bufferedhttp.http_connect_raw,
    STOCK_BODY,
    stock(base, "close_swift_conn"),
]
NEEDS += present(obj.Putter, "_make_connection await_response close _send_chunk _send_file")
NEEDS += present(base.GetOrHeadHandler, "_make_node_request")


class Pool(object):
    def __init__(self, idle, conn_timeout, reporter):
        # type: (IdleConnections, float, Reporter) -> None
        self.idle, self.conn_timeout, self.reporter = idle, conn_timeout, reporter

    def http_connect(
        self, ipaddr, port, device, partition, method, path, headers=None, query_string=None, ssl=False
    ):
        # type: (str, Any, Any, Any, str, Any, Optional[Dict[str, Any]], Optional[str], bool) -> Any
        arguments, sent = (
            (ipaddr, port, device, partition, method, path, headers, query_string, ssl),
            headers or {},
        )
        waits = method == "PUT" and sent.get("Expect") == "100-continue" and "Content-Length" in sent
        if waits or method in ("GET", "HEAD"):
            if port and not query_string and not ssl:
                if "Host" not in sent:
                    sent = dict(sent, Host="%s:%s" % (wire.native(ipaddr), port))
                request = wire.plain_request(method, device, partition, path, sent)
                if request is not None:
                    return (Put if waits else Read)(self, request, arguments)
            self.reporter.count("bypassed")
        return bufferedhttp.http_connect(*arguments)


def body(handler, *arguments):
    # type: (Any, *Any) -> Any
    """A body that came with its head needs none of the iterators and timers that let Swift resume one."""
    response = arguments[2] if len(arguments) == 3 else handler.source.resp
    is_whole = type(response) is wire.Response and response.sock is None and response.status == 200
    if is_whole and "multipart" not in response.getheader("Content-Type", "").lower():
        # Not the list itself, from which Swift would take a length.
        return iter([response.read()])
    return STOCK_BODY(handler, *arguments)


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    options = read_options(NAME, section, max_idle=64, idle_timeout=15)
    counters = "reused", "opened", "retried", "bypassed"
    reporter = Reporter(NAME, dict(global_conf, **section), options["report_interval"], *counters)

    def install(app):
        # type: (Any) -> Any
        idle = IdleConnections(int(options["max_idle"]), options["idle_timeout"])
        pool = Pool(idle, internals.find_proxy(NAME, app).conn_timeout, reporter)
        base.http_connect = obj.http_connect = pool.http_connect
        base.GetOrHeadHandler._make_app_iter = body
        return app

    return install
