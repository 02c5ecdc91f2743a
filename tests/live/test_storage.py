"""The storage tiers behind real proxies."""

import http.client
import json
import random
import re
import uuid
from contextlib import closing

import pytest
from support.lab import read_summary, shell

pytestmark = pytest.mark.live
PAIR = """
scenario = "very_small.scenario"
overrides = {container_count = 1, initial_files = 2, crud_profile = [1, 0, 0, 0]}
variants = {a = {extends = "cpython", warm_requests = 0}, b = {extends = "cpython", warm_requests = 0}}
"""
BODY = random.Random(1).randbytes(200_000)
# What differs between any two requests: times, ids, boundaries, and a manifest's hash, which covers times.
VARYING = re.compile(
    rb"\d{10}\.\d{5}|\d{4}-\d\d-\d\dT[\d:.]+|\w{3}, \d\d \w{3} \d{4} [\d:]+ GMT"
    rb"|tx[0-9a-f-]{32}|(?<=--|y=)[0-9a-f]{32}"
    rb'|[0-9a-f]{32}(?=", "last_modified": "[^"]*", "name": "slo")'
)
LISTINGS = [
    *(
        "",
        "format=json",
        "format=xml",
        "limit=2",
        "marker=b/1",
        "end_marker=b/2",
        "reverse=on&marker=c",
        "prefix=b/",
    ),
    *(
        "delimiter=/&format=json",
        "delimiter=/&marker=b/",
        "delimiter=/&reverse=on&format=xml",
        "path=b",
        "path=",
    ),
    *("prefix=none", "prefix=none&format=json", "limit=10001"),
]
RANGES = "0-9", "70000-", "-5", "199999-300000", "0-1,100000-100009", "300000-", "9-1", "x"
PAST, FUTURE = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"


def calls(box):
    """Each is a method, a path, the headers and a body."""
    one, segments = f"{box}/one", [{"path": f"/{box}/one"}, {"path": f"/{box}/b/1"}]
    yield from [("HEAD", box), ("GET", one), ("PUT", one), ("POST", box), ("DELETE", box)]
    yield from [("PUT", box, {"X-Container-Meta-A": "1"}), ("PUT", box), ("HEAD", box), ("GET", box)]
    yield from [("POST", box, {"X-Container-Meta-A": "", "X-Container-Read": ".r:*"}), ("HEAD", box)]
    yield "PUT", one, {"X-Object-Meta-A": "é".encode(), "Content-Disposition": "inline", "X-Other": "1"}, BODY
    yield from [
        ("GET", one),
        ("HEAD", one),
        ("PUT", one, {"If-None-Match": "*"}),
        ("PUT", one, {"Etag": "0" * 32}),
    ]
    yield from (("GET", one, {"Range": f"bytes={span}"}) for span in RANGES)
    yield from (("GET", one, {name: tag}) for name in ("If-Match", "If-None-Match") for tag in ("*", '"no"'))
    yield from (
        ("GET", one, {f"If-{n}-Since": day}) for n in ("Modified", "Unmodified") for day in (PAST, FUTURE)
    )
    yield from [("POST", one, {"X-Object-Meta-B": "2", "Content-Type": "a/b"}), ("HEAD", one)]
    names = "a%20%3C%C3%A9%3E%26", "b/1", "b/2", "b/c/3", "c"
    yield from (("PUT", f"{box}/{name}", {}, name.encode()) for name in names)
    yield from (("GET", f"{box}?{query}") for query in LISTINGS)
    yield from [("GET", f"?prefix={box}"), ("GET", f"?prefix={box}&format=json"), ("DELETE", box)]
    yield from [("COPY", one, {"Destination": f"{box}/copy"}), ("GET", f"{box}/copy")]
    yield from [("PUT", f"{box}/dlo", {"X-Object-Manifest": f"{box}/b/"}), ("GET", f"{box}/dlo")]
    yield "PUT", f"{box}/slo?multipart-manifest=put", {}, json.dumps(segments).encode()
    yield from [
        ("GET", f"{box}/slo"),
        ("GET", f"{box}/slo", {"Range": "bytes=199990-"}),
        ("GET", f"{box}?format=json"),
    ]
    yield from (("DELETE", f"{box}/{name}") for name in ("one", "one", "copy", "dlo", "slo", *names))
    yield from [("GET", one), ("POST", one), ("HEAD", box), ("DELETE", box), ("HEAD", box)]


