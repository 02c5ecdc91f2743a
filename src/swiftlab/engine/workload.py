"""Runs a workload's trials. scenarios/workloads/workload.py is the other end."""

import json
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

from swiftlab.backend.docker import aslr
from swiftlab.backend.docker.builder import archive_of
from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.state import STATE
from swiftlab.engine.monitor import require_awake
from swiftlab.engine.proxies import quote_log
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.engine.unloaded import bare_notes, unloaded_trial
from swiftlab.engine.workload_warmup import WarmUps
from swiftlab.inputs.catalog import workloads_folder
from swiftlab.inputs.workload import HARNESS
from swiftlab.model.cpus import format_cpuset
from swiftlab.model.errors import LabError, suggest
from swiftlab.model.metrics import COUNTS, MEASURES
from swiftlab.model.plan import Plan, Workload
from swiftlab.model.saved import Environment, Outcome, ProxyNotes, TrialData
from swiftlab.text.hiding import in_log

FOLDER = "/tmp"
MARK = "swiftlab-outcome "
SLACK_S = 600
TIMED_OUT = 124


def _fault(cause: str, remedy: str) -> LabError:
    """The plan holds the program, so a run that stops for this cannot be resumed with a better one."""
    return LabError(cause, remedy, "workload")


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

    def __init__(
        self, plan: Plan, workload: Workload, at: int, cluster: Cluster, environment: Environment
    ) -> None:
        self._plan, self._workload, self.at, self._cluster = plan, workload, at, cluster
        self._cell = cell = plan.cells[at]
        self._members: list[Member] = []
        files = {
            HARNESS: (workloads_folder() / HARNESS).read_bytes(),
            "program.py": workload.program.encode(),
        }
        toolbox = cluster.read_path(environment.images["toolbox"].id, "/toolbox")
        cluster.pin(cluster.runner, cell.cpus.support)
        for variant in cell.variants:
            member = cluster.start_helper(
                variant.name,
                environment.images[variant.role].id,
                cell.cpus.every,
                "workload",
                user=None,
                binds=["/srv/node"],
                network="none",
                # They wait for each other in /dev/shm.
                ipc_mode=f"container:{self._members[0].id}" if self._members else "shareable",
                security_opt=aslr.security(cluster, variant, environment.images),
            )
            self._members.append(member)
            cluster.put(member, FOLDER, toolbox)
            cluster.put(member, FOLDER, archive_of(files).getvalue())

    def _run(self, index: int, number: int, log: ProxyLog, warm_ups: WarmUps) -> ProxyNotes:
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
        command += ["sh", "-c", f'cd {FOLDER} && exec "$PYTHON" program.py']
        variables = variant.environment | {"SWIFTLAB_WORKLOAD": json.dumps(order)}
        output = self._cluster.execute(self._members[index], command, variables)
        said, _, last = output.out.rpartition(MARK) if MARK in output.out else (output.out, "", "")
        log.feed(f"{said}{output.errors}\n".encode())
        who = f"The workload {self._workload.name}, as '{variant.name}',"
        if output.status or not last:
            what = "ran out of time" if output.status == TIMED_OUT else "failed"
            what = what if output.status else "ended without calling workload.report"
            raise _fault(f"{who} {what}.", "Correct it or its parameters." + quote_log(variant, log))
        report = json.loads(last.partition("\n")[0])
        report["unavailable"] = log.hide(report["unavailable"])[:300]
        if plan.mode == "duet" and not (report.get("waited") or report["unavailable"]):
            raise _fault(
                f"{who} measures without waiting for the others, so it is no duet.",
                "Call workload.together just before it measures, after any warm_up, or remove 'mode'.",
            )
        aslr.require(self._cluster, self._members[index], variant, report["maps"])
        outcome = read_outcome(report, who)
        return bare_notes(cpuset=report["cpuset"], warmed=warm_ups.is_warm(index), outcome=outcome)

    def trial(self, number: int, show: Callable[[str, str], None]) -> TrialData:
        factor = self._plan.timing.warm_factor * self._cell.warm_factor
        warm_ups = WarmUps(STATE / "warm-up", {v.name: v.warm_requests * factor for v in self._cell.variants})
        logs = [ProxyLog(variant.secrets()) for variant in self._cell.variants]
        pool = ThreadPoolExecutor(len(logs) if self._plan.mode == "duet" else 1)
        try:
            order = self._plan.start_order(number)
            runs = {i: pool.submit(self._run, i, number, logs[i], warm_ups) for i in order}
            while True:
                monotonic_s, wall_s = time.monotonic(), time.time()
                done, pending = wait(runs.values(), 1, FIRST_EXCEPTION)
                require_awake(time.monotonic() - monotonic_s, time.time() - wall_s)
                notes = {index: run.result() for index, run in runs.items() if run in done}
                warming = warm_ups.check()
                show("warming up" if warming else "running", warming)
                if not pending:
                    break
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        ordered = [notes[index] for index in sorted(notes)]
        return unloaded_trial(
            self.at, number, self._plan.seed + number, ordered, [log.text() for log in logs]
        )
