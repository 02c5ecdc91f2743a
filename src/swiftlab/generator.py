"""Drives one process of the Rust load generator. loadgen/src/main.rs describes the protocol."""

import json
import select
import shutil
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from swiftlab.base import LabError
from swiftlab.inputs.scenario import Scenario
from swiftlab.swift.auth import Target
from swiftlab.swift.http import Transport

REPLY_TIMEOUT_S = 30.0
BLOCK_SIZE = 65_536
REMEDIES = {
    "HTTP 400": "Check that Swift has the storage policy, and accepts the scenario's names.",
    "HTTP 401": "Swift refuses the token. Check it, and that it is for this storage URL.",
    "HTTP 403": "Use an account that may create containers.",
    "HTTP 404": "Check the storage URL.",
    "HTTP 413": "Use smaller objects, or raise the account's quota.",
    "TLS failed": "Check that the server speaks HTTPS. Name its CA with --os-cacert, or use --insecure.",
    "connect failed": "Check the storage URL, and that Swift is running.",
    "(os error 28)": "Free some space.",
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


def executable() -> str:
    if found := shutil.which("swiftlab-loadgen"):
        return found
    raise LabError(
        "swiftlab-loadgen is not on the PATH.",
        "Use the launchers in scripts/, or: cargo install --path loadgen",
    )


def _describe(target: Target) -> dict[str, Any]:
    return {
        "storage_urls": target.storage_urls,
        "token": target.token,
        "login": target.login and asdict(target.login),
        "ca_file": target.transport.ca_file,
        "insecure": target.transport.insecure,
    }


class Generator:
    """Without a target nothing is sent. Set-up begins at once, and is over when `status.chores` is 0."""

    def __init__(
        self, scenario: Scenario, options: Options, target: Target | None, setup_target: Target | None = None
    ) -> None:
        transport = target.transport if target else Transport()
        classes = [
            size.model_dump()
            | {"initial_files": scenario.initial_files[size.name], "crud_profile": scenario.profile_of(size)}
            for size in scenario.used_sizes()
        ]
        plan = asdict(options) | {
            "records": str(options.records),
            "target": target and _describe(target),
            "setup_target": setup_target and _describe(setup_target),
            "containers": scenario.containers(),
            "container_concurrency": scenario.container_concurrency,
            "policy": scenario.policy,
            "delete_after_s": scenario.delete_after or None,
            "classes": classes,
            "users": scenario.user_count,
            "connect_timeout_s": transport.connect_timeout_s,
            "network_timeout_s": transport.network_timeout_s,
        }
        # In a session of its own, so that Ctrl-C reaches the caller alone and reads as no crash.
        self._process = subprocess.Popen(
            [executable()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self.pid = self._process.pid
        try:
            self._exchange(plan)
        except BaseException:
            self.close()
            raise

    def _exchange(self, message: object) -> Status:
        commands, replies = self._process.stdin, self._process.stdout
        assert commands and replies
        # If it has ended, its last line says why.
        with suppress(BrokenPipeError):
            commands.write(json.dumps(message).encode() + b"\n")
            commands.flush()
        if not select.select([replies], [], [], REPLY_TIMEOUT_S)[0]:
            raise LabError("The load generator does not answer.", "Check the host's load.", "generator")
        reply = json.loads(replies.readline() or '{"error": "it ended without a word"}')
        if "error" in reply:
            cause = reply["error"]
            remedy = next(
                (text for end, text in REMEDIES.items() if cause.endswith(end)), "Look in Swift's log."
            )
            raise LabError(f"The load stopped: {cause}.", remedy, "generator")
        self.status = Status(**reply)
        return self.status

    def ask(self, phase: Phase | None = None) -> Status:
        return self._exchange({"load": asdict(phase)} if phase else "status")

    def clean_up(self) -> Status:
        """Begins to delete the objects that the load created."""
        return self._exchange("clean_up")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
