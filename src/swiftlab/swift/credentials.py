"""Chooses how to log in from flags, variables and clouds.yaml, by ssbench's rules and then OpenStack's."""

import logging
import os
import ssl
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from swiftlab.model.errors import BadInput, LabError
from swiftlab.swift.auth import CREDENTIALS, Access, log_in_v1
from swiftlab.swift.given import Given, flag
from swiftlab.swift.http import Transport, checked_url

log = logging.getLogger(__name__)
VERSIONS = {"1": 1, "1.0": 1, "2": 2, "2.0": 2, "3": 3, "3.0": 3}
VERSION_PATHS = {2: "/v2.0", 3: "/v3"}
WAYS = (
    "Give -A, -U and -K (or ST_AUTH, ST_USER and ST_KEY) for auth v1.0; --os-auth-url, --os-username,\n"
    "  --os-password and --os-tenant-name (or their OS_ variables) for Keystone; --os-auth-type with its\n"
    "  variables; --os-cloud (or OS_CLOUD) for a cloud in clouds.yaml; or -S and -T."
)
# Keystone's flags for a password, each with the flag that stands in for it when -V is 2 or 3.
PAIRS = (("os_auth_url", "auth_url"), ("os_username", "user"), ("os_password", "key"))
PROJECT = ("project_id", "project_name", "tenant_id", "tenant_name")
OTHER_SCOPES = ("domain_id", "domain_name", "system_scope", "trust_id")


def _check_certificates(transport: Transport) -> None:
    try:
        if transport.ca_file:
            ssl.create_default_context(cafile=transport.ca_file)
    except OSError:
        raise BadInput(
            f"--os-cacert {transport.ca_file} is missing or holds no certificate.", "Name a PEM file of CAs."
        ) from None
    try:
        if transport.cert_file:
            # With no password, OpenSSL would ask for one on the terminal.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_cert_chain(transport.cert_file, transport.key_file, password="")
    except OSError:
        raise BadInput(
            f"--os-cert {transport.cert_file} is missing, or is not a certificate with its key.",
            "Name a PEM file. The key is in there too or in --os-key's file, and has no pass phrase.",
        ) from None


def _transport(arguments: Namespace, given: Given) -> Transport:
    limits = {f"{k}_s": v for k, v in vars(arguments).items() if k in ("connect_timeout", "network_timeout")}
    cert_file = given("os_cert")
    if cert_file and not (given.is_flag("os_cert") or given.source or Path(cert_file).exists()):
        log.warning("OS_CERT names %s, which is not there, so no client certificate is sent.", cert_file)
        cert_file = ""
    transport = Transport(
        ca_file=given("os_cacert") or None,
        cert_file=cert_file or None,
        key_file=given("os_key") or None,
        insecure=arguments.insecure or given.cloud_is_insecure,
        **limits,
    )
    _check_certificates(transport)
    if transport.insecure:
        log.warning(
            "TLS certificates are not verified (%s).", "--insecure" if arguments.insecure else "clouds.yaml"
        )
    return transport


def _names(version: int) -> list[tuple[str, ...]]:
    """The flags that may hold Keystone's URL, the user and the password."""
    return [pair if version > 1 else pair[:1] for pair in PAIRS]


def _has_password(given: Given, version: int) -> bool:
    return all(given(*names) for names in _names(version))


def _missing(given: Given) -> LabError:
    """Names the rest of whichever set of flags was begun. ssbench's exit status for this is 1."""
    begun = next((names for names in zip(*PAIRS, strict=True) if any(map(given, names))), ())
    missing = [flag(name) for name in begun if not given(name)]
    names = f": {', '.join(missing)}" if missing else ""
    return LabError(f"Credentials are missing{given.source}{names}.", WAYS, CREDENTIALS)


def _auth_type(given: Given, version: int) -> str:
    """The plug-in that was named, or else the one that the credentials are for."""
    named = given("os_auth_type")
    # A variable left over from another cloud must not replace a user and password that were typed.
    is_typed = all(any(map(given.is_flag, names)) for names in _names(version)[1:])
    if named not in ("", "password") and (given.is_flag("os_auth_type") or given.source or not is_typed):
        return {"token_endpoint": "admin_token"}.get(named, named)
    has_url = given("os_auth_url")
    if _has_password(given, version) or (has_url and given("os_user_id") and given("os_password")):
        return "password"
    if has_url and given("os_application_credential_secret"):
        return "v3applicationcredential"
    if has_url and given("os_token", "os_auth_token"):
        return "token"
    raise _missing(given)


def _versioned(auth_type: str, url: str, version: int, given: Given) -> tuple[str, str]:
    """Fixes the version of a plug-in and of its URL, as some front ends do not answer version discovery."""
    url = url.rstrip("/")
    named = next((number for number, path in VERSION_PATHS.items() if url.endswith(path)), None)
    if auth_type in ("password", "token"):
        asked = version if version > 1 else 2 if given("os_identity_api_version")[:1] == "2" else 3
        auth_type = f"v{named or asked}{auth_type}"
    if not named and auth_type.startswith(("v2", "v3")):
        url += VERSION_PATHS[int(auth_type[1])]
    return auth_type, url


def _unversioned(url: str) -> str:
    return url.rstrip("/").removesuffix(VERSION_PATHS[2]).removesuffix(VERSION_PATHS[3])


