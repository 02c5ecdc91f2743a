"""Checks that a saved trial is whole, is in its place, and belongs to its run.

A trial is saved with its run's id and with a checksum of each file that figures come from, which settles
all three questions. Runs saved before that have neither, and consistency.py checks their trials.
"""

import hashlib
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

from swiftlab.model.plan import Plan
from swiftlab.model.saved import Trial, proxy_source

TRIAL_FILE, TELEMETRY_FILE = "trial.json", "telemetry.npz"
# What json, pydantic, zipfile and NumPy raise between them for a file with wrong bytes in it.
UNREADABLE = (
    *(OSError, EOFError, ValueError, KeyError, TypeError, SyntaxError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, TokenError),
)


class Flaw(Exception):
    """Why a trial cannot be used, worded to follow its folder's name."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Flaw(otherwise)


@contextmanager
def as_flaw(name: str) -> Iterator[None]:
    """Turns a failure to read one of a trial's files into a flaw that names the file."""
    try:
        yield
    except UNREADABLE as error:
        detail = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise Flaw(f"{name} cannot be read: {detail[:200]}") from None


def records_file(variant: int) -> str:
    return f"{proxy_source(variant)}.npz"


def _checksum(path: Path) -> str:
    if path.name == TRIAL_FILE:
        # It holds the checksums, so its own is of its other values, however they are laid out.
        values = json.loads(path.read_bytes()) | {"checksums": None}
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _covered(trial: Trial) -> list[str]:
    """The files that have a checksum. Logs are left out: no figure comes from them, and users edit them."""
    of_load = [TELEMETRY_FILE, *map(records_file, range(len(trial.proxies)))]
    return [TRIAL_FILE, *(of_load if trial.windows else ())]


def checksums(folder: Path, trial: Trial) -> dict[str, str]:
    """The SHA-256 of each of the trial's files in `folder`, by name."""
    return {name: _checksum(folder / name) for name in _covered(trial)}


def check(folder: Path, trial: Trial, plan: Plan, run_id: str) -> None:
    """Raises a Flaw unless the trial fits its folder's name, the plan, the run and any checksums."""
    require(
        trial.folder_name == folder.name,
        f"{TRIAL_FILE} says that it is trial {trial.number} of cell {trial.cell}",
    )
    require(
        len(trial.proxies) == len(plan.names),
        f"{TRIAL_FILE} has {len(trial.proxies)} proxies, and the plan {len(plan.names)}",
    )
    for name in _covered(trial) if trial.checksums or trial.run_id else ():
        with as_flaw(name):
            found = _checksum(folder / name)
        require(found == trial.checksums.get(name), f"{name} does not match its checksum")
    require(
        trial.run_id == run_id, "it comes from another run, as its run_id is not that of environment.json"
    )
