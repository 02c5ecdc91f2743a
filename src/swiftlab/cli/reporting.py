"""The commands that read shipped files and saved runs."""

from pathlib import Path
from typing import Annotated

import typer

from swiftlab.analysis.compare import changes, differences, unfinished, unknowns
from swiftlab.app import connection, searches
from swiftlab.app.history import show_history
from swiftlab.app.reporting import analyse_folder, publish, publish_suite
from swiftlab.cli.options import Verbose, console
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.report import terminal
from swiftlab.report.blocks import Table
from swiftlab.ssbench import compare as single_runs
from swiftlab.ssbench import figures
from swiftlab.store.folders import LATEST, RESULTS, RunFolder, SuiteFolder
from swiftlab.text.escaping import printable

Run = Annotated[Path, typer.Argument(help="A run folder.")]
NO_INTERVAL = (
    "To say whether two ratios agree, each must be valid and have all its planned trials, two or more. "
    "The smoke preset and a study of errors never can."
)


def list_shipped() -> None:
    """List the shipped experiments, suites and variants."""
    connection.tidy_if_idle()
    experiments = [[name, found.description] for name, found in catalog.shipped_experiments().items()]
    terminal.show_table(console, Table(["Experiment", "What it asks"], experiments))
    shipped = [[name, found.description] for name, found in catalog.shipped_suites().items()]
    terminal.show_table(console, Table(["Suite", "What it runs"], shipped))
    variants = [[name, found.description] for name, found in catalog.shipped_variants().items()]
    terminal.show_table(console, Table(["Variant", "What it is"], variants))


def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="A run folder (default: results/latest), or ssbench's .stat.gz files."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Judge a saved run again and rewrite its reports, or compare ssbench's results files."""
    connection.tidy_if_idle()
    paths = paths or [LATEST]
    if len(paths) == 1 and not paths[0].is_file() and paths[0].suffix not in (".gz", ".stat"):
        if search := searches.at(console, paths[0]):
            search.publish(verbose)
        elif SuiteFolder.is_at(paths[0]):
            publish_suite(console, SuiteFolder(paths[0]), verbose=verbose)
        else:
            publish(console, RunFolder.open(paths[0]), verbose=verbose)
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
    terminal.warn(console, map(printable, single_runs.warnings(runs)))
    terminal.say(console, single_runs.LIMITS)


def compare(first: Run, second: Run) -> None:
    """Say whether two runs agree, and what differed between them."""
    connection.tidy_if_idle()
    folders = [RunFolder.open(path) for path in (first, second)]
    runs = [analyse_folder(folder) for folder in folders]
    terminal.say(console, unfinished(*runs), "bold red")
    terminal.warn(console, (line for folder in folders for line in folder.warnings()))
    found = changes(*runs)
    if not found:
        raise BadInput(
            f"{first} and {second} have no comparison in common.",
            f"The first has {', '.join(runs[0].plan.names)} and the second {', '.join(runs[1].plan.names)}. "
            "Both need finished trials of the same variants, baseline and sweep.",
        )
    terminal.show_changes(console, found)
    if not all(change.bounds for change in found):
        terminal.say(console, [NO_INTERVAL])
    notes = [f"Warning: {difference}" for difference in differences(*runs)]
    terminal.say(console, notes or ["Host, images and plan are the same in both."], "yellow" if notes else "")
    if hidden := unknowns(*runs):
        terminal.say(
            console, [f"Secrets are not saved, so it is not known if these differ: {'; '.join(hidden)}."]
        )


def history(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the runs.")] = RESULTS,
) -> None:
    """List the saved runs, and write index.html, which links their reports and plots their ratios."""
    show_history(console, folder)
