"""Runs of the lab in the guest: what they saved, and what the kernel showed while they ran."""

import io
import json
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.first_build import LOGS
from support.guest import Guest

PROXY_CPUS, SUPPORT_CPUS = "0-9", "10-13"


@contextmanager
def watching_cgroups(name):
    """Gives a list that is filled, on leaving, with every state that a container's cgroup was seen in."""
    log, states = LOGS / f"{name}-cgroups.log", []
    command = Guest("root").command("nice -n -20 python3 tests/support/watch_cgroups.py")
    with log.open("w") as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as watcher:
        yield states
    assert watcher.returncode == 0
    states += map(json.loads, log.read_text().splitlines())


@dataclass
class GuestRun:
    folder: Path
    cgroups: list

    @classmethod
    def fetch(cls, guest, name, cgroups=()):
        """Copies the guest's latest run to the logs."""
        archive = subprocess.check_output(guest.command("tar -C results/latest/ -c ."), timeout=300)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(LOGS / name, filter="data")
        return cls(LOGS / name, list(cgroups))

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def trials(self):
        """Each trial's folder, with its trial.json."""
        folders = sorted(self.folder.glob("trials/*"))
        assert folders, f"{self.folder} has no trial"
        return [(folder, json.loads((folder / "trial.json").read_text())) for folder in folders]

    def seen(self, name, field):
        """The values that a field had, in the cgroups of a service or of a variant's proxies."""
        return {state[field] for state in self.cgroups if state["name"] == name}


def good_requests(trial_folder, proxy):
    with np.load(trial_folder / f"proxy{proxy}.npz") as saved:
        return int((saved["records"]["outcome"] == 0).sum())


def telemetry(trial_folder):
    with np.load(trial_folder / "telemetry.npz") as saved:
        return dict(saved)
