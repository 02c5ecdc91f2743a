"""The one-shot service that pins the standing services, and tells them how many workers to start.

Every other service waits for it, so compose.yaml runs this module, which loads none of the analysis.
"""

import logging

from swiftlab.app.exits import exit_on_error, start_logging
from swiftlab.backend.docker import state
from swiftlab.backend.docker.backend import DockerBackend
from swiftlab.model.errors import LabError


def layout() -> None:
    """Divide the host's CPUs between the standing services."""
    found = state.detect_layout()
    cpus = found.standing()
    state.publish_layout(found)
    print(f"CPUs: {cpus.describe()}.")
    try:
        # A run that is under way has pinned them for its own plan.
        with state.run_lock(patience_s=0) as idle:
            if idle:
                DockerBackend().pin_services(cpus)
    except LabError as error:
        # The cluster is of use without it, and the proxies still pin themselves.
        logging.getLogger(__name__).warning(
            "The services have no cpusets until a run starts. %s", error.cause
        )


if __name__ == "__main__":
    start_logging("Warning: %(message)s")
    with exit_on_error():
        layout()
