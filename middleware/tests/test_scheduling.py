"""The pile of one, and the gate that paces requests."""

import unittest

import eventlet
from eventlet.wsgi import HttpProtocol
from swift.common.memcached import MemcacheRing
from swiftlab_tuning import memcache_batch, pacing, pile


def later(value, seconds=0.001):
    eventlet.sleep(seconds)
    return 1 // value


class PileTest(unittest.TestCase):
    def test_each_caller_gets_its_own_results_and_a_failed_job_has_none(self):
        def ask(number):
            own = pile.pile(1)
            own.spawn(lambda: number)
            own.spawn(later, 0)
            own.spawn(lambda: later(1) and -number)
            return own.waitfirst(None), list(own), own.waitfirst(None)

        count = pile.MAX_IDLE_HELPERS + 50
        found = list(eventlet.GreenPool(count).imap(ask, range(count)))
        self.assertEqual(found, [(number, [-number], None) for number in range(count)])
        self.assertLessEqual(len(pile._idle), pile.MAX_IDLE_HELPERS)

    def test_a_callers_time_out_is_not_the_jobs(self):
        ended, own = [], pile.pile(1)
        with self.assertRaises(eventlet.Timeout), eventlet.Timeout(0.01):
            own.spawn(lambda: ended.append(later(1, 0.05)))
        # The job's end must not cut this short.
        self.assertEqual(eventlet.spawn_after(0.2, lambda: "mine").wait(), "mine")
        self.assertEqual(ended, [1])


class GateTest(unittest.TestCase):
    def test_requests_begin_in_order_a_few_at_a_time_and_none_waits_for_another_to_end(self):
        gate, events, release = pacing.Gate(3), [], eventlet.Event()

        def request(number):
            gate.enter()
            events.append(number)
            eventlet.sleep(0)
            events.append("step")
            release.wait()

        threads = [eventlet.spawn(request, number) for number in range(20)]
        eventlet.sleep(0)
        threads[18].kill()
        eventlet.sleep(0.05)
        release.send()
        self.assertEqual([own for own in events if own != "step"], [n for n in range(20) if n != 18])
        self.assertLessEqual(events.index("step"), 6)

    def begun_at_once(self, memcache_get):
        """How many of ten requests the installed filter begins before the hub's next turn."""
        begun = []
        for owner, name in (
            (HttpProtocol, "handle_one_response"),
            (MemcacheRing, "get"),
            (pacing, "STOCK_RESPOND"),
        ):
            self.addCleanup(setattr, owner, name, vars(owner)[name])
        pacing.STOCK_RESPOND = lambda self: begun.append(self)
        MemcacheRing.get = memcache_get
        pacing.filter_factory({}, per_turn="2")(None)
        threads = [eventlet.spawn(vars(HttpProtocol)["handle_one_response"], number) for number in range(10)]
        count = eventlet.spawn(len, begun).wait()
        for thread in threads:
            thread.wait()
        self.assertEqual(begun, list(range(10)))
        return count

    def test_the_filter_paces_only_where_look_ups_are_batched(self):
        self.assertEqual(self.begun_at_once(memcache_batch.STOCK_GET), 10)
        self.assertEqual(self.begun_at_once(lambda ring, key: None), 2)
