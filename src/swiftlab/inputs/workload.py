"""Reads a workload, which is a program that is measured in place of Swift load."""

import os
from pathlib import Path

from swiftlab.inputs.syntax import read_text
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.plan import Workload

# The module through which every workload talks to the lab.
HARNESS = "workload.py"


def read_workload(name: str, experiment: Path, folder: Path) -> Workload:
    shipped = {path.stem: path for path in folder.glob("*.py") if path.name != HARNESS}
    path = shipped.get(name, experiment.parent / name)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise BadInput(
            f"{experiment}: 'workload' is '{name}', which is neither shipped nor a file beside it.",
            suggest(name, [*shipped, *(own.name for own in experiment.parent.glob("*.py"))]),
        )
    return Workload(name=name, program=read_text(path))
