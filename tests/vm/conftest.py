from types import SimpleNamespace

import pytest
from support import first_build as scratch
from support.guest import booted


def first_run(compose):
    """What a fresh clone does on an engine with no images."""
    scratch.empty_engine()
    scratch.clone()
    found = SimpleNamespace(up=compose("up", "--detach"), images=scratch.image_names())
    found.runner = compose("logs", "--follow", "runner")
    version = 'v{{.Label "com.docker.compose.version"}}'
    found.made_by = scratch.run("docker", "ps", "--format", version).split()
    found.summaries = [path.read_text() for path in scratch.CLONE.glob("results/latest/summary.json")]
    found.has_settings = (scratch.CLONE / ".env").exists()
    return found


@pytest.fixture(scope="session")
def first_build():
    """The first runs in the scratch engine, by Compose's version. It then leaves its images to the guest."""
    if not scratch.BASES.is_dir():
        pytest.fail("These tests need their own container. Run them with scripts/test --vm.")
    compose = scratch.Compose(2)
    with scratch.engine():
        built = SimpleNamespace(runs={5: first_run(scratch.Compose(5)), 2: first_run(compose)})
        # A workload makes the runner build an image, which the guest could not, having no network.
        built.workload = compose(
            "run", "--rm", "--no-deps", "runner", "run", "sendfile-swift", "--preset=smoke"
        )
        built.images_after_workload = scratch.image_names()
        compose("down", "--volumes", "--remove-orphans")
    scratch.run("rm", "-rf", scratch.CLONE / "results")
    return built


@pytest.fixture(scope="session")
def guest(first_build):
    assert first_build.runs[2].up.status == 0, first_build.runs[2].up.tail
    with booted() as running:
        yield running
