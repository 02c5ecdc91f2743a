import pytest
from support.installed import Installed
from support.lab import Lab, Launch


@pytest.fixture(scope="session")
def lab():
    return Lab()


@pytest.fixture
def installed(lab, tmp_path_factory):
    """A second lab, from the installed package."""
    own = Installed(tmp_path_factory.mktemp("installed"))
    own.share_images(lab)
    yield own
    own("swiftlab", "down", "-v")


@pytest.fixture
def launch(lab, tmp_path):
    """Starts launchers, and ends any that a failed test leaves running."""
    started = []

    def start(*arguments, **options):
        started.append(Launch(tmp_path, *arguments, **options))
        return started[-1]

    yield start
    for launched in started:
        if launched.process.poll() is None:
            launched.interrupt()
            launched.process.wait(120)
