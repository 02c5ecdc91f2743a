"""Drives one process of the Rust load generator. loadgen/src/main.rs describes the protocol."""

import errno
import json
import logging
import shutil
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from swiftlab.backend.programs import LocalProgram, Program
from swiftlab.model.errors import LabError
from swiftlab.model.records import OUTCOMES
from swiftlab.model.scenario import Scenario
from swiftlab.model.traffic import Traffic
from swiftlab.swift import causes, patience
from swiftlab.swift.auth import Access
from swiftlab.swift.http import USER_AGENT, Transport
from swiftlab.swift.renewal import renewals

log = logging.getLogger(__name__)
PROGRAM = "swiftlab-loadgen"
REPLY_TIMEOUT_S = 30.0
BLOCK_SIZE = 65_536
OUTCOME_REMEDIES = {
    "connect failed": "Check the storage URL, and that Swift is running.",
    "connection lost": "Check whether the server needs https:// or a client certificate, and see its log.",
}


@dataclass(frozen=True)
class Status:
    """loadgen/src/load.rs explains the fields."""

    ok: int = 0
    errors: int = 0
    skipped: int = 0
    unrecorded: int = 0
    backlog: int = 0
    oldest_ns: int | None = None
    chores: int = 0
    waiting_out: int | None = None
    cpu_s: float = 0
    marks: str = ""


@dataclass(frozen=True)
class Phase:
    users: int
    rate: float | None = None
    draws: int | None = None
    seconds: float | None = None
    recorded: bool = True
    jitter: int | None = None
    burstiness: float | None = None
    reconnect_s: float | None = None


@dataclass(frozen=True)
class Options:
    records: Path
    format: Literal["flat", "ssbench"]
    seed: int
    threads: int
    object_concurrency: int
    retries: int = 0
    popularity: Literal["in-turn", "uniform", "zipf"] = "in-turn"
    body: Literal["fill", "random"] = "fill"
    verify: bool = False
    block_size: int = BLOCK_SIZE
    spare_users: int = 0


def executable() -> str:
    if found := shutil.which(PROGRAM):
        return found
    raise LabError(
        "swiftlab-loadgen is not on the PATH.",
        "Use the launchers in scripts/, or: cargo install --path loadgen",
    )


def _describe(target: Access, stack: ExitStack) -> dict[str, Any]:
    return {
        "storage_urls": target.storage_urls,
        "token": target.token,
        "further_tokens": target.further_tokens,
        "renewal_fd": target.renew and stack.enter_context(renewals(target.renew)),
        "ca_file": target.transport.ca_file,
        "cert_file": target.transport.cert_file,
        "key_file": target.transport.key_file,
        "insecure": target.transport.insecure,
        "s3": target.s3 and asdict(target.s3),
        "s3_root": "" if target.token else urlsplit(target.storage_urls[0]).path.rstrip("/"),
    }


def _draws(scenario: Scenario) -> dict[str, Any]:
    """The part of the plan that says what is drawn."""
    classes = [
        {"containers": (0, scenario.container_count)}
        | size.model_dump()
        | {"initial_files": scenario.initial_files[size.name], "crud_profile": scenario.profile_of(size)}
        for size in scenario.used_sizes()
    ]
    if not isinstance(scenario, Traffic):
        return {"classes": classes}
    kinds = [
        {"operation": kind.operation, "class": kind.size_class, "weight": kind.share, "amount": kind.amount}
        for kind in scenario.kinds
    ]
    return {"classes": classes, "traffic": {"kinds": kinds, "popularity": scenario.popularity}}


def _explain(trouble: dict[str, Any]) -> LabError | None:
    """Words a failure whose status says too little. loadgen/src/trouble.rs has the fields."""
    url, status = trouble["storage_url"], trouble["status"]
    if trouble["tls"]:
        return causes.tls_failure(url, **trouble["tls"])
    if 300 <= status < 400:
        return causes.redirect(url, status, trouble["location"])
    if trouble["rate_limited"]:
        return causes.endless_limit(url, status, trouble["retry_after_s"], patience.PATIENCE_S)
    return None


def _failure(reply: dict[str, Any]) -> LabError:
    """Makes an error of the generator's last words."""
    cause, remedy = f"The load stopped: {reply['error']}.", causes.SEE_THE_LOG
    if reply.get("errno") in (errno.ENOSPC, errno.EDQUOT):
        remedy = "Free some space."
    elif trouble := reply.get("trouble"):
        remedy = OUTCOME_REMEDIES.get(OUTCOMES[trouble["outcome"]], remedy)
        remedy = causes.STATUS_REMEDIES.get(trouble["status"], remedy)
        if explained := _explain(trouble):
            cause, remedy = f"{cause} {explained.cause}", explained.remedy
    return LabError(cause, remedy, "generator")


class Generator:
    """One generator process. It is set up once `status.chores` is 0. With no target it sends nothing.

    It starts a process on this machine, unless it is given a fresh one as `program`.
    """

    def __init__(
        self,
        scenario: Scenario,
        options: Options,
        target: Access | None,
        setup_target: Access | None = None,
        program: Program | None = None,
    ) -> None:
        transport = target.transport if target else Transport()
        plan = (
            asdict(options)
            | _draws(scenario)
            | {
                "records": str(options.records),
                "containers": scenario.containers(),
                "container_concurrency": scenario.container_concurrency,
                "policy": scenario.policy,
                "delete_after_s": scenario.delete_after or None,
                "users": scenario.user_count + options.spare_users,
                "connect_timeout_s": transport.connect_timeout_s,
                "network_timeout_s": transport.network_timeout_s,
                "patience_s": patience.PATIENCE_S,
                "user_agent": USER_AGENT,
            }
        )
        with ExitStack() as stack:
            given = {"target": target, "setup_target": setup_target}
            targets = {key: _describe(each, stack) for key, each in given.items() if each}
            if not program:
                descriptors = [each["renewal_fd"] for each in targets.values() if each["renewal_fd"]]
                program = LocalProgram([executable()], descriptors)
                self.pid = program.pid
        self._program, self._said_waiting, self._said_trouble = program, False, False
        try:
            self._exchange(plan | targets)
        except BaseException:
            self.close()
            raise

    def _exchange(self, message: object) -> Status:
        if (line := self._program.exchange(json.dumps(message).encode(), REPLY_TIMEOUT_S)) is None:
            raise LabError("The load generator does not answer.", "Check the host's load.", "generator")
        reply = json.loads(line or '{"error": "it ended without a word"}')
        if "error" in reply:
            raise _failure(reply)
        trouble = reply.pop("trouble")
        self.status = Status(**reply)
        if self.status.waiting_out and not self._said_waiting:
            self._said_waiting = True
            patience.say_waiting(self.status.waiting_out)
        if trouble and not self._said_trouble and (explained := _explain(trouble)):
            self._said_trouble = True
            log.warning("%s", explained)
        return self.status

    def ask(self, phase: Phase | None = None) -> Status:
        return self._exchange({"load": asdict(phase)} if phase else "status")

    def clean_up(self) -> Status:
        """Begins to delete the objects that the load created."""
        return self._exchange("clean_up")

    def tear_down(self) -> Status:
        """Begins to delete all that it has stored, and the containers."""
        return self._exchange("tear_down")

    def close(self) -> None:
        self._program.close()
