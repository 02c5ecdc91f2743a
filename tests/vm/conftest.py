from types import SimpleNamespace

import pytest
from support import first_build as scratch
from support.guest import booted


@pytest.fixture(scope="session")
def first_build():
    """What a fresh clone did in the scratch engine. That engine then leaves its images to the guest."""
    if not scratch.BASES.is_dir():
        pytest.fail("These tests need their own container. Run them with scripts/test --vm.")
    scratch.clone()
    with scratch.engine():
        built = SimpleNamespace(up=scratch.compose("up", "--no-start"), images=scratch.image_names())
        # A workload makes the runner build an image, which the guest could not, having no network.
        built.workload = scratch.compose(
            "run", "--rm", "--no-deps", "runner", "run", "sendfile-swift", "--preset", "smoke"
        )
        built.images_after_workload = scratch.image_names()
        scratch.compose("down", "--volumes", "--remove-orphans")
    scratch.run("rm", "-rf", scratch.CLONE / "results")
    return built


@pytest.fixture(scope="session")
def guest(first_build):
    assert first_build.up.status == 0, first_build.up.tail
    with booted() as running:
        yield running
