"""Turning what upstream ssbench prints and saves into a trial's records."""

import numpy as np
import pytest
from support.master import UPSTREAM

from swiftlab.analysis.requests import error_causes, latencies_s
from swiftlab.lab.upstream import Marks, as_records
from swiftlab.ssbench import results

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
    for start in range(0, len(LOG), step):
        marks.feed(LOG[start : start + step], (start + step) * 1000)
    records = marks.records()
    assert (records["outcome"].tolist(), marks.skipped) == ([0, 0, 0, 0, 1, 0], 1)
    assert records["start_ns"][2:].tolist() == records["end_ns"][:-2].tolist()
    assert marks.oldest_ns() == records["end_ns"][-2] < records["end_ns"][-1]


@pytest.mark.generator
def test_saved_results_become_records_on_the_monotonic_clock():
    chunks = []
    results.read(UPSTREAM / "errors.stat.gz", lambda rows: chunks.append(as_records(rows, 1798176000)))
    records = np.concatenate(chunks)
    assert records["end_ns"][0] == pytest.approx(21.756651e9)
    # As in upstream's own report.
    assert latencies_s(records, "start_ns").mean() == pytest.approx(3.16432, abs=1e-5)
    assert error_causes(records) == {"other": 642, "HTTP error": 2}
    records["retries"][0] = 1
    assert error_causes(records)["retried by ssbench"] == 1
