"""Says why a request failed and what to do about it, alike for Python's requests and the generator's."""

from urllib.parse import quote, urljoin, urlsplit

from swiftlab.model.errors import LabError

NAME_ITS_CA = "Name its CA's file with OS_CACERT. ssbench-master also has --os-cacert and --insecure."
_UNTRUSTED = ("its certificate is not trusted", NAME_ITS_CA)
_WRONG_HOST = ("its certificate is for another host", "Use the host name that is in the certificate.")
_NOT_TLS = ("it does not speak TLS on that port", "Use http:// in the URL, or the port for HTTPS.")
_OWN_CERTIFICATE = "Name one that it accepts with OS_CERT, and the key with OS_KEY."
_REFUSED = ("it refuses the client certificate", _OWN_CERTIFICATE)
# By OpenSSL's X509_V_ERR_ codes. Nearly all the others are ways in which a chain leads to no known CA.
CERTIFICATE_FAULTS = {
    9: ("its certificate is not valid yet", "Check this host's clock."),
    10: ("its certificate has expired", "Have it renewed, or check this host's clock."),
    62: _WRONG_HOST,
    64: _WRONG_HOST,
}
# By OpenSSL's names for its errors.
HANDSHAKE_FAULTS = {
    "WRONG_VERSION_NUMBER": _NOT_TLS,
    "RECORD_LAYER_FAILURE": _NOT_TLS,
    "PACKET_LENGTH_TOO_LONG": _NOT_TLS,
    "TLSV13_ALERT_CERTIFICATE_REQUIRED": ("it wants a client certificate", _OWN_CERTIFICATE),
    "TLSV1_ALERT_UNKNOWN_CA": _REFUSED,
}
STATUS_REMEDIES = {
    400: "Check that Swift has the storage policy, and accepts the scenario's names.",
    401: "Swift refuses the token. Check it, and that it is for this storage URL.",
    403: "Use an account that may create and delete containers.",
    404: "Check the storage URL.",
    413: "Use smaller objects, or raise the account's quota.",
}
SEE_THE_LOG = "Look in Swift's log."


def public_url(url: str, base: str = "") -> str:
    """Makes a URL that a server sent fit to show: a user name or a query may hold a secret."""
    try:
        parts = urlsplit(urljoin(base, url))
    except ValueError:
        return "a URL that is not valid"
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="")
    return quote(bare.geturl(), safe="%/:[]@!$&'()*+,;=")


def server_of(url: str) -> str:
    return urlsplit(public_url(url)).netloc


def tls_failure(url: str, reason: str | None, verify_code: int) -> LabError:
    """Describes a TLS failure, from OpenSSL's name for it and its verdict on the certificate."""
    name = (reason or "").upper().replace(" ", "_")
    if name == "CERTIFICATE_VERIFY_FAILED":
        cause, remedy = CERTIFICATE_FAULTS.get(verify_code, _UNTRUSTED)
    else:
        other = f"the handshake ended with {name}" if name else "it hung up during the handshake"
        cause, remedy = HANDSHAKE_FAULTS.get(name, (other, "Check that it speaks HTTPS on that port."))
    return LabError(f"TLS failed with {server_of(url)}: {cause}.", remedy)


def redirect(url: str, status: int, location: str | None) -> LabError:
    """Describes an answer in the 300s, which is never followed."""
    where = f"to {public_url(location, url)}" if location else "without saying where to"
    return LabError(
        f"{server_of(url)} redirects {where} (HTTP {status}).",
        "No redirect is followed, since the key or token would go along. Use that address if it is right.",
    )


def endless_limit(url: str, status: int, asked_s: float | None, patience_s: float) -> LabError:
    """Describes a rate limit that could not be waited out. `asked_s` is the last Retry-After."""
    if asked_s and asked_s > patience_s:
        how = f"asks for a wait of {asked_s:,.0f} s, while swiftlab waits {patience_s:g} s at most"
    else:
        how = f"has not lifted the limit within {patience_s:g} s"
    return LabError(
        f"{server_of(url)} limits the rate of requests (HTTP {status}), and {how}.",
        "Try again later, or ask the cluster's operator to raise this account's limit.",
    )
