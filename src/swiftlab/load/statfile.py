"""Reads and finishes ssbench's results files. loadgen/src/import.rs decodes their records."""

import gzip
import io
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgpack
import numpy as np
from pydantic import ValidationError

from swiftlab.load.generator import executable
from swiftlab.load.statheader import Header
from swiftlab.model.base import Frozen
from swiftlab.model.errors import BadInput, LabError
from swiftlab.model.records import Records

# Times are in seconds, and what a record does not say is NaN.
ROW = np.dtype(
    [
        ("completed", "<f8"),
        ("first_byte", "<f8"),
        ("last_byte", "<f8"),
        ("bytes", "<f8"),
        ("end_to_end", "<f4"),
        ("corrected", "<f4"),
        ("worker", "<u4"),
        ("size_class", "<u2"),
        ("retries", "<u2"),
        ("status", "<u2"),
        ("operation", "u1"),
        ("outcome", "u1"),
    ]
)
CHUNK_ROWS = 1 << 18
CHUNK_BYTES = 1 << 20
MAX_HEADER_BYTES = 4 << 20
# In one list or table of the header. The unpacker allocates whatever length a list announces.
MAX_HEADER_ITEMS = 10_000
GZIP_MAGIC = b"\x1f\x8b"
NOT_RESULTS = "Give the .stat.gz file that `ssbench-master run-scenario` saved."

Worst = tuple[float, str] | None


class Trailer(Frozen):
    classes: list[str]
    # By class, by operation, and then by first and last byte.
    worst: list[list[tuple[Worst, Worst]]]
    errors: dict[str, int]
    retries: dict[str, int]
    reconnects: int
    unreadable: int
    cut_off: bool
    damage: str | None


@dataclass(frozen=True)
class Results:
    header: Header
    trailer: Trailer


def pack_header(header: dict[str, Any]) -> bytes:
    # The legacy raw type, which every version of ssbench's library reads.
    return bytes(msgpack.packb(header, use_bin_type=False))


def compress(plain: Path, old_header: bytes, new_header: bytes, target: Path) -> None:
    """Compresses a results file, and removes `plain` only once `target` is whole."""
    draft = target.with_name(f".{os.getpid()}.part")
    try:
        with plain.open("rb") as source, draft.open("wb") as file:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
                packed.write(new_header)
                source.seek(len(old_header))
                shutil.copyfileobj(source, packed, CHUNK_BYTES)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    plain.unlink()


class _Stream:
    """The uncompressed bytes, up to where the file ends."""

    def __init__(self, file: io.BufferedReader, path: Path) -> None:
        self._file = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        self._path = path
        self.cut_off = False

    def read(self) -> bytes:
        try:
            return self._file.read1(CHUNK_BYTES)
        except EOFError:
            self.cut_off = True
            return b""
        except (gzip.BadGzipFile, zlib.error) as error:
            # Unlike a cut, this may have changed what came before it.
            raise BadInput(f"{self._path} is damaged: {error}.", "Restore it from a copy.") from None


def _as_text(value: Any, depth: int = 0) -> Any:
    if depth > 100:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {_as_text(key): _as_text(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner, depth + 1) for inner in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _read_header(stream: _Stream, path: Path) -> tuple[Header, bytes]:
    """The header, and what was read beyond it."""
    unpacker = msgpack.Unpacker(
        raw=True,
        strict_map_key=False,
        max_buffer_size=MAX_HEADER_BYTES,
        max_array_len=MAX_HEADER_ITEMS,
        max_map_len=MAX_HEADER_ITEMS,
    )
    data = b""
    try:
        while len(data) < MAX_HEADER_BYTES and (chunk := stream.read()):
            data += chunk
            unpacker.feed(chunk)
            with suppress(msgpack.OutOfData):
                return Header.model_validate(_as_text(unpacker.unpack())), data[unpacker.tell() :]
        why = "it ends within its header" if data else "it is empty"
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        why = f"its header's {key!r:.80} is missing or wrong" if key else "it has no header"
    except (ValueError, TypeError, msgpack.UnpackException):
        why = "its header cannot be decoded"
    raise BadInput(f"{path} is not an ssbench results file: {why}.", NOT_RESULTS)


def _feed(first: bytes, stream: _Stream, pipe: IO[bytes]) -> None:
    # The decoder stops reading at damage, and says so itself.
    with suppress(BrokenPipeError), pipe:
        pipe.write(first)
        while chunk := stream.read():
            pipe.write(chunk)


def read(path: Path, take: Callable[[Records], None]) -> Results:
    """Hands the rows to `take` a chunk at a time, since they need not fit in memory together."""
    try:
        file = path.open("rb")
    except OSError as error:
        packed = f"{path}.gz"
        remedy = f"Did you mean {packed}?" if os.path.isfile(packed) else NOT_RESULTS  # noqa: PTH113
        raise BadInput(f"{path}: {error.strerror}.", remedy) from None
    with file, tempfile.TemporaryFile() as notes, ThreadPoolExecutor(1) as pool:
        stream = _Stream(file, path)
        header, rest = _read_header(stream, path)
        pipe = subprocess.PIPE
        with subprocess.Popen([executable(), "import"], stdin=pipe, stdout=pipe, stderr=notes) as decoder:
            assert decoder.stdin and decoder.stdout
            feeding = pool.submit(_feed, rest, stream, decoder.stdin)
            while data := decoder.stdout.read(CHUNK_ROWS * ROW.itemsize):
                take(np.frombuffer(data, ROW, len(data) // ROW.itemsize))
            feeding.result()
        if decoder.returncode:
            raise LabError(f"The decoder of {path} was killed.", "Check that Docker has enough memory.")
        notes.seek(0)
        trailer = Trailer.model_validate_json(notes.read())
    if trailer.damage:
        raise BadInput(f"{path} is damaged: {trailer.damage}.", "Restore it from a copy.")
    return Results(header, trailer.model_copy(update={"cut_off": trailer.cut_off or stream.cut_off}))
