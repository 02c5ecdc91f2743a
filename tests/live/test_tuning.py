"""The package in middleware/, in real proxies: two that have it, with two workers each, and one without."""

import itertools
import json
import random
import re
import time
import uuid
from collections import Counter

import pytest
from support.churn import Churn
from support.lab import ROOT, read_summary, shell, wait_for
from support.served import BUILD_S, FILTERS, serving

pytestmark = pytest.mark.live
MAX_AGE_S = 3
# How long the stock proxy's tokens last.
BRIEF_S = 4
# Swift itself may use a container's old ACL for recheck_container_existence, in whole seconds.
ACL_LAG_S = 2.5
PIPELINE = (
    "catch_errors gatekeeper healthcheck proxy-logging cache bulk tempauth copy slo dlo versioned_writes "
    "{symlink} keymaster encryption proxy-logging {tuning} proxy-server"
)
PER_REQUEST = ("date", "x-trans-id", "x-openstack-request-id")
OPTIONAL = [pytest.param(name, marks=pytest.mark.optional) for name in ("pypy", "cpython313", "pypy3")]
# The last of each series that those runtimes do not have.
RELEASES = [
    ("cpython311", release)
    for release in ["2.31.1", "2.32.1", "2.33.1", "2.34.2", "2.35.5", "2.36.4", "2.37.4"]
]


def variant(runtime, tuned, encrypts=True):
    settings = {
        "DEFAULT": {"workers": 2},
        "app:proxy-server": {"recheck_container_existence": 1, "error_suppression_limit": 10**6},
        "filter:tempauth": {f"user_system_{user}": f"{user}pass" for user in ("guest", "stranger", "brief")}
        | ({} if tuned else {"token_life": BRIEF_S}),
        "filter:keymaster": {"use": "egg:swift#keymaster", "encryption_root_secret": "k" * 44},
        "filter:encryption": {"use": "egg:swift#encryption", "disable_encryption": not encrypts},
    }
    symlink = "symlink" * (runtime not in ("cpython", "pypy"))
    settings |= {"filter:symlink": {"use": "egg:swift#symlink"}} if symlink else {}
    settings |= (
        {"filter:object_cache": {"max_age": MAX_AGE_S}, "filter:connection_pool": {"idle_timeout": 50}}
        if tuned
        else {}
    )
    pipeline = PIPELINE.format(symlink=symlink, tuning=" ".join(FILTERS * tuned))
    return {"extends": runtime, "pipeline": pipeline, "settings": settings}


@pytest.fixture(scope="module", params=["cpython", *OPTIONAL])
def proxies(request, lab, tmp_path_factory):
    # An encrypted PUT has a footer, and only a plain one uses the pool.
    near, far = variant(request.param, True), variant(request.param, True, encrypts=False)
    stock = variant(request.param, False)
    with serving(lab, tmp_path_factory.mktemp("tuning"), near=near, far=far, stock=stock) as started:
        yield started


class Box:
    """A new container, reached through the first proxy unless another is named."""

    def __init__(self, proxies):
        self.near, self.far, self.stock = proxies
        self.token = self.near.token("system:root", "testpass")
        self.name = f"tuning-{uuid.uuid4().hex}"
        self.path = f"/v1/AUTH_system/{self.name}"
        self("PUT", "")

    def __call__(self, method, name, body=None, via=None, **headers):
        status, got, data = (via or self.near).ask(method, self.path + name, self.token, body, **headers)
        assert method in ("GET", "HEAD") or status < 300, (status, data)
        if boundary := re.match(rb"--(\w+)\r\n", data):
            got["content-type"] = got["content-type"].replace(boundary[1].decode(), "")
            data = data.replace(boundary[1], b"")
        return status, {key: value for key, value in got.items() if key not in PER_REQUEST}, data

    def hits(self):
        """As far as the first proxy has reported them."""
        return sum(map(int, re.findall(rb" hits=(\d+)", self.near.container.logs())))

    def bodies(self, name):
        """Enough reads to reach both workers."""
        return {self("GET", name)[2] for _ in range(8)}


@pytest.fixture
def box(proxies):
    return Box(proxies)


def run_the_packages_own_tests(lab, proxy):
    mount = {str(ROOT / "middleware/tests"): {"bind": "/tests", "mode": "ro"}}
    command = ["sh", "-c", 'cd /tests && "$PYTHON" -B -m unittest discover 2>&1']
    image = proxy.container.image.id
    container = lab.docker.containers.run(image, command, volumes=mount, network_mode="none", detach=True)
    try:
        status, output = container.wait(timeout=120)["StatusCode"], container.logs().decode()
    finally:
        container.remove(force=True)
    assert status == 0 and "Ran 0" not in output, output


