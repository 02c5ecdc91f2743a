"""Batches against a ring whose servers are dictionaries."""

import unittest

import eventlet
from swift.common.memcached import MemcacheRing
from swift.common.utils import get_logger
from swiftlab_tuning import memcache_batch
from swiftlab_tuning.reporting import Reporter


class Ring(MemcacheRing):
    def __init__(self, servers):
        MemcacheRing.__init__(self, ["127.0.0.1:%d" % port for port in range(1, servers + 1)])
        self.values, self.trips, self.logger = {}, [], get_logger({})

    def get_multi(self, keys, server_key):
        self.trips.append(keys)
        found = self.values and [{"value": [self.values[key]]} for key in keys]
        eventlet.sleep(0.05)
        return found or None


class BatchTest(unittest.TestCase):
    def setUp(self):
        self.batcher = memcache_batch.Batcher(Reporter("batch", {}, 0, "lookups", "trips"))
        self.ring = Ring(1)
        self.ring.values = {"a": 1, "b": 2}

    def ask(self, keys):
        return [eventlet.spawn(self.batcher.get, self.ring, key) for key in keys]

    def test_one_trip_gives_each_asker_a_value_of_its_own(self):
        found = [asker.wait()["value"] for asker in self.ask("aba")]
        self.assertEqual((found, len(self.ring.trips)), ([[1], [2], [1]], 1))
        self.assertIsNot(found[0], found[2])

    def test_nobody_gets_an_answer_that_was_read_before_they_asked(self):
        (early,) = self.ask("a")
        while not self.ring.trips:
            eventlet.sleep(0)
        self.ring.values["a"] = "revoked"
        (late,) = self.ask("a")
        self.assertEqual((early.wait()["value"], late.wait()["value"]), ([1], ["revoked"]))

    def test_a_reads_info_comes_with_its_token_and_is_used_once(self):
        self.ring.values = {"token": 1, "account/a": 2, "container/a/c": 3}
        ahead = memcache_batch.Ahead(self.ring, "a", "c")
        found = [self.batcher.get(self.ring, key, ahead) for key in ("token", "account/a", "container/a/c")]
        self.assertEqual(([item["value"] for item in found], len(self.ring.trips)), ([[1], [2], [3]], 1))
        self.ring.values["container/a/c"] = 4
        self.assertEqual(self.batcher.get(self.ring, "container/a/c", ahead)["value"], [4])

    def test_each_goes_alone_when_the_trip_fails_or_its_leader_is_stopped(self):
        self.addCleanup(setattr, memcache_batch, "STOCK_GET", memcache_batch.STOCK_GET)
        memcache_batch.STOCK_GET = lambda ring, key: "alone " + key
        leader, follower = self.ask("ab")
        while not self.ring.trips:
            eventlet.sleep(0)
        leader.kill()
        self.assertEqual(follower.wait(), "alone b")
        self.ring.values = {}
        self.assertEqual([asker.wait() for asker in self.ask("ab")], ["alone a", "alone b"])

    def test_a_batch_holds_only_keys_that_swift_sends_to_the_same_servers(self):
        self.ring = Ring(3)
        self.ring.values = {str(number): number for number in range(60)}
        for asker in self.ask(self.ring.values):
            asker.wait()

        def tried(key):
            """Nothing listens, so Swift's own look-up goes through every server."""
            servers = []
            self.ring._exception_occurred = lambda server, *_, **__: servers.append(server)
            self.ring._log_error = lambda *_, **__: None
            memcache_batch.STOCK_GET(self.ring, key)
            return tuple(servers)

        routes = [{tried(key) for key in keys} for keys in self.ring.trips]
        self.assertEqual([len(route) for route in routes], [1] * 6)
