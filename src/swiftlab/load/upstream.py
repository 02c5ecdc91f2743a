"""Upstream ssbench as a trial's driver, in a container that shares a folder with the runner.

ssbench cannot change its users while it runs. So there is no ramp, and each stretch of load is one
`ssbench-master run-scenario`, ended early by the alarm signal that would have ended it on time.
"""

import re
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from swiftlab.backend import Backend, Member, installation
from swiftlab.backend.account import KEY, REQUEST_TIMEOUT_S, USER
from swiftlab.load import statfile
from swiftlab.load.builtin import BuiltIn
from swiftlab.load.driver import Job, MakeDriver
from swiftlab.load.generator import Status
from swiftlab.model.errors import LabError
from swiftlab.model.records import RECORD, Records, RecordStream
from swiftlab.store.recordfiles import RecordLog

# The master starts `ssbench-worker` from the PATH.
SCRIPT = """cd "$1" || exit; shift
case $1 in /*) PATH=${1%/*}:$PATH ;; esac
"$@" >log 2>&1 & echo $! >pid
wait $!; echo $? >status"""
ENDLESS_S = 30 * 86_400
LEGEND_END = re.compile(r"@ >= 10s.*\n")
MARKS_OR_LINE = re.compile(r"([.oO*_|^@X]+)|(.*\n)")
START_TIMEOUT_S = 600


class Marks:
    """Estimates records from ssbench's progress characters, since it saves the real ones only at its end."""

    def __init__(self, users: int, now_ns: int) -> None:
        self._users, self._unread, self._began = users, "", False
        self._read_ns = self._start_ns = now_ns
        self._last_ends_ns: deque[int] = deque(maxlen=users)
        self.count = self.failed = self.skipped = 0

    def feed(self, text: str, now_ns: int) -> Records:
        """Takes the log's new text, and returns an estimated record for each result in it."""
        self._unread += text
        if not self._began and (legend := LEGEND_END.search(self._unread)):
            self._began, self._unread, self._start_ns = True, self._unread[legend.end() :], self._read_ns
        marks, position = "", 0
        while self._began and (match := MARKS_OR_LINE.match(self._unread, position)):
            marks, position = marks + (match[1] or ""), match.end()
            self.skipped += "Unable to fill in job" in match[0]
        self._unread = self._unread[position:]
        records = np.zeros(len(marks), RECORD)
        ends_ns = np.linspace(self._read_ns, now_ns, len(marks) + 1, dtype=np.int64)[1:].tolist()
        # Each result starts the next request, so a request began about `users` results before its own.
        begun_ns = [self._start_ns] * (self._users - len(self._last_ends_ns)) + [*self._last_ends_ns]
        records["due_ns"] = records["start_ns"] = (begun_ns + ends_ns)[: len(marks)]
        records["end_ns"], records["outcome"] = ends_ns, [mark == "X" for mark in marks]
        self._last_ends_ns.extend(ends_ns)
        self._read_ns, self.count = now_ns, self.count + len(marks)
        self.failed += marks.count("X")
        return records

    def oldest_ns(self) -> int | None:
        """When the oldest request under way began, once every user has had a result."""
        return self._last_ends_ns[0] if self.count >= self._users else None


def as_records(rows: Records, wall_ahead_s: float) -> Records:
    """Turns ssbench's results into records. It times only a success, and only its last attempt."""
    records = np.zeros(len(rows), RECORD)
    ends = rows["completed"] - wall_ahead_s
    starts = ends - np.nan_to_num(rows["last_byte"])
    records["due_ns"] = records["start_ns"] = starts * 1e9
    records["first_byte_ns"] = np.nan_to_num(starts + rows["first_byte"]) * 1e9
    records["end_ns"], records["bytes"] = ends * 1e9, np.nan_to_num(rows["bytes"])
    for name in "status", "operation", "outcome", "retries", "size_class":
        records[name] = rows[name]
    return records


def _new_log() -> RecordLog:
    with tempfile.TemporaryDirectory() as folder:
        return RecordLog(Path(folder) / "records")


class _Stretch:
    """One run of ssbench-master."""

    def __init__(self, folder: Path, users: int) -> None:
        self.folder, self.stopping = folder, False
        self.began_ns, self.wall_ahead_s = time.monotonic_ns(), time.time() - time.monotonic()
        self.marks = Marks(users, self.began_ns)
        folder.mkdir(parents=True)
        (folder / "log").touch()
        self.log = (folder / "log").open(errors="replace")

    def oldest_ns(self) -> int:
        """The start of the oldest request. It is 1 while ssbench starts or stops, so that a trial waits."""
        return (None if self.stopping else self.marks.oldest_ns()) or 1


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


