"""`swiftlab import`: logs, and the files of other benchmarks, to a traffic model."""

import gzip
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support.operator import BENCH, WORKLOAD, config, line

from swiftlab.inputs.importing import samples

OBJECT = "/v1/AUTH_MARKER/MARKER/MARKER"
PLAIN = [line("GET", OBJECT, sent=1000)] * 6 + [line("PUT", OBJECT, 201, got=70_000)] * 3
PLAIN += [line("HEAD", OBJECT)]


@pytest.fixture
def imported(command):
    """Gives what `--json` printed, and the model."""

    def run(content, *flags):
        Path("in").write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        status, output = command("import", "in", "--out", "t.toml", "--json", *flags)
        assert status == 0, output
        text = Path("t.toml").read_text()
        assert "MARKER" not in output + text and "198.51" not in text
        return json.loads(output), tomllib.loads(text)

    return run


def kinds(model):
    return {(own.get("api", "swift"), own["operation"]): own for own in model["requests"]}


def test_the_mix_and_the_sizes(imported):
    found, model = imported([*PLAIN, "\n", "proxy-server: ERROR with Object server\n"])
    assert (found["requests"], found["skipped"], found["methods"]) == (10, 1, {"GET": 6, "PUT": 3, "HEAD": 1})
    assert model["requests"] == [
        {"operation": "read", "percent": 60, "policy": 0, "sizes": {"1000": 100}},
        {"operation": "create", "percent": 30, "policy": 0, "sizes": {"70000": 100}},
        {"operation": "head", "percent": 10, "policy": 0},
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("198.", "Mar  3 10:00:01 node proxy-server: 198.").encode(),
        lambda text: text.replace(
            "198.", "2025-03-03T10:00:01.1+01:00 n swift-proxy-server[7]: 198."
        ).encode(),
        lambda text: text.replace("198.", "<134>1 2025-03-03T10:00:01Z n proxy 7 - - 198.").encode(),
        lambda text: text.replace("\n", " AUTH_user:me\n").encode(),
        lambda text: text.replace("\n", " (txn: tx1) (client_ip: 1.2.3.4)\n").encode(),
        lambda text: text.replace("\n", " \r\n").encode("utf-16"),
        lambda text: text.replace(" ", "\t").encode("utf-8-sig").strip(),
        lambda text: bytes(70_000) + b"\n" + text.encode(),
        lambda text: text.encode().replace(b"curl", b"\xff\x00"),
        lambda text: gzip.compress(text[:500].encode()) + gzip.compress(text[500:].encode()),
    ],
)
def test_a_log_reads_the_same_however_it_is_saved(imported, save):
    (found, model), (clean, expected) = imported(save("".join(PLAIN))), imported(PLAIN)
    assert (found["methods"], model) == (clean["methods"], expected)


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        (("GET", OBJECT, 206, 0, 512), ("swift", "range")),
        (("GET", OBJECT, 304), ("swift", "conditional")),
        (("GET", OBJECT, 404, 0, 70), ("swift", "read-missing")),
        (("GET", f"{OBJECT}%3Fbulk-delete/x?temp_url_sig=1", 200, 0, 9), ("swift", "read")),
        (("HEAD", OBJECT, 404), ("swift", "head-missing")),
        (("POST", OBJECT, 202), ("swift", "post")),
        (("PUT", "/b/k", 200, 5, 0, "OV"), ("s3", "create")),
        (("GET", "/metrics", 200, 0, 9, None, None, 1, None), None),
        (("DELETE", OBJECT, 204), ("swift", "delete")),
        (("COPY", OBJECT, 201), ("swift", "copy")),
        (("GET", "/v1/a/c/?format=json&prefix=x/y", 200, 0, 1850), ("swift", "list")),
        (("HEAD", "/v1/a/c", 204), ("swift", "head-container")),
        (("PUT", "/v1/a/c", 202), ("swift", "put-container")),
        (("GET", "/v1/a?format=json"), ("swift", "list-account")),
        (("HEAD", "/v1/a", 204), ("swift", "head-account")),
        (("GET", "/b/k/ey", 200, 0, 9), ("s3", "read")),
        (("GET", "/key.png", 200, 0, 9), ("s3", "read")),
        (("GET", "/b?list-type=2&prefix=acl", 200, 0, 900), ("s3", "list")),
        (("GET", "/?list-type=2", 200, 0, 900), ("s3", "list")),
        (("GET", "/"), ("s3", "list-account")),
        (("HEAD", "/b"), ("s3", "head-container")),
        (("PUT", "/b/k", 200, 5), ("s3", "create")),
        (("GET", "/b/k?acl"), None),
        (("GET", "/wp-admin/x.php", 404), None),
        (("POST", "/v1/a?bulk-delete"), None),
        (("GET", "/auth/v1.0"), None),
        (("GET", OBJECT, 401), None),
        (("GET", OBJECT, 499), None),
        (("PUT", OBJECT, 503), None),
    ],
)
def test_each_request_is_an_operation_or_is_counted_as_left_out(imported, logged, expected):
    found, model = imported([line(*logged), line("PUT", OBJECT, 201)])
    assert kinds(model).keys() - {("swift", "create")} == ({expected} if expected else set())
    assert (found["requests"], model["left_out_percent"]) == (2, 0 if expected else 50)


