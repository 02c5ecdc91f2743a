"""run-scenario and cleanup-containers, against a small in-memory Swift."""

import json
import re
import signal
import time
import zlib
from collections import Counter

import pytest
from support.lab import wait_for
from support.master import ROOT, v1
from support.swift import hang_up, running_swift

from swiftlab.model.errors import BadInput
from swiftlab.ssbench.arguments import parse

pytestmark = pytest.mark.generator
BIG = [{"name": "tiny", "size_min": 100_000, "size_max": 200_000}]


def test_the_articles_command_line(master, swift, tmp_path):
    (tmp_path / "very_small.scenario").write_bytes((ROOT / "scenarios/very_small.scenario").read_bytes())
    line = (
        "run-scenario -f ./very_small.scenario \N{EN DASH}A {} -U {} -K {} --pctile 90 --workers 4 -r 1 -u 16"
    )
    line = line.format(*v1(swift)[1::2]) + " -s ./ssbench-results/very_small.scenario.out"
    report = master(*line.split())
    assert (
        "Worker count:   4   Concurrency:  16" in report and "90%-ile" in report and "    0 error" in report
    )
    assert [p.name for p in (tmp_path / "ssbench-results").iterdir()] == ["very_small.scenario.out.gz"]
    assert re.search(r"\n[.o]+\n", master.err) and len(swift.objects()) == 100
    assert (
        master("report-scenario", "--pct", 90, "-s", "ssbench-results/very_small.scenario.out.gz") == report
    )


def test_every_scenario_key_reaches_the_server_and_the_file(master, swift):
    sizes = [{"name": "a b/雪" + "x" * 30, "size_min": 5, "size_max": 9, "crud_profile": [3, 3, 2, 1]}]
    keys = {"sizes": sizes, "initial_files": {sizes[0]["name"]: 30}, "container_base": "my", "run_seconds": 9}
    report = master.run(
        *v1(swift), "-o", 200, "-c", 3, "-p", "gold", "--delete-after", 900, policy="tin", **keys
    )
    header, records = master.saved()
    assert (header["operation_count"], header["run_seconds"], header["container_count"]) == (200, None, 3)
    assert len(records) == report["operations"]["total"]["count"] == 200
    needed = {"type", "size_str", "container", "name", "worker_id", "retries", "completed_at", "trans_id"}
    for record in records:
        assert needed < set(record) and abs(record["completed_at"] - time.time()) < 120
        assert (record["first_byte_latency"] is None) == (record["type"] != "get_object")
        assert ("size" in record) == (record["type"] in ("upload_object", "update_object"))
        assert any(r.path == f"/v1/a/{record['container']}/{record['name']}" for r in swift.requests)

    puts = [request for request in swift.requests if request.method == "PUT"]
    made = {r.path: r.headers["x-storage-policy"] for r in puts if r.path.count("/") == 3}
    assert made == {f"/v1/a/my_00000{index}_gold": "gold" for index in range(3)}
    assert {r.headers["x-delete-after"] for r in puts if r.path not in made} == {"900"}
    # Only preloaded objects stay.
    assert 0 < max(int(path[-6:]) for path in swift.objects()) <= 30
    last = {r.path: r.filling for r in puts if r.path not in made}
    updated = {f"/v1/a/{r['container']}/{r['name']}" for r in records if r["type"] == "update_object"}
    assert updated and last == {path: b"B" if path in updated else b"A" for path in last}


def test_a_preload_is_reused_and_a_seed_repeats_the_draws(master, swift):
    def names(seed):
        master.run(*v1(swift), "-k", "--seed", seed, "-u", 1, crud_profile=[1, 1, 0, 0])
        return [(record["name"], record.get("size")) for record in master.saved()[1]]

    assert names(1) == names(1) != names(2)
    assert sum(r.method == "PUT" and r.path.endswith("tiny_000001") for r in swift.requests) == 1
    assert len(swift.objects()) > 5


def test_retries_are_listed_by_cause(master, swift):
    faults = iter(
        [lambda h: h.reply(503), lambda h: h.reply(404), lambda h: h.reply(503), lambda h: h.reply(500)]
    )
    swift.fail_reads(lambda handler: next(faults)(handler), times=4)
    report = master.run(*v1(swift), "-u", 1)
    assert report["retries_by_cause"] == {"HTTP 503": 2, "HTTP 404": 1}
    assert report["errors_by_cause"] == {"HTTP 500": 1} and report["operations"]["total"]["count"] == 19
    assert master.saved()[1][0]["total_latency"] >= 0.07


def test_a_reconnect_is_not_a_retry(master, swift):
    swift.fault = lambda handler: (handler.serve(), hang_up(handler))
    report = master.run(*v1(swift), "-u", 1, "--retries", 0)
    total = report["operations"]["total"]
    assert (total["count"], total["retries"], report["reconnects"]) == (20, 0, 19)


