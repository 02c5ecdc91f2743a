"""swiftlab: is this Swift proxy faster than that one, by how much, and can you believe it?

`open_run` reads a saved run, with no Docker. docs/reference/python-api.md describes the whole API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["BadInput", "SavedRun", "SavedSuite", "load_requests", "open_run", "open_suite"]

if TYPE_CHECKING:
    from swiftlab.api import SavedRun, SavedSuite, load_requests, open_run, open_suite
else:

    def __getattr__(name: str) -> object:
        """Imports the API on first use, so that the installed commands start without NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'swiftlab' has no attribute {name!r}")
        return getattr(import_module("swiftlab.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
