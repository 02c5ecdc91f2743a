"""How a command ends when something is wrong: a message and a status, and no traceback."""

import errno
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from swiftlab.base import LabError


def _explain(error: BaseException) -> LabError:
    if isinstance(error, LabError):
        return error
    if not isinstance(error, OSError):
        return LabError("It was interrupted.", "")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return LabError("The disk is full.", "Free some space. What had been saved is safe.")
    return LabError(
        f"{error.filename or 'A file'}: {error.strerror or error}.", "Check the path and its permissions."
    )


@contextmanager
def exit_on_error() -> Iterator[None]:
    # `docker stop` and a closed terminal end a command as Ctrl-C does.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except (LabError, OSError, KeyboardInterrupt) as raised:
        error = _explain(raised)
        print(f"error: {error}".rstrip(), file=sys.stderr)
        sys.exit(error.exit_status)
