"""Drives one process of the Rust load generator. loadgen/src/main.rs describes the protocol."""

import json
import select
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swiftlab.base import LabError
from swiftlab.inputs.scenario import Scenario
from swiftlab.records import RECORD, Records

USER, KEY = "system:root", "testpass"
REQUEST_TIMEOUT_S = 120.0
REPLY_TIMEOUT_S = 30.0


@dataclass(frozen=True)
class Status:
    ok: int = 0
    errors: int = 0
    skipped: int = 0
    oldest_ns: int | None = None


def scenario_plan(scenario: Scenario, container_prefix: str) -> dict[str, Any]:
    suffix = scenario.policy or "default_policy"
    base = container_prefix + scenario.container_base
    return {
        "containers": [f"{base}_{index:06}_{suffix}" for index in range(scenario.container_count)],
        "setup_concurrency": scenario.container_concurrency,
        "policy": scenario.policy,
        "delete_after_s": scenario.delete_after or None,
        "users": scenario.user_count,
        "classes": [
            size.model_dump()
            | {"initial_files": scenario.initial_files[size.name], "crud_profile": scenario.profile_of(size)}
            for size in scenario.used_sizes()
        ],
    }


class Generator:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._records = Path(self._folder.name) / "records"
        # In a session of its own, so that Ctrl-C reaches the runner alone and reads as no crash.
        self._process = subprocess.Popen(
            ["swiftlab-loadgen"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self.status = Status()
        defaults = {"user": USER, "key": KEY, "timeout_s": REQUEST_TIMEOUT_S, "records": str(self._records)}
        self._send(defaults | plan)

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
        except BrokenPipeError:
            # Its last line says why it ended, and the next read reports that.
            return

    def answered(self, timeout_s: float) -> bool:
        """Waits for the next status. The first one means that set-up is complete."""
        output = self._process.stdout
        assert output
        if not select.select([output], [], [], timeout_s)[0]:
            return False
        # A reply is one short write, so it arrives whole.
        reply = json.loads(output.read(65536) or '{"error": "it ended without a word"}')
        if "error" in reply:
            raise LabError(
                f"The load generator failed: {reply['error']}.",
                "Look in `docker compose logs` for Swift's side, and check the scenario's policy and sizes.",
                "generator",
            )
        self.status = Status(**reply)
        return True

    def ask(self, users: int | None = None) -> Status:
        self._send({"users": users})
        if not self.answered(REPLY_TIMEOUT_S):
            raise LabError("The load generator does not answer.", "Check the host's load.", "generator")
        return self.status

    def records(self) -> Records:
        self.ask()
        return np.fromfile(self._records, RECORD, self._records.stat().st_size // RECORD.itemsize)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._folder.cleanup()
