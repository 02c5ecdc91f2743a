"""Where cached objects are kept, and how the workers of one proxy tell each other of a write."""

import mmap
import os
import struct
from collections import OrderedDict

from swiftlab_tuning.clock import now

MYPY = False
if MYPY:
    from typing import Dict, Optional

SLOTS = 65536
# Random bytes, the hash of the path last written, and that write's X-Timestamp.
STAMP = struct.Struct("8sqd")
STAMP_BYTES = STAMP.size
# What Python spends on an entry and on each header, beyond their text.
ENTRY_BYTES = 1024
HEADER_BYTES = 160
RENEW_SHARE = 0.1


class Stamps(object):
    """A random stamp for each object, changed by every write, in memory that forked workers share.

    It needs no lock: a stamp is only ever compared, and a torn one is just another new one. Objects that
    share a slot cost each other a miss.
    """

    def __init__(self):
        # type: () -> None
        self._memory = mmap.mmap(-1, SLOTS * STAMP_BYTES)

    def read(self, path):
        # type: (str) -> bytes
        start = hash(path) % SLOTS * STAMP_BYTES
        return self._memory[start : start + STAMP_BYTES]

    def last_write(self, path):
        # type: (str) -> float
        """0 if none is known."""
        _, hashed, timestamp = STAMP.unpack(self.read(path))
        return float(timestamp) if hashed == hash(path) else 0.0

    def change(self, path, timestamp):
        # type: (str, float) -> None
        stamp = STAMP.pack(os.urandom(8), hash(path), max(timestamp, self.last_write(path)))
        start = hash(path) % SLOTS * STAMP_BYTES
        self._memory[start : start + STAMP_BYTES] = stamp


class Entry(object):
    """Made before storage is asked, so that a slow fill is as old as its request, and no younger."""

    __slots__ = "body", "expires", "headers", "path", "policy", "renewing", "size", "stamp"

    def __init__(self, path, policy, stamp, expires):
        # type: (str, int, bytes, float) -> None
        self.path, self.policy, self.stamp, self.expires = path, policy, stamp, expires
        self.headers = {}  # type: Dict[str, str]
        self.body = b""
        self.size = 0
        self.renewing = False


class Store(object):
    """One worker's objects. The least recently used go first."""

    def __init__(self, stamps, max_bytes, max_age):
        # type: (Stamps, int, float) -> None
        self._stamps, self._max_bytes, self._max_age = stamps, max_bytes, max_age
        self._entries = OrderedDict()  # type: OrderedDict[str, Entry]
        self.size = 0

    def _is_fresh(self, entry):
        # type: (Entry) -> bool
        return entry.stamp == self._stamps.read(entry.path) and now() < entry.expires

    def _drop(self, path):
        # type: (str) -> None
        entry = self._entries.pop(path, None)
        if entry is not None:
            self.size -= entry.size

    def get(self, path, policy):
        # type: (str, int) -> Optional[Entry]
        """One reader misses just before an entry expires, and renews it, or all would miss just after."""
        entry = self._entries.pop(path, None)
        if entry is None:
            return None
        if entry.policy != policy or not self._is_fresh(entry):
            self.size -= entry.size
            return None
        self._entries[path] = entry
        if not entry.renewing and now() > entry.expires - RENEW_SHARE * self._max_age:
            entry.renewing = True
            return None
        return entry

    def begin(self, path, policy):
        # type: (str, int) -> Entry
        return Entry(path, policy, self._stamps.read(path), now() + self._max_age)

    def finish(self, entry):
        # type: (Entry) -> None
        headers = sum([len(name) + len(value) + HEADER_BYTES for name, value in entry.headers.items()])
        entry.size = ENTRY_BYTES + len(entry.path) + len(entry.body) + headers
        # A write is answered at a quorum, so the replica that served this may not have had it yet.
        if float(entry.headers.get("X-Timestamp", 0)) < self._stamps.last_write(entry.path):
            return
        rival = self._entries.get(entry.path)
        is_newest = rival is None or rival.expires <= entry.expires
        if is_newest and entry.size <= self._max_bytes and self._is_fresh(entry):
            self._drop(entry.path)
            self._entries[entry.path] = entry
            self.size += entry.size
            while self.size > self._max_bytes:
                self.size -= self._entries.popitem(last=False)[1].size

    def written(self, path, timestamp=0.0):
        # type: (str, float) -> None
        """With no timestamp for a write that failed."""
        self._stamps.change(path, timestamp)
        self._drop(path)
