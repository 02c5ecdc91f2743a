"""What is particular to the memory storage. tests/live/test_storage.py compares its replies with Swift's."""

import gzip
import json
import random
import struct
import time
from collections import Counter

import psutil
import pytest
from support.backend_calls import memory_storage

from swiftlab.swift.rings import Device, ring_file

MB = 2**20
pytestmark = pytest.mark.generator


def test_each_replica_of_a_change_gets_the_same_reply():
    changes = [("PUT", "a/d", 201), ("PUT", "a/d", 202), ("PUT", "a/d/o", 201), ("POST", "a/d/o", 202)]
    changes += [
        ("DELETE", "a/d/o", 204),
        ("DELETE", "a/d/o", 404),
        ("DELETE", "a/d", 204),
        ("PUT", "a/d", 201),
    ]
    with memory_storage() as server:
        for at, (method, path, status) in enumerate(changes, start=1_600_000_000):
            assert [server.ask(method, path, at=at, If_None_Match="*")[0] for _ in range(3)] == [status] * 3


def test_an_older_write_does_not_replace_a_newer_one():
    with memory_storage() as server:
        assert server.ask("PUT", "a/c/o", b"new", at=20)[0] == 201
        assert server.ask("PUT", "a/c/o", at=10)[0] == server.ask("DELETE", "a/c/o", at=10)[0] == 409
        assert server.ask("GET", "a/c/o")[2] == b"new"


def test_any_part_of_a_body_of_runs_and_random_bytes_comes_back():
    draws = random.Random(1)
    chunks = [draws.choice([b"A" * 70_000, b"B" * 3, draws.randbytes(9000)]) for _ in range(30)]
    body = b"".join(chunks)
    with memory_storage() as server:
        assert server.ask("PUT", "a/c/o", iter(chunks))[0] == 201
        assert server.ask("GET", "a/c/o")[2] == body
        for first, last in (sorted(draws.sample(range(len(body)), 2)) for _ in range(30)):
            assert server.ask("GET", "a/c/o", Range=f"bytes={first}-{last}")[2] == body[first : last + 1]


def test_the_last_bytes_of_an_empty_object_are_all_of_it():
    with memory_storage() as server:
        server.ask("PUT", "a/c/o", b"")
        assert server.ask("GET", "a/c/o", Range="bytes=-5")[::2] == (200, b"")


def test_endless_writes_push_out_the_objects_that_have_gone_unused_the_longest():
    body = random.Random(2).randbytes(MB // 4)
    with memory_storage(limit_bytes=4 * MB) as server:
        server.ask("PUT", "a/c/read", body)
        for number in range(800):
            assert (server.ask("PUT", f"a/c/{number}", body)[0], server.ask("HEAD", "a/c/read")[0]) == (
                201,
                200,
            )
        _, headers, listing = server.ask("GET", "a/c")
        assert listing.decode().split() == [*map(str, range(786, 800)), "read"]
        assert int(headers["x-container-bytes-used"]) == 15 * len(body)
        assert server.ask("GET", "a/c/0")[0] == 404
        # 200 MB were written.
        assert psutil.Process(server.process.pid).memory_info().rss < 60 * MB


def test_a_body_of_one_letter_takes_no_room_and_a_random_one_must_fit():
    with memory_storage(limit_bytes=10_000) as server:
        assert server.ask("PUT", "a/c/filled", b"A" * 8 * MB)[0] == 201
        assert server.ask("GET", "a/c/filled")[2] == b"A" * 8 * MB
        assert server.ask("PUT", "a/c/random", random.Random(3).randbytes(10_001))[0] == 507
        assert server.ask("PUT", "a/c/small", b"ab" * 1000)[0] == 201


def test_a_delay_holds_each_reply_back():
    with memory_storage(delay_s=0.2) as server:
        began = time.monotonic()
        assert server.ask("HEAD", "a/c")[0] == 204 and time.monotonic() - began >= 0.2


def test_metadata_after_the_body_is_refused():
    with memory_storage() as server:
        assert server.ask("PUT", "a/c/o", X_Backend_Obj_Metadata_Footer="yes")[0] == 501


@pytest.mark.parametrize("count", [3, 300])
def test_a_ring_keeps_replicas_in_different_zones_and_fills_devices_evenly(count):
    data = gzip.decompress(ring_file([Device(at % 3, "127.0.0.1", 6200, f"d{at}") for at in range(count)]))
    (length,) = struct.unpack_from("!I", data, 6)
    parts = 2 ** (32 - json.loads(data[10 : 10 + length])["part_shift"])
    table = struct.unpack(f"!{3 * parts}H", data[10 + length :])
    assert all({device % 3 for device in table[part::parts]} == {0, 1, 2} for part in range(parts))
    held = Counter(table)
    assert len(held) == count and min(held.values()) >= max(100, 0.97 * max(held.values()))
