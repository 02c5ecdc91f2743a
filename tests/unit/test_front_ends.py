"""What stands in front of other people's clusters: rate limits, redirects, TLS, balancers and firewalls."""

import ssl
import time
from collections import Counter
from datetime import UTC, datetime
from email.utils import formatdate
from signal import SIGINT

import pytest
import trustme
from support.generator import log_in, run_load
from support.lab import wait_for
from support.master import v1
from support.swift import KEY, running_swift

from swiftlab import __version__
from swiftlab.analysis.requests import error_causes
from swiftlab.model.errors import BadInput, LabError
from swiftlab.ssbench.cleanup import clean_up
from swiftlab.swift import patience
from swiftlab.swift.account import Account
from swiftlab.swift.auth import Access, log_in_v1
from swiftlab.swift.http import Transport

pytestmark = [pytest.mark.generator, pytest.mark.usefixtures("no_credentials")]
BOX = "/v1/a/ssbench_000000_default_policy"


def given(swift, **transport):
    return Access((f"{swift.url}/v1/a",), swift.token, None, Transport(**transport))


def keystone(swift):
    return "--os-auth-url", swift.url, "--os-username", "me", "--os-password", KEY


def empty(target):
    clean_up(Account(target), "ssbench", "default_policy", 4)


def refuse(swift, methods, status, times=1, **headers):
    """Refuses each such request so many times. Returns when each came, by method and path."""
    seen = {}

    def front(handler):
        if handler.command in methods:
            moments = seen.setdefault((handler.command, handler.path), [])
            moments.append(time.monotonic())
            return len(moments) <= times and handler.reply(status, **headers)
        return False

    swift.front = front
    return seen


@pytest.mark.parametrize(
    ("status", "headers"), [(498, {}), (429, {"Retry_After": 0}), (503, {"Retry_After": 0})]
)
def test_set_up_and_clean_up_wait_out_a_rate_limit(swift, tmp_path, caplog, status, headers):
    refuse(swift, ("HEAD", "DELETE"), status, **headers)
    records = run_load(tmp_path, given(swift), 4, crud_profile=[1, 0, 0, 0])
    assert (len(records), error_causes(records), len(swift.objects())) == (4, {}, 5)
    assert caplog.text.count(f"limits the rate of requests (HTTP {status})") == 1
    refuse(swift, ("DELETE",), status, **headers)
    empty(given(swift))
    assert not swift.stored


def test_retry_after_is_honoured_by_the_set_up_the_logins_and_the_clean_up(swift, tmp_path, monkeypatch):
    small = {"initial_files": {"tiny": 1}, "container_count": 1}
    for method, act in (
        ("GET", lambda: log_in(monkeypatch, *v1(swift))),
        ("POST", lambda: log_in(monkeypatch, *keystone(swift))),
        ("PUT", lambda: run_load(tmp_path, given(swift), **small)),
        ("DELETE", lambda: empty(given(swift))),
    ):
        seen = refuse(swift, (method,), 429, Retry_After=1)
        act()
        assert seen and all(second - first >= 1 for first, second in seen.values())


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("7", 7),
        (formatdate(1030, usegmt=True), 30),
        (formatdate(9, usegmt=True), 0),
        ("-1", None),
        ("²", None),
    ],
)
def test_retry_after_is_seconds_or_a_date_on_the_servers_clock(text, seconds):
    assert patience.retry_after_s({"Retry-After": text, "Date": formatdate(1000, usegmt=True)}) == seconds


def test_a_set_up_waits_when_an_upload_is_refused_before_it_has_been_read(swift, tmp_path):
    refused = Counter()

    def refuse_at_once(handler):
        if int(handler.headers.get("Content-Length", 0)) and refused[handler.path] < 4:
            refused[handler.path] += 1
            handler.close_connection = True
            return handler.reply(429, Retry_After=0)
        return False

    swift.early = refuse_at_once
    run_load(tmp_path, given(swift), 1, sizes=[{"name": "tiny", "size_min": 10**7, "size_max": 10**7}])
    assert len(refused) == len(swift.objects()) == 5


def test_under_load_a_rate_limit_is_an_error_with_its_name(swift, tmp_path):
    refuse(swift, ("GET",), 498, times=99, Retry_After=1)
    records = run_load(tmp_path, given(swift), options={"retries": 10})
    assert (error_causes(records), records["retries"].sum()) == ({"HTTP 498": 10}, 0)


@pytest.mark.parametrize(
    ("headers", "message"),
    [({}, "not lifted the limit within 0.6 s"), ({"Retry_After": 9000}, "wait of 9,000 s")],
)
def test_a_rate_limit_that_does_not_end_is_an_error(swift, tmp_path, monkeypatch, headers, message):
    monkeypatch.setattr(patience, "PATIENCE_S", 0.6)
    swift.stored |= {f"/v1/a/ssbench_{index}_default_policy": b"" for index in range(20)}
    refuse(swift, ("PUT", "DELETE"), 429, times=99, **headers)
    for act in lambda target: run_load(tmp_path, target), empty:
        with pytest.raises(LabError, match=rf"limits the rate of requests \(HTTP 429\).*{message}"):
            act(given(swift))


def test_a_set_up_that_makes_progress_may_outlast_its_patience_and_its_token(swift, tmp_path, monkeypatch):
    monkeypatch.setattr(patience, "PATIENCE_S", 1)
    target = log_in(monkeypatch, *v1(swift))
    swift.token = "t0ken-second"
    refuse(swift, ("PUT",), 498, Retry_After=0)
    assert not error_causes(run_load(tmp_path, target, options={"object_concurrency": 1}))


