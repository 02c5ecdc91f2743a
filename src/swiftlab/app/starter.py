"""Writes what `swiftlab init` gives: a commented experiment, and a middleware for it to measure."""

import os
from pathlib import Path

from swiftlab.inputs.catalog import home
from swiftlab.model.errors import BadInput
from swiftlab.store.ownership import hand_over, make_folder, require_kept

FILES = ("experiment.toml", "middleware/mine.py")
SCHEMA = "experiment.schema.json"


def write_starter(folder: Path) -> list[Path]:
    """Returns the two files to edit. Beside them goes the schema, so that an editor needs no network."""
    require_kept(folder)
    paths = [folder / name for name in FILES]
    if taken := next((path for path in paths if path.exists() or path.is_symlink()), None):
        raise BadInput(f"{taken} exists, so nothing was written.", "Name another folder, or move that file.")
    if any((folder / "middleware" / name).exists() for name in ("setup.py", "pyproject.toml")):
        raise BadInput(
            f"{folder / 'middleware'} is a package, which would be installed without mine.py.",
            "Nothing was written. Name another folder.",
        )
    contents = {folder / name: (home() / "scenarios/starter" / name).read_bytes() for name in FILES}
    contents[paths[0]] = f"#:schema ./{SCHEMA}\n".encode() + contents[paths[0]]
    if not os.path.lexists(folder / SCHEMA):
        contents[folder / SCHEMA] = (home() / "schemas" / SCHEMA).read_bytes()
    for path, content in contents.items():
        make_folder(path.parent)
        path.write_bytes(content)
        hand_over(path)
    return paths
