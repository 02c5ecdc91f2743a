"""Runs in the guest, and prints each change to a container's cgroup as a line of JSON, until its input ends.

It shares no code with the lab, so it is a second witness of what the lab reads back.
"""

import json
import select
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

SCOPES = Path("/sys/fs/cgroup/system.slice")
CONTAINERS = Path("/vm/disk/docker/containers")
POLL_S = 0.5


@cache
def name_of(container):
    # Docker's client would take seconds to start here.
    labels = json.loads((CONTAINERS / container / "config.v2.json").read_text())["Config"]["Labels"]
    # A container inherits the name of a service from an image that Compose has built.
    is_service = "com.docker.compose.oneoff" in labels
    return labels["com.docker.compose.service"] if is_service else labels.get("swiftlab.variant", "other")


def state_of(scope):
    container = scope.stem.removeprefix("docker-")
    return {
        "id": container,
        "name": name_of(container),
        "cpuset": (scope / "cpuset.cpus.effective").read_text().strip(),
        "cpu.max": (scope / "cpu.max").read_text().strip(),
        "frozen": "frozen 1" in (scope / "cgroup.events").read_text(),
    }


def main():
    known = {}
    while not select.select([sys.stdin], [], [], POLL_S)[0]:
        for scope in SCOPES.glob("docker-*.scope"):
            # A container may end at any moment.
            with suppress(OSError):
                if (state := state_of(scope)) != known.get(scope):
                    known[scope] = state
                    print(json.dumps(state), flush=True)


if __name__ == "__main__":
    main()
