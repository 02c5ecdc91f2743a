"""Removes what the load has stored, through Swift's API. Other containers are left alone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import requests

from swiftlab.base import LabError
from swiftlab.inputs.scenario import Scenario
from swiftlab.lab.cluster import Cluster, Member
from swiftlab.lab.generator import KEY, REQUEST_TIMEOUT_S, USER
from swiftlab.lab.state import STATE

PREFIX = "swiftlab-load-"
NEEDS_SWEEP = STATE / "needs-sweep"
KEPT_PRELOAD_BYTES = 20 * 2**20
PAGE = 1000
# Swift leaves a file for each deleted object, which its replicators would remove after a week.
PURGE_TOMBSTONES = ["find", "/srv/node/d1", "-mindepth", "4", "-path", "*/objects*/*"]
PURGE_TOMBSTONES += ["(", "-name", "*.ts", "-o", "-type", "d", "-empty", ")", "-delete"]


def auth_url(proxy: Member) -> str:
    return f"http://{proxy.address}:8080/auth/v1.0"


def call(
    method: str, url: str, headers: dict[str, str], timeout_s: float, body: str = ""
) -> requests.Response:
    with requests.Session() as session:
        # The lab's own network is never behind the HTTP proxy that Docker may put in the environment.
        session.trust_env = False
        response = session.request(method, url, headers=headers, data=body, timeout=timeout_s)
    response.raise_for_status()
    return response


class _Account:
    def __init__(self, proxy: Member) -> None:
        reply = call("GET", auth_url(proxy), {"X-Auth-User": USER, "X-Auth-Key": KEY}, REQUEST_TIMEOUT_S)
        self._url = reply.headers["X-Storage-Url"]
        self._headers = {"X-Auth-Token": reply.headers["X-Auth-Token"], "Accept": "application/json"}

    def pages(self, container: str, prefix: str = "") -> Iterator[list[str]]:
        marker = ""
        while True:
            url = f"{self._url}/{quote(container)}?limit={PAGE}&prefix={prefix}&marker={quote(marker, '')}"
            try:
                reply = call("GET", url, self._headers, REQUEST_TIMEOUT_S)
            except requests.HTTPError as error:
                # An account's listing may still name a container that is gone.
                if error.response is not None and error.response.status_code == 404:
                    return
                raise
            names = [entry["name"] for entry in reply.json()] if reply.content else []
            if names:
                yield names
            if len(names) < PAGE:
                return
            marker = names[-1]

    def delete(self, paths: list[str]) -> None:
        headers = self._headers | {"Content-Type": "text/plain"}
        reply = call(
            "POST", f"{self._url}?bulk-delete", headers, REQUEST_TIMEOUT_S, "\n".join(map(quote, paths))
        )
        if failures := reply.json()["Errors"]:
            raise requests.RequestException(f"deleting {failures[0][0]} gave {failures[0][1]}")


def note_load(scenario: Scenario) -> None:
    """A small read-only preload stays, as with ssbench: the next run would only store it again."""
    if scenario.writes or scenario.delete_after or scenario.preload_bytes > KEPT_PRELOAD_BYTES:
        NEEDS_SWEEP.touch()


def sweep(cluster: Cluster) -> None:
    """Empties the load's containers, if this or an earlier run left anything worth removing."""
    if not NEEDS_SWEEP.exists():
        return
    # A delete that missed a dead node would leave its replicas behind for good.
    nodes = cluster.members("storage")
    cluster.members("memcached")

    def clear(container: str) -> None:
        for names in account.pages(container):
            account.delete([f"{container}/{name}" for name in names])

    pool = ThreadPoolExecutor(8)
    try:
        account = _Account(cluster.members("proxy")[0])
        containers = [name for page in account.pages("", PREFIX) for name in page]
        list(pool.map(clear, containers))
    except requests.RequestException as error:
        raise LabError(
            f"The load's objects could not be removed: {error}.",
            "`docker compose logs` shows Swift's side, and `docker compose down -v` removes all data.",
            "clean-up",
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for node in nodes:
        cluster.execute(node, PURGE_TOMBSTONES)
    NEEDS_SWEEP.unlink()
