"""Rootless Docker as Debian sets it up, where systemd does not give a user the cpuset controller."""

import json
import re

import pytest
from support.guest import Guest

pytestmark = pytest.mark.vm

INSTALL = "PATH=$PATH:/usr/sbin:/usr/share/docker.io/contrib dockerd-rootless-setuptool.sh install"
UP = "cd ~/swiftlab && scripts/up --preset smoke"


@pytest.fixture
def rootless(guest):
    """A user who has an engine and a clone of their own."""
    user = Guest("rootless")
    Guest("root")("modprobe nf_tables && loginctl enable-linger rootless")
    user(f"cp -r . ~/swiftlab && {INSTALL}")
    return user


def test_rootless_docker_is_refused_before_any_build_and_the_remedy_works(rootless):
    refused = rootless.attempt(UP)
    assert refused.status == 1 and "error: Rootless Docker lacks" in refused.output, refused.tail
    assert not re.search("Pulling|Building", refused.output)
    assert rootless("docker images --quiet") == ""

    remedy = re.findall(r"(?m)^ +(.*\bsudo .*)$", refused.output)
    root = Guest("root")
    root("\n".join(remedy).replace("sudo ", ""))
    # All that the reboot in the remedy is for.
    root("systemctl daemon-reload && systemctl restart user@$(id -u rootless)")
    rootless("systemctl --user start docker")
    info = json.loads(rootless("docker info --format '{{json .}}'"))
    assert "name=rootless" in info["SecurityOptions"] and info["CPUSet"] and info["CpuCfsQuota"]

    # The guest has no network, so the first pull is as far as the launcher can get.
    accepted = rootless.attempt(f"export SWIFTLAB_DEBIAN_BASE=127.0.0.1:1/debian && {UP}")
    assert "Pulling 127.0.0.1:1/debian" in accepted.output, accepted.tail
