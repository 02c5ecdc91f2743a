"""Chooses how to log in from the flags and variables, by ssbench's rules."""

import logging
import ssl
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from swiftlab.base import BadInput, LabError
from swiftlab.swift.auth import Keystone, Target, log_in_keystone, log_in_v1
from swiftlab.swift.http import Transport, checked_url

log = logging.getLogger(__name__)
VERSIONS = {"1": 1, "1.0": 1, "2": 2, "2.0": 2, "3": 3, "3.0": 3}
WAYS = (
    "Give -A, -U and -K (or ST_AUTH, ST_USER and ST_KEY) for auth v1.0; --os-auth-url, --os-username,\n"
    "  --os-password and --os-tenant-name (or their OS_ variables) for Keystone; or -S and -T."
)


class _Given:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments

    def __call__(self, *names: str) -> str:
        """The first of these that is set, or nothing."""
        for name in names:
            # A file of variables that was saved on Windows leaves a carriage return on each.
            if value := (getattr(self._arguments, name) or "").rstrip("\r\n"):
                if not value.isprintable():
                    raise BadInput(f"{_flag(name)} has a control character in it.", "Type it again.")
                return value
        return ""

    def url(self, *names: str) -> str:
        name = next(name for name in names if self(name))
        return checked_url(self(name), _flag(name))

    def domain(self, owner: str) -> dict[str, str]:
        name, number = self(f"os_{owner}_domain_name"), self(f"os_{owner}_domain_id")
        return {"name": name} if name and not number else {"id": number or "default"}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _transport(arguments: Namespace, given: _Given) -> Transport:
    if ca_file := given("os_cacert"):
        try:
            ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise BadInput(
                f"--os-cacert {ca_file} is missing or holds no certificate.", "Name a PEM file of CAs."
            ) from None
    if arguments.insecure:
        log.warning("TLS certificates are not verified (--insecure).")
    limits = {f"{k}_s": v for k, v in vars(arguments).items() if k in ("connect_timeout", "network_timeout")}
    return Transport(ca_file=ca_file or None, insecure=arguments.insecure, **limits)


def _keystone(given: _Given, version: int) -> Keystone:
    url = given.url("os_auth_url", "auth_url")
    user, project = given("os_username", "user"), given("os_project_name", "os_tenant_name")
    named = {"v2.0": 2, "v3": 3}.get(url.rstrip("/").rpartition("/")[2])
    version = named or (version if version > 1 else 2 if given("os_identity_api_version")[:1] == "2" else 3)
    if user.count(":") == 1 and (version == 2 or not project):
        project, _, user = user.partition(":")
    return Keystone(
        url=url,
        version=version,
        user=user,
        password=given("os_password", "key"),
        project_id=given("os_project_id", "os_tenant_id") or None,
        project_name=project or None,
        user_domain=given.domain("user"),
        project_domain=given.domain("project"),
        region=given("os_region_name") or None,
        service_type=given("os_service_type") or "object-store",
        interface=given("os_endpoint_type", "os_interface") or "public",
    )


def _lacking(given: _Given, pairs: tuple[tuple[str, str], ...]) -> str:
    """The rest of whichever set of flags was begun."""
    begun = next((names for names in zip(*pairs, strict=True) if any(map(given, names))), ())
    missing = [_flag(name) for name in begun if not given(name)]
    return f": {', '.join(missing)}" if missing else ""


def choose(arguments: Namespace) -> Callable[[], Target]:
    """Checks the credentials now, and returns what logs in with them."""
    given = _Given(arguments)
    transport = _transport(arguments, given)
    urls = tuple(checked_url(url, "--storage-url") for url in arguments.storage_url or ())
    version = VERSIONS.get(given("auth_version").lstrip("v") or "1")
    if not version:
        raise BadInput("--auth-version is not a version of Swift's auth.", "Use 1.0, 2.0 or 3.")
    is_v1 = version == 1 and all(map(given, ("auth_url", "user", "key")))
    if not is_v1 and not urls and given("os_storage_url"):
        urls = (given.url("os_storage_url"),)

    if token := given("token") or (not is_v1 and urls and given("os_auth_token")):
        if not urls:
            raise BadInput("-T needs the storage URL that the token is for.", "Give it with -S.")
        if not token.isascii():
            raise BadInput("The token has a character that is not ASCII.", "Copy it again.")
        return lambda: Target(urls, token, None, transport)
    if is_v1:
        url = given.url("auth_url")
        log_in = partial(log_in_v1, url, given("user").strip(), given("key").strip(), transport)
    else:
        pairs = (("os_auth_url", "auth_url"), ("os_username", "user"), ("os_password", "key"))
        # Only a version of 2 or 3 lets -A, -U and -K stand in for Keystone's flags.
        if not all(given(*(pair if version > 1 else pair[:1])) for pair in pairs):
            # ssbench's status for this is 1.
            raise LabError(f"Credentials are missing{_lacking(given, pairs)}.", WAYS)
        keystone = _keystone(given, version)
        url, log_in = keystone.url, partial(log_in_keystone, keystone, transport, needs_catalog=not urls)

    def with_urls() -> Target:
        log.info("Logging in at %s", url)
        target = log_in()
        return replace(target, storage_urls=urls or target.storage_urls)

    return with_urls
