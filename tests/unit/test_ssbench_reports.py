"""Reports on results files. Those in tests/data/ssbench are upstream's own, with its reports."""

import csv
import gzip
import json
import random

import msgpack
import pytest
from support.master import UPSTREAM, read_stat
from typer.testing import CliRunner

from swiftlab import cli
from swiftlab.app import connection
from swiftlab.load import statfile
from swiftlab.model.errors import BadInput
from swiftlab.ssbench import classic, figures

pytestmark = pytest.mark.generator
HEADER, RECORDS = read_stat(UPSTREAM / "mixed.stat.gz")
PLAIN = gzip.decompress((UPSTREAM / "mixed.stat.gz").read_bytes())
OURS = {"seed": 1, "threads": 1, "complete": True, "skipped_draws": 0}
FAILED = {
    "type": "delete_object",
    "size_str": "photo",
    "worker_id": 7,
    "retries": 10,
    "completed_at": 1798178330.0,
}


@pytest.fixture
def load(tmp_path):
    def load(content, header=HEADER, percentile=95, **options):
        if isinstance(content, list):
            content = msgpack.packb(header, **options) + msgpack.packb(content, **options)
        (tmp_path / "file").write_bytes(content)
        return figures.load(tmp_path / "file", percentile)

    return load


@pytest.mark.parametrize(("name", "percentile"), [("mixed", 95), ("errors", 90)])
def test_reports_are_upstreams_byte_for_byte(master, tmp_path, name, percentile):
    command = ("-v", "report-scenario", "-s", UPSTREAM / f"{name}.stat.gz", "--pctile", percentile)
    assert master(*command, "-r", "rps") == (UPSTREAM / f"{name}.report.txt").read_text()
    assert (tmp_path / "rps").read_bytes() == (UPSTREAM / f"{name}.rps.csv").read_bytes()
    master(*command, "--csv", "-f", "new/csv")
    assert (tmp_path / "new/csv").read_bytes() == (UPSTREAM / f"{name}.report.csv").read_bytes()


def test_the_key_in_an_imported_file_goes_no_further(master):
    assert b"testpass" in gzip.decompress((UPSTREAM / "errors.stat.gz").read_bytes())
    report = json.loads(master("-v", "report-scenario", "-s", UPSTREAM / "errors.stat.gz", "--json"))
    assert "testpass" not in master.out + master.err
    assert report["errors_by_cause"] == {"KeyError in ssbench": 642, "HTTP error": 2}
    assert report["retries_by_cause"] == {"of unknown cause": 20}
    total = report["operations"]["total"]
    assert total["bytes_per_second"] == pytest.approx(4096 * total["requests_per_second"])


def test_chunks_change_nothing(load, monkeypatch):
    whole = classic.as_csv(load(PLAIN))
    monkeypatch.setattr(statfile, "CHUNK_ROWS", 7)
    assert classic.as_csv(load(PLAIN)) == whole


def test_every_kind_of_string_is_read(load):
    binary = [{k.encode(): v.encode() if isinstance(v, str) else v for k, v in r.items()} for r in RECORDS]
    assert load(RECORDS, use_bin_type=True) == load(binary, use_bin_type=True) == load(PLAIN)


def test_bytes_that_ssbench_did_not_record_are_unknown(load):
    found = load(PLAIN).operations
    assert found["read"].bytes_per_second is None and found["total"].bytes_per_second is None
    sizes = [record["size"] for record in RECORDS if record["type"] == "upload_object"]
    create = found["create"]
    assert create.bytes_per_second == pytest.approx(sum(sizes) / len(sizes) * create.requests_per_second)


