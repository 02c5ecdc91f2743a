"""Guards against saving results where they would vanish with the container."""

import os
from pathlib import Path

from swiftlab.base import BadInput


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
