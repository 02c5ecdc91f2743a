"""What several commands share."""

import re
import secrets
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import Preset
from swiftlab.model.stopping import Pace
from swiftlab.report import terminal
from swiftlab.text.hiding import quoted

console = terminal.make_console()
HowLong = Annotated[Preset, typer.Option(help="How long to spend.")]
Out = Annotated[Path | None, typer.Option(help="Save here, not under results/.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**53, help="Repeat a run's draws and orders.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the input and print the plan.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print every figure, not only the verdict.")]
LIMIT_HELP = "Exit 1 if a variant is surely slower by more than this, and 3 if the run cannot tell."
Explain = Annotated[bool, typer.Option("--explain", help="Also find the functions whose cost differs.")]
Trials = Annotated[
    int | None,
    typer.Option(
        min=1, max=1000, help="Run exactly so many, or at most so many with --precision or --budget."
    ),
]
Precision = Annotated[
    str | None, typer.Option(metavar="PERCENT", help="Go on until the interval is within this of the ratio.")
]
Budget = Annotated[
    str | None, typer.Option(metavar="TIME", help="Start no trial that would end after this, such as 10m.")
]
ScenarioFile = Annotated[Path | None, typer.Option(help="An ssbench scenario, in place of the usual load.")]
OnHosts = Annotated[Path | None, typer.Option(help="Use the hosts of a Docker swarm that this file names.")]
UNITS_S = {"h": 3600, "m": 60, "s": 1}


def complete_variant(incomplete: str) -> list[str]:
    return [name for name in catalog.shipped_variants() if name.startswith(incomplete)]


def complete_experiment(incomplete: str) -> list[str]:
    folder, slash, _ = incomplete.rpartition("/")
    files = (folder + slash + path.name for path in Path(folder + slash).glob("*.toml"))
    names = [*catalog.shipped_experiments(), *catalog.shipped_suites(), *files]
    return [name for name in names if name.startswith(incomplete)]


def flags(**values: object) -> list[str]:
    """The words of a command line that give these options."""
    return [word for name, value in values.items() if value for word in (f"--{name}", str(value))]


def choose_seed(*wishes: int | None) -> int:
    return next((seed for seed in wishes if seed is not None), secrets.randbelow(2**31))


def read_limit(text: str, flag: str = "--fail-if-slower") -> float:
    """Reads a percentage, which must have its sign, since 0.5 could be half a percent or a half."""
    found = re.fullmatch(r"\s*(\d{1,2}(\.\d+)?) ?%\s*", text)
    if not found:
        raise BadInput(
            f"{flag} is {quoted(repr(text)):.40}.", "Give a percentage under 100, with its sign, such as 5%."
        )
    return float(found[1]) / 100


def _read_duration(text: str) -> float:
    """Reads a length of time, which must have its unit, since 10 could be seconds or minutes."""
    part = r"(\d{1,6}(?:\.\d+)?) ?(h|min|m|s)"
    parts = re.findall(part, text.lower()) if re.fullmatch(rf"\s*({part}\s*)+", text.lower()) else []
    if not (seconds := sum(float(number) * UNITS_S[unit[0]] for number, unit in parts)):
        raise BadInput(
            f"--budget is {quoted(repr(text)):.40}.", "Give a time with its unit: 90s, 10m or 1h30m."
        )
    return seconds


def read_pace(trials: int | None, precision: str | None, budget: str | None) -> Pace:
    share = None if precision is None else read_limit(precision, "--precision")
    if share == 0:
        raise BadInput("--precision is 0%, which no interval can reach.", "Give more, such as 2%.")
    return Pace(trials=trials, precision=share, budget_s=None if budget is None else _read_duration(budget))
