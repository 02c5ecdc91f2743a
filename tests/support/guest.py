"""A Debian guest with cgroup v2 and 14 CPUs, under QEMU's software emulation, and the way into it."""

import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.first_build import CLONE, DISK, LOGS, STATE, TESTER, Ended, daemon, run, succeeds

CPUS = 14
MEMORY = "12G"
KEY = Path("/root/.ssh/id_ed25519")
SSH_CONFIG = """Host guest
    HostName 127.0.0.1
    Port 2222
    BatchMode yes
    ConnectTimeout 120
    StrictHostKeyChecking accept-new
    LogLevel ERROR
    ControlMaster auto
    ControlPath /run/ssh-%r
    ControlPersist yes
"""
# Hardening and tracing only slow an emulator down, and a CPU that waits its turn on the host is not stuck.
KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 systemd.hostname=guest mitigations=off init_on_alloc=0 audit=0 "
    "nowatchdog rcupdate.rcu_cpu_stall_suppress=1 tsc=reliable no_timer_check transparent_hugepage=never"
)
# QEMU's clock, and so the guest's, runs at a sixth of the true pace. Swift's parent processes each wake 100
# times a second, which at the true pace would fill two emulating cores.
SLOW_CLOCK = ("LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketime.so.1", "FAKETIME=+0 x0.167")
# Each of these would work through every container's start, and the guest has its address by now.
IDLE_UNITS = "'systemd-udevd*' 'systemd-networkd*'"


def _let_ourselves_in():
    KEY.parent.mkdir(exist_ok=True)
    if not KEY.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY)
    (KEY.parent / "config").write_text(SSH_CONFIG)
    for home in "/root", "/home/tester", "/home/rootless":
        run("install", "-D", "-m", "644", f"{KEY}.pub", f"{home}/.ssh/authorized_keys")


def _disk(name, folder, size):
    """QEMU's options for a new disk that holds a copy of the folder."""
    file = STATE / f"{name}.img"
    file.unlink(missing_ok=True)
    run("mkfs.ext4", "-q", "-O", "^has_journal", "-E", "lazy_itable_init=0", "-d", folder, file, size)
    return ["-drive", f"file={file},format=raw,if=virtio,cache=unsafe"]


def _system_disk():
    # systemd would take this file to mean that it runs in a container.
    Path("/.dockerenv").unlink(missing_ok=True)
    # Only the rootless engine needs a user's own systemd, which follows every mount of every container.
    run("systemctl", "--root=/", "mask", "user@0.service", f"user@{TESTER}.service")
    # A plain bind shows the container's own files, without /proc and the volumes.
    run("mount", "--bind", "/", "/mnt")
    try:
        return _disk("system", "/mnt", "8G")
    finally:
        run("umount", "/mnt")


class Guest:
    """Runs shell commands in the clone, as one of the guest's users."""

    def __init__(self, user="tester"):
        self.user = user

    def command(self, script):
        return ["ssh", f"{self.user}@guest", f"cd {CLONE} && bash -euo pipefail -c {shlex.quote(script)}"]

    def __call__(self, script, limit_s=900):
        return run(*self.command(script), limit_s=limit_s)

    def attempt(self, script, limit_s=900):
        """For a command that may fail."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(self.command(script), text=True, timeout=limit_s, **pipes)
        return Ended(done.returncode, done.stdout)


def _has_booted():
    # A connection that is tried too early hangs for minutes.
    return b"Multi-User System" in (LOGS / "console.log").read_bytes() and succeeds(
        "ssh", "root@guest", "docker info"
    )


@contextmanager
def booted():
    """The guest, with the scratch engine's images as its own. That engine must have stopped."""
    _let_ourselves_in()
    # The runner has the same Python, and would otherwise compile the source at each start.
    run("python3", "-m", "compileall", "-q", CLONE / "src")
    command = [
        *("env", *SLOW_CLOCK),
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        # The oldest model that numpy's wheels run on. Wider vectors are slower to emulate.
        *("-accel", "tcg,thread=multi,tb-size=2048", "-cpu", "Nehalem", "-smp", str(CPUS), "-m", MEMORY),
        *("-kernel", "/vmlinuz", "-initrd", "/initrd.img", "-append", KERNEL_OPTIONS),
        *_system_disk(),
        *_disk("data", DISK, "24G"),
        *("-device", "virtio-rng-pci"),
        # restrict: the guest can open no connection, not even to this container.
        *("-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:2222-:22"),
    ]
    with daemon("console", command, _has_booted, limit_s=900):
        Guest("root")(f"systemctl stop {IDLE_UNITS}")
        yield Guest()
