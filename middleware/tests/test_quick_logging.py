"""Access lines and metrics must be what they are without the filter."""

import random
import socket
import string
import unittest

from swift.common import utils
from swift.common.middleware import proxy_logging
from swift.common.swob import Request
from swiftlab_tuning import quick_logging


def texts(seed):
    rng = random.Random(seed)
    for code in range(256):
        yield "a" * rng.randrange(3) + chr(code) + rng.choice(["", "/", "\n", "%41"])


class QuickLoggingTest(unittest.TestCase):
    def test_fields(self):
        if not quick_logging.STOCK_FORMAT_FIELD:
            for text in texts(1):
                self.assertEqual(
                    quick_logging.log_quote(text, "/:"), quick_logging.STOCK_LOG_QUOTE(text, "/:")
                )
            return
        templates = ["{a} {b.anonymized}|{c} {t.ms} {t}", "{{a}} {a}}}", "{a!r} {c:>5}", "", "{t.datetime}x"]
        for quote, template in ((quote, template) for quote in (True, False) for template in templates):
            formatter = utils.LogStringFormatter(default="-", quote=quote)
            for at, text in enumerate(texts(2)):
                values = {"a": text * (at % 9 > 0), "b": utils.StrAnonymizer("x" * (at % 2), "md5", "salt")}
                values.update(c=at % 3 * 1.5, t=utils.StrFormatTime(1e9 + at / 7.0))
                self.assertEqual(
                    quick_logging.format_line(formatter, template, **values),
                    string.Formatter.format(formatter, template, **values),
                )

    def test_the_same_metrics_are_sent(self):
        statsd = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(statsd.close)
        statsd.bind(("127.0.0.1", 0))
        statsd.settimeout(5)
        conf = {"log_udp_host": "127.0.0.1", "log_statsd_host": "127.0.0.1", "statsd_label_mode": "dogstatsd"}
        conf["log_statsd_port"] = str(statsd.getsockname()[1])

        def app(env, start_response):
            start_response("200 OK", [("Content-Length", "2"), ("X-Backend-Storage-Policy-Index", "0")])
            return [b"hi"]

        def metrics():
            logging = proxy_logging.ProxyLoggingMiddleware(app, conf)
            self.assertEqual(Request.blank("/v1/a/c/o").get_response(logging).body, b"hi")
            statsd.sendto(b"end", statsd.getsockname())
            lines = iter(lambda: statsd.recv(999), b"end")
            # Times differ.
            return [(line.split(b":")[0], line.split(b"|")[1:]) for line in lines]

        before = metrics()
        quick_logging.filter_factory(conf)(None)
        self.assertEqual((metrics(), len(before) >= 3), (before, True))
