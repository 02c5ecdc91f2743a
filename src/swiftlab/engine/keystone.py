"""A real Keystone for the variants that ask for one. swiftlab_keystone.py, in Swift's image, sets it up."""

from swiftlab.backend import Member
from swiftlab.backend.account import KEYSTONE_PORT, keystone_url
from swiftlab.engine.lab import Lab
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Image

START_TIMEOUT_S = 300
LOG = "/tmp/keystone.log"


def start(lab: Lab, image: Image, cpus: CpuPlan) -> Member:
    backend, deadline = lab.backend, lab.clock.monotonic() + START_TIMEOUT_S
    script = f'"$PYTHON" -m swiftlab_keystone 0.0.0.0:{KEYSTONE_PORT} {cpus.storage_workers} >{LOG} 2>&1'
    command = ["sh", "-c", f"{script}; touch {LOG}.ended"]
    keystone = backend.start_server("keystone", image, cpus.support, command)
    while (
        lab.clock.monotonic() < deadline and backend.execute(keystone, ["test", "-e", f"{LOG}.ended"]).status
    ):
        if backend.answers(keystone_url(keystone), START_TIMEOUT_S):
            return keystone
        lab.clock.sleep(1)
    lines = backend.execute(keystone, ["tail", "-n", "12", LOG]).out.splitlines()
    raise LabError(
        "Keystone did not start.", "Its last lines:" + "".join(f"\n  keystone | {x}" for x in lines), "start"
    )
