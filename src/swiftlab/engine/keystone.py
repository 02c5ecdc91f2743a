"""A real Keystone for the variants that ask for one. swiftlab_keystone.py, in Swift's image, sets it up."""

import time
from dataclasses import replace
from urllib.parse import urlsplit

from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.objects import KEY, REQUEST_TIMEOUT_S, USER
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Image
from swiftlab.swift.auth import Access
from swiftlab.swift.http import Transport, send

PORT = 5000
START_TIMEOUT_S = 300
# The project's id is its name, so that its account is the one that tempauth's user has.
PROJECT, NAME = USER.split(":")
LOG = "/tmp/keystone.log"


def url(keystone: Member) -> str:
    return f"http://{keystone.address}:{PORT}/v3"


def start(cluster: Cluster, image: Image, cpus: CpuPlan) -> Member:
    script = f'"$PYTHON" -m swiftlab_keystone 0.0.0.0:{PORT} {cpus.storage_workers} >{LOG} 2>&1'
    server = ["sh", "-c", f"{script}; touch {LOG}.ended"]
    keystone = cluster.start_helper("keystone", image.id, cpus.support, "keystone", server, None)
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline and cluster.execute(keystone, ["test", "-e", f"{LOG}.ended"]).status:
        try:
            send("GET", url(keystone), Transport(5, START_TIMEOUT_S))
        except LabError:
            time.sleep(1)
        else:
            return keystone
    lines = cluster.execute(keystone, ["tail", "-n", "12", LOG]).out.splitlines()
    raise LabError(
        "Keystone did not start.", "Its last lines:" + "".join(f"\n  keystone | {x}" for x in lines), "start"
    )


def log_in(keystone: Member, proxy: Member, tokens: int = 1) -> Access:
    """Gets that many tokens for the lab's user. Each costs Keystone about 15 ms, and no two are the same."""
    # Imported late, as it would slow down every run that has no use for it.
    from swiftlab.swift import keystone as client

    settings = {"auth_url": url(keystone), "username": NAME, "password": KEY, "project_name": PROJECT}
    settings |= {"user_domain_id": "default", "project_domain_id": "default"}
    plugin = client.load_plugin("v3password", settings)
    transport = Transport(REQUEST_TIMEOUT_S, REQUEST_TIMEOUT_S)
    target = client.log_in(plugin, transport, client.Wanted())
    further = tuple(client.log_in(plugin, transport, None).token for _ in range(tokens - 1))
    # The catalog has one endpoint, and a trial has several proxies.
    own = urlsplit(target.storage_urls[0])._replace(netloc=f"{proxy.address}:8080")
    return replace(target, storage_urls=(own.geturl(),), further_tokens=further)
