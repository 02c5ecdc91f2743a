"""`swiftlab serve`: one variant's proxy on a loopback port, until it is stopped or the lab is."""

import shlex
from collections.abc import Callable

from swiftlab.base import LabError
from swiftlab.lab.cluster import Cluster
from swiftlab.lab.images import Images
from swiftlab.lab.objects import KEY, USER
from swiftlab.lab.proxies import await_health, quote_log
from swiftlab.lab.proxylog import ProxyLog
from swiftlab.plan import Plan


def serve(plan: Plan, cluster: Cluster, port: int | None, say: Callable[[str], None]) -> list[str]:
    """Replaces any proxy that serves a variant of this name. Returns a client's variables, for a shell."""
    cell = plan.cells[0]
    (variant,) = cell.variants
    image, log = Images(cluster, say).proxy(variant), ProxyLog(variant.secrets())
    cluster.stop_serving(variant.name)
    proxy = cluster.start_proxy(variant, image, cell.cpus.proxy, log.feed, served_on=port or 0)
    try:
        await_health(proxy)
        url = f"http://127.0.0.1:{cluster.published_port(proxy)}/auth/v1.0"
    except LabError as error:
        cluster.remove(proxy.id)
        raise LabError(error.cause, error.remedy + quote_log(variant, log), error.kind) from None
    variables = {"ST_AUTH": url, "ST_USER": USER, "ST_KEY": KEY}
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
