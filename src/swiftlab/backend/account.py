"""The lab's own Swift account, and the two ways of logging in to it."""

import base64
from dataclasses import replace
from urllib.parse import urlsplit

from swiftlab.backend import Member, ports
from swiftlab.swift.auth import Access, log_in_v1
from swiftlab.swift.http import Transport, send

USER, KEY = "system:root", "testpass"
# The project's id is its name, so that its account is the one that tempauth's user has.
PROJECT, NAME = USER.split(":")
# For encryption and for tokens, in the form that both take. It guards nothing.
SECRET = base64.b64encode(KEY.encode() * 4).decode()
# Every container that the load uses begins with this.
PREFIX = "swiftlab-load-"
# A throttled proxy under thousands of users is slow, and that is no fault.
REQUEST_TIMEOUT_S = 120.0
PATIENT = Transport(REQUEST_TIMEOUT_S, REQUEST_TIMEOUT_S)


def auth_url(proxy: Member) -> str:
    return f"http://{proxy.at(ports.PROXY)}/auth/v1.0"


def keystone_url(keystone: Member) -> str:
    return f"http://{keystone.at(ports.KEYSTONE)}/v3"


def users(tokens: int) -> list[str]:
    """Users of the lab's account. v1.0 auth gives each one token at a time."""
    return [USER, *(f"{USER}{number}" for number in range(1, tokens))]


def log_in(proxy: Member, tokens: int = 1) -> Access:
    first, *others = (log_in_v1(auth_url(proxy), user, KEY, PATIENT) for user in users(tokens))
    return replace(first, further_tokens=tuple(own.token for own in others))


def open_account(access: Access) -> None:
    """Has Swift create the account. Among concurrent first PUTs, one can cache its absence and fail another.

    A refusal is left for the preload to meet and explain.
    """
    send("POST", access.storage_urls[0], PATIENT, {"X-Auth-Token": access.token})


def log_in_with_keystone(keystone: Member, proxy: Member, tokens: int = 1) -> Access:
    """Gets that many tokens for the lab's user. Each costs Keystone about 15 ms, and no two are the same."""
    # Imported late, as it would slow down every run that has no use for it.
    from swiftlab.swift import keystone as client

    settings = {
        "auth_url": keystone_url(keystone),
        "username": NAME,
        "password": KEY,
        "project_name": PROJECT,
    }
    settings |= {"user_domain_id": "default", "project_domain_id": "default"}
    plugin = client.load_plugin("v3password", settings)
    access = client.log_in(plugin, PATIENT, client.Wanted())
    further = tuple(client.log_in(plugin, PATIENT, None).token for _ in range(tokens - 1))
    # The catalog has one endpoint, and a trial has several proxies.
    own = urlsplit(access.storage_urls[0])._replace(netloc=proxy.at(ports.PROXY))
    return replace(access, storage_urls=(own.geturl(),), further_tokens=further)
