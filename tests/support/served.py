"""Proxies that `swiftlab serve` starts for a test."""

import http.client
import json
import re
from contextlib import closing, contextmanager

from support.lab import Launch
from swiftlab.model.plan import TUNING_FILTERS

FILTERS = list(TUNING_FILTERS)
BUILD_S = 3600


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Served:
    def __init__(self, port, container):
        self.port, self.container = port, container

    def ask(self, method, path, token=None, body=None, **headers):
        """The status, the headers with lower-case names, and the body."""
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as link:
            link.request(method, path, body, sent | ({"X-Auth-Token": token} if token else {}))
            response = link.getresponse()
            return response.status, {k.lower(): v for k, v in response.getheaders()}, response.read()

    def token(self, user, key):
        return self.ask("GET", "/auth/v1.0", X_Auth_User=user, X_Auth_Key=key)[1]["x-auth-token"]


@contextmanager
def serving(lab, folder, **variants):
    lines = [f"variants.{name} = {_toml(variant)}" for name, variant in variants.items()]
    (folder / "served.toml").write_text("\n".join(['scenario = "read-4k.scenario"', *lines]))
    started = []
    try:
        for name in variants:
            output = Launch(folder, "serve", name, "--from", "served.toml").finish(limit_s=BUILD_S)
            (container,) = lab.containers(f"swiftlab.served-by={lab.project}", f"swiftlab.variant={name}")
            started.append(Served(int(re.search(r"127.0.0.1:(\d+)/auth", output)[1]), container))
        yield started
    finally:
        for served in started:
            served.container.kill()
