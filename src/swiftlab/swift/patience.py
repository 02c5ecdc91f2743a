"""Waits out a cluster's rate limit. loadgen/src/patience.rs follows the same rules for the set-up."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from itertools import count

import requests

from swiftlab.model.errors import LabError
from swiftlab.swift.causes import endless_limit

log = logging.getLogger(__name__)
# How long a rate limit is waited out while nothing gets through.
PATIENCE_S = 300.0
FIRST_PAUSE_S = 0.25
LONGEST_PAUSE_S = 8.0


def _date(text: str) -> int | None:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(text):
            return mktime_tz(parts)
    return None


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    """How long a reply's Retry-After asks for. A date is held against the server's own clock."""
    text = headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    then = _date(text)
    return None if then is None else max(0, then - (_date(headers.get("Date", "")) or time.time()))


def say_waiting(status: int) -> None:
    log.warning("The cluster limits the rate of requests (HTTP %d). Waiting, and trying again.", status)


class Patience:
    """Repeats requests that a rate limit refuses.

    Threads share one, since one of them may be unlucky for long while the others get through.
    """

    def __init__(self) -> None:
        self._refused_at: float | None = None
        self._said = False
        self._ended = threading.Event()
        self._reason = LabError("It was interrupted.", "", "interrupted")

    def end(self) -> None:
        """Makes every wait fail at once, now and later."""
        self._ended.set()

    def outlast(self, url: str, request: Callable[[], requests.Response]) -> requests.Response:
        """Returns the first reply that is not a rate limit's."""
        for refusals in count():
            reply = request()
            status, asked_s = reply.status_code, retry_after_s(reply.headers)
            # Swift's own ratelimit middleware says 498.
            if status not in (429, 498) and (status != 503 or asked_s is None):
                break
            if not self._said:
                self._said = True
                say_waiting(status)
            self._refused_at = since = self._refused_at or time.monotonic()
            own_s = min(FIRST_PAUSE_S * 2 ** min(refusals, 8), LONGEST_PAUSE_S)
            pause_s = own_s if asked_s is None else max(asked_s, FIRST_PAUSE_S)
            if time.monotonic() - since + pause_s > PATIENCE_S:
                self._reason = endless_limit(url, status, asked_s, PATIENCE_S)
                self.end()
                raise self._reason
            # Spread out, or all threads would come back at once and be refused together.
            if self._ended.wait(pause_s + min(pause_s, LONGEST_PAUSE_S) * random.random() / 4):
                raise self._reason
        self._refused_at = None
        return reply
