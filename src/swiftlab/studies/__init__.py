"""The studies. Each module here is one, and defines `STUDY`; nothing else needs to know of it."""

import importlib
import pkgutil

from swiftlab.model.errors import BadInput
from swiftlab.studies.base.study import Study


def names() -> list[str]:
    return [found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__) if not found.ispkg]


def find(name: str) -> Study:
    if name not in names():
        raise BadInput(f"This swiftlab has no study '{name}'.", "Use the version that made the run.")
    study: Study = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").STUDY
    return study