def test_a_cut_file_gives_its_whole_records_and_a_warning(load):
    rng = random.Random(0)
    pieces = [msgpack.packb(record) for record in RECORDS]
    head = msgpack.packb(HEADER) + msgpack.Packer().pack_array_header(len(pieces))
    for count in rng.sample(range(len(pieces)), 20):
        found = load(head + b"".join(pieces[:count]) + pieces[count][: rng.randrange(len(pieces[count]))])
        assert found.total.count == count and "cut off" in found.warnings[0]
    packed = gzip.compress(PLAIN)
    half, nearly = load(packed[: len(packed) // 2]), load(packed[:-3])
    assert 100 < half.total.count < 300 and nearly.total.count == 400
    assert "cut off" in half.warnings[0] and "cut off" in nearly.warnings[0]


def test_damage_is_refused_or_reported_and_never_a_crash(load):
    rng, refused = random.Random(1), 0
    for _ in range(200):
        data = bytearray(PLAIN[:3000])
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            found = load(bytes(data))
        except BadInput as error:
            assert "file" in error.cause and error.remedy
            refused += 1
        else:
            assert classic.text(found) and classic.as_csv(found) and json.loads(found.model_dump_json())
    assert 10 < refused < 190


def test_any_value_in_any_field_is_used_or_left_out(load):
    rng = random.Random(2)
    junk = [None, True, -1, 1e300, -1e300, float("nan"), 2**63, "", "x", b"\xff", [], {}, {"a": {}}]
    keys = [*RECORDS[0], "size", "bytes", "total_latency", "corrected_latency", "retry_causes", "exception"]
    records = [record | {rng.choice(keys): rng.choice(junk)} for record in RECORDS]
    found = load(records)
    left_out = len(RECORDS) - found.total.count - found.total.errors
    assert 100 < found.total.count < 400 and found.warnings[0].startswith(f"{left_out} records lack")
    assert classic.text(found) and json.loads(found.model_dump_json())


@pytest.mark.parametrize(
    "change",
    [
        {"retries": 70_000},
        {"retries": -1},
        {"retries": 0.5},
        {"reconnects": 1e300},
        {"retries": 1, "retry_causes": {"HTTP 503": 2}},
        {"retries": 1, "retry_causes": {"HTTP 503": -1}},
        {"first_byte_latency": float("nan")},
        {"total_latency": "slow"},
        {"size": -1},
        {"worker_id": 0.5},
        {"completed_at": 0},
        {"size_str": "x" * 2000},
    ],
    ids=lambda change: f"{change}"[:60],
)
def test_a_record_with_an_impossible_value_is_left_out_with_a_warning(load, change):
    found = load([*RECORDS, RECORDS[0] | change])
    assert found.operations == load(RECORDS).operations and found.worker_count == 2
    assert [warning[:14] for warning in found.warnings] == ["1 records lack"]


def test_a_file_cut_between_records_is_not_taken_as_whole(load):
    assert load(RECORDS).warnings == []
    assert "only 150 of the run's 400 operations" in load(RECORDS[:150]).warnings[0]
    ours = HEADER | {"swiftlab": OURS | {"skipped_draws": 250}}
    assert not any("holds only" in warning for warning in load(RECORDS[:150], ours).warnings)
    assert "only 149 of the run's 150 operations" in load(RECORDS[:149], ours).warnings[0]
    assert load(RECORDS, HEADER | {"run_seconds": 13}).warnings == []
    assert "only 13 of the run's 60 seconds" in load(RECORDS, HEADER | {"run_seconds": 60}).warnings[0]


def test_a_wrong_clock_is_pointed_out(load):
    last = max(record["completed_at"] for record in RECORDS)
    late = load([*RECORDS, RECORDS[0] | {"completed_at": last + 3600}])
    assert "No operation succeeded for 3,600 seconds" in late.warnings[0]
    assert sum(late.requests_by_second) == 401 and late.requests_by_second[-2:] == [0, 1]
    backwards = load([*RECORDS, RECORDS[0] | {"last_byte_latency": -5000}])
    assert "latencies are negative" in backwards.warnings[0] and backwards.achieved_concurrency is None


def test_a_window_too_short_for_any_clock_gives_no_rate(load):
    found = load([RECORDS[0] | {"completed_at": 5e-324, "last_byte_latency": 5e-324}])
    assert (found.total.count, found.total.requests_per_second) == (1, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b'{"name": "a scenario"}', "no header"),
        (PLAIN[:50], "ends within its header"),
        (msgpack.packb({"version": "1"}), "'_scenario_data' is missing"),
        (msgpack.packb(HEADER) + b"\x91" * 10_000, "damaged"),
        (msgpack.packb(HEADER) + b"\x91\x81\xdb\xff\xff\xff\xff" + bytes(6 << 20), "larger than 4 MiB"),
        (msgpack.packb(HEADER) + b"\x91\x81\xa7retries\xc1", "damaged"),
        (b"\xdd\x00\x3f\xff\xff" * 500, "cannot be decoded"),
        (msgpack.packb(HEADER | {"user_count": -6}), "'user_count' is missing or wrong"),
        (msgpack.packb(HEADER | {"swiftlab": OURS | {"skipped_draws": -1}}), "'swiftlab.skipped_draws'"),
        (gzip.compress(PLAIN)[:-8] + bytes(8), "damaged: CRC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_results_file_is_named(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(content)


def test_what_crashes_upstream_is_reported(load):
    scenario = HEADER["_scenario_data"] | {
        "name": "=雪\n",
        "sizes": [{"name": "big", "size_min": 2500, "size_max": 3e12}],
    }
    good = [record for record in RECORDS if record["type"] != "delete_object"]
    failed = FAILED | {
        "exception": "ClientException('x',)",
        "traceback": "...\nfailed: http://h:80/a 503 Busy\n",
    }
    found = load([*good, failed], HEADER | {"_scenario_data": scenario}, percentile=100)
    text, slowest = classic.text(found), max(record["last_byte_latency"] for record in good)
    assert "\n=雪\\n  (generated" in text and "  3 kB -   3 TB" in text
    assert "DELETE\n       Count:     0 (    1 error;    10 retries" in text
    assert found.total.latency["last_byte"].percentile == slowest
    assert found.errors_by_cause == {"HTTP 503": 1}
    assert f"(avg: {len(good) / 3:7.3f};" in text
    assert next(csv.DictReader(classic.as_csv(found).splitlines(True)))["scenario_name"] == "'=雪\n"


def test_only_failures_and_no_records_at_all(load):
    assert "Count:     0 (    1 error" in classic.text(load([FAILED | {"exception": "timeout('x',)"}]))
    assert "TOTAL" not in classic.text(load([])) and classic.as_csv(load([])).count("\n") == 2


def test_old_files_are_compared_without_a_verdict(monkeypatch):
    monkeypatch.setattr(connection, "tidy_if_idle", lambda: None)
    files = [str(UPSTREAM / f"{name}.stat.gz") for name in ("mixed", "errors")]
    output = CliRunner().invoke(cli.app, ["report", *files], catch_exceptions=False).output
    assert "30.6/s" in output and "40.8/s (1.33x)" in output
    for words in "No verdict", "differ in users: 6, 256", "scenarios differ", "Run 2: With so many errors":
        assert words in output
    assert "testpass" not in output
