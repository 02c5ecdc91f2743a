"""How a command logs, and how it ends when something is wrong: a message and a status, and no traceback."""

import errno
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from swiftlab.model.errors import LabError
from swiftlab.text import hiding


class _HidingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return hiding.shown(super().format(record))


def start_logging(layout: str) -> None:
    """Sends the log, and Python's own warnings, to standard error with secrets hidden."""
    handler = logging.StreamHandler()
    handler.setFormatter(_HidingFormatter(layout))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)


def _show_crash(error: BaseException | None) -> None:
    """A bug still gets its traceback, whose messages may quote anything."""
    print(hiding.shown("".join(traceback.format_exception(error))), end="", file=sys.stderr)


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
    hiding.remember_named({name: value for name, value in os.environ.items() if name[:3] in ("ST_", "OS_")})
    threading.excepthook = lambda crash: _show_crash(crash.exc_value)
    try:
        yield
    except (LabError, OSError, KeyboardInterrupt) as raised:
        error = _explain(raised)
        print(hiding.shown(f"error: {error}".rstrip()), file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception as bug:
        _show_crash(bug)
        sys.exit(1)
