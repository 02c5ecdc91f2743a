"""Seeded random headers must fare as they do in Swift's own code."""

import io
import itertools
import random
import unittest

from swift.common import swob
from swift.common.header_key_dict import HeaderKeyDict
from swift.common.middleware import gatekeeper
from swiftlab_tuning import patching, quick_headers

NAMES = ["etag", "ETag", "Content-Length", "content-type", "X-Object-Meta-\xe9\xff\xdf", "a_b", "x-2nd", ""]
NAMES += ["X-Backend-Use-Replication-Network", "x" * 200]
VALUES = ["a", "true", "", None, 7, b"\xc3\xa9", "\xe9"]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error)


class QuickHeadersTest(unittest.TestCase):
    def test_conditions(self):
        date = "Fri, 01 Jan 2021 00:00:00 GMT"
        asks = [(key, date if "SINCE" in key else "a") for key in quick_headers.CONDITIONS]
        asks += [
            ("HTTP_IF_MATCH", "*"),
            ("HTTP_IF_UNMODIFIED_SINCE", date.replace("21", "20")),
            ("HTTP_A", ""),
        ]
        seen = set()
        for pair, status, etag in itertools.product(itertools.combinations(asks, 2), (200, 404), "ab"):
            response = swob.Response(request=swob.Request(dict(pair)), status=status, etag=etag)
            response.headers["Last-Modified"] = date
            seen.add(quick_headers.conditional_status(response))
            self.assertEqual(
                quick_headers.conditional_status(response), quick_headers.STOCK_CONDITIONAL_STATUS(response)
            )
        self.assertEqual(seen, {None, 304, 412})

    def test_the_gatekeeper_excludes_the_same_however_many_names_it_has_seen(self):
        test = quick_headers.exclusion_test(gatekeeper.inbound_exclusions)
        for number in range(3 * patching.MAX_NAMES):
            self.assertEqual(
                (bool(test("X-Backend-%d" % number)), bool(test("X-%d" % number))), (True, False)
            )
        self.assertTrue(test("x-BACKEND-" + "a" * 9000))
        self.assertLessEqual(len(test.__self__), patching.MAX_NAMES)
        self.assertLessEqual(max(map(len, test.__self__)), patching.MAX_NAME_LENGTH)


if not patching.PY2:
    from swift.common import request_helpers
    from swift.common.middleware.s3api import s3response
    from swiftlab_tuning import header_maps, heads

    def transcript(make, seed):
        rng, headers, seen = random.Random(seed), make(), []
        for _ in range(40):
            name, value = rng.choice(NAMES), rng.choice(VALUES)
            pairs = [(rng.choice(NAMES), rng.choice(VALUES)) for _ in range(3)]
            steps = [(headers.__setitem__, name, value)] * 3 + [(headers.get, name, 1), (headers.pop, name)]
            steps += [
                (getattr(headers, "__%s__" % verb), name) for verb in ("getitem", "contains", "delitem")
            ]
            steps += [(headers.update, kind(pairs)) for kind in (list, dict, HeaderKeyDict)]
            steps += [(headers.setdefault, name, value), (lambda: list(HeaderKeyDict(headers).items()),)]
            steps += [(getattr(request_helpers, "is_use_replication_network", len), headers)]
            seen += [outcome(*rng.choice(steps)), list(headers.items()), list(headers), len(headers.items())]
        return seen

    class Python3Test(unittest.TestCase):
        def test_the_maps(self):
            makers = HeaderKeyDict, s3response.HeaderKeyDict, lambda: swob.Request({"PATH_INFO": "/"}).headers
            cases = list(itertools.product(makers, range(100)))
            self.assertIsNot(HeaderKeyDict.update, header_maps.update)
            before = [transcript(*case) for case in cases]
            header_maps.install()
            for case, expected in zip(cases, before):  # noqa: B905 - Python 2
                self.assertEqual(transcript(*case), expected)

        def test_the_parser(self):
            def read(parse, data):
                file = io.BytesIO(data)
                message = parse(file)
                return message.items(), type(message.get_payload()), message.get("a"), file.tell()

            usual = [b"A: b\r\n", b"a:  c \r\n", b"B:\r\n", b"Content-Type: text/x\r\n", b"From: x:y\r\n"]
            odd = [
                b" folded\r\n",
                b"A : b\r\n",
                b"A: b\n",
                b"\xe9: \xe9\r\n",
                b"From x\r\n",
                b":\r\n",
                b"A: \tb\r\n",
            ]
            odd += [b"Content-Type: message/rfc822\r\n", b"A: b\rC: d\r\n", b"A: b\r\n" * 200, b"A" * 70000]
            rng = random.Random(1)
            for _ in range(2000):
                lines = [rng.choice(odd if rng.random() < 0.1 else usual) for _ in range(rng.randrange(6))]
                data = b"".join(lines) + rng.choice([b"\r\nbody", b"\r\n", b"\n", b""])
                ours, theirs = (
                    outcome(read, f, data) for f in (heads.parse_headers, heads.STOCK_PARSE_HEADERS)
                )
                self.assertEqual(ours, theirs, data[:200])
