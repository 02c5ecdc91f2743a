"""Figures from records read in tiny chunks equal those of the plain computation on the whole array."""

from collections import Counter

import numpy as np
import pytest
from support.simulated_users import Users
from support.synthetic import END, START, changed, plan_from, steady_telemetry, trial_data, write_experiment

from swiftlab.analysis.measure import LATENCIES, PERCENTILES, RAW_LATENCIES, measure_trial
from swiftlab.analysis.warmup import Watch
from swiftlab.model import records as layout
from swiftlab.model.records import OUTCOMES, RECORD, RecordStream
from swiftlab.model.saved import Window
from swiftlab.store.folders import RunFolder
from swiftlab.store.recordfiles import RecordLog, open_npz, save_npz

SPANS = [(START + 11.3, START + 13.9), (START + 16.05, END)]


@pytest.fixture(autouse=True, params=[7, 10_000])
def chunk_records(request, monkeypatch):
    monkeypatch.setattr(layout, "CHUNK_RECORDS", request.param)


def mixed(seed, late=True, count=900):
    """Requests from no time at all to many seconds long, some of them failed, in the order of their ends."""
    rng, records = np.random.default_rng(seed), np.zeros(count, RECORD)
    records["start_ns"] = rng.uniform(START, END + 1, count) * 1e9
    records["end_ns"] = records["start_ns"] + (rng.lognormal(-3, 2, count) * 1e9).astype("u8")
    records["end_ns"][:5] = records["start_ns"][:5]
    records["due_ns"] = records["start_ns"] - rng.integers(0, 10**8 if late else 1, count, "u8")
    records["bytes"], records["reconnects"] = rng.integers(0, 10**7, count), rng.random(count) < 0.1
    records["outcome"] = rng.choice([0, 1, 3], count, p=[0.8, 0.15, 0.05])
    records["status"] = rng.choice([401, 503], count)
    return records[np.argsort(records["end_ns"])]


def served_by(records, times, weight=None):
    good = records[records["outcome"] == 0]
    starts, lengths = good["start_ns"] / 1e9, np.maximum(good["end_ns"] - good["start_ns"], 1000) / 1e9
    shares = np.clip((np.ravel(times)[:, None] - starts) / lengths, 0, 1)
    return (shares * (good[weight] if weight else 1)).sum(axis=1)


def causes(records):
    bad = records[records["outcome"] != 0]
    return Counter(f"HTTP {r['status']}" if r["outcome"] == 1 else OUTCOMES[r["outcome"]] for r in bad)


@pytest.mark.parametrize(("seed", "late"), [(0, True), (1, False), (2, True)])
def test_a_saved_trials_figures_are_those_of_the_whole_array(tmp_path, seed, late):
    records = mixed(seed, late)
    save_npz(tmp_path / "r.npz", records)
    data = trial_data(0, records=[open_npz(tmp_path / "r.npz"), records])
    windows = tuple(Window(start_s=a, end_s=b, variants=(0, 1)) for a, b in SPANS)
    due_s, end_s = records["due_ns"] / 1e9, records["end_ns"] / 1e9
    due = np.any([(a <= due_s) & (due_s < b) for a, b in SPANS], axis=0)
    measured = np.any([(a <= end_s) & (due_s < b) for a, b in SPANS], axis=0)
    good = records[due & (records["outcome"] == 0)]

    for side in measure_trial(changed(data, windows=windows), plan_from(tmp_path).cells[0]).sides:
        for metric, weight in ("throughput", None), ("bytes_per_second", "bytes"):
            expected = np.diff(served_by(records, SPANS, weight))[::2].sum() / np.diff(SPANS).sum()
            assert side.metrics[metric] == pytest.approx(expected, rel=1e-9)
        each_second = np.diff(served_by(records, np.arange(START, END + 1)))
        assert side.timeline.served == pytest.approx(each_second, rel=1e-9)
        for names, since in (RAW_LATENCIES, "start_ns"), (LATENCIES, "due_ns"):
            values = (good["end_ns"] - good[since]) / 1e9
            assert [side.metrics[name] for name in names] == [
                values.mean(),
                *np.percentile(values, (50, 90, 99)),
            ]
        assert side.percentiles_s.tolist() == np.percentile(values, PERCENTILES).tolist()
        assert (side.attempts, side.reconnects) == (measured.sum(), records["reconnects"][due].sum())
        assert list(side.errors.items()) == list(causes(records[measured]).items())
        assert side.other_errors == causes(records[~measured])


def test_the_warm_up_check_reads_each_record_once_and_sees_the_whole_series(tmp_path):
    records, log, watch, read = mixed(3), RecordLog(tmp_path / "log"), Watch(0, START), []
    for piece in np.array_split(records, 20):
        log.append(piece)
        new = log.since(watch.seen)
        read.append(len(new))
        watch.add(new)
        expected = np.diff(served_by(records[: watch.seen], np.arange(START, END + 1)))
        assert watch.timeline(steady_telemetry(), END + 0.5).served == pytest.approx(expected, abs=1e-9)
    assert read == [45] * 20


@pytest.mark.parametrize("count", [0, 50])
def test_records_outlast_their_log_and_are_saved_as_numpy_reads_them(tmp_path, count):
    records, log = mixed(4)[:count], RecordLog(tmp_path / "log")
    # The generator may be part of the way through writing one.
    (tmp_path / "log").write_bytes(records.tobytes() + b"part")
    stream = log.since()
    (tmp_path / "log").unlink()
    del log
    save_npz(tmp_path / "r.npz", stream)
    with np.load(tmp_path / "r.npz") as saved:
        assert list(saved) == ["records"] and saved["records"].dtype == RECORD
        assert np.array_equal(saved["records"], records)


def test_a_long_read_of_records_is_not_taken_for_a_suspended_machine(command, world, tmp_path, monkeypatch):
    records = Users.records

    def slowly(users, start=0):
        found = np.asarray(records(users, start))

        def read():
            for chunk in filter(len, np.array_split(found, 20)):
                world.now += 0.6
                yield chunk

        return RecordStream(len(found), read)

    monkeypatch.setattr(Users, "records", slowly)
    assert command("run", write_experiment(tmp_path), "--preset", "smoke", "--out", "out")[0] == 0
    data = next(RunFolder(tmp_path / "out").load_trials())
    assert data.trial.warm_end_s - data.trial.ramp_end_s > 12 and np.diff(data.telemetry.t).max() < 2
