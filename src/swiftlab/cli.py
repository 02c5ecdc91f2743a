"""The command line. Each command reads as its stages: inputs, plan, trials, analysis, reports."""

import logging
import os
import secrets
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from swiftlab import __version__
from swiftlab.analysis.compare import changes, differences
from swiftlab.analysis.judge import Analysis, analyse
from swiftlab.base import BadInput, LabError
from swiftlab.doctor import examine, read_host
from swiftlab.exits import exit_on_error
from swiftlab.inputs import catalog
from swiftlab.inputs.experiment import Driver, Preset
from swiftlab.lab import state
from swiftlab.lab.cluster import Cluster, engine_errors
from swiftlab.lab.run import describe_environment, execute
from swiftlab.plan import Plan, make_plan
from swiftlab.report import exports, terminal
from swiftlab.report.progress import Progress
from swiftlab.report.wording import Table
from swiftlab.ssbench import compare as single_runs
from swiftlab.ssbench import figures
from swiftlab.store import LATEST, RunFolder
from swiftlab.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
console = terminal.make_console()
Run = Annotated[Path, typer.Argument(help="A run folder.")]


def _version(wanted: bool) -> None:
    if wanted:
        console.print(f"swiftlab {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Is this Swift proxy faster than that one, by how much, and can you believe it?"""


def _analyse(folder: RunFolder) -> Analysis:
    return analyse(folder.plan(), folder.environment(), folder.stop(), folder.load_trials())


def _publish(folder: RunFolder) -> Analysis:
    # Imported late: matplotlib adds a second to the start of every other command.
    from swiftlab.report.html import render

    analysis = _analyse(folder)
    terminal.show_summary(console, analysis.summary)
    folder.write("summary.json", analysis.summary.model_dump_json(indent=2))
    folder.write("comparisons.csv", exports.comparisons_csv(analysis.summary))
    folder.write("report.md", exports.markdown(analysis.plan, analysis.summary))
    folder.write("report.html", render(analysis))
    terminal.say(console, [f"Report: {folder.path / 'report.html'}"], "bold")
    return analysis


def _tidy_after_killed_run() -> None:
    """Commands that need no cluster must still work where there is none."""
    with suppress(LabError, OSError), state.run_lock(patience_s=0) as idle, engine_errors():
        if idle:
            Cluster().tidy()


def _find_unfinished(experiment: str | None, out: Path | None) -> tuple[RunFolder, str | None]:
    """The argument of `run --resume` may be the run folder, or the experiment as before."""
    if experiment and Path(experiment).is_dir() and not out:
        return RunFolder.open(Path(experiment)), None
    return RunFolder.open(out or LATEST), experiment


def _plan_again(folder: RunFolder, source: str | None) -> Plan:
    saved, layout = folder.plan(), state.lab_layout()
    # The saved plan holds no secrets, so a variant that has any needs its file again.
    if source or any(variant.secrets() for variant in saved.cells[0].variants):
        inputs = catalog.load(source or saved.source)
        plan = make_plan(inputs, saved.preset, layout, saved.seed, saved.driver, saved.ssbench_master)
    else:
        cells = tuple(
            cell.model_copy(update={"cpus": layout.plan(cell.limits.proxy_cores)}) for cell in saved.cells
        )
        plan = saved.model_copy(update={"proxy_conf": catalog.proxy_conf(), "cells": cells})
    public = plan.without_secrets()
    if changed := [key for key, value in saved if key != "source" and value != getattr(public, key)]:
        raise BadInput(
            f"{folder.path} was planned with other {', '.join(changed)} than apply now.",
            "Undo the change to the experiment, swift-conf/ or the CPU settings, or start a new run.",
        )
    return plan


def _own_ssbench(path: Path | None, driver: Driver | None) -> str | None:
    if path and driver != "ssbench":
        raise BadInput("--ssbench-master is for upstream ssbench.", "Add --driver ssbench.")
    if path and not (path.is_file() and os.access(path, os.X_OK)):
        raise BadInput(f"--ssbench-master {path} is not an executable file.", "Check the path and its mode.")
    return str(path.resolve()) if path else None


@app.command()
def run(
    experiment: Annotated[
        str | None, typer.Argument(help="A shipped experiment (default: read), or a TOML file.")
    ] = None,
    preset: Annotated[Preset, typer.Option(help="How long to spend.")] = "quick",
    out: Annotated[Path | None, typer.Option(help="Save here, not under results/.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**53, help="Repeat a run's draws and orders.")
    ] = None,
    driver: Annotated[
        Driver | None,
        typer.Option(help="What makes the load: our generator (the default), or upstream ssbench."),
    ] = None,
    ssbench_master: Annotated[
        Path | None,
        typer.Option(help="With --driver ssbench: your own ssbench-master, in place of the image."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the run in the given folder (default: results/latest).")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the input and print the plan.")] = False,
) -> None:
    """Run an experiment and give its verdict."""
    folder = None
    if resume:
        folder, source = _find_unfinished(experiment, out)
        plan = _plan_again(folder, source)
        if driver not in (None, plan.driver):
            raise BadInput(f"{folder.path} began with the driver '{plan.driver}'.", "Leave --driver out.")
    else:
        inputs = catalog.load(experiment or "read")
        seed = next(s for s in (seed, inputs.experiment.seed, secrets.randbelow(2**31)) if s is not None)
        plan = make_plan(
            inputs,
            preset,
            state.lab_layout(),
            seed,
            driver or "builtin",
            _own_ssbench(ssbench_master, driver),
        )
        if out:
            RunFolder.check_free(out)
    terminal.show_plan(console, plan)
    if dry_run:
        return

    with state.run_lock(patience_s=3) as won, engine_errors():
        if not won:
            raise LabError(
                "Another run is using this lab, and two at once would spoil both.",
                "Wait for it to end, or stop it with Ctrl-C.",
            )
        cluster = Cluster()
        cluster.tidy()
        environment = describe_environment(plan, cluster)
        if folder and folder.environment().images != environment.images:
            raise BadInput(f"The images have changed since {folder.path} began.", "Start a new run.")
        folder = folder or RunFolder.create(out, plan, environment)
        execute(plan, folder, cluster, Progress(console, plan, len(folder.trials())))

    if _publish(folder).summary.status != "complete":
        terminal.say(console, [f"To go on: scripts/swiftlab run --resume {shlex.quote(str(folder.path))}"])
        raise typer.Exit(1)


@app.command(name="list")
def list_shipped() -> None:
    """List the shipped experiments and variants."""
    _tidy_after_killed_run()
    experiments = [[name, found.description] for name, found in catalog.shipped_experiments().items()]
    terminal.show_table(console, Table(["Experiment", "What it asks"], experiments))
    variants = [[name, found.description] for name, found in catalog.shipped_variants().items()]
    terminal.show_table(console, Table(["Variant", "What it is"], variants))


@app.command()
def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="A run folder (default: results/latest), or ssbench's .stat.gz files."),
    ] = None,
) -> None:
    """Judge a saved run again and rewrite its reports, or compare ssbench's results files."""
    _tidy_after_killed_run()
    paths = paths or [LATEST]
    if len(paths) == 1 and not paths[0].is_file() and paths[0].suffix not in (".gz", ".stat"):
        _publish(RunFolder.open(paths[0]))
        return
    if folder := next(filter(Path.is_dir, paths), None):
        raise BadInput(
            f"{folder} is a folder.", "Give one run folder, or only files. `compare` takes two runs."
        )
    runs = {f"Run {n}": figures.load(path, single_runs.PERCENTILE) for n, path in enumerate(paths, 1)}
    for (label, found), path in zip(runs.items(), paths, strict=True):
        terminal.say(console, [printable(f"{label}: {path} ({found.header.scenario.name})")])
    console.print()
    terminal.show_table(console, single_runs.table(runs))
    terminal.say(console, (f"Warning: {printable(line)}" for line in single_runs.warnings(runs)), "yellow")
    terminal.say(console, single_runs.LIMITS)


