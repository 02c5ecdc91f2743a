"""Gets new tokens for a running generator. loadgen/src/tokens.rs is the other end."""

import json
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from swiftlab.model.errors import LabError

log = logging.getLogger(__name__)


def _serve(own: socket.socket, renew: Callable[[], str]) -> None:
    said = None
    # The generator's end closes when it does, perhaps in the middle of a login.
    with own, suppress(ConnectionError):
        while own.recv(1):
            try:
                token = renew()
            except LabError as error:
                token = None
                if error.cause != said:
                    log.warning("The token could not be renewed. %s", said := error.cause)
            own.sendall(json.dumps(token).encode() + b"\n")


@contextmanager
def renewals(renew: Callable[[], str]) -> Iterator[int]:
    """Gives a descriptor for a generator to inherit within the block, and serves it for as long as it runs.

    A thread does that, since the caller may not look at the generator for a whole window.
    """
    own, theirs = socket.socketpair()
    threading.Thread(target=_serve, args=(own, renew), daemon=True).start()
    with theirs:
        yield theirs.fileno()
