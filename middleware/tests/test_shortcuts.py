"""Each shortcut against the code that it stands in for."""

import array
import copy
import hashlib
import random
import unittest

import eventlet
from swift.common.bufferedhttp import http_connect_raw
from swift.common.ring import Ring
from swift.common.utils import Timestamp
from swift.proxy.controllers import AccountController
from swiftlab_tuning import on_pypy, quoting, shortcuts
from swiftlab_tuning.copying import clone
from swiftlab_tuning.patching import PY2


class ShortcutsTest(unittest.TestCase):
    def test_a_clone_shares_nothing_that_can_change(self):
        info = {"meta": {"a": "b"}, "list": [{"n": 1.5}], "other": ({},), "none": None}
        original, twin = copy.deepcopy(info), clone(info)
        self.assertEqual(twin, info)
        twin["meta"]["a"] = twin["list"][0]["n"] = twin["other"][0]["new"] = "changed"
        self.assertEqual(info, original)

    def test_each_controller_has_its_own_methods(self):
        def bare():
            controller = AccountController.__new__(AccountController)
            controller._allowed_methods = None
            return controller

        shortcuts.allowed_methods(bare()).remove("PUT")
        self.assertEqual(shortcuts.allowed_methods(bare()), bare().allowed_methods)

    def test_each_request_has_its_own_log_context(self):
        context = shortcuts.LogContext()
        context.txn_id = "mine"
        self.assertIsNone(eventlet.spawn(lambda: context.txn_id).wait())
        eventlet.spawn(setattr, context, "txn_id", "theirs").wait()
        self.assertEqual((context.txn_id, context.client_ip), ("mine", None))

    def test_a_puts_socket_closes_without_the_collector(self):
        listener = eventlet.listen(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        link = http_connect_raw("127.0.0.1", listener.getsockname()[1], "PUT", "/o")
        node = listener.accept()[0]
        self.addCleanup(node.close)
        node.recv(65536)
        node.sendall(b"HTTP/1.1 100 Continue\r\nX-Can: yes\r\n\r\n")
        # Kept, as PyPy keeps what is forgotten.
        interim = shortcuts.getexpect(link)
        link.send(b"body")
        self.assertEqual((interim.getheader("X-Can"), node.recv(9)), ("yes", b"body"))
        node.sendall(b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok")
        self.assertEqual(link.getresponse().read(), b"ok")
        link.close()
        with eventlet.Timeout(10):
            self.assertEqual(node.recv(9), b"")

    def test_quoting(self):
        pairs = [(quoting.quote, quoting.STOCK_QUOTE), (quoting.wsgi_quote, quoting.STOCK_WSGI_QUOTE)]
        rng = random.Random(1)
        for ours, theirs in pairs + [(on_pypy.quote, on_pypy.STOCK_QUOTE)] * PY2:
            for safe in ("/", "/:", "", "^]\\-") if theirs else ():
                for code in range(256):
                    text = "a" * rng.randrange(3) + chr(code) + rng.choice(["", "/", "\n"])
                    self.assertEqual(ours(text, safe), theirs(text, safe))

    def test_md5(self):
        self.assertEqual(on_pypy.md5(b"/a/c/o").hexdigest(), hashlib.md5(b"/a/c/o").hexdigest())

    def test_part_nodes(self):
        ring = Ring.__new__(Ring)
        ring._rtime, ring._devs = float("inf"), [{"id": number} for number in range(3)]
        # With a device that holds two replicas, and a fractional replica.
        ring._replica2part2dev_id = [array.array("H", ids) for ids in ([0, 1, 2], [0, 2, 1], [1])]
        for part in range(3):
            self.assertEqual(on_pypy.part_nodes(ring, part), ring._get_part_nodes(part))


if not PY2:
    from swiftlab_tuning import timestamps

    class Python3Test(unittest.TestCase):
        def test_timestamps_are_the_same_and_share_nothing(self):
            def made(init, value):
                timestamp = object.__new__(Timestamp)
                try:
                    init(timestamp, value)
                except ValueError as error:
                    return str(error)
                facts = dict(vars(timestamp))
                timestamp.offset += 1
                return facts

            values = [
                "1700000000.12345",
                "17.5_00000000000000a1",
                "0",
                0,
                0.0,
                1.7e9,
                "-1",
                "x",
                "1e10",
                b"5",
            ]
            values += [Timestamp(1700000000.123456, offset=3), Timestamp(0)]
            for value in values * 2:
                self.assertEqual(made(timestamps.init, value), made(timestamps.STOCK_INIT, value))
