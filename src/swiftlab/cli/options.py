"""What several commands share."""

import re
import secrets
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import Preset
from swiftlab.report import terminal
from swiftlab.text.hiding import quoted

console = terminal.make_console()
HowLong = Annotated[Preset, typer.Option(help="How long to spend.")]
Out = Annotated[Path | None, typer.Option(help="Save here, not under results/.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**53, help="Repeat a run's draws and orders.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the input and print the plan.")]


def complete_variant(incomplete: str) -> list[str]:
    return [name for name in catalog.shipped_variants() if name.startswith(incomplete)]


def complete_experiment(incomplete: str) -> list[str]:
    folder, slash, _ = incomplete.rpartition("/")
    files = (folder + slash + path.name for path in Path(folder + slash).glob("*.toml"))
    names = [*catalog.shipped_experiments(), *catalog.shipped_suites(), *files]
    return [name for name in names if name.startswith(incomplete)]


def choose_seed(*wishes: int | None) -> int:
    return next((seed for seed in wishes if seed is not None), secrets.randbelow(2**31))


def read_limit(text: str) -> float:
    """Reads a percentage, which must have its sign, since 0.5 could be half a percent or a half."""
    found = re.fullmatch(r"\s*(\d{1,2}(\.\d+)?) ?%\s*", text)
    if not found:
        raise BadInput(
            f"--fail-if-slower is {quoted(repr(text)):.40}.", "Give a percentage under 100, such as 5%."
        )
    return float(found[1]) / 100
