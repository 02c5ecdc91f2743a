"""A small in-memory Swift on loopback, with auth v1.0 and Keystone."""

import json
import ssl
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

KEY = "s3cret-kéy"
UNSCOPED = "t0ken-unscoped"
PAGE = 3


class Request(NamedTuple):
    method: str
    path: str
    port: int
    headers: dict
    filling: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        headers = {"Content_Length": len(body) if length is None else length, "X_Trans_Id": "tx1"} | headers
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")
        return True

    def reply_in_chunks(self, body):
        """As a balancer may: with no Content-Length, and in parts that split the first bytes."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        parts = (*filter(None, (body[:3], body[3:3000], body[3000:])), b"")
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts))

    def identity_provider(self):
        """OpenID Connect's two steps before Keystone's own. Each gives what the next one needs."""
        if self.path == "/idp":
            good = dict(parse_qsl(self.body.decode())).get("password") == KEY
            return self.reply(200, b'{"access_token": "t0ken-idp"}') if good else self.reply(401)
        if self.headers["Authorization"] != "Bearer t0ken-idp":
            return self.reply(401)
        return self.reply(201, b'{"token": {"methods": []}}', X_Subject_Token=UNSCOPED)

    def keystone(self, auth):
        swift, wrong, right = self.server, f"{self.server.url}/wrong", f"{self.server.url}/v1/a"
        swift.logins.append(auth)
        if not any(secret in json.dumps(auth, ensure_ascii=False) for secret in (KEY, UNSCOPED)):
            return self.reply(401)
        if self.path == "/v2.0/tokens":
            endpoints = [{"region": "two", "publicURL": wrong, "internalURL": right}]
            endpoints.insert(0, {"region": "one", "publicURL": right, "internalURL": wrong})
        else:
            places = [("one", "internal", wrong), ("one", "public", right)]
            places += [("two", "public", wrong), ("two", "internal", right)]
            endpoints = [dict(zip(("region", "interface", "url"), place, strict=True)) for place in places]
        catalog = [{"type": "compute", "endpoints": []}, {"type": "object-store", "endpoints": endpoints}]
        if self.path == "/v2.0/tokens":
            return self.reply(
                200,
                json.dumps({"access": {"token": {"id": swift.token}, "serviceCatalog": catalog}}).encode(),
            )
        return self.reply(
            201, json.dumps({"token": {"catalog": catalog}}).encode(), X_Subject_Token=swift.token
        )

    def listing(self, path, query):
        inside = (
            name.removeprefix(f"{path}/") for name in list(self.server.stored) if name.startswith(f"{path}/")
        )
        names = sorted(name for name in inside if path != "/v1/a" or "/" not in name)
        names = [n for n in names if n > query.get("marker", "") and n.startswith(query.get("prefix", ""))]
        self.reply(200, json.dumps([{"name": name} for name in names[:PAGE]]).encode())

    def do_GET(self):
        swift = self.server
        if swift.early and swift.early(self):
            return None
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if swift.front and swift.front(self):
            return None
        if self.path == "/idp" or self.path.startswith("/v3/OS-FEDERATION/"):
            return self.identity_provider()
        if self.path == "/auth":
            good = self.headers["X-Auth-Key"].encode("latin-1") == KEY.encode()
            return (
                self.reply(200, X_Storage_Url=f"{swift.url}/v1/a", X_Auth_Token=swift.token)
                if good
                else self.reply(401)
            )
        if self.path in ("/v2.0/tokens", "/v3/auth/tokens"):
            return self.keystone(json.loads(self.body)["auth"])
        headers = {name.lower(): value for name, value in self.headers.items()}
        port, filling = self.client_address[1], bytes(set(self.body))
        swift.requests.append(Request(self.command, unquote(self.path), port, headers, filling))
        if self.headers["X-Auth-Token"] not in (swift.token, *swift.further_tokens):
            return self.reply(401)
        return swift.fault(self) if swift.fault else self.serve()

    def serve(self):
        stored, (path, _, query) = self.server.stored, self.path.partition("?")
        path = unquote(path)
        if not path.startswith("/v1/a"):
            return self.reply(404)
        if query:
            return self.listing(path, dict(parse_qsl(query)))
        if self.command == "PUT":
            stored[path] = self.body
            return self.reply(201)
        if self.command == "DELETE" and any(name.startswith(f"{path}/") for name in list(stored)):
            return self.reply(409)
        found = (stored.pop if self.command == "DELETE" else stored.get)(path, None)
        return (
            self.reply(404) if found is None else self.reply(200, b"" if self.command == "DELETE" else found)
        )

    do_HEAD = do_PUT = do_DELETE = do_POST = do_GET

    def log_message(self, *_):
        pass


class Swift(ThreadingHTTPServer):
    """`fault`, if set, handles every authorised request in place of `Handler.serve`.

    `front`, if set, sees every request first, logins too, and returns true if it has answered.
    `early` does the same before the body is read.
    """

    request_queue_size = 128

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url, self.token = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}", "t0ken-first"
        self.stored, self.requests, self.logins, self.fault = {}, [], [], None
        self.early, self.front, self.further_tokens = None, None, ()

    def handle_error(self, *_):
        """Clients hang up on purpose. After a TLS alert, closing at once could reset it away unread."""
        if isinstance(sys.exception(), ssl.SSLError):
            time.sleep(1)

    def objects(self):
        return {path: body for path, body in self.stored.items() if path.count("/") > 3}

    def fail_reads(self, fault, times=None):
        left = iter(range(times or 10**9))

        def handle(handler):
            chosen = handler.command == "GET" and next(left, None) is not None
            return fault(handler) if chosen else handler.serve()

        self.fault = handle


@contextmanager
def running_swift(tls=None):
    with Swift(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def hang_up(handler):
    handler.close_connection = True
