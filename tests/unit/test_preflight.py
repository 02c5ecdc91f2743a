"""The launchers on other people's engines, with a fake `docker` that records what it is asked."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.engines import DESKTOP, DOCKER, ENGINES, NO_CONTROLLERS, ROOTLESS

from swiftlab.backend.docker.engines import traits

ROOT = Path(__file__).parents[2]
FAKE_DOCKER = """#!/bin/sh
echo "$*" >>"$FAKE/calls"
case "$*" in
    info*) cat "$FAKE/info" ;;
    *"config --profiles") cat "$FAKE/settings" ;;
    *"wsl.yaml config --quiet") [ -z "$OLD_COMPOSE" ] ;;
    "image inspect"*) exit 1 ;;
    "pull --quiet $SERVED") ;;
    pull*) echo "$REFUSAL" && exit 1 ;;
esac
"""
SETTINGS = """COMPOSE_PROJECT_NAME=fake
SWIFTLAB_IMAGES=fake
SWIFTLAB_EXPERIMENT=read
SWIFTLAB_PRESET=quick
SWIFTLAB_DOCKER_SOCKET=/nowhere
SWIFTLAB_DEBIAN_BASE=debian:trixie-slim
SWIFTLAB_PYPY_BASE=pypy:2.7-bullseye
NAMED_BASES=
"""
LINUX, MAC, WSL = "Linux 6.12.0", "Darwin 24.5.0", "Linux 6.6.87.2-microsoft-standard-WSL2"


class Machine:
    """A copy of the launchers. By default the first pull is refused, which ends a command."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        (folder / "src").symlink_to(ROOT / "src")
        (folder / "images/ca").mkdir(parents=True)
        (folder / "settings").write_text(SETTINGS)
        (folder / "bin").mkdir()
        for name, text in ("docker", FAKE_DOCKER), ("uname", '#!/bin/sh\necho "$UNAME"\n'):
            (folder / "bin" / name).write_text(text)
            (folder / "bin" / name).chmod(0o755)

    def run(self, info, *command, **variables):
        text = info if isinstance(info, str) else json.dumps(info, separators=(",", ":"))
        (self.folder / "info").write_text(text)
        env = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "FAKE": str(self.folder)}
        env |= {"UNAME": LINUX, "REFUSAL": "toomanyrequests", "SUDO_UID": "1000", "SUDO_GID": "1001"}
        options = {"cwd": self.folder, "env": env | variables, "capture_output": True, "text": True}
        return subprocess.run(["bash", *command], timeout=60, **options)

    def call(self, info, script, **variables):
        return self.run(info, "-c", f"set -euo pipefail; . scripts/lib/all.sh; {script}", **variables)

    def asked(self):
        return [line.split()[0] for line in (self.folder / "calls").read_text().splitlines()]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("name", ENGINES)
def test_the_launcher_and_the_runner_read_the_rules_alike(machine, name):
    info, expected = ENGINES[name]
    rules = traits(info).values()
    assert {rule.name: (rule.state, rule.value) for rule in rules} == expected
    leads = {"fails": "error", "warning": "warning", "unknown": "warning", "note": "note"}
    done = machine.call(info, "preflight --notes")
    assert done.stderr == "".join(
        f"{leads[rule.state]}: {rule.effect}\n  {rule.change}\n" for rule in rules if rule.state != "good"
    )
    assert done.returncode == any(rule.state == "fails" for rule in rules)
    assert machine.asked() == ["info"]


@pytest.mark.parametrize(
    "command", ["up", "swiftlab run read", "swiftlab serve pypy", "swiftlab profile pypy", "swiftlab doctor"]
)
def test_every_reason_for_a_refusal_comes_before_any_pull_or_build(machine, command):
    done = machine.run(ROOTLESS | NO_CONTROLLERS | {"MemTotal": 10**9}, *f"scripts/{command}".split())
    assert done.returncode == 1
    assert r"[Service]\nDelegate=cpu cpuset io memory pids\n" in done.stderr
    assert "has 1000 MB of memory, and the smallest lab needs 1500 MB" in done.stderr
    assert not {"pull", "image", "run"} & set(machine.asked())


@pytest.mark.parametrize("command", ["list", "report", "run read --dry-run", "doctor --help"])
def test_commands_that_measure_nothing_are_not_refused(machine, command):
    done = machine.run(ROOTLESS | NO_CONTROLLERS, "scripts/swiftlab", *command.split())
    assert done.stderr.startswith("Pulling debian:trixie-slim\n")


