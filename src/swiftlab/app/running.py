"""One run from its plan to its reports, new or resumed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from swiftlab.analysis.judge import Analysis, analyse
from swiftlab.app.resuming import resume_command
from swiftlab.backend.docker import state
from swiftlab.backend.docker.cluster import Cluster, engine_errors
from swiftlab.engine import remote
from swiftlab.engine.run import describe_environment, execute, unfinished_starts
from swiftlab.engine.shelf import Shelf
from swiftlab.model.errors import BadInput, LabError, typed
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Stop
from swiftlab.model.summary import Summary
from swiftlab.planning.forecast import trial_guesses_s
from swiftlab.report import exports, terminal
from swiftlab.report.progress import Progress
from swiftlab.store.folders import Folder, NotSaved, RunFolder

GATE_STATUS = {"passed": 0, "failed": 1, "inconclusive": 3}


@contextmanager
def claim_lab() -> Iterator[Cluster]:
    with state.run_lock(patience_s=3) as won, engine_errors():
        if not won:
            raise LabError(
                "Another run is using this lab, and two at once would spoil both.",
                "Wait for it to end, or stop it with Ctrl-C.",
            )
        cluster = Cluster()
        cluster.tidy()
        yield cluster


def _check_remotes(console: Console, plan: Plan, cluster: Cluster) -> None:
    """A refused login should not have to wait for builds."""
    for variant in (variant for variant in plan.cells[0].variants if variant.auth_url):
        if not cluster.on_host_network:
            raise BadInput(
                f"The variant '{variant.name}' is an existing cluster, which this runner is not set up for.",
                f"Name its experiment's own file to `{typed()} run`.",
            )
        terminal.say(console, [remote.announce(variant)])
    if plan.has_remote:
        line = f"On an existing cluster, the run makes and then deletes containers named {remote.PREFIX}*."
        terminal.say(console, [line])


def prepare(console: Console, plan: Plan, cluster: Cluster, folder: RunFolder | None) -> Environment:
    """Gets the images ready, and holds a run that has trials to those that it began with."""
    _check_remotes(console, plan, cluster)
    environment = describe_environment(plan, cluster, lambda line: terminal.say(console, [line]))
    if folder and not folder.trials():
        folder.save_environment(environment)
    elif folder and folder.environment().images != environment.images:
        raise BadInput(f"The images have changed since {folder.path} began.", "Start a new run.")
    return environment


def judge(folder: RunFolder, stop: Stop | None = None) -> Analysis:
    """Analyses a saved run. A `stop` that has just happened is given, since it may not have been saved."""
    stop = stop or folder.stop()
    return analyse(folder.plan(), folder.environment(), stop, folder.load_trials(), folder.warnings())


def write_reports(folder: RunFolder, analysis: Analysis) -> None:
    # Imported late: matplotlib adds a second to the start of every other command.
    from swiftlab.report.html import render

    folder.write("summary.json", analysis.summary.model_dump_json(indent=2))
    folder.write("comparisons.csv", exports.comparisons_csv(analysis.summary))
    folder.write("report.md", exports.markdown(analysis.plan, analysis.summary))
    folder.write("report.html", render(analysis))


def publish(console: Console, folder: RunFolder, stop: Stop | None = None) -> Summary:
    """Prints the verdict and then saves the reports, so that a full disk cannot hold the verdict back."""
    analysis = judge(folder, stop)
    terminal.show_summary(console, analysis.summary)
    write_reports(folder, analysis)
    terminal.say(console, [f"Report: {folder.path / 'report.html'}"], "bold")
    return analysis.summary


def offer_resume(console: Console, folder: Folder) -> None:
    terminal.say(console, [f"To go on: {resume_command(folder)}"])


def run(console: Console, plan: Plan, out: Path | None, folder: RunFolder | None, dry_run: bool) -> int:
    """`folder` is that of a run to resume. Returns the exit status."""
    if out and not folder:
        RunFolder.check_free(out)
    for variant in plan.cells[0].variants:
        if variant.auth_url:
            remote.credentials_of(variant)
    terminal.show_plan(console, plan)
    if dry_run:
        return 0
    with claim_lab() as cluster:
        environment = prepare(console, plan, cluster, folder)
        folder = folder or RunFolder.create(out, plan, environment)
        guesses_s = trial_guesses_s(plan, unfinished_starts(plan, folder.trials()))
        stop = execute(plan, folder, cluster, Progress(console, plan, guesses_s), Shelf(cluster))
    try:
        summary = publish(console, folder, stop)
    except NotSaved:
        # Resuming also writes the reports of a run that has all its trials.
        offer_resume(console, folder)
        raise
    if summary.status != "complete":
        if not summary.stop or summary.stop.kind != "workload":
            offer_resume(console, folder)
        return 1
    return GATE_STATUS[summary.gate.outcome] if summary.gate else 0
