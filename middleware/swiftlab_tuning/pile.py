"""Asks one storage node at a time without the pool, the queue and the timers that several would need."""

from eventlet.hubs import get_hub
from greenlet import getcurrent, greenlet
from swift.common.utils import GreenAsyncPile

MYPY = False
if MYPY:
    from typing import Any, Callable, Iterator, List

# Helpers are kept, since CPython maps fresh memory for each new greenlet.
MAX_IDLE_HELPERS = 256
_idle = []  # type: List[Any]


def _help(pile):
    # type: (PileOfOne) -> None
    while True:
        try:  # noqa: SIM105 - Python 2 has no suppress
            pile.results.append(pile.job(*pile.arguments))
        except BaseException:
            # As in Swift's pile, a job that fails has no result.
            pass
        # A caller that a time-out has taken away is waiting for something else by now.
        onward = pile.caller or get_hub().greenlet
        del pile
        if len(_idle) >= MAX_IDLE_HELPERS:
            getcurrent().parent = onward
            return
        _idle.append(getcurrent())
        pile = onward.switch()


class PileOfOne(object):
    """As much of a GreenAsyncPile(1) as Swift's controllers use. `spawn` returns when its job has ended.

    The job runs on a helper's greenlet, or it would take its caller's time-out for the node's.
    """

    inflight = 0

    def __init__(self):
        # type: () -> None
        self.results = []  # type: List[Any]
        self.caller = None  # type: Any

    def spawn(self, job, *arguments):
        # type: (Callable[..., Any], *Any) -> None
        self.job, self.arguments, self.caller = job, arguments, getcurrent()
        try:
            (_idle.pop() if _idle else greenlet(_help, get_hub().greenlet)).switch(self)
        finally:
            self.caller = None

    def waitfirst(self, timeout):
        # type: (Any) -> Any
        return self.results.pop(0) if self.results else None

    def waitall(self, timeout):
        # type: (Any) -> List[Any]
        return list(self)

    def __iter__(self):
        # type: () -> Iterator[Any]
        while self.results:
            yield self.results.pop(0)


def pile(size):
    # type: (Any) -> Any
    return PileOfOne() if size == 1 else GreenAsyncPile(size)
