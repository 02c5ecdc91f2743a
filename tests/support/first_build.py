"""A scratch Docker engine beside a registry, in which a fresh clone is built as on a new user's machine.

It runs in the container that `scripts/test --vm` makes, and nowhere else.
"""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
# The volume, and the part of it that becomes the guest's second disk.
STATE = Path("/vm")
DISK = STATE / "disk"
CLONE = DISK / "swiftlab"
# The launcher saves each base here, as cpython.tar and so on.
BASES = Path("/bases")
LOGS = Path("/logs")
REGISTRY = "127.0.0.1:5000"
TESTER = 1000


def run(*command, limit_s=1800, **options):
    """Returns what a command printed. Its errors are shown only if it fails."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=limit_s, **options
    )
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-6000:]}{done.stderr[-6000:]}"
    return done.stdout.strip()


def succeeds(*command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


@contextmanager
def daemon(name, command, ready, limit_s=120):
    """Keeps a program running, from the moment that `ready()` holds."""
    log = LOGS / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + limit_s
        while not ready():
            in_time = process.poll() is None and time.monotonic() < deadline
            assert in_time, f"{name} did not start:\n{log.read_text(errors='replace')[-4000:]}"
            time.sleep(1)
        yield
    finally:
        process.terminate()
        process.wait(120)


def official_bases():
    """The image that compose.yaml names for each base, such as {"pypy": "pypy:2.7-bullseye"}."""
    found = re.findall(r"\$\{SWIFTLAB_(\w+)_BASE:-([^}]+)}", (ROOT / "compose.yaml").read_text())
    return {name.lower(): image for name, image in found}


@contextmanager
def registry():
    """Serves the host's bases under their official names."""
    config = STATE / "registry.yaml"
    config.write_text(
        f"version: 0.1\nhttp: {{addr: '{REGISTRY}'}}\n"
        f"storage: {{filesystem: {{rootdirectory: {STATE}/registry}}}}\n"
    )

    def listens():
        return bool(run("ss", "--no-header", "--listening", "--tcp", "src", REGISTRY))

    with daemon("registry", ["docker-registry", "serve", config], listens):
        for name, image in official_bases().items():
            source, target = f"docker-archive:{BASES}/{name}.tar", f"docker://{REGISTRY}/library/{image}"
            run("skopeo", "copy", "--dest-tls-verify=false", "--dest-compress-level=1", source, target)
        yield


def _make_room_for_cgroups():
    """Lets the engine make groups inside this container's own, which Docker mounts read-only."""
    for mount in run(
        "findmnt", "--noheadings", "--list", "--output=TARGET", "--types=cgroup,cgroup2"
    ).split():
        run("mount", "-o", "remount,bind,rw", mount)
    top = Path("/sys/fs/cgroup")
    if not (top / "cgroup.controllers").exists():
        return
    # Under cgroup v2, a group can hand controllers to its children only if it holds no process itself.
    (top / "tests").mkdir(exist_ok=True)
    for pid in (top / "cgroup.procs").read_text().split():
        (top / "tests/cgroup.procs").write_text(pid)
    controllers = (top / "cgroup.controllers").read_text().split()
    (top / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


@contextmanager
def engine():
    """An engine that finds the bases in the registry. A kept volume keeps its build cache."""
    _make_room_for_cgroups()
    # Packets that are too large for the outer network could stall a build's downloads.
    mtu = Path("/sys/class/net/eth0/mtu").read_text().strip()
    command = ["dockerd", f"--registry-mirror=http://{REGISTRY}", f"--mtu={mtu}"]
    with registry(), daemon("dockerd", command, lambda: succeeds("docker", "info")):
        yield


def empty_engine():
    """Removes all but BuildKit's cache from the scratch engine."""
    if containers := run("docker", "ps", "--all", "--quiet").split():
        run("docker", "rm", "--force", *containers)
    run("docker", "network", "prune", "--force")
    run("docker", "volume", "prune", "--force", "--all")
    if images := run("docker", "images", "--quiet").split():
        run("docker", "rmi", "--force", *set(images))


def clone():
    """Copies the tracked files as they are now, and the certificates that a user behind a proxy would add."""
    shutil.rmtree(CLONE, ignore_errors=True)
    tracked = run("git", "-c", "safe.directory=*", "-C", ROOT, "ls-files", "-z").split("\0")
    for path in *(ROOT / name for name in tracked), *ROOT.glob("images/ca/*.crt"):
        if path.is_file():
            copy = CLONE / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    run("chown", "-R", f"{TESTER}:{TESTER}", CLONE)


def image_names():
    return set(run("docker", "images", "--format", "{{.Repository}}:{{.Tag}}").split()) - {"<none>:<none>"}


class Ended(NamedTuple):
    status: int
    output: str

    @property
    def tail(self):
        return self.output[-6000:]


class Compose:
    """Runs a bare `docker compose` in the clone: Debian's version 2, or version 5."""

    def __init__(self, major):
        self._name = f"compose{major}"
        self._environment = os.environ | {"SWIFTLAB_PRESET": "smoke"}
        if major == 5:
            self._environment["DOCKER_CONFIG"] = "/opt/compose5"

    def __call__(self, *arguments):
        log = LOGS / f"{self._name}-{arguments[0]}.log"
        with log.open("w") as output:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = ["docker", "compose", *arguments]
            done = subprocess.run(command, cwd=CLONE, env=self._environment, timeout=3600, **pipes)
        return Ended(done.returncode, log.read_text())
