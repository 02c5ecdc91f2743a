"""The lab's account: logs in, and removes what the load has stored. Other containers are left alone."""

from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.state import STATE
from swiftlab.model.errors import LabError, typed
from swiftlab.model.scenario import Scenario
from swiftlab.swift.auth import Access, log_in_v1
from swiftlab.swift.http import Transport

USER, KEY = "system:root", "testpass"
# A throttled proxy under thousands of users is slow, and that is no fault.
REQUEST_TIMEOUT_S = 120.0
PREFIX = "swiftlab-load-"
NEEDS_SWEEP = STATE / "needs-sweep"
KEPT_PRELOAD_BYTES = 20 * 2**20
# On each node's own disk: deleting through Swift takes as long as the writing did.
PURGE_LOAD = ["sh", "-c", '"$PYTHON" -m swiftlab_purge "$0"', PREFIX]
# Swift leaves a file for each deleted object, which its replicators would remove after a week.
PURGE_TOMBSTONES = ["find", "/srv/node/d1", "-mindepth", "4", "-path", "*/objects*/*"]
PURGE_TOMBSTONES += ["(", "-name", "*.ts", "-o", "-type", "d", "-empty", ")", "-delete"]


def auth_url(proxy: Member) -> str:
    return f"http://{proxy.address}:8080/auth/v1.0"


def log_in(proxy: Member) -> Access:
    return log_in_v1(auth_url(proxy), USER, KEY, Transport(REQUEST_TIMEOUT_S, REQUEST_TIMEOUT_S))


def note_load(scenario: Scenario) -> None:
    """A small read-only preload stays, as with ssbench: the next run would only store it again."""
    if scenario.writes or scenario.delete_after or scenario.preload_bytes > KEPT_PRELOAD_BYTES:
        NEEDS_SWEEP.touch()


def sweep(cluster: Cluster) -> None:
    """Empties the load's containers, if this or an earlier run left anything worth removing."""
    if not NEEDS_SWEEP.exists():
        return
    # All must be running, or a dead one would keep its replicas for good.
    for node in cluster.members("storage"):
        if (output := cluster.execute(node, PURGE_LOAD)).status:
            raise LabError(
                f"The load's objects could not be removed from {node.name}: {output.errors.strip()[-300:]}",
                f"`{typed()} down -v` removes all data.",
                "clean-up",
            )
        cluster.execute(node, PURGE_TOMBSTONES)
    NEEDS_SWEEP.unlink()
