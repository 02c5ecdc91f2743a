"""Follows a trial proxy's output: counts known symptoms and keeps a bounded, secret-free excerpt."""

import itertools
import re
import time
from collections import Counter, deque
from collections.abc import Callable

from swiftlab.analysis.symptoms import LOG_PATTERNS
from swiftlab.model.saved import Span
from swiftlab.text.hiding import in_log

KEPT_LINES, QUOTED_LINES = 200, 12
# Of a line's characters. More are searched than kept, so that no secret is cut before it is found.
LONGEST_KEPT, LONGEST_READ = 1000, 20_000
PLANTED = re.compile(r"swiftlab-planted (\d+) ([\d.]+) ([\d.]+)")
# middleware/swiftlab_tuning/reporting.py writes these.
COUNTS = re.compile(r"swiftlab-tuning (\w+) counts in worker \d+: ((?:\w+=\d+ ?)+)")
TRADES = re.compile(r"swiftlab-tuning (\w+) trades: (.{1,200})")


class ProxyLog:
    def __init__(self, secrets: list[str], now: Callable[[], float] = time.monotonic) -> None:
        self._secrets, self._now = secrets, now
        self._unfinished = b""
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=KEPT_LINES)
        self._planted: list[tuple[float, str, float, float]] = []
        self._counters: list[tuple[float, dict[str, int]]] = []
        self.trades: dict[str, str] = {}
        self.counts: Counter[str] = Counter()

    def feed(self, chunk: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for raw in lines:
            line = raw.decode(errors="replace").removesuffix("\r")
            if planted := PLANTED.fullmatch(line):
                self._planted.append((self._now(), planted[1], float(planted[2]), float(planted[3])))
                continue
            if counts := COUNTS.search(line):
                pairs = (word.split("=") for word in counts[2].split())
                self._counters.append((self._now(), {f"{counts[1]}.{k}": int(n) for k, n in pairs}))
                continue
            if trades := TRADES.search(line):
                self.trades[trades[1]] = self.hide(trades[2])
                continue
            self.counts.update(name for name, text in LOG_PATTERNS.items() if text in line)
            (self._first if len(self._first) < KEPT_LINES else self._last).append(line)

    def hide(self, text: str) -> str:
        return in_log(text, self._secrets)

    def text(self, last: int = 2 * KEPT_LINES) -> str:
        lines = [*self._first, *self._last.copy()][-last:]
        return "".join(self.hide(line[:LONGEST_READ])[:LONGEST_KEPT] + "\n" for line in lines)

    def quote(self, name: str) -> str:
        """The last lines, for an error's message, since the log goes when its container does."""
        return "".join(f"\n  {name} | {line}" for line in self.text(last=QUOTED_LINES).splitlines())

    def counters(self, spans: list[Span]) -> dict[str, int]:
        """What the filters counted. Each line covers the second before it, so only shares are exact."""
        totals: Counter[str] = Counter()
        for moment, counts in self._counters:
            if any(start <= moment <= end for start, end in spans):
                totals.update(counts)
        return dict(totals)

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
