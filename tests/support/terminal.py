"""A command on a terminal of its own, as in a user's window."""

import fcntl
import os
import pty
import select
import subprocess
import termios
import time
from contextlib import suppress


class Terminal:
    def __init__(self, folder, script, *arguments, env=None):
        self._window, line = pty.openpty()
        termios.tcsetwinsize(line, (30, 120))
        self.output = ""
        self.process = subprocess.Popen(
            ["bash", "-c", script, *map(str, arguments)],
            cwd=folder,
            env=(env or os.environ) | {"TERM": "xterm"},
            stdin=line,
            stdout=line,
            stderr=line,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(line)

    def reach(self, text, limit_s=180):
        deadline = time.monotonic() + limit_s
        # Reading fails once every process has let go of the terminal.
        with suppress(OSError):
            while text not in self.output and time.monotonic() < deadline:
                if select.select([self._window], [], [], 1)[0]:
                    self.output += os.read(self._window, 65536).decode(errors="replace")
        assert text in self.output, self.output
        return self

    def close(self):
        os.close(self._window)