@app.command()
def compare(first: Run, second: Run) -> None:
    """Say whether two runs agree, and what differed between them."""
    _tidy_after_killed_run()
    runs = [_analyse(RunFolder.open(path)) for path in (first, second)]
    found = changes(*runs)
    if not found:
        raise BadInput(
            f"{first} and {second} have no comparison in common.",
            f"The first has {', '.join(runs[0].plan.names)} and the second {', '.join(runs[1].plan.names)}. "
            "Both need finished trials of the same variants, baseline and sweep.",
        )
    terminal.show_changes(console, found)
    notes = [f"Warning: {difference}" for difference in differences(*runs)]
    terminal.say(console, notes or ["Host, images and plan are the same in both."], "yellow" if notes else "")


@app.command()
def doctor() -> None:
    """Check the host for what can bend a measurement. Changes nothing."""
    cpus = state.detect_layout().plan()
    with engine_errors():
        terminal.show_findings(console, examine(read_host(Cluster().engine()), cpus.proxy_workers))
    terminal.say(console, ["", f"CPUs: {cpus.describe()}.", *cpus.notes])


@app.command(hidden=True)
def layout() -> None:
    """The one-shot service that tells the Swift containers how many workers to start."""
    found = state.detect_layout()
    state.publish_layout(found)
    terminal.say(console, [f"CPUs: {found.plan().describe()}."])


def main() -> None:
    logging.basicConfig(format="Warning: %(message)s")
    with exit_on_error():
        app(prog_name="swiftlab")
