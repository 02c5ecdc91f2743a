"""The running lab and its launchers, as a user on the host sees them."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import docker
import pytest
from swiftclient.client import Connection

ROOT = Path(__file__).resolve().parents[2]
PROJECT = "com.docker.compose.project"
OWN_TO_A_LAB = ("COMPOSE_PROJECT_NAME", "SWIFTLAB_SUBNET", "SWIFTLAB_CPYTHON_PORT", "SWIFTLAB_PYPY_PORT")


def wait_for(condition, what, limit_s=180):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


def shell(container, script):
    status, output = container.exec_run(["bash", "-c", script])
    assert status == 0, output
    return output.decode().strip()


def cgroup_limits(container):
    """The cpuset and the quota in cores, as the container itself sees them."""
    cpuset = shell(container, "awk '/Cpus_allowed_list/ {print $2}' /proc/self/status")
    script = "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us"
    quota, period = shell(container, script).split()
    return cpuset, None if quota in ("max", "-1") else int(quota) / int(period)


def swift_processes(container):
    """The pid, uid and executable of each Swift server, parents first."""
    script = """for p in $(grep -lsa -- '-server.conf.[d]' /proc/[0-9]*/cmdline | cut -d/ -f3 | sort -n); do
        echo $p $(stat -c %u /proc/$p) $(readlink /proc/$p/exe); done"""
    return [line.split() for line in shell(container, script).splitlines()]


class Lab:
    def __init__(self):
        self.docker = docker.from_env()
        name = os.environ.get("COMPOSE_PROJECT_NAME")
        label = f"{PROJECT}={name}" if name else f"{PROJECT}.working_dir={ROOT}"
        proxies = self.containers(label, "swiftlab.tier=proxy")
        if not proxies:
            pytest.fail("No lab is running. Start one with scripts/up, or use scripts/test.")
        self.project = proxies[0].labels[PROJECT]

    def containers(self, *labels):
        return self.docker.containers.list(all=True, filters={"label": list(labels)}, ignore_removed=True)

    def own(self, *labels):
        return self.containers(f"{PROJECT}={self.project}", *labels)

    def service(self, name):
        return next(c for c in self.own(f"com.docker.compose.service={name}") if c.status != "removing")

    @property
    def image_prefix(self):
        return self.service("proxy-cpython").attrs["Config"]["Image"].removesuffix("-swift:cpython")

    def settings_for_a_twin(self):
        """A .env with the same bases, and this lab's own addresses, from which a launcher must move on."""
        own = ROOT / ".env"
        lines = [line for line in (own.read_text() if own.exists() else "").splitlines() if "_BASE=" in line]
        (node,) = self.service("storage1").attrs["NetworkSettings"]["Networks"].values()
        subnet = node["IPAddress"].rpartition(".")[0]
        port = 8080 + 2 * int(subnet.rpartition(".")[2])
        lines += [
            f"SWIFTLAB_SUBNET={subnet}",
            f"SWIFTLAB_CPYTHON_PORT={port}",
            f"SWIFTLAB_PYPY_PORT={port + 1}",
        ]
        return "\n".join(lines)

    def runner(self):
        return next(c for c in self.own("swiftlab.tier=generator") if c.status == "running")

    def trial_proxies(self):
        found = self.containers(f"swiftlab.trial-of={self.project}", "swiftlab.variant")
        return {container.labels["swiftlab.variant"]: container for container in found}

    def connect(self, proxy, key="testpass"):
        (port,) = self.service(f"proxy-{proxy}").ports["8080/tcp"]
        url = f"http://127.0.0.1:{port['HostPort']}/auth/v1.0"
        return Connection(url, "system:root", key, retries=0, timeout=90)

    def revive(self, name):
        self.service(name).start()
        wait_for(lambda: self.service(name).health == "healthy", f"{name} to be healthy")

    def assert_tidy(self):
        wait_for(lambda: not self.trial_proxies(), "trial proxies to go", 30)
        for container in self.own():
            assert container.status != "paused"
            assert container.attrs["HostConfig"]["CpuQuota"] <= 0


class Launch:
    """A launcher in the background, in a process group of its own as under a shell."""

    def __init__(self, folder, *arguments, script=ROOT / "scripts/swiftlab", env=None):
        self._log = folder / f"launch-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [script, *map(str, arguments)],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A pytest that was itself started in the background would pass on "ignore Ctrl-C".
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._log.read_text()

    def reach(self, text):
        wait_for(lambda: self.process.poll() is not None or text in self.output, text)
        assert self.process.poll() is None, self.output
        return self

    def interrupt(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)

    def finish(self, status=0, limit_s=400):
        try:
            assert self.process.wait(limit_s) == status, self.output
        finally:
            if self.process.poll() is None:
                self.interrupt()
        # Lines with a bar quote a proxy's own log.
        assert not any("Traceback" in line and " | " not in line for line in self.output.splitlines()), (
            self.output
        )
        return self.output


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())