class Upstream:
    """Runs ssbench in a helper. `Driver` says what each method does."""

    clock_ahead_ns, estimates = 0, True
    parts_cpu_s: Sequence[float] = ()

    def __init__(self, backend: Backend, job: Job, make_preloader: MakeDriver = BuiltIn) -> None:
        own, workers = job.plan.ssbench_master, job.cell.cpus.generator_threads
        self._backend, self._scenario, self._keep_up = backend, job.route.scenario, job.keep_up
        self._member = backend.start_helper(
            f"generator{job.variant}",
            job.images["ssbench"],
            job.cell.cpus.support,
            installation(own) if own else "",
        )
        self.members: Sequence[Member] = [self._member]
        self._probe = backend.probe(self._member)
        self._folder = backend.shared / "ssbench" / self._member.name
        shutil.rmtree(self._folder, ignore_errors=True)
        self._command = [own or "ssbench-master", "run-scenario", "-f", "scenario", "-A", job.route.auth_url]
        self._command += ["-k", "-R"]
        self._command += ["--workers", str(workers), "-r", str(ENDLESS_S), "--zmq-bind-ip", "127.0.0.1"]
        self._command += [f"--{kind}-timeout={REQUEST_TIMEOUT_S}" for kind in ("connect", "network")]
        self._wanted, self._stretches, self._skipped = False, 0, 0
        self._stretch: _Stretch | None = None
        # It holds what ssbench has saved, and then the estimates for the stretch under way.
        self._log = _new_log()
        self._saved = self._failed = 0
        self.status = Status()
        # ssbench's own preloading would take an old object of any size for one of its own.
        self._preloader = make_preloader(backend, job)

    def is_ready(self) -> bool:
        return self._preloader.is_ready()

    def _start(self) -> _Stretch:
        self._stretches += 1
        stretch = _Stretch(self._folder / str(self._stretches), self._scenario.user_count)
        (stretch.folder / "scenario").write_text(self._scenario.model_dump_json(exclude_none=True))
        command = ["sh", "-c", SCRIPT, "-", str(stretch.folder), *self._command]
        command += ["-s", f"{stretch.folder}/run.stat"]
        self._backend.begin(self._member, command, {"ST_USER": USER, "ST_KEY": KEY})
        return stretch

    def _failure(self, stretch: _Stretch, what: str) -> LabError:
        last = re.sub(r"AUTH_tk\w+", "", _text(stretch.folder / "log").replace(KEY, "")).splitlines()[-6:]
        quoted = "".join(f"\n  ssbench | {line[-200:]}" for line in last)
        return LabError(
            f"Upstream ssbench {what}.", f"Check its installation and the scenario.{quoted}", "generator"
        )

    def _collect(self, stretch: _Stretch, status: str) -> None:
        path = stretch.folder / "run.stat.gz"
        if not stretch.stopping or status != "0" or not path.exists():
            raise self._failure(stretch, f"ended too soon or saved no results (status {status})")
        decoded = _new_log()

        def take(rows: Records) -> None:
            decoded.append(as_records(rows, stretch.wall_ahead_s))
            self._keep_up()

        # The file's order of size classes is known only at its end.
        seen = statfile.read(path, take).trailer
        names = [size.name for size in self._scenario.used_sizes()]
        classes = np.array([names.index(name) for name in seen.classes])
        self._log.keep_first(self._saved)
        for records in map(np.copy, decoded.since().read()):
            records["size_class"] = classes[records["size_class"]]
            self._log.append(records)
            self._failed += int(np.count_nonzero(records["outcome"]))
            self._keep_up()
        self._saved = len(self._log)
        self._skipped += stretch.marks.skipped
        stretch.log.close()
        # Its error records hold the key.
        shutil.rmtree(stretch.folder)

    def _follow(self, stretch: _Stretch) -> _Stretch | None:
        status = _text(stretch.folder / "status").strip()
        self._log.append(stretch.marks.feed(stretch.log.read(), time.monotonic_ns()))
        if status:
            self._collect(stretch, status)
            return None
        if not stretch.marks.count:
            if time.monotonic_ns() - stretch.began_ns > START_TIMEOUT_S * 1e9:
                raise self._failure(stretch, f"gave no result for {START_TIMEOUT_S} s")
        # Only after a first result: before it has a handler, the signal would kill it.
        elif not self._wanted and not stretch.stopping:
            stretch.stopping = True
            self._backend.execute(
                self._member, ["sh", "-c", 'kill -s ALRM "$(cat "$0/pid")"', str(stretch.folder)]
            )
        return stretch

    def ask(self, users: int | None = None, rate: float | None = None) -> Status:
        self._wanted = self._wanted if users is None else users > 0
        stretch = self._stretch and self._follow(self._stretch)
        self._stretch = stretch = stretch or (self._start() if self._wanted else None)
        failed = self._failed + (stretch.marks.failed if stretch else 0)
        self.status = Status(
            ok=len(self._log) - failed,
            errors=failed,
            skipped=self._skipped + (stretch.marks.skipped if stretch else 0),
            oldest_ns=stretch.oldest_ns() if stretch else None,
        )
        return self.status

    def spread(self, users: int) -> None:
        """ssbench has only its scenario's users, who keep their connections."""
        self.ask(users)

    def records(self, start: int = 0) -> RecordStream:
        """The records so far. Those of a stretch under way are estimates, which its saved ones replace."""
        self.ask()
        return self._log.since(start)

    def served(self) -> None:
        """Only `ask` may read ssbench's log, since a reading can start or stop it."""

    def cpu_s(self) -> float:
        return self._probe.sample()["cpu_s"]

    def close(self) -> None:
        if self._stretch:
            self._stretch.log.close()
        self._preloader.close()
        self._backend.remove(self._member)
        shutil.rmtree(self._folder, ignore_errors=True)
