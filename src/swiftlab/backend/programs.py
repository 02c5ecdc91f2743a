"""A program that answers each line of its input with one line, as the load generator does."""

import select
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class Program(Protocol):
    def exchange(self, line: bytes, patience_s: float) -> bytes | None:
        """Its answer, which is empty if it has ended, or None if it gives none in time."""

    def close(self) -> None: ...


class RemoteProgram(Program, Protocol):
    """One on another machine, in a folder of its own."""

    # How far that machine's monotonic clock is ahead of the runner's.
    clock_ahead_ns: int

    def read(self, name: str, start: int, most: int) -> bytes:
        """Part of a file that it has written."""


class LocalProgram:
    def __init__(
        self, command: Sequence[str], pass_fds: Sequence[int] = (), folder: Path | None = None
    ) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=pass_fds,
            cwd=folder,
            # In a session of its own, so that Ctrl-C reaches the caller alone and reads as no crash.
            start_new_session=True,
        )
        self.pid = self._process.pid

    def exchange(self, line: bytes, patience_s: float) -> bytes | None:
        commands, replies = self._process.stdin, self._process.stdout
        assert commands and replies
        # If it has ended, its last line says why.
        with suppress(BrokenPipeError):
            commands.write(line + b"\n")
            commands.flush()
        return replies.readline() if select.select([replies], [], [], patience_s)[0] else None

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