def test_warnings_come_first_and_stop_nothing_and_only_doctor_shows_notes(machine):
    info = DESKTOP | {"SecurityOptions": ["name=selinux"]}
    run, doctor = (
        machine.run(info, "scripts/swiftlab", word).stderr.split("Pulling debian")
        for word in ("run", "doctor")
    )
    assert len(run) == len(doctor) == 2
    assert "efficiency cores" in run[0] and "SELinux" not in run[0]
    assert "efficiency cores" in doctor[0] and "SELinux" in doctor[0]


@pytest.mark.parametrize(
    "info", ["", DOCKER | NO_CONTROLLERS | {"MemTotal": 0, "ServerErrors": ["denied"]}], ids=["mute", "error"]
)
def test_an_engine_that_does_not_describe_itself_is_not_refused(machine, info):
    done = machine.call(info, "preflight")
    assert (done.returncode, done.stderr) == (0, "")


def test_podmans_own_client_is_understood(machine):
    host = {
        "buildahVersion": "1.39.3",
        "memTotal": 10**9,
        "security": {"rootless": True, "selinuxEnabled": True},
    }
    said = machine.call(json.dumps({"host": host}, indent=2), "owner; preflight --notes")
    assert said.stdout == "0:0\n"
    assert all(words in said.stderr for words in ("Rootless Podman", "SELinux", "has 1000 MB"))


@pytest.mark.parametrize(
    ("info", "uname", "owner"),
    [
        (DOCKER, LINUX, "1000:1001"),
        (ROOTLESS, LINUX, "0:0"),
        (DESKTOP, LINUX, "0:0"),
        (DESKTOP, MAC, "1000:1001"),
        (DESKTOP, WSL, "1000:1001"),
    ],
)
def test_results_get_the_ids_that_the_engine_maps_to_the_user(machine, info, uname, owner):
    assert machine.call(info, "owner", UNAME=uname).stdout == f"{owner}\n"


@pytest.mark.parametrize(
    ("info", "uname", "old_compose", "added"),
    [
        (DESKTOP, WSL, "", True),
        (DESKTOP, WSL, "1", False),
        (DESKTOP, MAC, "", False),
        (DOCKER, WSL, "", False),
    ],
)
def test_the_runner_gets_the_engines_cgroups_under_desktop_on_wsl(machine, info, uname, old_compose, added):
    script = 'find_compose; fit_runner; echo "${COMPOSE_FILES[@]}"'
    done = machine.call(info, script, UNAME=uname, OLD_COMPOSE=old_compose)
    assert done.returncode == 0 and ("wsl.yaml" in done.stdout) == added


@pytest.mark.parametrize(("info", "told"), [(DESKTOP, True), (DOCKER, False)])
def test_desktop_users_hear_about_host_networking(machine, info, told):
    done = machine.call(info, 'find_compose; NETWORK=host; fit_runner; echo "${COMPOSE_FILES[@]}"')
    assert "compose.host.yaml" in done.stdout and ("host networking" in done.stderr) == told


def test_the_container_that_reads_the_input_may_do_so_under_selinux(machine):
    machine.call(DOCKER, "SWIFTLAB_IMAGES=fake; mount_arguments; meet_needs swiftlab run")
    assert "--security-opt label=disable" in (machine.folder / "calls").read_text()


@pytest.mark.parametrize(
    ("served", "refusal", "gone"),
    [
        ("debian:trixie-slim", "manifest for pypy:2.7-bullseye not found: manifest unknown", True),
        ("debian:trixie-slim", "docker.io/library/pypy:2.7-bullseye: not found", True),
        ("debian:trixie-slim", "connection refused", False),
        ("nothing", "manifest unknown", False),
    ],
)
def test_a_tag_that_is_gone_is_told_from_a_registry_that_is(machine, served, refusal, gone):
    script = "find_mmdebstrap() { :; }; build_stand_in() { :; }; open_lab; prepare_bases debian pypy"
    done = machine.call(DOCKER, script, SERVED=served, REFUSAL=refusal)
    assert (done.returncode, "Set SWIFTLAB_PYPY_BASE in .env" in done.stderr) == (gone, gone)
    assert (machine.folder / ".env").exists() != gone
