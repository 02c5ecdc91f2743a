"""A results disk that fills during a run: it cleans up, keeps its trials, and can be resumed."""

import errno
import io
import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from rich.console import Console
from support.synthetic import ENVIRONMENT, PAIR, TWO_CPUS, plan_from, trial_data, write_experiment

from swiftlab.app import running, suites
from swiftlab.engine import run as lab_run
from swiftlab.store.folders import NotSaved, RunFolder, SuiteFolder

THREE_TRIALS = PAIR + "presets.quick.trials = 3\n"


@pytest.fixture
def lab(monkeypatch):
    """Stands in for the cluster, and for a disk that takes no more once `room` trials have been measured."""
    lab = SimpleNamespace(room=1, measured=0, swept=0, out=io.StringIO())
    lab.console = Console(file=lab.out)

    def measure(trials, shelf):
        for number, _ in lab_run.unfinished_starts(trials._plan, trials._finished):
            lab.measured += 1
            trials._save(trial_data(number))

    def fsync(descriptor):
        if lab.measured > lab.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(lab_run._Trials, "run", measure)
    monkeypatch.setattr(lab_run, "sweep", lambda cluster: setattr(lab, "swept", lab.swept + 1))
    monkeypatch.setattr(running, "claim_lab", lambda: nullcontext(SimpleNamespace(tidy=lambda keep=(): None)))
    monkeypatch.setattr(running, "prepare", lambda *_: ENVIRONMENT)
    monkeypatch.setattr(suites, "describe_host", lambda *_: ENVIRONMENT)
    monkeypatch.setattr(suites.state, "lab_layout", lambda: TWO_CPUS)
    return lab


def test_a_run(lab, tmp_path):
    plan, out = plan_from(tmp_path, THREE_TRIALS), tmp_path / "out"
    with pytest.raises(NotSaved, match="The disk is full"):
        running.run(lab.console, plan, out, None, False)
    said = lab.out.getvalue()
    assert "Throughput" in said and "cell000-trial001 could not be saved" in said
    assert said.endswith(f"run --resume {out}\n")
    assert (lab.measured, lab.swept, len(RunFolder(out).trials())) == (2, 1, 1)
    assert not list(out.rglob(".*"))

    lab.room = 99
    assert running.run(lab.console, plan, None, RunFolder(out), False) == 0
    assert (lab.measured, running.judge(RunFolder(out)).summary.status) == (4, "complete")


def test_a_suite_stops_measuring_what_it_could_not_save(lab, tmp_path):
    write_experiment(tmp_path, THREE_TRIALS).rename(tmp_path / "first.toml")
    write_experiment(tmp_path, THREE_TRIALS)
    (tmp_path / "suite.toml").write_text('experiments = ["first.toml", "own.toml"]')
    out = tmp_path / "out"
    with pytest.raises(NotSaved):
        suites.run(lab.console, str(tmp_path / "suite.toml"), "quick", 1, out, False)
    said = lab.out.getvalue()
    assert "first has not finished. The disk is full" in said and said.endswith(f"run --resume {out}\n")
    assert (lab.measured, lab.swept) == (2, 1)

    lab.room = 99
    assert suites.resume(lab.console, SuiteFolder(out), False)
    assert lab.measured == 7


def test_a_full_disk_under_the_runners_own_files_also_cleans_up(lab, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(lab_run._Trials, "run", fail)
    assert running.run(lab.console, plan_from(tmp_path), tmp_path / "out", None, False) == 1
    assert (RunFolder(tmp_path / "out").stop().kind, lab.swept) == ("disk", 1)
