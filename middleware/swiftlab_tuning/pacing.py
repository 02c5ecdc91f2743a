"""The pacing filter: a busy worker begins its waiting requests a few at a time, in order of arrival.

eventlet begins all of them at once, and then takes each one step at a time. By a request's next step, its
memory has left the CPU's cache and PyPy's nursery. This caps nothing: more begin on every turn of the hub,
however many are waiting for storage.
"""

from collections import deque

from eventlet.hubs import get_hub
from eventlet.wsgi import HttpProtocol
from greenlet import getcurrent

from swiftlab_tuning import internals, memcache_batch
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any, Callable, Deque, Dict

NAME = "pacing"
STOCK_RESPOND = stock(HttpProtocol, "handle_one_response")


class Gate(object):
    def __init__(self, per_turn):
        # type: (int) -> None
        self._per_turn = self._room = per_turn
        self._waiting = deque()  # type: Deque[Any]
        self._due = False

    def enter(self):
        # type: () -> None
        if self._room and not self._waiting:
            self._room -= 1
            return
        self._waiting.append(getcurrent())
        self._ask_for_turn()
        try:
            get_hub().switch()
        except BaseException:
            self._waiting.remove(getcurrent())
            raise

    def _ask_for_turn(self):
        # type: () -> None
        if self._waiting and not self._due:
            self._due = True
            get_hub().schedule_call_global(0, self._turn)

    def _turn(self):
        # type: () -> None
        self._due, self._room = False, self._per_turn
        try:
            while self._waiting and self._room:
                self._room -= 1
                self._waiting.popleft().switch()
        finally:
            self._ask_for_turn()


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME)
    internals.require_arguments(NAME, STOCK_RESPOND, "self")
    gate = Gate(max(1, int(read_options(NAME, section, per_turn=16)["per_turn"])))

    def respond(protocol):
        # type: (Any) -> None
        # Without batches, new requests would keep taking memcached's pool from those that wait for it.
        if memcache_batch.is_installed():
            gate.enter()
        STOCK_RESPOND(protocol)

    def install(app):
        # type: (Any) -> Any
        HttpProtocol.handle_one_response = respond
        return app

    return install
