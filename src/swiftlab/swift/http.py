"""HTTP calls whose failures can be shown: a library's own messages may quote keys and tokens."""

import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests
import urllib3

from swiftlab.base import BadInput, LabError

# Only --insecure causes it, and that is said once and not for every request.
urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)


@dataclass(frozen=True)
class Transport:
    connect_timeout_s: float = 10
    network_timeout_s: float = 20
    ca_file: str | None = None
    insecure: bool = False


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


def _explain(error: Exception, url: str, transport: Transport) -> LabError:
    server = urlsplit(url).netloc
    if isinstance(error, requests.exceptions.SSLError):
        reason = "its certificate is not trusted" if "CERTIFICATE" in str(error) else "the handshake failed"
        remedy = "Check that it speaks HTTPS. Name its CA with --os-cacert, or use --insecure."
        return LabError(f"TLS with {server} failed: {reason}.", remedy)
    if isinstance(error, requests.ReadTimeout):
        return LabError(
            f"{server} did not answer within {transport.network_timeout_s:g} s.", "Check that Swift is well."
        )
    reason = "its name is not known" if "NameResolutionError" in str(error) else "the connection failed"
    return LabError(
        f"{server} cannot be reached: {reason}.",
        "Check the URL, and that Swift is running. Any `swiftlab run` starts the lab's.",
    )


def send(
    method: str,
    url: str,
    transport: Transport,
    headers: dict[str, str] | None = None,
    body: str = "",
    session: requests.Session | None = None,
) -> requests.Response:
    """Any status is a response. Redirects are not followed, since credentials would go along."""
    own = session or requests.Session()
    # The generator knows nothing of HTTP proxies either.
    own.trust_env = False
    trusted = transport.ca_file or ssl.get_default_verify_paths().cafile or True
    try:
        return own.request(
            method,
            url,
            headers={name: value.encode() for name, value in (headers or {}).items()},
            data=body.encode(),
            timeout=(transport.connect_timeout_s, transport.network_timeout_s),
            verify=not transport.insecure and trusted,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        raise _explain(error, url, transport) from None
    finally:
        if not session:
            own.close()