def test_subrequests_count_for_nothing_but_tell_of_copies_and_large_objects(imported):
    found, model = imported(
        [
            line("GET", OBJECT, sent=300, source="SSC", txid="copy"),
            *(line("GET", OBJECT, sent=10, source="SLO", txid="large") for _ in range(3)),
            line("DELETE", OBJECT, 204).replace("198.51.100.1", "-").replace("AUTH_tkMARKER1...", "-"),
            line("HEAD", "/v1/a", 204, source="RL", txid="copy"),
            line("PUT", OBJECT, 201, txid="copy"),
            line("GET", OBJECT, sent=30, txid="large"),
            line("GET", OBJECT, sent=7, source="S3", txid="both"),
            line("GET", "/b/k", sent=7, txid="both"),
            line("HEAD", OBJECT, source="S3", txid="translated alone"),
        ]
    )
    assert (found["requests"], found["skipped"]) == (4, 7)
    own = kinds(model)
    assert own.keys() == {("swift", "copy"), ("swift", "read"), ("s3", "read"), ("s3", "head")}
    assert own["swift", "copy"]["sizes"] == {"300": 100} and own["swift", "read"]["segment_size"] == 10


def test_the_steps_of_uploads_become_large_objects(imported):
    part = 6 * 2**20
    lines = [line("POST", "/b/k?uploads"), line("POST", "/b/k?uploadId=x", got=200)]
    lines += [line("PUT", f"/b/k?uploadId=x&partNumber={n}", got=part) for n in (1, 2, 3)]
    lines += [line("PUT", f"/v1/a/c_segments/o/{n}", 201, got=100) for n in range(4)]
    own = kinds(imported([*lines, line("PUT", "/v1/a/c/o?multipart-manifest=put", 201, got=900)])[1])
    found = [
        (own[api, "create"][key]) for api in ("s3", "swift") for key in ("percent", "sizes", "segment_size")
    ]
    assert found == [50, {str(3 * part): 100}, part, 50, {"400": 100}, 100]


