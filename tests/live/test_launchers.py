"""Starting a lab, and each way in which that can fail, from a second checkout beside the running one."""

import os
import shutil
import socket
import subprocess
import uuid

import pytest
from support.lab import OWN_TO_A_LAB, PROJECT, ROOT, shell
from support.synthetic import SCENARIO, write_experiment

pytestmark = pytest.mark.live


class Checkout:
    """A copy with the same folder name and the same .env, less the project's name. It reuses the images."""

    def __init__(self, folder, lab):
        self.root = folder / ROOT.name
        shutil.copytree(
            ROOT, self.root, ignore=shutil.ignore_patterns(".git", ".venv", "results", "target", ".*cache")
        )
        self.env = {name: value for name, value in os.environ.items() if name not in OWN_TO_A_LAB}
        self.env["SWIFTLAB_IMAGES"] = lab.image_prefix
        (self.root / ".env").write_text(lab.settings_for_a_twin())

    def settings(self):
        path = self.root / ".env"
        return path.read_text().splitlines() if path.exists() else []

    def call(self, command):
        script = f"set -euo pipefail; . scripts/lib/all.sh; open_lab; {command}"
        subprocess.run(["bash", "-c", script], cwd=self.root, env=self.env, check=True, timeout=300)

    def up(self, launch, **variables):
        return launch("--preset", "smoke", script=self.root / "scripts/up", env=self.env | variables)

    def override(self, text):
        (self.root / "compose.override.yaml").write_text(text)


@pytest.fixture
def checkout(lab, tmp_path):
    copy = Checkout(tmp_path, lab)
    yield copy
    copy.call("compose down --volumes --remove-orphans")


def test_a_second_checkout_has_its_own_lab_whose_data_lasts_until_down_v(lab, checkout, monkeypatch):
    ours = {container.id for container in lab.own()}
    checkout.call("start_cluster")
    project = dict(line.split("=") for line in checkout.settings())["COMPOSE_PROJECT_NAME"]
    monkeypatch.setenv("COMPOSE_PROJECT_NAME", project)
    other, name = type(lab)(), uuid.uuid4().hex
    other.connect("pypy").put_container(name)
    other.connect("pypy").put_object(name, "o", b"kept")
    assert not lab.connect("pypy").get_account(prefix=name)[1]

    checkout.call("compose down; start_cluster")
    assert other.connect("cpython").get_object(name, "o")[1] == b"kept"
    # After its first success a probe sleeps, where it would otherwise run every second.
    assert "sleep" in shell(other.service("storage1"), "cat /proc/[0-9]*/comm")
    checkout.call("compose down --volumes")
    label = {"label": f"{PROJECT}={project}"}
    assert not (
        other.own() or lab.docker.volumes.list(filters=label) or lab.docker.networks.list(filters=label)
    )
    assert {container.id for container in lab.own()} == ours


def test_a_port_in_use(checkout, launch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        output = checkout.up(launch, SWIFTLAB_PYPY_PORT=str(port)).finish(1)
    assert f"Port {port} on 127.0.0.1 is in use" in output and "SWIFTLAB_PYPY_PORT" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('{type: ramfs, device: ramfs, o: "mode=1777"}', "no extended attributes"),
        ('{type: tmpfs, device: tmpfs, o: "nr_inodes=2,mode=1777"}', "disk is full"),
    ],
)
def test_a_volume_that_swift_cannot_use(checkout, launch, options, message):
    checkout.override(f"volumes: {{storage1: {{driver_opts: {options}}}}}")
    output = checkout.up(launch).finish(1)
    assert message in output and "storage1" in output


def test_a_service_that_never_gets_healthy(checkout, launch):
    checkout.override(
        'services: {memcached: {environment: {HEALTH_PORTS: "1"}, healthcheck: {start_period: 1s}}}'
    )
    assert "memcached did not become healthy" in checkout.up(launch).finish(1)


def test_a_broken_scenario_starts_no_container(lab, checkout, launch, tmp_path):
    path = write_experiment(tmp_path, scenario=SCENARIO | {"user_count": "many"})
    assert "own.scenario: 'user_count' is 'many'" in checkout.up(
        launch, SWIFTLAB_EXPERIMENT=str(path)
    ).finish(2)
    assert not lab.containers(f"{PROJECT}.working_dir={checkout.root}")


def test_no_docker(launch, tmp_path):
    stopped = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    assert "The Docker engine does not answer" in launch("list", env=stopped).finish(1)
    for tool in "bash", "dirname", "mktemp", "rm":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    assert "Docker is not installed" in launch("list", env={"PATH": str(tmp_path)}).finish(1)
