"""The real load generator against a small in-memory Swift on loopback."""

import threading
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.synthetic import SCENARIO

from swiftlab.analysis.requests import error_causes
from swiftlab.base import LabError
from swiftlab.inputs.scenario import Scenario
from swiftlab.lab.generator import Generator, scenario_plan
from swiftlab.records import OPERATIONS

pytestmark = pytest.mark.generator


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body) if length is None else length} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    def do_GET(self):
        swift = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/auth":
            return self.reply(200, X_Storage_Url=f"{swift.url}/v1/a", X_Auth_Token=swift.token)
        swift.requests.append((self.command, self.client_address[1]))
        if self.headers["X-Auth-Token"] != swift.token:
            return self.reply(401)
        if swift.fault:
            return swift.fault(self)
        if self.command == "PUT":
            swift.stored[self.path] = body
            return self.reply(201)
        found = (swift.stored.pop if self.command == "DELETE" else swift.stored.get)(self.path, None)
        return (
            self.reply(404) if found is None else self.reply(200, b"" if self.command == "DELETE" else found)
        )

    do_HEAD = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def swift():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.token = f"http://127.0.0.1:{server.server_port}", "first"
        server.stored, server.requests, server.fault = {}, [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def start(swift, timeout_s=20, **changes):
    plan = scenario_plan(Scenario.model_validate(SCENARIO | changes), "t-")
    urls = dict.fromkeys(("auth_url", "setup_auth_url"), f"{swift.url}/auth")
    generator = Generator(
        plan | urls | {"seed": 1, "threads": 2, "timeout_s": timeout_s, "setup_concurrency": 2}
    )
    assert generator.answered(30)
    swift.requests.clear()
    return closing(generator)


def load(generator, enough):
    deadline = time.monotonic() + 30
    while not enough(generator.ask(users=4)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    while generator.ask(users=0).oldest_ns:
        time.sleep(0.01)
    return generator.records()


def test_a_mixed_load_has_one_good_record_per_request_on_kept_connections(swift):
    sizes = [{"name": "é ?#", "size_min": 0, "size_max": 150_000}]
    with start(swift, sizes=sizes, initial_files={"é ?#": 20}, crud_profile=[2, 4, 2, 1]) as generator:
        before = time.monotonic_ns()
        records = load(generator, lambda status: status.ok > 400)
    counts = Counter(OPERATIONS[code] for code in records["operation"])
    assert not error_causes(records) and len(counts) == 4
    sent = {"GET": counts["read"], "PUT": counts["create"] + counts["update"], "DELETE": counts["delete"]}
    assert Counter(method for method, _ in swift.requests) == sent
    assert len({port for _, port in swift.requests}) == 4
    assert len(swift.stored) == 2 + 20 + counts["create"] - counts["delete"]
    assert all((before < records["start_ns"]) & (records["start_ns"] < records["first_byte_ns"]))
    assert all((records["first_byte_ns"] <= records["end_ns"]) & (records["end_ns"] < time.monotonic_ns()))


def cut_short(handler):
    handler.reply(200, b"x" * 12, length=15)
    handler.close_connection = True


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda handler: handler.reply(503), "HTTP 503"),
        (lambda handler: handler.reply(200, b"x" * 99), "wrong length"),
        (cut_short, "wrong length"),
        (lambda handler: setattr(handler, "close_connection", True), "connection lost"),
        (lambda handler: None, "time-out"),
    ],
)
def test_failures_are_recorded_by_cause(swift, fault, cause):
    with start(swift, timeout_s=2 if cause == "time-out" else 20) as generator:
        swift.fault = fault
        records = load(generator, lambda status: status.errors >= 1)
    assert error_causes(records) == {cause: len(records)}


def test_an_expired_token_is_renewed(swift):
    with start(swift) as generator:
        swift.token = "second"
        assert set(error_causes(load(generator, lambda status: status.ok > 10))) == {"HTTP 401"}


def test_a_preloaded_object_of_the_wrong_size_is_replaced(swift):
    path = "/v1/a/t-ssbench_000000_default_policy/tiny_000001"
    swift.stored[path] = b"x" * 99
    with start(swift):
        assert 10 <= len(swift.stored[path]) <= 20


def test_a_failed_set_up_stops_the_run(swift):
    swift.fault = lambda handler: handler.reply(507)
    with pytest.raises(LabError, match=r"creating container t-ssbench.*507"):
        start(swift)