def compare_every_kind_of_read(box):
    box("PUT", "-ec", X_Storage_Policy="ec")
    objects = {
        "/plain": b"0123456789" * 400,
        "/empty": b"",
        "/large": b"L" * 200_000,
        "-ec/coded": b"c" * 999,
    }
    objects |= {"/part1": b"a" * 300_000, "/part2": b"b" * 300_000, "/sn%C3%B6%20w%25%3F": b"snow"}
    for name, body in objects.items():
        box("PUT", name, body, X_Object_Meta_Colour="gr\xc3\xbcn", Content_Type="text/x; a=b")
    huge = random.Random(1).randbytes(5_000_000)
    for name, via in itertools.product(("/huge", "-ec/huge"), (box.near, box.far)):
        box("PUT", name, huge, via=via)
        box("COPY", name, via=via, Destination=f"{box.name}/copy")
        assert box("GET", name, via=via)[2] == box("GET", "/copy", via=box.stock)[2] == huge
        assert box("GET", name, via=via, Range="bytes=7-3000000")[2] == huge[7:3000001]
    box("PUT", "/dynamic", b"", X_Object_Manifest=f"{box.name}/part")
    parts = [{"path": f"{box.name}/part{number}"} for number in (1, 2)]
    box("PUT", "/static?multipart-manifest=put", json.dumps(parts))
    box("PUT", "/link", b"", X_Symlink_Target=f"{box.name}/plain")

    names = [*objects, "/dynamic", "/static", "/static?multipart-manifest=get", "/link", "/link?symlink=get"]
    for name in *names, "/absent":
        etag = box("HEAD", name, via=box.stock)[1].get("etag", "none")
        asks = [{}, {}, {}, {"Range": "bytes=2-5"}, {"Range": "bytes=0-1,3-3"}, {"X_Newest": "true"}]
        asks += [{"If_None_Match": etag}, {"If_Match": "other"}, {"Origin": "http://example.org"}]
        for headers in asks:
            for method in "GET", "HEAD":
                assert box(method, name, **headers) == box(method, name, via=box.stock, **headers), name


def test_the_packages_own_tests_pass(lab, proxies):
    run_the_packages_own_tests(lab, proxies[0])


def test_every_kind_of_read_gets_stock_swifts_answer(box):
    compare_every_kind_of_read(box)


@pytest.mark.parametrize("policy", ["Policy-0", "ec"])
def test_an_object_that_was_just_written_is_cached(box, policy):
    box("PUT", "-own", X_Storage_Policy=policy)
    box("PUT", "-own/o", b"body")
    box("POST", "-own/o", X_Object_Meta_Mark="new")
    # For the earlier tests' hits to be reported.
    time.sleep(1.5)
    before = box.hits()
    wait_for(lambda: box.bodies("-own/o") == {b"body"} and box.hits() > before, "a hit", 30)


def test_a_node_that_restarted_while_idle_is_not_blamed(lab, box):
    def ask_every_node():
        return {box("GET", "/o", X_Newest="true")[2] for _ in range(8)}

    box("PUT", "/o", b"body")
    ask_every_node()
    errors = box.near.container.logs().count(b"ERROR")
    lab.service("storage2").stop()
    lab.revive("storage2")
    assert (ask_every_node(), box.near.container.logs().count(b"ERROR")) == ({b"body"}, errors)


def test_a_write_by_any_route_is_seen_at_once_by_every_worker(box):
    box("PUT", "-old")
    box("POST", "", X_Versions_Location=f"{box.name}-old")
    box("PUT", "/source", b"copied")
    steps = [
        (b"first", lambda: box("PUT", "/o", b"first")),
        (b"second", lambda: box("PUT", "/%6F", b"second")),
        (b"copied", lambda: box("COPY", "/source", Destination=f"{box.name}/o")),
        # Versioning restores the one before.
        (b"second", lambda: box("DELETE", "/o")),
    ]
    for expected, write in steps:
        write()
        assert box.bodies("/o") == {expected}
    box("POST", "/o", X_Object_Meta_Mark="new")
    assert {box("GET", "/o")[1]["x-object-meta-mark"] for _ in range(8)} == {"new"}
    assert box.bodies("/source") == {b"copied"}
    bulk = "/v1/AUTH_system?bulk-delete"
    box.near.ask("POST", bulk, box.token, f"{box.name}/source", Content_Type="text/plain")
    assert {box("GET", "/source")[0] for _ in range(8)} == {404}


