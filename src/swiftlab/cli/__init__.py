"""The command line. Each command reads as its stages: inputs, plan, trials, analysis, reports."""

import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from swiftlab import __version__
from swiftlab.cli import hosting, measuring, reading
from swiftlab.cli.options import console
from swiftlab.exits import exit_on_error

# Completion is for the installed command. A launcher's container could neither install nor serve it.
app = typer.Typer(
    add_completion=not os.environ.get("SWIFTLAB_LAUNCHED"),
    context_settings={"help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"swiftlab {line}" for line in lines)])


def _version(wanted: bool) -> None:
    if wanted:
        console.print(f"swiftlab {__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("run read", "init", "gate ../swift master my-patch --fail-if-slower 5%"))
def options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Is this Swift proxy faster than that one, by how much, and can you believe it?"""


def _add(name: str, command: Callable[..., None], *examples: str) -> None:
    app.command(name, epilog=_examples(*examples), hidden=not examples)(command)


_add("init", hosting.init, "init", "init my-question")
_add("run", measuring.run, "run read --preset smoke", "run experiment.toml --out first", "run --resume first")
_add("gate", measuring.gate, "gate ../swift", "gate ../swift master my-patch --fail-if-slower 2%")
_add("profile", measuring.profile, "profile pypy")
_add(
    "serve",
    hosting.serve,
    "serve pypy3",
    "serve mine --from experiment.toml --port 8090",
    "serve mine --stop",
)
_add("list", reading.list_shipped, "list")
_add("report", reading.report, "report results/latest", "report old.stat.gz new.stat.gz")
_add("compare", reading.compare, "compare first second")
_add("doctor", hosting.doctor, "doctor")
_add("logs", hosting.logs, "logs storage1")
_add("down", hosting.down, "down", "down -v")
_add("build", hosting.build)
_add("layout", hosting.layout)


def main() -> None:
    logging.basicConfig(format="Warning: %(message)s")
    # Under an ASCII locale, a user's accents or a unit's µ would end the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_error():
        app(prog_name="swiftlab")
