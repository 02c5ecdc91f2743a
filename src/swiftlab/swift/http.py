"""Makes HTTP calls and words their failures, since a library's own messages may quote keys and tokens."""

import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from swiftlab import __version__
from swiftlab.model.errors import BadInput, LabError
from swiftlab.swift import causes
from swiftlab.swift.patience import Patience

USER_AGENT = f"swiftlab/{__version__}"

# The lab warns of --insecure once. The library would do so for every request.
urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)


@dataclass(frozen=True)
class Transport:
    """The time-outs and TLS settings of a connection."""

    connect_timeout_s: float = 10
    network_timeout_s: float = 20
    ca_file: str | None = None
    insecure: bool = False
    # The client's certificate, and its key if that is in another file.
    cert_file: str | None = None
    key_file: str | None = None


def checked_url(url: str, source: str) -> str:
    """The URL in the form that goes on the wire. A bad one is not quoted, as it may hold a secret."""
    try:
        parts, prepared = urlsplit(url), requests.Request("GET", url).prepare().url
        if prepared and parts.scheme in ("http", "https") and parts.port != 0 and not set("?#") & set(url):
            if "@" in parts.netloc:
                raise BadInput(f"{source} has a user name in it.", "Give credentials by their own flags.")
            return prepared
    except (ValueError, requests.RequestException):
        pass
    raise BadInput(f"{source} is not a plain URL.", "Write it as http://host:port/path or https://host/path.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _explain(error: Exception, url: str, transport: Transport) -> LabError:
    server = causes.server_of(url)
    if tls := next((each for each in _chain(error) if isinstance(each, ssl.SSLError)), None):
        return causes.tls_failure(url, getattr(tls, "reason", None), getattr(tls, "verify_code", 0))
    if isinstance(error, requests.ReadTimeout):
        return LabError(
            f"{server} did not answer within {transport.network_timeout_s:g} s.",
            "Check that Swift is running.",
        )
    is_unknown = any(isinstance(each, socket.gaierror) for each in _chain(error))
    reason = "its name is not known" if is_unknown else "the connection failed"
    return LabError(
        f"{server} cannot be reached: {reason}.",
        "Check the URL, and that Swift is running. Any `swiftlab run` starts the lab's.",
    )


class Session(requests.Session):
    """Sends requests as a transport says, whoever makes them. No HTTP status raises an error."""

    def __init__(self, transport: Transport) -> None:
        super().__init__()
        self._transport = transport
        # The generator knows nothing of HTTP proxies either.
        self.trust_env = False
        self.headers["User-Agent"] = USER_AGENT

    def get_redirect_target(self, resp: requests.Response) -> None:
        """No redirect is followed, since credentials would go along."""

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        own = self._transport
        options |= {
            "timeout": (own.connect_timeout_s, own.network_timeout_s),
            "verify": not own.insecure and (own.ca_file or ssl.get_default_verify_paths().cafile or True),
            "cert": own.cert_file and (own.cert_file, own.key_file),
        }
        # The library would send text as Latin-1, and Swift reads UTF-8.
        headers = (options.get("headers") or {}).items()
        options["headers"] = {
            name: text.encode() if isinstance(text, str) else text for name, text in headers
        }
        try:
            return super().request(method, url, **options)
        except requests.RequestException as error:
            raise _explain(error, url, own) from None


class PatientSession(Session):
    """A session for logins and clean-ups. It waits out rate limits, and fails on a redirect."""

    def __init__(self, transport: Transport, patience: Patience | None = None) -> None:
        super().__init__(transport)
        self._patience = patience or Patience()

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        reply = self._patience.outlast(url, partial(super().request, method, url, **options))
        if 300 <= reply.status_code < 400:
            raise causes.redirect(url, reply.status_code, reply.headers.get("Location"))
        return reply


def send(
    method: str, url: str, transport: Transport, headers: dict[str, str] | None = None, body: str = ""
) -> requests.Response:
    """Makes one request on a connection of its own. No HTTP status raises an error."""
    with Session(transport) as session:
        return session.request(method, url, headers=headers, data=body.encode())