def ask(container, method, path, headers=None, body=b""):
    (network,) = container.attrs["NetworkSettings"]["Networks"].values()
    with closing(http.client.HTTPConnection(network["IPAddress"], 8080, timeout=60)) as link:
        link.request(method, path, body if method == "PUT" else None, headers or {})
        response = link.getresponse()
        return response.status, {k.lower(): v for k, v in response.getheaders()}, response.read()


def comparable(status, headers, body):
    if "json" in headers.get("content-type", "") and body:
        # Swift's order of keys and its spaces are those of the Python that runs it.
        body, headers = (
            json.dumps(json.loads(body), sort_keys=True).encode(),
            headers | {"content-length": ""},
        )
    # The standing account holds other things too.
    own = {
        k: VARYING.sub(b"", v.encode("latin-1")) for k, v in headers.items() if not k.startswith("x-account-")
    }
    return status, own, VARYING.sub(b"", body)


def replies(container, box):
    login = {"X-Auth-User": "system:root", "X-Auth-Key": "testpass"}
    token = {"X-Auth-Token": ask(container, "GET", "/auth/v1.0", login)[1]["x-auth-token"]}
    for method, path, *more in calls(box):
        url = "/v1/AUTH_system" + "/" * (path[0] != "?") + path
        yield comparable(*ask(container, method, url, token | (more[0] if more else {}), *more[1:]))


def test_a_proxys_replies_are_the_same_on_memory_and_on_real_storage(lab, launch, tmp_path):
    waits = 'load.rate = 1\ncpu.quota = "off"\npresets.smoke = {trials = 1, measure_s = 600}'
    (tmp_path / "own.toml").write_text(f'{PAIR}cluster = {{storage = "memory", devices = 300}}\n{waits}')
    run, box = launch("run", "own.toml", "--preset", "smoke").reach("measuring"), f"test-{uuid.uuid4().hex}"
    real, memory = (
        list(replies(lab.service("proxy-cpython"), box)),
        list(replies(lab.trial_proxies()["a"], box)),
    )
    run.interrupt()
    run.finish(1)
    assert {status for status, *_ in real} >= {200, 201, 202, 204, 206, 304, 404, 409, 412, 416, 422}
    assert [(call[:3], a, b) for call, a, b in zip(calls(box), real, memory, strict=True) if a != b] == []
    lab.assert_tidy()


def test_proxies_warm_in_memory_side_by_side_and_then_write_to_many_real_devices(lab, launch, tmp_path):
    text = PAIR + 'cluster = {warm_on = "memory", devices = 30}\ncpu.quota = "off"\n'
    (tmp_path / "own.toml").write_text(
        text + "presets.quick = {trials = 2, ramp_s = 0, warm_max_s = 1, measure_s = 2}"
    )
    swift, box = lab.connect("cpython"), f"test-{uuid.uuid4().hex}"
    swift.put_container(box)
    swift.put_object(box, "kept", b"kept")
    launch("run", "own.toml", "--out", "out").finish()
    (cell,) = read_summary(tmp_path / "out")["cells"]
    assert not any(variant["errors"] or variant["errors_outside_measurement"] for variant in cell["variants"])
    # Only the real nodes are sampled, and when idle they receive next to nothing.
    assert cell["tiers"]["storage"]["received_bytes_per_s"] > 10_000 and cell["bottleneck"] != "proxy"
    assert shell(lab.service("storage1"), "ls /srv/node") == "d1"
    assert swift.get_object(box, "kept")[1] == b"kept"
    swift.delete_object(box, "kept")
    swift.delete_container(box)
    lab.assert_tidy()
