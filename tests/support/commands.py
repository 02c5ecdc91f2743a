"""Runs the real commands in this process, and saves runs for them to read."""

import json
import sys

import pytest

from support.synthetic import ENVIRONMENT, TWO_CPUS, trial_data
from swiftlab import cli
from swiftlab.backend.docker import state
from swiftlab.store.folders import RunFolder
from swiftlab.text import hiding


def forget_secrets():
    """As a new process would have."""
    hiding._remembered.clear()
    hiding._public.clear()
    hiding.remember([])


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Gives the exit status, and all that was printed. It is on a host of two CPUs, with no Docker."""
    monkeypatch.setattr(cli.reporting, "_tidy_after_killed_run", lambda: None)
    monkeypatch.setattr(state, "lab_layout", lambda: TWO_CPUS)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("threading.excepthook", None)
    monkeypatch.setattr(cli, "start_logging", lambda _: None)
    monkeypatch.chdir(tmp_path)

    def run(*words):
        forget_secrets()
        monkeypatch.setattr(sys, "argv", ["swiftlab", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def save_run(path, plan, trials=0):
    """With that many trials of its first cell."""
    folder = RunFolder.create(path, plan, ENVIRONMENT)
    for number in range(trials):
        folder.save_trial(trial_data(number, (100, 200 + number)))
    return folder


def as_first_release_saved(folder, plan, hidden=()):
    """That release hid the values of the `hidden` keys without numbers, and left all others as they were."""

    def hide(table):
        return {
            key: "<hidden>" if key.rpartition(".")[2] in hidden else value for key, value in table.items()
        }

    data = json.loads(plan.model_dump_json(), object_hook=hide)
    for cell in data["cells"]:
        for name in cell["factors"]:
            section, _, key = name.partition(".")
            if key:
                cell["factors"][name] = cell["variants"][0]["settings"][section][key]
    (folder.path / "plan.json").write_text(json.dumps(data))
