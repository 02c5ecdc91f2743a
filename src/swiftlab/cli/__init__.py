"""The command line. Each command reads as its stages: inputs, plan, trials, analysis, reports."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from swiftlab import __version__
from swiftlab.app.exits import exit_on_error, start_logging
from swiftlab.app.layout import layout
from swiftlab.cli import developing, hosting, measuring, operating, reporting, rigs
from swiftlab.cli.options import console
from swiftlab.text import hiding


@contextmanager
def _hiding_usage_errors() -> Iterator[None]:
    """Hides secrets in Typer's own errors, which quote the command line. Their class varies by release."""
    try:
        yield
    except Exception as error:
        if describe := getattr(error, "format_message", None):
            vars(error)["format_message"] = lambda: hiding.quoted(describe())
        raise


class _Commands(TyperGroup):
    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _hiding_usage_errors():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _hiding_usage_errors():
            return super().invoke(ctx)


# Completion is for the installed command. A launcher's container could neither install nor serve it.
app = typer.Typer(
    cls=_Commands,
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
_add("gate", developing.gate, "gate ../swift", "gate ../swift master my-patch --fail-if-slower 2%")
_add("profile", developing.profile, "profile pypy", "profile ../swift --ref my-patch --against master")
_add("bisect", developing.bisect, "bisect ../swift 2.31.1 master --step 3%")
_add("import", operating.import_traffic, "import proxy.log proxy.log.1.gz --out traffic.toml")
_add(
    "capacity",
    operating.capacity,
    "capacity cpython311 pypy3 --config proxy-server.conf --traffic traffic.toml --p99 100ms --rate 5000",
    "capacity mine --from experiment.toml --p99 250ms",
)
_add(
    "tune",
    operating.tune,
    "tune today",
    "tune pypy3 --config proxy-server.conf --traffic traffic.toml --memory 500MB",
)
_add(
    "serve",
    hosting.serve,
    "serve pypy3",
    "serve mine --from experiment.toml --port 8090",
    "serve mine --stop",
)
_add("list", reporting.list_shipped, "list")
_add("report", reporting.report, "report results/latest", "report old.stat.gz new.stat.gz")
_add("compare", reporting.compare, "compare first second")
_add("history", reporting.history, "history", "history nightly")
_add("doctor", hosting.doctor, "doctor", "doctor --hosts rig.toml")
app.add_typer(rigs.app, name="rig", epilog=_examples("rig up --hosts rig.toml", "rig status", "rig down"))
_add("logs", hosting.logs, "logs storage1")
_add("down", hosting.down, "down", "down -v")
_add("compose", hosting.compose, "compose ps")
_add("build", hosting.build)
_add("layout", layout)


def main() -> None:
    start_logging("Warning: %(message)s")
    # Under an ASCII locale, a user's accents or a unit's µ would end the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_error():
        app(prog_name="swiftlab")
