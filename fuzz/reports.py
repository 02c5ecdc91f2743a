"""Fuzzes every report on an ssbench results file: it is refused, or its figures are possible ones."""

import gzip
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import atheris
import msgpack
from engine import fuzz

from swiftlab.load import statfile
from swiftlab.load.statheader import Extras
from swiftlab.model.errors import BadInput
from swiftlab.ssbench import classic, compare, details, figures, tally
from swiftlab.ssbench.figures import Figures

ROOT = Path(__file__).parents[1]
FOLDER = tempfile.TemporaryDirectory()
FILE = Path(FOLDER.name, "results")
VALUES = [None, True, 0, -1, 0.5, -0.5, 5e-324, 1e-300, 70_000, 9e6, -9e6, 1e300, 2**64 - 1, float("nan")]
VALUES += ["", "all", "\x1b\n", b"\xff", [], {}, msgpack.ExtType(1, b"")]


def seeds() -> Iterator[bytes]:
    ours = Extras(seed=1, threads=1, rate=9, complete=True, skipped_draws=0, unsent_draws=0).model_dump()
    ours |= {"generator_cpu_s": 1.0, "generator_wall_s": 9.0}
    added = {"bytes": 9, "total_latency": 0.5, "corrected_latency": 0.6, "reconnects": 1}
    added |= {"retries": 1, "retry_causes": {"HTTP 503": 1}}
    for path in ROOT.glob("tests/data/ssbench/*.stat.gz"):
        with gzip.open(path) as file:
            header, *batches = msgpack.Unpacker(file)
        records = [record for batch in batches for record in batch]
        records = [record | {"traceback": ""} for record in records[:: len(records) // 4]]
        for some in records, records[:1]:
            header["operation_count"] = len(some)
            yield msgpack.packb(header) + msgpack.packb(some)
            yield msgpack.packb(header | {"swiftlab": ours}) + msgpack.packb([r | added for r in some])
        yield gzip.compress(msgpack.packb(header) + msgpack.packb(records))


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes seldom leave a file valid, so most changes swap a whole value."""
    rng, unpacker = random.Random(seed), msgpack.Unpacker(max_buffer_size=1 << 14)
    try:
        unpacker.feed(data)
        parts = list(unpacker)
        owner, key = rng.choice(list(places(parts)))
        owner[key] = rng.choice(VALUES)
        if rng.random() < 0.7:
            return b"".join(map(msgpack.packb, parts))[:max_size]
    except (ValueError, IndexError, RecursionError, msgpack.UnpackException):
        pass
    return bytes(atheris.Mutate(data, max_size))


def negatives(value: Any) -> list[Any]:
    return [key for owner, key in places(value) if isinstance(owner[key], int | float) and owner[key] < 0]


def check_figures(found: Figures) -> None:
    report, total = json.loads(found.model_dump_json()), found.total
    # delete_after is only repeated, as ssbench repeats it.
    assert set(negatives(report.pop("header"))) <= {"delete_after"}, "a negative number in the header"
    # ssbench's arithmetic rounds the start down by up to a second.
    assert report.pop("start_time") > -1, "a start before 1970"
    assert found.warnings or not negatives(report), "a negative figure, with no warning"
    assert sum(found.requests_by_second) == total.count, "the histogram has another count"
    assert sum(found.errors_by_cause.values()) == total.errors, "the causes have another count of errors"
    assert sum(found.retries_by_cause.values()) == total.retries, "the causes have another count of retries"
    assert (total.requests_per_second or 0) <= total.count * 1e9, "an impossible rate"
    assert found.warnings or len(found.requests_by_second) < 86_400, "a day without records, and no warning"


def check(data: bytes) -> None:
    FILE.write_bytes(data)
    try:
        found = figures.load(FILE, 95)
    except BadInput as error:
        assert str(FILE) in error.cause and error.remedy, "the error lacks the file or the fix"
        return
    check_figures(found)
    runs = {"a": found, "b": found}
    lines = [*details.describe(found), *found.warnings, *compare.warnings(runs)]
    assert all(line.isprintable() for line in lines), "a control character"
    assert classic.text(found).encode() and classic.as_csv(found).encode() and compare.table(runs)


if __name__ == "__main__":
    fuzz(check, seeds(), [statfile, tally, figures, classic, details, compare], custom_mutator=mutate)
