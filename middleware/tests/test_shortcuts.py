"""Each shortcut against the code that it stands in for."""

import array
import copy
import random
import unittest

import eventlet
from swift.common.bufferedhttp import http_connect_raw
from swift.common.ring import Ring
from swift.proxy.controllers import AccountController
from swiftlab_tuning import shortcuts
from swiftlab_tuning.copying import clone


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


if str is bytes:
    from swiftlab_tuning import on_pypy

    class Python2Test(unittest.TestCase):
        def test_quote(self):
            rng = random.Random(1)
            for safe in "/", "/:", "", "^]\\-":
                for code in range(256):
                    text = "a" * rng.randrange(3) + chr(code) + "/" * rng.randrange(2)
                    self.assertEqual(on_pypy.quote(text, safe), pypy2.STOCK_QUOTE(text, safe))

        def test_part_nodes(self):
            ring = Ring.__new__(Ring)
            ring._rtime, ring._devs = float("inf"), [{"id": number} for number in range(3)]
            # With a device that holds two replicas, and a fractional replica.
            ring._replica2part2dev_id = [array.array("H", ids) for ids in ([0, 1, 2], [0, 2, 1], [1])]
            for part in range(3):
                self.assertEqual(on_pypy.part_nodes(ring, part), ring._get_part_nodes(part))
