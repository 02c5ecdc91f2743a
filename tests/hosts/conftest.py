import os

import pytest
from support.lab import Launch
from support.swarm import running_swarm


@pytest.fixture(scope="session")
def swarm(tmp_path_factory):
    if "SWIFTLAB_IMAGES" not in os.environ:
        pytest.fail("These tests need their own images. Run them with scripts/test --hosts.")
    with running_swarm(tmp_path_factory.mktemp("swarm"), f"{os.environ['SWIFTLAB_IMAGES']}-hosts") as made:
        yield made


@pytest.fixture
def launch(swarm, tmp_path):
    """Starts a command on the rig, or with `hosts=None` on whichever a resumed run has."""

    def start(*words, hosts=swarm.folder / "rig.toml"):
        return Launch(
            tmp_path, *words, *(["--hosts", hosts] if hosts else []), env=os.environ | swarm.environment
        )

    return start
