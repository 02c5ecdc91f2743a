"""Writes the Rust harness's seeds into a folder: the seeds of reports.py without their headers."""

import sys
from pathlib import Path

import msgpack

sys.path.insert(0, str(Path(__file__).parents[1]))

from reports import seeds

from swiftlab.load.statfile import GZIP_MAGIC

corpus = Path(sys.argv[1])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    if not seed.startswith(GZIP_MAGIC):
        unpacker = msgpack.Unpacker()
        unpacker.feed(seed)
        unpacker.skip()
        (corpus / f"seed{number}").write_bytes(seed[unpacker.tell() :])
