"""swiftlab: is this Swift proxy faster than that one, by how much, and can you believe it?"""

import os
from typing import Any

__version__ = "0.1.0"


def load_requests(run: str | os.PathLike[str] = "results/latest") -> dict[str, Any]:
    """Every request of a saved run, as NumPy columns: pandas.DataFrame(swiftlab.load_requests(run))."""
    # Imported late, so that the installed commands start without NumPy.
    from pathlib import Path

    from swiftlab.store.tables import requests

    return requests(Path(run))