@pytest.mark.parametrize(("batch", "exponent"), [(1, 0), (6, 1)])
def test_it_measures_the_rate_the_bursts_and_the_popularity_from_bounded_samples(
    imported, monkeypatch, batch, exponent
):
    monkeypatch.setattr(samples, "MOST_TIMES", 15_000)
    monkeypatch.setattr(samples, "MOST_NAMES", 300)
    draws, weights = np.random.default_rng(1), np.arange(1.0, 1001) ** -exponent
    times = np.repeat(1.7e9 + np.sort(draws.random(36_000 // batch)) * 900, batch)
    names = draws.choice(1000, len(times), p=weights / weights.sum())
    _, model = imported(
        [
            line("GET", f"/v1/a/c{n % 7}/{n}", sent=9, at=t, client=n % 9)
            for t, n in zip(times, names, strict=True)
        ]
    )
    assert (model["rate"], model["burstiness"]) == pytest.approx((40, batch), rel=0.12)
    assert model["popularity"] == pytest.approx(exponent, abs=0.2)
    assert model["objects"] == pytest.approx(1000, rel=0.15)
    assert (model["clients"], model["containers"]) == (9, 7) and model["concurrency"] in (2, 3)


def test_a_template_from_a_flag_or_from_the_configuration(imported):
    template = (
        '[{end_time.iso8601}] "{method} {path}" {status_int} {{{bytes_recvd},{bytes_sent}}} src={source}'
    )
    text = 'host: [2025-03-03T10:00:01] "GET /v1/a/c/o" 200 {-,77} src=%s\n'
    found, model = imported([text % "-", text % "SLO"], "--template", template)
    assert (found["requests"], found["skipped"], model["requests"][0]["sizes"]) == (1, 1, {"77": 100})
    Path("p.conf").write_text(config().replace("access_log_statsd_port", f"log_msg_template = {template}\nx"))
    assert imported([text % "-", text % "SLO"], "--config", "p.conf") == (found, model)

    template = "{method} {account.anonymized} {container.anonymized} {object.anonymized} {status_int} "
    lines = ["GET {SMD5}a {SMD5}c {SMD5}o 200 - 5\n", "GET {SMD5}a {SMD5}c - 200 - 62\n"]
    found, model = imported(lines, "--template", template + "{bytes_recvd} {bytes_sent}")
    assert kinds(model).keys() == {("swift", "read"), ("swift", "list")} and "{source}" in found["notes"][-1]


def test_swift_bench(imported):
    found, model = imported(BENCH)
    assert found["methods"] == {"GET": 80, "PUT": 10, "DELETE": 10} and model["concurrency"] == 4
    assert model["requests"][0] == {"operation": "read", "percent": 80, "sizes": {"2048": 1}}


def test_a_cosbench_read_has_the_sizes_of_what_was_last_stored(imported):
    stages = WORKLOAD[WORKLOAD.index("<workstage>") : WORKLOAD.index("</workflow>")]
    _, model = imported(WORKLOAD.replace(stages, stages + stages.replace("c(8)KB", "c(9)MB")))
    assert [own["sizes"] for own in model["requests"][::2]] == [{"8000": 1}, {"9000000": 1}]


def test_cosbench(imported):
    found, model = imported(WORKLOAD.encode("utf-16"))
    assert found["methods"] == {"GET": 700, "PUT": 200, "other": 100}
    assert [own["sizes"] for own in model["requests"]] == [{"8000": 1}, {"2048": 3, "6144": 1}]
    assert (model["concurrency"], model["objects"], model["left_out_percent"]) == (4, 10, 10)


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (b"", (), "no access line"),
        (b"x" * 3_000_000, (), "--template"),
        (gzip.compress("".join(PLAIN).encode())[:-20], (), "cut short"),
        (line("GET", "/info"), (), "can reproduce no request"),
        (PLAIN[0], ("--template", "{method} {paht}"), "Did you mean 'path'?"),
        (PLAIN[0], ("--template", "{method} {path} {status_int}"), "lacks {bytes_recvd}"),
        (PLAIN[0], ("--template", "{method"), "cannot be read"),
        (PLAIN[0], ("--out", "in"), "is no model"),
        (PLAIN[0], ("absent",), "absent: No such file"),
        (config(), (), "config = "),
        (BENCH.replace("2048", "2k"), (), "'object_size'"),
        (WORKLOAD.replace("c(8)KB", "8"), (), "'sizes'"),
        (WORKLOAD[:-30], (), "not valid XML"),
    ],
    ids=range(13),
)
def test_bad_input_is_explained_and_nothing_is_lost(command, content, flags, words):
    Path("in").write_bytes(content := content if isinstance(content, bytes) else content.encode())
    status, output = command("import", "in", *flags)
    assert status == 2 and words in output and "MARKER" not in output
    assert Path("in").read_bytes() == content


@pytest.mark.parametrize(
    "content", [BENCH, WORKLOAD, "".join(PLAIN) * 1000], ids=["bench", "cosbench", "log"]
)
def test_other_commands_point_to_import(command, monkeypatch, content):
    monkeypatch.setenv("SWIFTLAB_TYPED", "scripts/ssbench-master")
    Path("theirs").write_text(content)
    Path("e.toml").write_text('scenario = "theirs"\nvariants = ["cpython", "pypy"]')
    for words in (
        ("run", "theirs"),
        ("run", "e.toml"),
        ("capacity", "pypy", "--p99", "1s", "--traffic", "theirs"),
    ):
        status, output = command(*words, "--dry-run")
        assert status == 2 and "scripts/swiftlab import theirs --out" in output and "MARKER" not in output
