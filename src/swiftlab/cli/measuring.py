"""The command that runs an experiment or a suite, and resumes any run."""

import os
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import connection, resuming, running, searches, suites
from swiftlab.app.plans import make_plan, with_explanation, with_gate, with_pace
from swiftlab.cli.options import (
    LIMIT_HELP,
    Budget,
    DryRun,
    Explain,
    OnHosts,
    Out,
    Precision,
    Seed,
    Trials,
    Verbose,
    choose_seed,
    complete_experiment,
    console,
    read_limit,
    read_pace,
)
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import DriverName, Preset
from swiftlab.model.stopping import Pace
from swiftlab.report.wording import pace_flags
from swiftlab.store.folders import LATEST, RunFolder, SuiteFolder


def _own_ssbench(path: Path | None, driver: DriverName | None) -> str | None:
    if path and driver != "ssbench":
        raise BadInput("--ssbench-master is for upstream ssbench.", "Add --driver ssbench.")
    if path and not (path.is_file() and os.access(path, os.X_OK)):
        raise BadInput(f"--ssbench-master {path} is not an executable file.", "Check the path and its mode.")
    return str(path.resolve()) if path else None


def _require_as_begun(path: Path, given: dict[str, object], saved: dict[str, object]) -> None:
    """Refuses a flag whose value is not the one that the resumed run began with."""
    for flag, value in given.items():
        if value is not None and value != (began := saved.get(flag)):
            if began is None:
                raise BadInput(f"{path} began without {flag}, and cannot take it now.", f"Leave {flag} out.")
            raise BadInput(
                f"{path} began with {flag} {began}, and cannot go on with {value}.",
                f"Give {flag} {began} or leave it out, or start a new run without --resume.",
            )


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share * 100:g}%"


def _flags_of(pace: Pace) -> dict[str, object]:
    return {flag: value or None for flag, value in pace_flags(pace).items()}


def _resume(
    experiment: str | None, out: Path | None, flags: dict[str, object], dry_run: bool, verbose: bool
) -> int:
    """The argument may be the run's folder, or its experiment."""
    path, source = out or LATEST, experiment
    if experiment and Path(experiment).is_dir() and not out:
        path, source = Path(experiment), None
    if not source and (search := searches.at(console, path)):
        _require_as_begun(path, flags, {"--preset": search.plan.preset, "--seed": search.plan.seed})
        return search.resume(dry_run, verbose)
    if SuiteFolder.is_at(path):
        suite = SuiteFolder(path)
        whole = suite.plan()
        if source not in (None, whole.source):
            raise BadInput(
                f"{path} is a run of the suite '{whole.source}'.", "Give only --resume and the folder."
            )
        usual = {"--preset": whole.preset, "--seed": whole.seed, "--driver": "builtin"}
        rig = next(filter(None, (run.plan().hosts for run in suite.runs().values())), None)
        _require_as_begun(path, flags, usual | _flags_of(whole.pace) | {"--hosts": rig and rig.source})
        return 0 if suites.resume(console, suite, dry_run, verbose) else 1
    folder = RunFolder.open(path)
    if source and catalog.find_suite(source):
        raise BadInput(f"{path} is no run of the suite '{source}'.", "Give --resume the suite's own folder.")
    saved = folder.plan()
    began: dict[str, object] = {
        "--preset": saved.preset,
        "--seed": saved.seed,
        "--driver": saved.driver,
        "--ssbench-master": saved.ssbench_master,
        "--fail-if-slower": _percent(saved.fail_if_slower),
        "--explain": saved.explain or None,
        "--hosts": saved.hosts and saved.hosts.source,
        **_flags_of(saved.pace),
    }
    _require_as_begun(path, flags, began)
    return running.run(console, resuming.plan_again(folder, source), out, folder, dry_run, verbose)


def run(
    experiment: Annotated[
        str | None,
        typer.Argument(
            help="A shipped experiment (default: read) or suite, or a TOML file.",
            autocompletion=complete_experiment,
        ),
    ] = None,
    preset: Annotated[Preset | None, typer.Option(help="How long to spend (default: quick).")] = None,
    out: Out = None,
    seed: Seed = None,
    driver: Annotated[
        DriverName | None,
        typer.Option(help="What makes the load: our generator (the default), or upstream ssbench."),
    ] = None,
    ssbench_master: Annotated[
        Path | None,
        typer.Option(help="With --driver ssbench: your own ssbench-master, in place of the image."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the run in the given folder (default: results/latest).")
    ] = False,
    fail_if_slower: Annotated[str | None, typer.Option(metavar="PERCENT", help=LIMIT_HELP)] = None,
    trials: Trials = None,
    precision: Precision = None,
    budget: Budget = None,
    explain: Explain = False,
    hosts: OnHosts = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Run an experiment and give its verdict."""
    limit = None if fail_if_slower is None else read_limit(fail_if_slower)
    pace = read_pace(trials, precision, budget)
    is_suite = not resume and experiment and catalog.find_suite(experiment)
    if is_suite and (flag := "--explain" if explain else "--fail-if-slower" * (limit is not None)):
        raise BadInput(f"{flag} is for a run of one experiment.", "Leave it out.")
    given_preset, preset = preset, preset or "quick"
    if resume:
        flags: dict[str, object] = {
            "--preset": given_preset,
            "--seed": seed,
            "--driver": driver,
            "--ssbench-master": ssbench_master and str(ssbench_master.resolve()),
            "--fail-if-slower": _percent(limit),
            "--explain": explain or None,
            "--hosts": hosts and os.path.abspath(hosts),  # noqa: PTH100 - keeps links
            **_flags_of(pace),
        }
        status = _resume(experiment, out, flags, dry_run, verbose)
    elif experiment and is_suite:
        if driver == "ssbench" or ssbench_master:
            raise BadInput(f"The suite '{experiment}' needs the built-in generator.", "Leave --driver out.")
        status = (
            0
            if suites.run(console, experiment, preset, choose_seed(seed), pace, out, dry_run, verbose, hosts)
            else 1
        )
    else:
        inputs, own = catalog.load(experiment or "read"), _own_ssbench(ssbench_master, driver)
        seed = choose_seed(seed, inputs.experiment.seed)
        plan = make_plan(inputs, preset, connection.layout_on(hosts), seed, driver or "builtin", own)
        plan = with_explanation(plan) if explain else plan
        status = running.run(console, with_pace(with_gate(plan, limit), pace), out, None, dry_run, verbose)
    raise typer.Exit(status)
