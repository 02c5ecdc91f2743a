"""Both proxies of a running lab. These tests only read, so they may run beside a measurement's set-up."""

import os
from pathlib import Path

import docker
import pytest
import requests

from swiftlab.model.cpus import parse_cpuset

pytestmark = [pytest.mark.smoke, pytest.mark.live]
ROOT = Path(__file__).resolve().parents[2]
PROJECT = "com.docker.compose.project"
PATIENCE_S = 10


@pytest.fixture(scope="module")
def services():
    name = os.environ.get("COMPOSE_PROJECT_NAME")
    label = f"{PROJECT}={name}" if name else f"{PROJECT}.working_dir={ROOT}"
    found = docker.from_env().containers.list(filters={"label": label}, ignore_removed=True)
    return {container.labels["com.docker.compose.service"]: container for container in found}


@pytest.fixture(params=["cpython", "pypy"])
def runtime(request):
    return request.param


@pytest.fixture
def proxy(services, runtime):
    if f"proxy-{runtime}" not in services:
        pytest.fail(f"proxy-{runtime} is not running. Start the lab with scripts/up.", pytrace=False)
    return services[f"proxy-{runtime}"]


@pytest.fixture
def ask(proxy):
    (port,) = proxy.ports["8080/tcp"]
    with requests.Session() as session:
        # Or a proxy of the user's network would be asked for the loopback address.
        session.trust_env = False
        yield lambda method, path, **headers: session.request(
            method, f"http://127.0.0.1:{port['HostPort']}{path}", headers=headers, timeout=PATIENCE_S
        )


def test_it_answers_and_refuses_a_stranger(ask):
    assert ask("GET", "/healthcheck").text == "OK"
    assert ask("GET", "/info").json()["swift"]["version"] == "2.15.2"
    assert ask("HEAD", "/v1/AUTH_system").status_code == 401


def test_a_login_reaches_storage(ask):
    login = ask("GET", "/auth/v1.0", **{"X-Auth-User": "system:root", "X-Auth-Key": "testpass"})
    assert login.status_code == 200
    # X-Newest asks every storage node, and no cache.
    headers = {"X-Auth-Token": login.headers["X-Auth-Token"], "X-Newest": "true"}
    account = ask("HEAD", "/v1/AUTH_system", **headers)
    assert account.status_code == 204 and account.headers["X-Account-Container-Count"].isdecimal()


def test_it_has_a_pinned_worker_on_its_interpreter_for_each_of_its_cpus(services, proxy, runtime):
    script = """cat /var/lib/swiftlab/proxy-cpus; echo
        for p in $(grep -lsa -- '-server.conf.[d]' /proc/[0-9]*/cmdline | cut -d/ -f3); do
            echo $(readlink /proc/$p/exe) $(awk '/^Cpus_allowed_list/ {print $2}' /proc/$p/status)
        done"""
    planned, *servers = proxy.exec_run(["sh", "-c", script]).output.decode().splitlines()
    # One more, for their parent.
    assert len(servers) == len(parse_cpuset(planned)) + 1
    # A run leaves the cpuset that its own experiment asked for, which may be storage's very own.
    own, theirs = (found.attrs["HostConfig"]["CpusetCpus"] for found in (proxy, services["storage1"]))
    for executable, allowed in map(str.split, servers):
        assert ("pypy" in executable) == (runtime == "pypy")
        assert set(parse_cpuset(allowed)) <= set(parse_cpuset(own or planned))
        # Under Compose 1, storage has no cpuset until the first run.
        assert theirs in ("", own) or set(parse_cpuset(allowed)).isdisjoint(parse_cpuset(theirs))