def test_another_proxys_write_is_seen_within_max_age(box):
    box("PUT", "/o", b"old")
    assert box.bodies("/o") == {b"old"}
    box("PUT", "/o", b"new", via=box.far)
    time.sleep(MAX_AGE_S)
    assert box.bodies("/o") == {b"new"}


def test_an_expiring_object_goes_on_time(box):
    box("PUT", "/o", b"brief", X_Delete_At=str(end := int(time.time()) + 3))
    while time.time() < end + 0.05:
        box("GET", "/o")
    assert {box("GET", "/o")[0] for _ in range(8)} == {404}


def test_a_hit_is_authorised_as_a_miss_is(box):
    def statuses(token):
        return {box.near.ask("GET", f"{box.path}/o", token)[0] for _ in range(8)}

    box("PUT", "/o", b"private")
    guest = box.near.token("system:guest", "guestpass")
    assert (statuses(box.token), statuses(guest), statuses(None)) == ({200}, {403}, {401})
    box("POST", "", X_Container_Read="system:guest", via=box.far)
    assert (statuses(guest), statuses(None)) == ({200}, {401})
    box("POST", "", X_Container_Read="system:brief", via=box.far)
    assert statuses(guest) == {403}

    brief = box.stock.token("system:brief", "briefpass")
    end = time.monotonic() + BRIEF_S
    assert box.near.ask("GET", f"{box.path}/o", brief)[0] == 200
    while time.monotonic() < end:
        box("GET", "/o")
    assert statuses(brief) == {401}


def test_churn_shows_no_wrong_byte_no_unauthorised_read_and_none_too_stale(lab, box):
    tokens = {user: box.near.token(f"system:{user}", f"{user}pass") for user in ("guest", "stranger")}
    churn = Churn([box.near.port, box.far.port], tokens | {"owner": box.token}, box.path, seed=7)

    def restart_a_node():
        time.sleep(8)
        with churn.may_write:
            lab.service("storage2").stop()
            lab.revive("storage2")
        time.sleep(8)

    churn.run(restart_a_node)
    assert churn.wrong == []
    assert churn.stale(MAX_AGE_S) == []
    assert churn.misjudged(ACL_LAG_S) == []
    # Or the cache was off, or the judge blind.
    assert churn.stale(0) and churn.disconnects
    seen = Counter((read.user, read.status) for read in churn.reads)
    assert all(seen[case] for case in [("owner", 200), ("guest", 200), ("guest", 403), ("stranger", 403)])
    assert shell(box.near.container, "grep -lsa -- '-server.conf.[d]' /proc/[0-9]*/cmdline | wc -l") == "3"


@pytest.mark.optional
def test_hits_and_what_they_cost_reach_the_report(lab, launch, tmp_path):
    (tmp_path / "e.toml").write_text(
        'scenario = "read-4k.scenario"\npresets.smoke = {trials = 1, measure_s = 3}\n'
        'load.popularity = "zipf"\n'
        "overrides = {user_count = 4, container_count = 2, initial_files = 4}\n"
        f'variants = {{cpython = {{}}, mine = {{extends = "cpython", middleware = {FILTERS}}}}}'
    )
    output = " ".join(launch("run", "e.toml", "--preset", "smoke", "--out", "out", "-v").finish().split())
    stock, mine = read_summary(tmp_path / "out")["cells"][0]["variants"]
    assert (stock["counters"], stock["trades"], list(mine["trades"])) == ({}, {}, ["object_cache"])
    assert mine["counters"]["object_cache.hits"] > mine["counters"].get("object_cache.misses", 0)
    assert "In mine, the object cache answered" in output and "can go unseen for 10 s" in output


@pytest.mark.optional
@pytest.mark.parametrize(("runtime", "release"), [*RELEASES, ("swift234-cpython27", "2.34.2")])
def test_each_series_of_releases(lab, tmp_path, runtime, release):
    tuned, stock = (variant(runtime, own, encrypts=False) | {"swift": release} for own in (True, False))
    with serving(lab, tmp_path, series=tuned, untuned=stock) as (ours, theirs):
        run_the_packages_own_tests(lab, ours)
        compare_every_kind_of_read(Box([ours, ours, theirs]))


@pytest.mark.optional
def test_nginx_serves_every_load_of_its_experiment(lab, launch, tmp_path):
    launch("run", "nginx-limit", "--preset", "smoke", "--out", "out").finish(limit_s=BUILD_S)
    cells = read_summary(tmp_path / "out")["cells"]
    assert [[own["errors"] for own in cell["variants"]] for cell in cells] == [[{}, {}]] * 5
