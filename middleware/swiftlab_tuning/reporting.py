"""What a filter tells its operator: its counters, and any guarantee that it gives up."""

import os

import eventlet
from swift.common.utils import get_logger

MYPY = False
if MYPY:
    from typing import Dict, Mapping


class Reporter(object):
    """Sends to the log and to StatsD at intervals, since doing so for each request would cost too much."""

    def __init__(self, name, conf, interval, *counters):
        # type: (str, Mapping[str, str], float, *str) -> None
        self._name = name
        self._logger = get_logger(dict(conf), log_route="swiftlab-" + name)
        self._interval = interval
        self._counts = dict.fromkeys(counters, 0)  # type: Dict[str, int]
        self._due = False

    def trades(self, guarantee):
        # type: (str) -> None
        self._logger.info("swiftlab-tuning %s trades: %s", self._name, guarantee)

    def count(self, counter, more=1):
        # type: (str, int) -> None
        self._counts[counter] += more
        # Not at start-up: Swift loads the pipeline before it forks, and chooses its hub after.
        if self._interval and not self._due:
            self._due = True
            eventlet.spawn_after(self._interval, self._report)

    def _report(self):
        # type: () -> None
        counts, self._counts, self._due = self._counts, dict.fromkeys(self._counts, 0), False
        words = " ".join("%s=%d" % pair for pair in sorted(counts.items()))
        self._logger.info("swiftlab-tuning %s counts in worker %d: %s", self._name, os.getpid(), words)
        for counter, count in counts.items():
            self._logger.update_stats("%s.%s" % (self._name, counter), count)
