"""What stops a proxy from starting."""

import unittest

import swift
from swiftlab_tuning import connection_pool, memcache_batch, object_cache, shortcuts


class StartUpTest(unittest.TestCase):
    def assert_refused(self, words, function, *arguments, **options):
        with self.assertRaises(ValueError) as caught:
            function(*arguments, **options)
        self.assertIn(words, str(caught.exception))

    def test_an_unknown_release(self):
        self.addCleanup(setattr, swift, "__version__", swift.__version__)
        swift.__version__ = "2.99.0"
        for module in connection_pool, memcache_batch, object_cache, shortcuts:
            self.assert_refused("this is Swift 2.99.0", module.filter_factory, {})

    def test_a_patched_controller(self):
        class Patched(object):
            def _get_or_head_response(self, req):
                pass

        self.assert_refused("does not know this Swift", object_cache.with_cache, None, Patched)

    def test_a_pipeline_with_no_proxy(self):
        self.assert_refused("cannot find the proxy", object_cache.filter_factory({}), object())

    def test_a_bad_option(self):
        self.assert_refused("no option 'maxage'", object_cache.filter_factory, {}, maxage="1")
        for text in "-1", "nan", "inf", "10s", "":
            self.assert_refused("max_age is '%s'" % text, object_cache.filter_factory, {}, max_age=text)
