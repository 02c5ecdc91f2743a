"""The store's bounds, and fills that race with writes."""

import hashlib
import os
import random
import unittest

from swift.common.swob import Response
from swiftlab_tuning import store
from swiftlab_tuning.object_cache import Cache


class CacheTest(unittest.TestCase):
    def setUp(self):
        self.time = 0
        self.addCleanup(setattr, store, "now", store.now)
        store.now = lambda: self.time
        self.store = store.Store(store.Stamps(), 20000, 10)

    def begin(self, path, body, sent=None, **headers):
        """The body, still to be read."""
        response = Response(app_iter=iter(sent or [body]), headers=headers)
        response.content_length, response.etag = len(body), hashlib.md5(body).hexdigest()
        Cache(self.store, 5000, None).fill(self.store.begin(path, 0), response)
        return response.app_iter

    def held(self, path, policy=0):
        entry = self.store.get(path, policy)
        return entry and entry.body

    def test_only_a_whole_sound_small_and_lasting_object_is_kept(self):
        self.assertEqual(list(self.begin("good", b"abcd", [b"ab", b"cd"])), [b"ab", b"cd"])
        list(self.begin("short", b"abcd", [b"ab"]))
        list(self.begin("damaged", b"abcd", [b"abce"]))
        list(self.begin("large", b"x" * 5001))
        list(self.begin("expiring", b"abcd", **{"X-Delete-At": "9"}))
        next(self.begin("abandoned", b"abcd", [b"ab", b"cd"]))
        for path in "short", "damaged", "large", "expiring", "abandoned":
            self.assertIsNone(self.held(path), path)
        self.assertEqual((self.held("good"), self.held("good", policy=1)), (b"abcd", None))

    def test_a_slow_fill_cannot_undo_a_write_or_replace_a_later_fill(self):
        slow = self.begin("o", b"old")
        self.store.written("o")
        list(slow)
        self.assertIsNone(self.held("o"))
        slow = self.begin("o", b"old")
        self.time = 1
        list(self.begin("o", b"new"))
        list(slow)
        self.assertEqual(self.held("o"), b"new")

    def test_a_replica_that_lacks_the_last_write_is_not_kept(self):
        self.store.written("o", 1700000000.00002)
        self.store.written("o")
        list(self.begin("o", b"old", **{"X-Timestamp": "1700000000.00001"}))
        self.assertIsNone(self.held("o"))
        list(self.begin("o", b"new", **{"X-Timestamp": "1700000000.00002"}))
        self.assertEqual(self.held("o"), b"new")

    def test_age_counts_from_the_request_and_hits_do_not_renew_it(self):
        slow = self.begin("o", b"body")
        self.time = 8
        list(slow)
        self.assertEqual(self.held("o"), b"body")
        # The one reader who is to renew it.
        self.time = 9.9
        self.assertEqual([self.held("o") for _ in range(3)], [None, b"body", b"body"])
        self.time = 10
        self.assertIsNone(self.held("o"))

    def test_a_forked_workers_write_is_seen(self):
        list(self.begin("o", b"old"))
        if not os.fork():
            self.store.written("o")
            os._exit(0)
        os.wait()
        self.assertIsNone(self.held("o"))

    def test_the_bound_holds_and_the_least_recently_used_goes(self):
        rng = random.Random(1)
        list(self.begin("hot", b"hot"))
        for _ in range(500):
            list(self.begin(str(rng.randrange(20)), b"x" * rng.randrange(5000)))
            self.assertEqual(self.held("hot"), b"hot")
            self.assertLessEqual(self.store.size, 20000)
            self.assertEqual(self.store.size, sum(entry.size for entry in self.store._entries.values()))
