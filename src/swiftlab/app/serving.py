"""`swiftlab serve`: one variant's proxy on a loopback port, until it is stopped or the lab is."""

import shlex
from collections.abc import Callable

from swiftlab.backend.docker import workers
from swiftlab.backend.docker.cluster import Cluster
from swiftlab.backend.docker.images import Images
from swiftlab.backend.docker.objects import KEY, USER
from swiftlab.engine import keystone
from swiftlab.engine.proxies import await_health, quote_log, start_proxy
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Plan


def _keystone_variables(cluster: Cluster) -> dict[str, str]:
    try:
        (auth,) = cluster.members("keystone")
    except LabError:
        raise LabError(
            "This variant needs a Keystone, and none is running.",
            f"Start one with: {typed()} compose --profile keystone up --build --detach keystone",
        ) from None
    return {
        "OS_AUTH_URL": f"http://127.0.0.1:{cluster.published_port(auth, keystone.PORT)}/v3",
        "OS_IDENTITY_API_VERSION": "3",
        "OS_USERNAME": keystone.NAME,
        "OS_PASSWORD": KEY,
        "OS_PROJECT_NAME": keystone.PROJECT,
    }


def serve(plan: Plan, cluster: Cluster, port: int | None, say: Callable[[str], None]) -> list[str]:
    """Replaces any proxy that serves a variant of this name. Returns a client's variables, for a shell."""
    cell = plan.cells[0]
    (variant,) = cell.variants
    variables = _keystone_variables(cluster) if variant.keystone else {}
    images, log = Images(cluster, say).of(plan), ProxyLog(variant.secrets())
    cluster.stop_serving(variant.name)
    proxy = start_proxy(cluster, variant, images, cell, log, served_on=port or 0)
    try:
        await_health(proxy)
        workers.place(cluster, proxy, variant, cell.cpus.proxy, cell.workers(0))
        url = f"http://127.0.0.1:{cluster.published_port(proxy)}"
    except LabError as error:
        cluster.remove(proxy.id)
        raise LabError(error.cause, error.remedy + quote_log(variant, log), error.kind) from None
    if variant.keystone:
        variables["OS_STORAGE_URL"] = f"{url}/v1/AUTH_{keystone.PROJECT}"
    else:
        variables = {"ST_AUTH": f"{url}/auth/v1.0", "ST_USER": USER, "ST_KEY": KEY}
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
