"""A study is one new file: with it, and no other change, the lab plans, runs, judges and reports."""

import sys
from pathlib import Path

import pytest
from support.lab import read_summary
from support.synthetic import PAIR, write_experiment

from swiftlab import studies

EXPERIMENT = f"""{PAIR}study = "footprint"
presets.quick = {{trials = 2, warm_factor = 0.05}}
[[claims]]
id = "small"
source = "us"
variant = "pypy"
metric = "resident_mb"
rule = "below"
claimed = 60
"""


@pytest.fixture
def added(monkeypatch):
    """It is as if the file lay in src/swiftlab/studies/, which a test may not write to."""
    monkeypatch.setattr(
        studies, "__path__", [*studies.__path__, str(Path(__file__).parents[1] / "data/toy_study")]
    )
    yield
    sys.modules.pop("swiftlab.studies.footprint", None)


def test_from_plan_to_report(added, command, world, tmp_path):
    status, output = command("run", write_experiment(tmp_path, EXPERIMENT), "--out", "out")
    assert status == 0 and "pypy holds 48 MB." in output
    summary = read_summary(tmp_path / "out")
    assert (summary["study"], summary["claims"][0]["verdict"]) == ("footprint", "reproduced")
    for name in "report.md", "report.html":
        assert "Memory at its peak, in MB" in (tmp_path / "out" / name).read_text()


def test_it_refuses_what_it_cannot_do(added, command, tmp_path):
    status, output = command("run", write_experiment(tmp_path, 'mode = "solo"\n' + EXPERIMENT), "--dry-run")
    assert status == 2 and "own.toml: the study 'footprint' loads every proxy at once" in output


def test_without_a_file_there_is_no_such_study(command, tmp_path):
    path = write_experiment(tmp_path, EXPERIMENT.replace("footprint", "absent"))
    status, output = command("run", path, "--dry-run")
    assert status == 2 and "own.toml: 'study' is 'absent'" in output and "soak" in output


def test_the_manual_shows_this_very_study():
    tests = Path(__file__).parents[1]
    assert (tests / "data/toy_study/footprint.py").read_text() in (
        tests.parent / "docs/how-to/extending.md"
    ).read_text()
