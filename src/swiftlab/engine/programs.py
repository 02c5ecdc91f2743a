"""Runs a workload's trials. scenarios/workloads/workload.py is the other end."""

import json
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from swiftlab.backend import aslr
from swiftlab.engine.monitor import require_awake
from swiftlab.engine.program_warming import WarmUps
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.engine.run import Run
from swiftlab.inputs.catalog import workloads_folder
from swiftlab.inputs.workload import HARNESS
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError, suggest
from swiftlab.model.metrics import COUNTS, MEASURES
from swiftlab.model.plan import Workload
from swiftlab.model.saved import Outcome, ProxyNotes, TrialData
from swiftlab.text.hiding import in_log

MARK = "swiftlab-outcome "
SLACK_S = 600
TIMED_OUT = 124
BAD_PROGRAM = "workload"


def _fault(cause: str, remedy: str) -> LabError:
    """An error in the program. The plan holds its text, so the run cannot be resumed with a better one."""
    return LabError(cause, remedy, BAD_PROGRAM)


def read_outcome(report: dict[str, Any], who: str) -> Outcome:
    for name, value in report["measures"].items():
        if name not in (known := (*MEASURES, *COUNTS)):
            raise _fault(f"{who} reported '{in_log(name):.60}', which is no measure.", suggest(name, known))
        if type(value) not in (int, float) or not 0 <= value < 1e30:
            raise _fault(
                f"{who} reported {in_log(repr(value)):.60} for '{name}'.", "Report a number from 0 up."
            )
    stated = report.get("resolutions", {})
    for name, share in stated.items():
        if name not in MEASURES:
            raise _fault(
                f"{who} gave a resolution for '{name[:60]}', which has no ratio.", suggest(name, MEASURES)
            )
        if type(share) not in (int, float) or not 0 <= share < 1e30:
            raise _fault(
                f"{who} gave {share!r:.60} as the resolution of '{name}'.", "Give a share, such as 0.01."
            )
    if not (report["measures"] or report["unavailable"]):
        raise _fault(f"{who} reported no measure.", "Give workload.report one, such as wall_time.")
    return Outcome(
        measures=report["measures"],
        resolutions=stated,
        warm_up=report["warm_up"],
        unavailable=report["unavailable"],
    )


class Bench:
    """A container for each variant of one cell, with no network. Every trial is a fresh process in it."""

    def __init__(self, run: Run, workload: Workload, at: int) -> None:
        self._run, self._workload, self.at, self._backend = run, workload, at, run.lab.backend
        self._plan, self._cell = run.plan, run.plan.cells[at]
        harness = (workloads_folder() / HARNESS).read_bytes()
        files = {HARNESS: harness, "program.py": workload.program.encode()}
        self._backend.pin(self._backend.runner, self._cell.cpus.support)
        self._members = self._backend.start_sandboxes(self._cell, run.images, files)

    def _execute(self, index: int, number: int, log: ProxyLog, warm_ups: WarmUps) -> ProxyNotes:
        plan, cell, variant = self._plan, self._cell, self._cell.variants[index]
        cpus, timing = cell.cpus.proxy[:1] if variant.pinned else cell.cpus.every, plan.timing
        order = {
            "parameters": variant.parameters,
            "measure_s": plan.measure_s(cell),
            "warm_max_s": timing.warm_max_s,
            "warm_folder": str(warm_ups.folder(index)),
            "cpus": cell.cpus.every,
            "helper_cpus": cell.cpus.support,
            "trial": number,
            "company": len(cell.variants) if plan.mode == "duet" else 1,
            "variant": index,
        }
        limit_s = SLACK_S + timing.warm_max_s + 10 * plan.measure_s(cell)
        command = ["timeout", str(limit_s), "taskset", "-c", format_cpuset(cpus), *aslr.launcher(variant)]
        command += ["sh", "-c", 'cd /tmp && exec "$PYTHON" program.py']
        variables = variant.environment | {"SWIFTLAB_WORKLOAD": json.dumps(order)}
        output = self._backend.execute(self._members[index], command, variables)
        said, _, last = output.out.rpartition(MARK) if MARK in output.out else (output.out, "", "")
        log.feed(f"{said}{output.errors}\n".encode())
        who = f"The workload {self._workload.name}, as '{variant.name}',"
        if output.status or not last:
            what = "ran out of time" if output.status == TIMED_OUT else "failed"
            what = what if output.status else "ended without calling workload.report"
            raise _fault(f"{who} {what}.", "Correct it or its parameters." + log.quote(variant.name))
        report = json.loads(last.partition("\n")[0])
        report["unavailable"] = log.hide(report["unavailable"])[:300]
        if plan.mode == "duet" and not (report.get("waited") or report["unavailable"]):
            raise _fault(
                f"{who} measures without waiting for the others, so it is no duet.",
                "Call workload.together just before it measures, after any warm_up, or remove 'mode'.",
            )
        aslr.require(self._backend, self._members[index], variant, report["maps"])
        outcome = read_outcome(report, who)
        return ProxyNotes(cpuset=report["cpuset"], warmed=warm_ups.is_warm(index), outcome=outcome)

    def trial(self, number: int) -> TrialData:
        clock, folder = self._run.lab.clock, self._backend.shared / "warm-up"
        factor = self._plan.timing.warm_factor * self._cell.warm_factor
        warm_ups = WarmUps(folder, {v.name: v.warm_requests * factor for v in self._cell.variants})
        logs = [ProxyLog(variant.secrets()) for variant in self._cell.variants]
        pool = ThreadPoolExecutor(len(logs) if self._plan.mode == "duet" else 1)
        try:
            order = self._plan.start_order(number)
            runs = {i: pool.submit(self._execute, i, number, logs[i], warm_ups) for i in order}
            while True:
                monotonic_s, wall_s = clock.monotonic(), clock.time()
                done, pending = wait(runs.values(), 1, FIRST_EXCEPTION)
                require_awake(clock.monotonic() - monotonic_s, clock.time() - wall_s)
                notes = {index: run.result() for index, run in runs.items() if run in done}
                warming = warm_ups.check()
                self._run.events.show("warming up" if warming else "running", warming)
                if not pending:
                    break
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        trial = self._run.trial(self.at, number, (notes[index] for index in sorted(notes)))
        return TrialData(trial, [log.text() for log in logs])
