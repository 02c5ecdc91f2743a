"""The pool against a storage server that misbehaves on cue."""

import unittest

import eventlet
from swiftlab_tuning.connection_pool import Pool
from swiftlab_tuning.idle import IdleConnections
from swiftlab_tuning.reporting import Reporter

HANG_UP = None
CONTINUE, CREATED = b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n"


def ok(body, length=None, extra=b""):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s\r\n%s" % (length or len(body), extra, body)


class PoolTest(unittest.TestCase):
    def setUp(self):
        # For each request: bytes to send, seconds to wait, or HANG_UP.
        self.scripts, self.requests, self.opened, self.closed = [], [], 0, 0
        listener = eventlet.listen(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.addCleanup(listener.close)
        self.addCleanup(eventlet.spawn(self.accept, listener).kill)
        self.use(max_idle=2, idle_timeout=60)

    def use(self, **limits):
        reporter = Reporter("pool", {}, 0, "reused", "opened", "retried", "bypassed")
        self.pool = Pool(IdleConnections(**limits), 5, reporter)

    def accept(self, listener):
        while True:
            eventlet.spawn_n(self.serve, listener.accept()[0])
            self.opened += 1

    def serve(self, sock):
        try:
            for request in iter(lambda: sock.recv(65536), b""):
                self.requests.append(request)
                for step in self.scripts.pop(0):
                    if step is HANG_UP:
                        return
                    (sock.sendall if isinstance(step, bytes) else eventlet.sleep)(step)
        except EnvironmentError:
            pass
        finally:
            self.closed += 1
            sock.close()

    def start(self, script, method="GET", headers=None):
        self.scripts.append(script)
        return self.pool.http_connect("127.0.0.1", self.port, "d1", 7, method, "/a/c/o o", headers)

    def get(self, *script, **options):
        return self.start(script, **options).getresponse()

    def put(self, first, second, length=4):
        """The scripts answer the head and the body."""
        link = self.start(first, "PUT", {"Content-Length": str(length), "Expect": "100-continue"})
        self.addCleanup(link.close)
        self.scripts.append(second)
        self.assertEqual(link.getexpect().status, 100)
        link.send(b"body")
        response = link.getresponse()
        answer = response.status, response.read()
        link.close()
        return answer

    def assert_next_is_clean(self, opened):
        self.assertEqual((self.get(ok(b"mine")).read(), self.opened), (b"mine", opened))

    def test_a_complete_response_frees_its_connection(self):
        first = self.get(ok(b"one", 6, b"X-Thing:  a b \r\n"), 0.01, b"two", headers={"Connection": "close"})
        self.assertEqual((first.status, first.getheader("x-THING"), first.read(6)), (200, "a b", b"onetwo"))
        self.assertEqual(self.get(ok(b"", 99), method="HEAD").read(), b"")
        self.assertEqual(self.get(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n").read(), b"")
        self.assert_next_is_clean(opened=1)
        self.assertTrue(self.requests[0].startswith(b"GET /d1/7/a/c/o%20o HTTP/1.1\r\n"))
        self.assertNotIn(b"close", self.requests[0])

    def test_a_late_close_does_not_touch_the_next_request(self):
        first = self.get(ok(b"first"))
        second = self.start([0.01, ok(b"second")])
        first.nuke_from_orbit()
        self.assertEqual((second.getresponse().read(), self.opened), (b"second", 1))

    def test_an_abandoned_body_reaches_nobody(self):
        response = self.get(ok(b"secret", 60), 0.02, ok(b"a body that looks like a response"))
        response.read(3)
        response.nuke_from_orbit()
        self.assert_next_is_clean(opened=2)

    def test_a_time_out_before_or_within_the_response_spoils_the_connection(self):
        for script in (0.3, ok(b"late")), (ok(b"la", 4), 0.3, b"te"):
            with self.assertRaises(eventlet.Timeout), eventlet.Timeout(0.1):
                self.get(*script).read()
        self.assert_next_is_clean(opened=3)

    def test_bytes_that_nobody_asked_for_spoil_the_connection(self):
        self.get(ok(b"one"), 0.05, ok(b"unasked")).read()
        eventlet.sleep(0.2)
        self.assert_next_is_clean(opened=2)

    def test_a_stale_connection_is_retried_once(self):
        self.get(ok(b"one")).read()
        self.scripts.append([HANG_UP])
        self.assert_next_is_clean(opened=2)
        self.scripts.append([HANG_UP])
        with self.assertRaises(Exception):  # noqa: B017 - as broadly as Swift catches it
            self.get(HANG_UP)
        self.assertEqual(self.opened, 3)

    def test_a_short_body_reads_as_short(self):
        self.assertEqual(self.get(ok(b"abc", 9), HANG_UP).read(9), b"abc")
        self.assertRaises(IOError, self.get(ok(b"abc", 9), HANG_UP).read)
        self.assert_next_is_clean(opened=3)

    def test_connection_close_is_obeyed(self):
        self.get(ok(b"one", extra=b"Connection: close\r\n")).read()
        self.assert_next_is_clean(opened=2)

    def test_a_request_that_promises_a_body_or_writes_is_left_to_swift(self):
        cases = [("GET", {"Content-Length": "5"}), ("GET", {"Transfer-Encoding": "chunked"})]
        cases += [("GET", {"Expect": "100-continue"}), ("GET", {"A": "b\r\n c"}), ("DELETE", {})]
        self.get(ok(b"pooled")).read()
        for method, headers in cases:
            self.get(ok(b"own"), method=method, headers=headers).read()
        self.assert_next_is_clean(opened=1 + len(cases))

    def test_an_unusual_response_is_left_to_swift(self):
        chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
        for response in chunked, ok(b"hi", extra=b"A: b\r\n c\r\n"), ok(b"hi, and more", 2):
            self.scripts.append([response])
            self.assertEqual(self.get(response).read(), b"hi")
        self.assert_next_is_clean(opened=7)

    def test_idle_connections_are_bounded_and_expire(self):
        self.use(max_idle=2, idle_timeout=1.5)
        for exchange in [self.start([ok(b"x")]) for _ in range(5)]:
            exchange.getresponse().read()
        self.assertEqual([len(stack) for stack in self.pool.idle._stacks.values()], [2])
        with eventlet.Timeout(10):
            while self.closed < 5:
                eventlet.sleep(0.01)
        self.assertEqual((self.opened, self.pool.idle._stacks), (5, {}))

    def test_a_put_that_ends_well_frees_its_connection(self):
        self.assertEqual([self.put([CONTINUE], [CREATED]) for _ in range(2)], [(201, b"")] * 2)
        self.assert_next_is_clean(opened=1)

    def test_any_other_put_is_read_by_swift_and_spoils_its_connection(self):
        refused = b"HTTP/1.1 422 No\r\nContent-Length: 2\r\n\r\nno"
        self.assertEqual(self.put([CONTINUE], [refused]), (422, b"no"))
        self.assertEqual(self.put([CONTINUE[:9], 0.02, CONTINUE[9:]], [CREATED]), (201, b""))
        self.assertEqual(self.put([CONTINUE], [CREATED[:20], 0.02, CREATED[20:]]), (201, b""))
        self.assertEqual(self.put([CONTINUE], [CREATED], length=9), (201, b""))
        link = self.start([refused], "PUT", {"Content-Length": "4", "Expect": "100-continue"})
        self.assertEqual(link.getexpect().status, 422)
        link.close()
        self.assert_next_is_clean(opened=6)

    def test_a_puts_head_is_sent_again_but_never_its_body(self):
        self.get(ok(b"one")).read()
        self.scripts.append([HANG_UP])
        self.assertEqual(self.put([CONTINUE], [CREATED]), (201, b""))
        with self.assertRaises(Exception):  # noqa: B017 - as broadly as Swift catches it
            self.put([CONTINUE], [HANG_UP])
        self.assertEqual((self.opened, self.requests.count(b"body")), (2, 2))

    def test_a_slow_replica_is_still_heard_after_swift_has_closed_its_connection(self):
        for first in [CONTINUE], [CONTINUE[:9], 0.02, CONTINUE[9:]]:
            link = self.start(first, "PUT", {"Content-Length": "4", "Expect": "100-continue"})
            self.scripts.append([0.1, CREATED])
            link.getexpect()
            link.send(b"body")
            waiter = eventlet.spawn(link.getresponse)
            eventlet.sleep(0.02)
            link.close()
            self.assertEqual(waiter.wait().status, 201)
