"""Files that the container writes for the user: they must outlast it, and belong to the user."""

import os
from pathlib import Path

from swiftlab.model.errors import BadInput


def require_kept(path: Path) -> None:
    """A launcher shows its container only some of the host's folders, and says so by this variable."""
    if not os.environ.get("SWIFTLAB_LAUNCHED"):
        return
    real = path.resolve()
    nearest = next(folder for folder in (real, *real.parents) if folder.is_dir())
    if nearest.stat().st_dev == Path("/").stat().st_dev:
        raise BadInput(
            f"{path} is outside the folders that the container sees, and would be lost.",
            "Make its folder first, and do not save directly in /.",
        )


def hand_over(path: Path) -> None:
    """The runner is root in its container, but what it writes belongs to the user."""
    if os.geteuid() != 0:
        return
    if owner := os.environ.get("SWIFTLAB_OWNER"):
        uid, gid = map(int, owner.split(":"))
    else:
        # A bare `docker compose up` does not say who ran it, so take the checkout's owner.
        here = Path.cwd().stat()
        uid, gid = here.st_uid, here.st_gid
    try:
        os.lchown(path, uid, gid)
    except OSError:
        # Docker Desktop's shared folders map owners themselves, and may refuse.
        return


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir()
        hand_over(path)
