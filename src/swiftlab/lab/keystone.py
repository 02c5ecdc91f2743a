"""A real Keystone for the variants that ask for one. swiftlab_keystone.py, in Swift's image, sets it up."""

import time
from dataclasses import replace
from urllib.parse import urlsplit

from swiftlab.base import LabError
from swiftlab.cpus import CpuPlan
from swiftlab.lab.cluster import Cluster, Member
from swiftlab.lab.objects import KEY, REQUEST_TIMEOUT_S, USER
from swiftlab.saved import Image
from swiftlab.swift.auth import Keystone, Target, log_in_keystone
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


def log_in(keystone: Member, proxy: Member) -> Target:
    domain = {"id": "default"}
    who = Keystone(url(keystone), 3, NAME, KEY, None, PROJECT, domain, domain, None, "object-store", "public")
    target = log_in_keystone(who, Transport(REQUEST_TIMEOUT_S, REQUEST_TIMEOUT_S), needs_catalog=True)
    # The catalog has one endpoint, and a trial has several proxies.
    own = urlsplit(target.storage_urls[0])._replace(netloc=f"{proxy.address}:8080")
    return replace(target, storage_urls=(own.geturl(),))
