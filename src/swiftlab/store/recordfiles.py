"""Reads and writes files of request records a chunk at a time, since they need not fit in memory."""

import os
import weakref
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from swiftlab.model import records as layout
from swiftlab.model.records import (
    RECORD,
    Records,
    RecordStream,
    Requests,
    chunks,
    is_record,
    with_every_field,
)

MEMBER = "records.npy"


class RecordLog:
    """A file of bare records that grows while a trial runs.

    It is kept open, so its records can still be saved after the driver has removed its folder.
    """

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        weakref.finalize(self, os.close, self._descriptor)

    def __len__(self) -> int:
        return os.fstat(self._descriptor).st_size // RECORD.itemsize

    def append(self, records: Records) -> None:
        with open(self._descriptor, "ab", closefd=False) as file:
            file.write(records.tobytes())

    def keep_first(self, count: int) -> None:
        os.ftruncate(self._descriptor, count * RECORD.itemsize)

    def since(self, start: int = 0) -> RecordStream:
        """The records that the file holds now, without the first `start` of them."""
        end = len(self)
        return RecordStream(end - start, partial(self._read, start, end))

    def _read(self, start: int, end: int) -> Iterator[Records]:
        for at in range(start, end, layout.CHUNK_RECORDS):
            size = min(layout.CHUNK_RECORDS, end - at) * RECORD.itemsize
            yield np.frombuffer(os.pread(self._descriptor, size, at * RECORD.itemsize), RECORD)


def save_npz(path: Path, records: Requests) -> None:
    """Writes what `np.savez_compressed(path, records=records)` would, without holding the records."""
    header = {"descr": npy.dtype_to_descr(RECORD), "fortran_order": False, "shape": (len(records),)}
    # Nanosecond times hardly compress, so a higher level costs much time and saves little space.
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(MEMBER, "w", force_zip64=True) as member,
    ):
        npy.write_array_header_1_0(member, header)
        for chunk in chunks(records):
            member.write(chunk.tobytes())


def _read_header(member: IO[bytes]) -> tuple[int, np.dtype[np.void]]:
    npy.read_magic(member)
    shape, _, dtype = npy.read_array_header_1_0(member)
    if len(shape) != 1 or not is_record(dtype):
        raise ValueError("its array is not a list of request records")
    return shape[0], dtype


def _read_npz(path: Path) -> Iterator[Records]:
    with zipfile.ZipFile(path) as archive, archive.open(MEMBER) as member:
        left, dtype = _read_header(member)
        # Reading to the very end is what makes zipfile check the CRC.
        while data := member.read(layout.CHUNK_RECORDS * dtype.itemsize):
            left -= len(data) // dtype.itemsize
            yield with_every_field(np.frombuffer(data, dtype))
        if left:
            raise ValueError("it does not hold as many records as its header says")


def open_npz(path: Path) -> RecordStream:
    """The records of a saved proxyN.npz. Only its header is read until they are asked for."""
    with zipfile.ZipFile(path) as archive, archive.open(MEMBER) as member:
        return RecordStream(_read_header(member)[0], partial(_read_npz, path))