def test_ctrl_c_ends_a_clean_up_that_is_waiting(master, swift):
    swift.stored[BOX] = b""
    seen = refuse(swift, ("DELETE",), 429, Retry_After=250)
    process = master.start("cleanup-containers", *v1(swift))
    wait_for(lambda: seen, "the first delete")
    process.send_signal(SIGINT)
    master.finish(process, 1)
    assert "interrupted" in master.err


def test_a_redirect_says_where_to_and_is_not_followed(swift, tmp_path, monkeypatch):
    with running_swift() as there:
        arrived = refuse(there, ("GET", "POST", "HEAD", "PUT"), 200)
        location = f"{there.url}/a new?sig=s3cret".replace("//", "//me:s3cret@")
        swift.front = lambda handler: handler.reply(307, Location=location)
        for act in (
            lambda: log_in(monkeypatch, *v1(swift)),
            lambda: log_in(monkeypatch, *keystone(swift)),
            lambda: run_load(tmp_path, given(swift)),
            lambda: empty(given(swift)),
        ):
            with pytest.raises(LabError, match=rf"redirects to {there.url}/a%20new \(HTTP 307\)") as raised:
                act()
            assert "s3cret" not in str(raised.value)
    assert not arrived


def test_a_redirect_under_load_is_an_error_that_is_explained_once(swift, tmp_path, caplog):
    swift.fail_reads(lambda handler: handler.reply(302, Location="/cdn"))
    assert error_causes(run_load(tmp_path, given(swift))) == {"HTTP 302": 10}
    assert caplog.text.count(f"redirects to {swift.url}/cdn") == 1


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    return made


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("issue", "cause"),
    [
        (lambda _: trustme.CA().issue_cert("127.0.0.1"), "its certificate is not trusted"),
        (lambda ca: ca.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "has expired"),
        (lambda ca: ca.issue_cert("other.test"), "its certificate is for another host"),
        (None, "it does not speak TLS"),
    ],
)
def test_a_tls_failure_names_its_cause(authority, tmp_path, issue, cause):
    with running_swift(issue and server_context(issue(authority))) as swift:
        swift.url = swift.url.replace("http:", "https:")
        target = given(swift, ca_file=str(tmp_path / "ca.pem"))
        for act in (
            lambda: log_in_v1(swift.url, "a", KEY, target.transport),
            lambda: run_load(tmp_path, target),
        ):
            with pytest.raises(LabError, match=f"TLS failed with 127.0.0.1:{swift.server_port}: .*{cause}"):
                act()


def test_a_client_certificate_goes_to_keystone_and_to_storage(authority, tmp_path, monkeypatch):
    context, own = server_context(authority.issue_cert("127.0.0.1")), authority.issue_cert("me.test")
    context.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(context)
    own.cert_chain_pems[0].write_to_path(tmp_path / "me.pem")
    own.private_key_pem.write_to_path(tmp_path / "me.key")
    monkeypatch.chdir(tmp_path)
    with running_swift(context) as swift:
        flags = (*keystone(swift), "--os-cacert", "ca.pem", "--os-cert", "me.pem")
        assert not error_causes(run_load(tmp_path, log_in(monkeypatch, *flags, "--os-key", "me.key")))
        with pytest.raises(BadInput, match="not a certificate with its key"):
            log_in(monkeypatch, *flags)
        with pytest.raises(LabError, match="wants a client certificate"):
            run_load(tmp_path, given(swift, ca_file="ca.pem"))


@pytest.mark.parametrize(
    ("change", "causes"),
    [
        (lambda body: body, set()),
        (lambda body: body[:-1], {"wrong length"}),
        (lambda body: body[:-1] + bytes([body[-1] ^ 1]), {"wrong content"}),
    ],
)
def test_a_chunked_read_may_be_any_version_but_must_be_all_of_it(swift, tmp_path, change, causes):
    first = {}

    def serve(handler):
        # The oldest version, as a replica that lags would give it.
        if handler.command == "GET":
            return handler.reply_in_chunks(change(first[handler.path]))
        first.setdefault(handler.path, handler.body)
        return handler.serve()

    swift.fault = serve
    # With two sizes, a body that is cut short has the length of another version.
    mix = {"sizes": [{"name": "tiny", "size_min": 5000, "size_max": 5001}], "crud_profile": [0, 1, 1, 0]}
    records = run_load(tmp_path, given(swift), 100, {"body": "random", "verify": True}, **mix)
    reads = sum(request.method == "GET" for request in swift.requests)
    assert error_causes(records) == dict.fromkeys(causes, reads) and reads > 30


def test_every_request_has_a_user_agent(swift, tmp_path, monkeypatch):
    agents = Counter()
    swift.front = lambda handler: agents.update([handler.headers["User-Agent"]])
    log_in(monkeypatch, *v1(swift))
    target = log_in(monkeypatch, *keystone(swift))
    run_load(tmp_path, target)
    empty(target)
    assert {agent.split()[0] for agent in agents} == {f"swiftlab/{__version__}"}


def test_a_clean_up_names_the_policy_that_it_skipped(swift, caplog):
    kept = {f"/v1/a/ssbench_00000{index}_my gold": b"" for index in range(2)}
    swift.stored |= kept | {BOX: b""}
    empty(given(swift))
    assert swift.stored == kept
    assert "Skipping 2 containers of another policy" in caplog.text and "-p 'my gold'" in caplog.text
