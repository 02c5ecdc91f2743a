"""Turning what upstream ssbench prints and saves into a trial's records."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support.master import UPSTREAM
from support.simulated import World
from support.synthetic import SCENARIO, plan_from

from swiftlab.analysis.requests import error_causes
from swiftlab.load import statfile
from swiftlab.load.driver import Job, Route
from swiftlab.load.upstream import Marks, Upstream, as_records
from swiftlab.model.scenario import Scenario

LOG = """INFO:Starting benchmark run (up to 2 concurrent workers)
Benchmark Run:
  X    work job raised an exception
  @ >= 10s last-byte-latency  (CREATE or UPDATE)
..WARNING:Unable to fill in job {'type': 'get_object'}
o_X|
INFO:NOT deleting any objects due to -k/--keep-objects
"""


@pytest.mark.parametrize("step", [1, 7, len(LOG)])
def test_progress_is_counted_however_the_log_is_cut(step):
    marks = Marks(users=2, now_ns=0)
    assert marks.oldest_ns() is None
    pieces = range(0, len(LOG), step)
    records = np.concatenate([marks.feed(LOG[at : at + step], (at + step) * 1000) for at in pieces])
    assert (marks.count, marks.failed) == (6, 1)
    assert (records["outcome"].tolist(), marks.skipped) == ([0, 0, 0, 0, 1, 0], 1)
    assert records["start_ns"][2:].tolist() == records["end_ns"][:-2].tolist()
    assert marks.oldest_ns() == records["end_ns"][-2] < records["end_ns"][-1]


@pytest.mark.generator
def test_saved_results_become_records_on_the_monotonic_clock():
    chunks = []
    statfile.read(UPSTREAM / "errors.stat.gz", lambda rows: chunks.append(as_records(rows, 1798176000)))
    records = np.concatenate(chunks)
    assert records["end_ns"][0] == pytest.approx(21.756651e9)
    # As in upstream's own report.
    good = records[records["outcome"] == 0]
    assert (good["end_ns"] - good["start_ns"]).mean() / 1e9 == pytest.approx(3.16432, abs=1e-5)
    assert error_causes(records) == {"other": 642, "HTTP error": 2}
    records["retries"][0] = 1
    assert error_causes(records)["retried by ssbench"] == 1


@pytest.mark.generator
def test_saved_results_replace_the_estimates_of_each_stretch(tmp_path):
    rows, kept_up = [], []
    classes = statfile.read(UPSTREAM / "mixed.stat.gz", rows.append).trailer.classes
    rows = np.concatenate(rows)
    sizes = [{"name": name, "size_min": 1, "size_max": 1} for name in reversed(classes)]
    files = dict.fromkeys(classes, 1)
    scenario = Scenario.model_validate(SCENARIO | {"sizes": sizes, "initial_files": files})
    plan, world = plan_from(tmp_path), World(tmp_path)
    world.begin = world.on_execute = lambda *_: None
    job = Job(
        plan,
        plan.cells[0],
        {"ssbench": None},
        0,
        1,
        Route(scenario, "", None, None),
        lambda: kept_up.append(1),
    )
    driver = Upstream(world, job, make_preloader=lambda *_: SimpleNamespace(close=lambda: None))
    for done in 0, 1:
        folder = tmp_path / f"ssbench/generator0/{done + 1}"
        driver.ask(users=2)
        (folder / "log").write_text(LOG)
        status = driver.ask(users=0)
        assert status.ok + status.errors == done * len(rows) + 6 == len(driver.records())
        assert len(driver.records(start=done * len(rows))) == 6
        shutil.copy(UPSTREAM / "mixed.stat.gz", folder / "run.stat.gz")
        (folder / "status").write_text("0")
        assert driver.ask().errors == (done + 1) * np.count_nonzero(rows["outcome"])
    records = driver.records()
    driver.close()
    world.assert_tidy()
    assert len(classes) > 1 and kept_up
    assert np.asarray(records)["size_class"].tolist() == (len(classes) - 1 - rows["size_class"]).tolist() * 2