def test_a_delete_whose_reply_was_lost_has_succeeded(master, swift):
    def lose(handler):
        if handler.command == "DELETE" and swift.stored.pop(handler.path, None):
            return hang_up(handler)
        return handler.serve()

    swift.fault = lose
    report = master.run(*v1(swift), crud_profile=[0, 0, 0, 1])
    assert (report["operations"]["delete"]["count"], report["errors_by_cause"]) == (5, {})
    assert report["header"]["swiftlab"]["skipped_draws"] == 15 and "loses objects faster" in master.err


def test_a_run_with_only_failures_gets_a_report_and_can_fail_a_script(master, swift):
    swift.fail_reads(lambda _: None)
    flags = (*master.scenario(operation_count=4), *v1(swift), "--network-timeout", 1, "--retries", 1)
    assert "Count:     0 (    4 error;     4 retries" in master(*flags)
    assert "XXXX" in master.err and "4 time-out" in master.err
    master(*flags, "--max-errors", "50%", status=1)


def test_a_failed_set_up_leaves_earlier_results_alone(master, swift, tmp_path):
    master.run(*v1(swift))
    swift.fault = lambda handler: handler.reply(400)
    master.run(*v1(swift), status=1)
    assert "creating container" in master.err and "HTTP 400" in master.err
    assert len(master.saved()[1]) == 20 and not (tmp_path / "out.stat").exists()


def test_random_bodies_are_incompressible_and_verified(master, swift):
    flags = (*v1(swift), "--body", "random", "--verify", "-b", 5000)
    report = master.run(*flags, sizes=BIG, crud_profile=[1, 2, 1, 0], operation_count=60)
    assert report["errors_by_cause"] == {} and report["operations"]["total"]["bytes_per_second"] > 0
    everything = b"".join(swift.objects().values())
    assert len(zlib.compress(everything)) > len(everything) > 500_000


@pytest.mark.parametrize("body", ["fill", "random"])
def test_one_wrong_byte_is_found_only_when_asked(master, swift, body):
    def flip(handler):
        stored = swift.stored[handler.path]
        handler.reply(200, stored[:-1] + bytes([stored[-1] ^ 3]))

    swift.fail_reads(flip)
    assert master.run(*v1(swift), "--body", body, "--verify", sizes=BIG)["errors_by_cause"] == {
        "wrong content": 20
    }
    assert master.run(*v1(swift), "--body", body, sizes=BIG)["errors_by_cause"] == {}


def test_a_stall_shows_in_corrected_latency_and_not_in_raw(master, swift):
    swift.fail_reads(lambda handler: (time.sleep(2), handler.serve()), times=1)
    latency = master.run(*v1(swift), "--rate", 100, "-u", 1)["operations"]["total"]["latency"]
    assert latency["corrected"]["min"] > 1.8 > latency["last_byte"]["median"]


def test_a_rate_that_cannot_be_kept_is_said(master, swift):
    swift.fail_reads(lambda handler: (time.sleep(0.1), handler.serve()))
    report = master.run(*v1(swift), "--rate", 100, "-u", 1, "-r", 1)
    assert report["header"]["swiftlab"]["unsent_draws"] + report["operations"]["total"]["count"] == 100
    assert "rate was not kept" in master.err
    master.run(*v1(swift), "--rate", 100, "-u", 1)
    assert "rate was not kept" in master.err


def test_a_warm_up_is_not_recorded(master, swift):
    assert master.run(*v1(swift), "--warm-up", 0.5)["operations"]["total"]["count"] == 20
    assert Counter(request.method for request in swift.requests)["GET"] > 20


def test_several_storage_urls_share_the_load(master, swift):
    with running_swift() as other:
        other.stored = swift.stored
        master.run(
            "-T", swift.token, "-S", f"{swift.url}/v1/a", "-S", f"{other.url}/v1/a/", operation_count=100
        )
    counts = [sum(request.method == "GET" for request in server.requests) for server in (swift, other)]
    assert sum(counts) == 100 and min(counts) > 20


def test_ctrl_c_keeps_the_results_and_cleans_up(master, swift):
    process = master.start(*master.scenario(run_seconds=600, crud_profile=[1, 0, 0, 0]), *v1(swift))
    wait_for(lambda: len(swift.stored) > 30, "some load")
    process.send_signal(signal.SIGINT)
    assert "CREATE" in master.finish(process, 1) and "stopped before its end" in master.err
    assert len(master.saved()[1]) == sum(r.method == "DELETE" for r in swift.requests) > 20
    assert len(swift.objects()) == 5


