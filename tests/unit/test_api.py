"""The Python API reads saved runs as the commands do, and has one error."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
from support.commands import command, save_run  # noqa: F401
from support.synthetic import PAIR, START, changed, plan_from, steady_telemetry, trial_data

import swiftlab

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
RUNS = sorted(str(plan.parent.relative_to(DATA)) for plan in DATA.glob("format-*/**/plan.json"))


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(DATA / "format-1", tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_importing_the_package_loads_no_library_until_it_is_used():
    program = """
import sys, swiftlab
def loaded(): print(sorted({"numpy", "pydantic"} & set(sys.modules)))
assert "open_run" in dir(swiftlab) and not hasattr(swiftlab, "open_rum")
loaded()
from swiftlab import *
loaded()
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "src", capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[]", "['numpy', 'pydantic']"], done.stderr


@pytest.mark.parametrize("name", RUNS)
def test_every_kind_of_run_opens_and_is_left_as_it_was(name, tmp_path):
    folder = shutil.copytree(DATA / name, tmp_path / "run")
    before, run = contents(folder), swiftlab.open_run(str(folder))
    assert run.summary.trials == len(run.trials) > 0 and run.summary.experiment == run.plan.experiment
    assert run.comparisons == run.summary.comparisons
    requests, samples = pandas.DataFrame(run.requests()), pandas.DataFrame(run.telemetry())
    assert requests.empty == (not run.trials[0].windows)
    sampled = set() if samples.empty else set(zip(samples.cell, samples.trial, strict=True))
    assert sampled == {(t.cell, t.number) for t in run.trials if t.windows}
    assert contents(folder) == before


@pytest.mark.parametrize(("name", "opener"), [("format-1", "open_run"), ("format-1-suite", "open_suite")])
def test_the_summary_is_judged_afresh_as_report_judges_it(command, tmp_path, name, opener):  # noqa: F811
    folder = shutil.copytree(DATA / name, tmp_path / name)
    (folder / "summary.json").write_text("stale")
    summary = getattr(swiftlab, opener)(folder).summary
    assert command("report", folder)[0] == 0
    assert summary.model_dump(mode="json") == json.loads((folder / "summary.json").read_text())


def test_a_suite_gives_its_runs_and_each_opener_names_the_other():
    suite = swiftlab.open_suite(DATA / "format-1-suite")
    assert {name: run.plan.experiment for name, run in suite.runs.items()} == {n: n for n in suite.plan.runs}
    with pytest.raises(swiftlab.BadInput, match=r"open_suite.*leaky"):
        swiftlab.open_run(suite.path)
    with pytest.raises(swiftlab.BadInput, match="open_run"):
        swiftlab.open_suite(DATA / "format-1")


def test_telemetry_has_every_counter_of_any_trial(tmp_path):
    folder = save_run(tmp_path / "run", plan_from(tmp_path, PAIR + "sweep.overrides.user_count = [4, 8]"), 1)
    other = replace(trial_data(0), telemetry=steady_telemetry(proxies=(0.5, 0.25), keystone__cpu_s=0.1))
    folder.save_trial(changed(other, cell=1))
    samples = pandas.DataFrame(swiftlab.open_run(folder.path).telemetry())
    first, second = (samples[samples.user_count == users] for users in (4, 8))
    assert first["keystone.cpu_s"].isna().all() and second["keystone.cpu_s"].notna().all()
    assert np.diff(second["proxy1.cpu_s"]) == pytest.approx(0.25)
    assert list(second.time_s[second.measured]) == list(range(11, 20))
    assert (second.t - second.time_s == START).all()


def test_columns_can_be_of_some_trials_but_only_of_the_runs_own(saved):
    run = swiftlab.open_run(saved)
    for table in run.requests, run.telemetry:
        whole, second = pandas.DataFrame(table()), pandas.DataFrame(table(run.trials[1:]))
        assert not second.empty and second.equals(whole[whole.trial == 1].reset_index(drop=True))
        with pytest.raises(swiftlab.BadInput, match=r"cell000-trial000\. It is another run's"):
            table(swiftlab.open_run(DATA / "format-1-profile").trials)
        for mistake in 0, [0], run.trials[0]:
            with pytest.raises(swiftlab.BadInput, match="must be a list of the run's trials"):
                table(mistake)


def test_a_run_with_no_trial_yet(tmp_path):
    run = swiftlab.open_run(save_run(tmp_path / "run", plan_from(tmp_path)).path)
    assert (run.trials, run.requests(), run.telemetry(), run.summary.status) == ((), {}, {}, "failed")


def test_the_default_is_the_run_that_was_latest_when_it_was_opened(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (latest := Path("results/latest")).parent.mkdir()
    latest.symlink_to(saved)
    run = swiftlab.open_run()
    latest.unlink()
    assert run.path == saved.resolve() and run.summary.status == "complete"


@pytest.mark.parametrize("opener", ["open_run", "open_suite", "load_requests"])
@pytest.mark.parametrize("path", ["gone", "run/plan.json", "run/trials", "loop", "a\0b", "x" * 5000], ids=len)
def test_a_bad_path(saved, tmp_path, opener, path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(swiftlab.BadInput, match=re.escape(str(tmp_path))):
        getattr(swiftlab, opener)(tmp_path / path)


def with_values(**values):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | values))


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("plan.json", cut),
        ("plan.json", with_values(format=2)),
        ("plan.json", with_values(baseline="nobody")),
        ("plan.json", with_values(cells=[])),
        ("environment.json", Path.unlink),
        ("stop.json", Path.touch),
        ("trials/cell000-trial001/proxy0.npz", cut),
        ("trials/cell000-trial001/trial.json", Path.unlink),
    ],
)
def test_a_damaged_folder(saved, name, damage):
    damage(saved / name)
    with pytest.raises(swiftlab.BadInput, match=re.escape(str(saved))):
        _ = swiftlab.open_run(saved).summary


@pytest.mark.parametrize("damage", [lambda trial: cut(trial / "telemetry.npz"), shutil.rmtree])
def test_a_trial_that_is_lost_after_opening_is_not_silently_left_out(saved, damage):
    run = swiftlab.open_run(saved)
    damage(saved / "trials/cell000-trial001")
    for read in run.requests, run.telemetry:
        with pytest.raises(swiftlab.BadInput, match="cell000-trial001"):
            read()


def test_the_manuals_examples_print_what_it_shows(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    page, names = (ROOT / "docs/reference/python-api.md").read_text(), {}
    examples = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for program, output in examples:
        exec(program, names)
        assert capsys.readouterr().out == output