def _domain(settings: dict[str, str], sources: tuple[str, ...]) -> tuple[str, str]:
    """Returns "id" or "name", and its value, from the first of the sources that has either."""
    for source, kind in product(sources, ("id", "name")):
        if value := settings.get(f"{source}_{kind}"):
            return kind, value
    return "id", settings.get("default_domain") or "default"


def _scoped(auth_type: str, settings: dict[str, str]) -> dict[str, str]:
    """Leaves one name for the user and one scope, since an openrc file may set more than Keystone takes."""
    user = settings.get("username", "")
    project = settings.get("project_name") or settings.get("tenant_name", "")
    number = settings.get("project_id") or settings.get("tenant_id", "")
    if auth_type.endswith("password") and user.count(":") == 1 and (auth_type == "v2password" or not project):
        project, _, user = user.partition(":")
    changes = {"username": user} | ({"user_id": ""} if user else {})
    changes |= dict(zip(PROJECT, (number, "" if number else project) * 2, strict=True))
    # With a project, the plain domain is that of the names, and no scope of its own.
    fallbacks = ("domain", "default_domain") if project or number else ("default_domain",)
    for owner in "user_domain", "project_domain":
        kind, value = _domain(settings, (owner, *fallbacks))
        changes |= {f"{owner}_id": "", f"{owner}_name": "", f"{owner}_{kind}": value}
    if project or number:
        changes |= dict.fromkeys(OTHER_SCOPES, "")
    # An application credential has its own project, and Keystone refuses a request that names any.
    if auth_type == "v3applicationcredential":
        changes |= dict.fromkeys(PROJECT + OTHER_SCOPES, "")
    return settings | changes


def _openstack(
    given: Given, version: int, transport: Transport, needs_url: bool
) -> tuple[str, Callable[[], Access]]:
    """Chooses one of OpenStack's plug-ins. Returns its auth URL, and a function that logs in with it."""
    auth_type = _auth_type(given, version)
    url, user, password = (given(*names) for names in _names(version))
    url = url and given.url(*_names(version)[0])
    if auth_type == "v1password":
        if not _has_password(given, version):
            raise _missing(given)
        return url, partial(log_in_v1, url, user, password, transport)
    # Imported late, as it would slow down every run that has no use for it.
    from swiftlab.swift import keystone

    if url:
        auth_type, url = _versioned(auth_type, url, version, given)
    own = {
        "auth_url": url,
        "username": user,
        "password": password,
        "token": given("os_token", "os_auth_token"),
    }
    plugin = keystone.load_plugin(auth_type, _scoped(auth_type, given.settings() | own))
    wanted = keystone.Wanted(
        service_type=given("os_service_type") or "object-store",
        interfaces=tuple((given("os_endpoint_type", "os_interface") or "public").split(",")),
        region=given("os_region_name") or None,
    )
    return url, partial(keystone.log_in, plugin, transport, wanted if needs_url else None)


def _is_v1(given: Given, version: int) -> bool:
    return version == 1 and all(map(given, ("auth_url", "user", "key")))


def _with_cloud(given: Given, version: int, has_url: bool) -> Given:
    """Reads the cloud that is named. OS_CLOUD gives way to credentials that are whole without it."""
    has_token = given("token") or (given("os_auth_token") and (has_url or given("os_storage_url")))
    is_whole = has_token or _is_v1(given, version) or _has_password(given, version)
    if given.is_flag("os_cloud") or (given("os_cloud") and not is_whole):
        return given.with_cloud()
    return given


def choose(
    arguments: Namespace, variables: Mapping[str, str] = os.environ, only_at: str | None = None
) -> Callable[[], Access]:
    """Checks the credentials now, and returns a function that logs in with them.

    `only_at` refuses credentials that are for another auth URL, as a cloud's may be.
    """
    given = Given(arguments, variables)
    version = VERSIONS.get(given("auth_version").lstrip("v") or "1")
    if not version:
        raise BadInput("--auth-version is not a version of Swift's auth.", "Use 1.0, 2.0 or 3.")
    given = _with_cloud(given, version, bool(arguments.storage_url))
    transport = _transport(arguments, given)
    urls = tuple(checked_url(url, "--storage-url") for url in arguments.storage_url or ())
    is_v1 = _is_v1(given, version)
    if not is_v1 and not urls and given("os_storage_url"):
        urls = (given.url("os_storage_url"),)

    if token := given("token") or (not is_v1 and urls and given("os_auth_token")):
        if not urls:
            raise BadInput("-T needs the storage URL that the token is for.", "Give it with -S.")
        if not token.isascii():
            raise BadInput("The token has a character that is not ASCII.", "Copy it again.")
        return lambda: Access(urls, token, None, transport)
    log_in: Callable[[], Access]
    if is_v1:
        url = given.url("auth_url")
        log_in = partial(log_in_v1, url, given("user").strip(), given("key").strip(), transport)
    else:
        url, log_in = _openstack(given, version, transport, needs_url=not urls)
    if only_at and _unversioned(url) != _unversioned(checked_url(only_at, "auth_url")):
        raise BadInput(
            f"The credentials{given.source} are for {url}, and not for {only_at}.",
            "Choose the cloud that has this auth_url.",
        )

    def with_urls() -> Access:
        if url:
            log.info("Logging in at %s%s", url, given.source)
        access = log_in()
        return replace(access, storage_urls=urls or access.storage_urls)

    return with_urls