def test_a_server_that_goes_silent_is_not_waited_for_without_a_word(master, swift):
    swift.fail_reads(lambda _: None)
    process = master.start("-q", *master.scenario(), *v1(swift), "--network-timeout", 600)
    assert "Nothing has ended" in process.stderr.readline()
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        time.sleep(0.5)
    master.finish(process, 1)


def test_noop_sends_nothing_and_explains_zeromq(master):
    flags = ("--noop", "--zmq-bind-ip", "::", "--zmq-results_port", 1, "--batch-size", 9)
    report = master.run(*flags, crud_profile=[0, 1, 0, 1], operation_count=50)
    assert report["operations"]["total"]["count"] == 50 and "no ZeroMQ" in master.err
    assert {record["last_byte_latency"] for record in master.saved()[1]} == {0}
    # A delete that waits for its object's reads can end last, so the order says nothing.
    deleted = [record["name"] for record in master.saved()[1] if record["type"] == "delete_object"]
    assert len(deleted) > 5 and deleted.count("who_cares") == len(deleted) - 5
    master("kill-workers", "--zmq-work-port", 1)


def test_cleanup_pages_through_listings_and_matches_literally(master, swift):
    doomed = [f"a.b_{index:06}_p+" for index in range(5)]
    kept = ["aXb_000001_p+", "a.b_000001_pp", "a.b_x_p+", "a.b_000001_p+x"]
    for container in doomed + kept:
        names = ["", "/雪 ?#%", "/x/../y", *(f"/{number}" for number in range(6))]
        swift.stored |= {f"/v1/a/{container}{name}": b"" for name in names}
    master("cleanup-containers", "-b", "a.b", "-p", "p+", "-c", 2, *v1(swift))
    assert Counter(path.split("/")[3] for path in swift.stored) == dict.fromkeys(kept, 9)


@pytest.mark.parametrize(
    ("words", "key", "value"),
    [
        ("--worker 2", "workers", 2),
        ("--w 2", "workers", 2),
        ("--r=5", "run_seconds", 5),
        ("--os-user me", "os_username", "me"),
        ("--os_tenant_name t", "os_tenant_name", "t"),
        ("\N{EM DASH}csv", "csv", True),
    ],
)
def test_flags_as_ssbench_took_them(words, key, value):
    assert getattr(parse(["run-scenario", "-f", "s", *words.split()]), key) == value


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run-scenario -f s --kye s3cret", "no flag --kye.*Did you mean '--key'"),
        ("run-scenario -f s -K s3 s3cret", "word 6"),
        ("run-scenario -f s --os=s3cret", "ambiguous"),
        ("-K s3cret run-scenario", "invalid choice"),
        ("run-scenario -f s -u 1e9", "-u/--user-count.*from 1 to 16,384"),
        ("run-scenario -f s -keep-objects", "--help"),
        ("run-scenario -f s -q", "before run-scenario"),
    ],
)
def test_a_bad_command_line_is_explained_without_quoting_a_key(words, message):
    with pytest.raises(BadInput, match=f"(?s){message}") as raised:
        parse(words.split())
    assert "s3cret" not in str(raised.value)


def test_results_never_overwrite_what_was_not_named_for_them(master, tmp_path):
    master(*master.scenario(), "--noop", "-s", "s.json", status=2)
    (tmp_path / "old.stat").write_text("kept")
    master(*master.scenario(), "--noop", "-s", "old.stat.gz", status=2)
    master(*master.scenario(), "--noop", "-s", "folder/", status=2)
    assert (tmp_path / "old.stat").read_text() == "kept"
    master("report-scenario", "-s", "s.json", "-f", "./s.json", status=2)
    assert json.loads((tmp_path / "s.json").read_text())["name"] == "test"


def test_one_failed_delete_does_not_end_a_clean_up(master, swift):
    stuck = set()

    def refuse_one(handler):
        if handler.command == "DELETE" and not stuck:
            stuck.add(handler.path)
        return handler.reply(500) if handler.path in stuck else handler.serve()

    swift.fault = refuse_one
    master.run(*v1(swift), "-u", 1, crud_profile=[1, 0, 0, 0])
    assert len(swift.objects()) == 5 + 1 and "Objects may be left" in master.err
    master("cleanup-containers", "-c", 1, *v1(swift), status=1)
    assert "Deleted 1 containers" in master.err and "HTTP 500" in master.err


def test_a_request_that_the_server_drops_is_a_retry(master, swift):
    faults = iter([lambda handler: handler.serve(), lambda handler: (time.sleep(0.7), hang_up(handler))])
    swift.fail_reads(lambda handler: next(faults)(handler), times=2)
    report = master.run(*v1(swift), "-u", 1)
    assert (report["retries_by_cause"], report["reconnects"]) == ({"connection lost": 1}, 0)
