"""Fuzzes the scenario reader: it may only refuse a file, or give a scenario that the lab can use."""

import json
import logging
import random
import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import atheris
import msgpack
from engine import fuzz

from swiftlab.inputs import scenario as scenario_file
from swiftlab.inputs import syntax, validation
from swiftlab.load.generator import Generator, Options, Phase
from swiftlab.load.statfile import pack_header
from swiftlab.load.statheader import Extras, Header, header_of
from swiftlab.model import scenario
from swiftlab.model.errors import BadInput
from swiftlab.model.scenario import Scenario

ROOT = Path(__file__).parents[1]
FOLDER = tempfile.TemporaryDirectory()
FILE = Path(FOLDER.name, "scenario")
TOKEN = re.compile(rb'"[^"]*"|[\w.+-]+')
VALUES = rb"""0 -0 -1 1e-320 5e-324 1e12 1e400 NaN -Infinity true null [] {} "" "\ud800" "\u0000" "1_0" "1,5"
    "nan" "." 18446744073709551616 9007199254740993.0 /**/ //x \ ,, ,] "a#b" "a//b" "a,]" """.split()
VALUES += [b"9" * 400, b"[" * 1500, b'"\n"', b'"a\n#b\n"', '"\u2028\ufeff\xa0雪"'.encode()]
driven: set[str] = set()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes seldom leave a file valid, so half of the changes swap a whole value."""
    rng, tokens = random.Random(seed), list(TOKEN.finditer(data))
    if not tokens or rng.random() < 0.5:
        return bytes(atheris.Mutate(data, max_size))
    token = rng.choice(tokens)
    return (data[: token.start()] + rng.choice(VALUES) + data[token.end() :])[:max_size]


def plain_json(data: bytes) -> Any:
    """What json.loads reads, or None for a file that the reader may refuse or read more kindly."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return dict(pairs)

    if b"\r" in data or data.count(b"[") + data.count(b"{") > syntax.MAX_NESTING:
        return None
    try:
        found = json.loads(data.decode(), object_pairs_hook=once_each, strict=False)
    except ValueError:
        return None
    return found if isinstance(found, dict) else None


def drive(found: Scenario) -> None:
    """The generator takes the scenario, and makes each of its draws without a server."""
    options = Options(Path("/dev/null"), "ssbench", seed=1, threads=1, object_concurrency=1)
    with closing(Generator(found, options, None)) as generator:
        status = generator.ask(Phase(1, draws=20))
        while status.ok + status.skipped < 20:
            status = generator.ask()


def check(data: bytes) -> None:
    FILE.write_bytes(data)
    if (expected := plain_json(data)) is not None:
        assert json.dumps(syntax.read_json(FILE)) == json.dumps(expected), "not as json.loads reads it"
    try:
        found = scenario_file.read_scenario(FILE)
    except BadInput as error:
        assert str(FILE) in error.cause and error.remedy, "the error lacks the file or the fix"
        return
    saved = found.model_dump_json()
    assert Scenario.model_validate_json(saved.encode()) == found, "changed by saving"
    Header.model_validate(msgpack.unpackb(pack_header(header_of(found, Extras(seed=1, threads=1)))))
    if saved not in driven and sum(found.initial_files.values()) + found.container_count < 20_000:
        driven.add(saved)
        drive(found)


if __name__ == "__main__":
    logging.disable()
    paths = [*ROOT.glob("scenarios/*.scenario"), *ROOT.glob("tests/data/ssbench/*.scenario")]
    fuzz(
        check,
        map(Path.read_bytes, paths),
        [syntax, scenario_file, scenario, validation],
        custom_mutator=mutate,
    )
