"""`swiftlab serve`: one variant's proxy on a loopback port, until it is stopped or the lab is."""

import shlex
from collections.abc import Callable

from swiftlab.backend import ports
from swiftlab.backend.account import KEY, NAME, PROJECT, USER
from swiftlab.backend.docker.client import Client
from swiftlab.engine.lab import Lab
from swiftlab.engine.targets.proxy import OwnProxy
from swiftlab.engine.targets.target import Servers
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Plan


def _keystone_variables(lab: Lab, client: Client) -> dict[str, str]:
    try:
        (auth,) = lab.backend.members("keystone")
    except LabError:
        raise LabError(
            "This variant needs a Keystone, and none is running.",
            f"Start one with: {typed()} compose --profile keystone up --build --detach keystone",
        ) from None
    return {
        "OS_AUTH_URL": f"http://127.0.0.1:{client.published_port(auth, ports.KEYSTONE)}/v3",
        "OS_IDENTITY_API_VERSION": "3",
        "OS_USERNAME": NAME,
        "OS_PASSWORD": KEY,
        "OS_PROJECT_NAME": PROJECT,
    }


def serve(plan: Plan, lab: Lab, port: int | None, say: Callable[[str], None]) -> list[str]:
    """Replaces any proxy that serves a variant of this name. Returns a client's variables, for a shell."""
    cell = plan.cells[0]
    (variant,) = cell.variants
    client, proxy = Client(), OwnProxy(lab, variant)
    variables = _keystone_variables(lab, client) if variant.keystone else {}
    images, proxy.served_on = lab.backend.images(plan, (), say), port or 0
    client.stop_serving(variant.name)
    proxy.start(cell, images, Servers())
    try:
        proxy.await_start(cell.cpus, cell.workers(0))
        url = f"http://127.0.0.1:{client.published_port(proxy.member)}"
    except LabError as error:
        lab.backend.remove(proxy.member)
        raise LabError(error.cause, error.remedy + proxy.log.quote(variant.name), error.kind) from None
    if variant.keystone:
        variables["OS_STORAGE_URL"] = f"{url}/v1/AUTH_{PROJECT}"
    else:
        variables = {"ST_AUTH": f"{url}/auth/v1.0", "ST_USER": USER, "ST_KEY": KEY}
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
