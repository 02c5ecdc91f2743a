"""A real Keystone for the variants that ask for one. swiftlab_keystone.py, in Swift's image, sets it up."""

from swiftlab.backend import Member, ports
from swiftlab.backend.account import REQUEST_TIMEOUT_S, keystone_url
from swiftlab.engine.lab import Lab
from swiftlab.engine.starting import await_ready
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError
from swiftlab.model.saved import Image

LOG = "/tmp/keystone.log"
# It loads its code twice, and the second time reaches no new peak of memory for most of the way.
STALLED_AFTER_S = 300


def start(lab: Lab, image: Image, cpus: CpuPlan) -> Member:
    backend = lab.backend
    script = f'"$PYTHON" -m swiftlab_keystone 0.0.0.0:{ports.KEYSTONE} {cpus.storage_workers} >{LOG} 2>&1'
    command = ["sh", "-c", f"{script}; touch {LOG}.ended"]
    keystone = backend.start_server("keystone", image, cpus.support, command)

    def has_ended() -> bool:
        return not backend.execute(keystone, ["test", "-e", f"{LOG}.ended"]).status

    def answers() -> bool:
        return backend.answers(keystone_url(keystone), REQUEST_TIMEOUT_S)

    if await_ready(lab, keystone, lambda: has_ended() or answers(), 1, STALLED_AFTER_S) and not has_ended():
        return keystone
    lines = backend.execute(keystone, ["tail", "-n", "12", LOG]).out.splitlines()
    raise LabError(
        "Keystone did not start.", "Its last lines:" + "".join(f"\n  keystone | {x}" for x in lines), "start"
    )
