"""What stops a proxy from starting."""

import importlib
import unittest

import swift
from swift.proxy.controllers.obj import ReplicatedObjectController
from swiftlab_tuning import internals, interpreter, object_cache

NAMES = "connection_pool memcache_batch object_cache quick_headers quick_logging shortcuts streaming"
FILTERS = [importlib.import_module("swiftlab_tuning." + name) for name in NAMES.split()]
CONF = {"log_udp_host": "127.0.0.1"}


def plain():
    def function(argument):
        return argument + 1

    return function


def explained():
    def function(argument):
        """Says more,

        over several lines.
        """
        # And why.

        return argument + 1

    return function


def changed():
    def function(argument):
        return argument + 2

    return function


class StartUpTest(unittest.TestCase):
    def assert_refused(self, words, function, *arguments, **options):
        with self.assertRaises(ValueError) as caught:
            function(*arguments, **options)
        self.assertIn(words, str(caught.exception))

    def test_a_release_is_not_judged_by_its_number(self):
        self.addCleanup(setattr, swift, "__version__", swift.__version__)
        swift.__version__ = "2.99.0"
        for module in FILTERS:
            self.assertTrue(callable(module.filter_factory(CONF)))

    def test_code_that_a_filter_has_not_seen(self):
        for module in FILTERS:
            for strange, words in (changed(), " function (in %s)" % __name__), (None, "is missing"):
                module.NEEDS.append(strange)
                try:
                    self.assert_refused(words, module.filter_factory, CONF)
                    self.assert_refused(
                        "[filter:%s] does not know" % module.NAME, module.filter_factory, CONF
                    )
                finally:
                    module.NEEDS.pop()

    def test_only_code_counts_in_a_fingerprint(self):
        first, second, third = (internals.fingerprint(make()) for make in (plain, explained, changed))
        self.assertEqual((first == second, first == third), (True, False))

    def test_a_patched_controller(self):
        class Patched(object):
            def _get_or_head_response(self, req):
                pass

        class Extended(ReplicatedObjectController):
            def APPEND(self, req):
                pass

            APPEND.publicly_accessible = True

        self.assert_refused("does not know this Swift", object_cache.with_cache, None, Patched)
        self.assert_refused("APPEND might change an object", object_cache.with_cache, None, Extended)

    def test_a_pipeline_with_no_proxy(self):
        self.assert_refused("cannot find the proxy", object_cache.filter_factory(CONF), object())

    def test_a_bad_option(self):
        self.assert_refused("no option 'maxage'", object_cache.filter_factory, CONF, maxage="1")
        for text in "-1", "nan", "inf", "10s", "":
            self.assert_refused("max_age is '%s'" % text, object_cache.filter_factory, CONF, max_age=text)
        self.assert_refused("Give 32768 or less", interpreter.filter_factory, CONF, jit_trace_limit="40000")
