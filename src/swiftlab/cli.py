"""The command line. Each command reads as its stages: inputs, plan, trials, analysis, reports."""

import logging
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from swiftlab import __version__, running, suites
from swiftlab.analysis.compare import changes, differences
from swiftlab.base import BadInput, LabError
from swiftlab.doctor import examine, read_host
from swiftlab.exits import exit_on_error
from swiftlab.inputs import catalog
from swiftlab.inputs.experiment import Driver, Preset
from swiftlab.lab import state
from swiftlab.lab.cluster import Cluster, engine_errors
from swiftlab.planner import make_plan, make_profile_plan
from swiftlab.report import terminal
from swiftlab.report.wording import Table
from swiftlab.ssbench import compare as single_runs
from swiftlab.ssbench import figures
from swiftlab.store import LATEST, RunFolder, SuiteFolder
from swiftlab.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
console = terminal.make_console()
Run = Annotated[Path, typer.Argument(help="A run folder.")]
HowLong = Annotated[Preset, typer.Option(help="How long to spend.")]
Out = Annotated[Path | None, typer.Option(help="Save here, not under results/.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**53, help="Repeat a run's draws and orders.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the input and print the plan.")]


def _version(wanted: bool) -> None:
    if wanted:
        console.print(f"swiftlab {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Is this Swift proxy faster than that one, by how much, and can you believe it?"""


def _tidy_after_killed_run() -> None:
    """Commands that need no cluster must still work where there is none."""
    with suppress(LabError, OSError), state.run_lock(patience_s=0) as idle, engine_errors():
        if idle:
            Cluster().tidy()


def _own_ssbench(path: Path | None, driver: Driver | None) -> str | None:
    if path and driver != "ssbench":
        raise BadInput("--ssbench-master is for upstream ssbench.", "Add --driver ssbench.")
    if path and not (path.is_file() and os.access(path, os.X_OK)):
        raise BadInput(f"--ssbench-master {path} is not an executable file.", "Check the path and its mode.")
    return str(path.resolve()) if path else None


def _seed(*wishes: int | None) -> int:
    return next((seed for seed in wishes if seed is not None), secrets.randbelow(2**31))


def _resume(experiment: str | None, out: Path | None, driver: Driver | None, dry_run: bool) -> bool:
    """The argument may be the run's folder, or the experiment as before."""
    path, source = out or LATEST, experiment
    if experiment and Path(experiment).is_dir() and not out:
        path, source = Path(experiment), None
    if SuiteFolder.is_at(path):
        suite = SuiteFolder(path)
        if source not in (None, name := suite.plan().source) or driver == "ssbench":
            raise BadInput(f"{path} is a run of the suite '{name}'.", "Give only --resume and the folder.")
        return suites.resume(console, suite, dry_run)
    folder = RunFolder.open(path)
    if source and catalog.find_suite(source):
        raise BadInput(f"{path} is no run of the suite '{source}'.", "Give --resume the suite's own folder.")
    plan = running.plan_again(folder, source)
    if driver not in (None, plan.driver):
        raise BadInput(f"{folder.path} began with the driver '{plan.driver}'.", "Leave --driver out.")
    return running.run(console, plan, out, folder, dry_run)


@app.command()
def run(
    experiment: Annotated[
        str | None, typer.Argument(help="A shipped experiment (default: read) or suite, or a TOML file.")
    ] = None,
    preset: HowLong = "quick",
    out: Out = None,
    seed: Seed = None,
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
    dry_run: DryRun = False,
) -> None:
    """Run an experiment and give its verdict."""
    if resume:
        done = _resume(experiment, out, driver, dry_run)
    elif experiment and catalog.find_suite(experiment):
        if driver == "ssbench" or ssbench_master:
            raise BadInput(f"The suite '{experiment}' needs the built-in generator.", "Leave --driver out.")
        done = suites.run(console, experiment, preset, _seed(seed), out, dry_run)
    else:
        inputs, own = catalog.load(experiment or "read"), _own_ssbench(ssbench_master, driver)
        seed = _seed(seed, inputs.experiment.seed)
        plan = make_plan(inputs, preset, state.lab_layout(), seed, driver or "builtin", own)
        done = running.run(console, plan, out, None, dry_run)
    if not done:
        raise typer.Exit(1)


@app.command()
def profile(
    variant: Annotated[str, typer.Argument(help="A shipped variant.")],
    preset: HowLong = "quick",
    out: Out = None,
    seed: Seed = None,
    dry_run: DryRun = False,
) -> None:
    """Show where a loaded proxy's CPU time goes. Uses a container with extra privileges."""
    plan = make_profile_plan(catalog.load_profile(variant), preset, state.lab_layout(), _seed(seed))
    if not running.run(console, plan, out, None, dry_run):
        raise typer.Exit(1)


@app.command(name="list")
def list_shipped() -> None:
    """List the shipped experiments, suites and variants."""
    _tidy_after_killed_run()
    experiments = [[name, found.description] for name, found in catalog.shipped_experiments().items()]
    terminal.show_table(console, Table(["Experiment", "What it asks"], experiments))
    shipped = [[name, found.description] for name, found in catalog.shipped_suites().items()]
    terminal.show_table(console, Table(["Suite", "What it runs"], shipped))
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
        if SuiteFolder.is_at(paths[0]):
            suites.publish(console, SuiteFolder(paths[0]))
        else:
            running.publish(console, RunFolder.open(paths[0]))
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
    runs = [running.judge(RunFolder.open(path)) for path in (first, second)]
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
