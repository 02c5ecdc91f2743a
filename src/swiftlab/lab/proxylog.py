"""Follows a trial proxy's output: counts known symptoms and keeps a bounded, secret-free excerpt."""

import itertools
import re
import time
from collections import Counter, deque

from swiftlab.analysis.symptoms import LOG_PATTERNS
from swiftlab.plan import HIDDEN
from swiftlab.saved import Span

KEPT_LINES = 200
TOKEN = r"AUTH_tk[0-9a-f]+"
PLANTED = re.compile(r"swiftlab-planted (\d+) ([\d.]+) ([\d.]+)")


class ProxyLog:
    def __init__(self, secrets: list[str]) -> None:
        # A tempauth line is a key followed by group names.
        words = {part for secret in secrets for part in (secret, *secret.split()[:1]) if part}
        self._secret = re.compile("|".join([*map(re.escape, sorted(words, key=len, reverse=True)), TOKEN]))
        self._unfinished = b""
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=KEPT_LINES)
        self._planted: list[tuple[float, str, float, float]] = []
        self.counts: Counter[str] = Counter()

    def feed(self, chunk: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for raw in lines:
            line = raw.decode(errors="replace")
            if planted := PLANTED.fullmatch(line):
                self._planted.append((time.monotonic(), planted[1], float(planted[2]), float(planted[3])))
                continue
            self.counts.update(name for name, text in LOG_PATTERNS.items() if text in line)
            (self._first if len(self._first) < KEPT_LINES else self._last).append(line)

    def text(self, last: int = 2 * KEPT_LINES) -> str:
        lines = [*self._first, *self._last.copy()][-last:]
        return "".join(self._secret.sub(HIDDEN, line)[:1000] + "\n" for line in lines)

    def planted_share(self, spans: list[Span]) -> float | None:
        """CPU that the planted middleware says it burnt while measured, over all the worker's other CPU."""
        burnt = total = 0.0
        for worker in {entry[1] for entry in self._planted}:
            own = [entry for entry in self._planted if entry[1] == worker]
            for before, after in itertools.pairwise(own):
                if any(start <= after[0] <= end for start, end in spans):
                    burnt += after[2] - before[2]
                    total += after[3] - before[3]
        return burnt / (total - burnt) if total > burnt else None
