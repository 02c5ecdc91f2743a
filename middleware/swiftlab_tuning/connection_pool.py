"""The connection_pool filter: a proxy's GETs and HEADs reuse their connections to storage servers."""

import socket

from eventlet import Timeout
from eventlet.green.socket import create_connection
from swift.common import bufferedhttp
from swift.common.exceptions import ConnectionTimeout
from swift.proxy.controllers import base, obj

from swiftlab_tuning import internals, wire
from swiftlab_tuning.idle import IdleConnections
from swiftlab_tuning.options import read_options
from swiftlab_tuning.reporting import Reporter

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Optional, Tuple

NAME = "connection_pool"
ARGUMENTS = "ipaddr", "port", "device", "partition", "method", "path", "headers", "query_string", "ssl"


class Exchange(object):
    """One request and its response, in place of Swift's connection object."""

    def __init__(self, pool, request, arguments):
        # type: (Pool, bytes, Tuple[Any, ...]) -> None
        self._pool, self._request, self._arguments = pool, request, arguments
        self._address = arguments[0], int(arguments[1])
        self._sock = pool.idle.take(self._address)
        self._reused = self._sock is not None
        if self._reused:
            pool.reporter.count("reused")
        try:
            self._send()
        except EnvironmentError:
            if not self._reused:
                raise
            self._send_afresh()

    def _send(self):
        # type: () -> None
        try:
            if self._sock is None:
                self._pool.reporter.count("opened")
                self._sock = create_connection(self._address)
                self._sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sock.sendall(self._request)
        except BaseException:
            self.close()
            raise

    def _send_afresh(self):
        # type: () -> None
        """A server may close an idle connection at any moment. Swift would hold that against the node."""
        self._pool.reporter.count("retried")
        # After a restart its other connections are dead too.
        self._pool.idle.forget(self._address)
        self._reused = False
        with ConnectionTimeout(self._pool.conn_timeout):
            self._send()

    def _release(self, sock):
        # type: (Any) -> None
        self._pool.idle.give(self._address, sock)

    def _receive(self):
        # type: () -> wire.Response
        sock, self._sock = self._sock, None
        try:
            return wire.Response(sock, self._arguments[4], self._release)
        except BaseException:
            sock.close()
            raise

    def getresponse(self):
        # type: () -> Any
        try:
            return self._receive()
        except wire.Unanswered:
            if not self._reused:
                raise
        except wire.NotPlain:
            self._pool.reporter.count("bypassed")
            return bufferedhttp.http_connect(*self._arguments).getresponse()
        except Timeout:
            # If the node has vanished, each of its other connections would take as long to show it.
            self._pool.idle.forget(self._address)
            raise
        self._send_afresh()
        return self.getresponse()

    def close(self):
        # type: () -> None
        sock, self._sock = self._sock, None
        if sock is not None:
            sock.close()


class Pool(object):
    def __init__(self, idle, conn_timeout, reporter):
        # type: (IdleConnections, float, Reporter) -> None
        self.idle, self.conn_timeout, self.reporter = idle, conn_timeout, reporter

    def http_connect(
        self, ipaddr, port, device, partition, method, path, headers=None, query_string=None, ssl=False
    ):
        # type: (str, Any, Any, Any, str, Any, Optional[Dict[str, Any]], Optional[str], bool) -> Any
        arguments = ipaddr, port, device, partition, method, path, headers, query_string, ssl
        # Only a request that changes nothing may be sent twice.
        if method in ("GET", "HEAD"):
            if port and not query_string and not ssl:
                host = {"Host": "%s:%s" % (wire.native(ipaddr), port)}
                sent = headers if headers and "Host" in headers else dict(headers or {}, **host)
                request = wire.plain_request(method, device, partition, path, sent)
                if request is not None:
                    return Exchange(self, request, arguments)
            self.reporter.count("bypassed")
        return bufferedhttp.http_connect(*arguments)


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known_swift(NAME)
    internals.require_arguments(NAME, bufferedhttp.http_connect, *ARGUMENTS)
    options = read_options(NAME, section, max_idle=64, idle_timeout=15)
    counters = "reused", "opened", "retried", "bypassed"
    reporter = Reporter(NAME, dict(global_conf, **section), options["report_interval"], *counters)

    def install(app):
        # type: (Any) -> Any
        idle = IdleConnections(int(options["max_idle"]), options["idle_timeout"])
        pool = Pool(idle, internals.find_proxy(NAME, app).conn_timeout, reporter)
        base.http_connect = obj.http_connect = pool.http_connect
        return app

    return install
