"""`swiftlab init`: a commented experiment and a middleware to start from."""

from pathlib import Path

from swiftlab.inputs.catalog import home
from swiftlab.model.errors import BadInput
from swiftlab.store.ownership import hand_over, make_folder, require_kept

FILES = ("experiment.toml", "middleware/mine.py")


def write_starter(folder: Path) -> list[Path]:
    require_kept(folder)
    paths = [folder / name for name in FILES]
    if taken := next((path for path in paths if path.exists() or path.is_symlink()), None):
        raise BadInput(f"{taken} exists, so nothing was written.", "Name another folder, or move that file.")
    if any((folder / "middleware" / name).exists() for name in ("setup.py", "pyproject.toml")):
        raise BadInput(
            f"{folder / 'middleware'} is a package, which would be installed without mine.py.",
            "Nothing was written. Name another folder.",
        )
    for name, path in zip(FILES, paths, strict=True):
        make_folder(path.parent)
        path.write_bytes((home() / "scenarios/starter" / name).read_bytes())
        hand_over(path)
    return paths
