"""Logs in, by auth v1.0 or Keystone v2 or v3, and finds the storage URL."""

import json
from dataclasses import dataclass, field
from typing import Any

import requests

from swiftlab.base import LabError
from swiftlab.swift.http import Transport, checked_url, send

JSON = {"Content-Type": "application/json", "Accept": "application/json"}


@dataclass(frozen=True, repr=False)
class Login:
    """A request for a token, which the generator sends again to renew it."""

    method: str
    url: str
    headers: dict[str, str]
    body: str
    # A header's name, or a JSON pointer into the body.
    token_at: str


@dataclass(frozen=True, repr=False)
class Target:
    storage_urls: tuple[str, ...]
    token: str
    login: Login | None
    transport: Transport


@dataclass(frozen=True)
class Keystone:
    """A domain is {"id": ...} or {"name": ...}."""

    url: str
    version: int
    user: str
    password: str = field(repr=False)
    project_id: str | None
    project_name: str | None
    user_domain: dict[str, str]
    project_domain: dict[str, str]
    region: str | None
    service_type: str
    interface: str


def _ask(login: Login, transport: Transport) -> requests.Response:
    reply = send(login.method, login.url, transport, login.headers, login.body)
    if not 200 <= reply.status_code < 300:
        refused = reply.status_code in (401, 403)
        raise LabError(
            f"Logging in at {login.url} gave HTTP {reply.status_code}.",
            "Check the user and the key or password." if refused else "Check the auth URL and its version.",
        )
    return reply


def log_in_v1(url: str, user: str, key: str, transport: Transport) -> Target:
    request = ("GET", url, {"X-Auth-User": user, "X-Auth-Key": key}, "")
    headers = _ask(Login(*request, token_at=""), transport).headers
    token_at = "x-storage-token" if "x-storage-token" in headers else "x-auth-token"
    if token_at not in headers or "x-storage-url" not in headers:
        raise LabError(
            f"{url} answered with no token or no storage URL.", "Check the auth URL and its version."
        )
    # Headers arrive as Latin-1, and Swift's are UTF-8.
    storage_url = headers["x-storage-url"].encode("latin-1").decode(errors="replace")
    storage_url = checked_url(storage_url, f"The storage URL from {url}")
    return Target((storage_url,), headers[token_at], Login(*request, token_at), transport)


def _keystone_login(who: Keystone) -> Login:
    auth: dict[str, Any]
    if who.version == 2:
        auth = {"passwordCredentials": {"username": who.user, "password": who.password}}
        if who.project_id or who.project_name:
            auth |= {"tenantId": who.project_id} if who.project_id else {"tenantName": who.project_name}
        version, path, token_at = "/v2.0", "/tokens", "/access/token/id"
    else:
        user = {"name": who.user, "domain": who.user_domain, "password": who.password}
        auth = {"identity": {"methods": ["password"], "password": {"user": user}}}
        if who.project_id or who.project_name:
            named = {"name": who.project_name, "domain": who.project_domain}
            auth["scope"] = {"project": {"id": who.project_id} if who.project_id else named}
        version, path, token_at = "/v3", "/auth/tokens", "x-subject-token"
    url = who.url.rstrip("/").removesuffix(version) + version + path
    return Login("POST", url, JSON, json.dumps({"auth": auth}), token_at)


def _endpoints(who: Keystone, catalog: list[dict[str, Any]]) -> list[str]:
    interface = who.interface.removesuffix("URL")
    found = [e for service in catalog if service["type"] == who.service_type for e in service["endpoints"]]
    found = [e for e in found if not who.region or who.region in (e.get("region"), e.get("region_id"))]
    if who.version == 2:
        return [endpoint[f"{interface}URL"] for endpoint in found if f"{interface}URL" in endpoint]
    return [endpoint["url"] for endpoint in found if endpoint["interface"] == interface]


def log_in_keystone(who: Keystone, transport: Transport, needs_catalog: bool) -> Target:
    login = _keystone_login(who)
    reply = _ask(login, transport)
    try:
        if who.version == 2:
            access = reply.json()["access"]
            token, catalog = access["token"]["id"], access.get("serviceCatalog", [])
        else:
            token, catalog = reply.headers[login.token_at], reply.json()["token"].get("catalog", [])
        urls = _endpoints(who, catalog)[:1]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LabError(
            f"{login.url} did not answer as Keystone v{who.version} does.", "Check the URL and its version."
        ) from None
    if needs_catalog and not urls:
        region = f" in region '{who.region}'" if who.region else ""
        raise LabError(
            f"Keystone's catalog has no {who.interface} endpoint of type '{who.service_type}'{region}.",
            "Check --os-tenant-name, --os-region-name and --os-endpoint-type, or give the URL with -S.",
        )
    urls = [checked_url(url, "The storage URL from Keystone") for url in urls if needs_catalog]
    return Target(tuple(urls), token, login, transport)
