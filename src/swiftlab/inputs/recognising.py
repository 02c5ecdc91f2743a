"""Recognises the files that an operator has, so that one given in the wrong place gets a pointer."""

import gzip
import io
import json
import re
import shlex
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swiftlab.model.errors import BadInput, typed

SWIFT_BENCH, COSBENCH = "a configuration of swift-bench", "a workload of COSBench"
ACCESS_LOG, PROXY_CONF = "a proxy's access log", "a configuration of Swift's proxy"
MARKS = {
    SWIFT_BENCH: r"^[ \t]*\[bench\]",
    COSBENCH: r"\A\s*<(?s:.*)<workflow\b",
    PROXY_CONF: r"^[ \t]*\[(pipeline:main|app:proxy-server)\]",
    ACCESS_LOG: r" \d\d/\w{3}/\d{4}/\d\d/\d\d/\d\d [A-Z]+ /",
}
HEAD = 1 << 16


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Opens a text of any size, gzipped or not. A log may quote any bytes, so none is an error."""
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        # A log that was emptied while it was open begins with a run of zeros.
        yield io.TextIOWrapper(
            file, json.detect_encoding(file.peek(4)[:4].replace(bytes(4), b"")), errors="replace"
        )


def kind_of(path: Path) -> str | None:
    try:
        # To look into a pipe would use up its beginning.
        if not path.is_file():
            return None
        with open_text(path) as file:
            head = file.read(HEAD)
    except (OSError, EOFError, zlib.error):
        return None
    return next((kind for kind, mark in MARKS.items() if re.search(mark, head, re.MULTILINE)), None)


def pointer(path: Path, kind: str) -> BadInput:
    if kind == PROXY_CONF:
        remedy = (
            f"Give a variant of an experiment the line: config = {json.dumps(path.name, ensure_ascii=False)}"
        )
    else:
        # ssbench-master has no such command, and lies beside the one that has.
        program = typed().removesuffix("ssbench-master") + "swiftlab" * typed().endswith("ssbench-master")
        command = shlex.join([program, "import", str(path), "--out", "traffic.toml"])
        remedy = f"Run `{command}`, and use the model that it writes as the traffic."
    return BadInput(f"{path} is {kind}, which cannot be used here.", remedy)


@contextmanager
def pointing(path: Path) -> Iterator[None]:
    """Replaces the error for a file that cannot be read, if it is a good file of another kind."""
    try:
        yield
    except BadInput:
        if kind := kind_of(path):
            raise pointer(path, kind) from None
        raise
