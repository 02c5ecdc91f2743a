"""One run from its plan to its reports, new or resumed."""

from pathlib import Path

from rich.console import Console

from swiftlab import __version__, studies
from swiftlab.analysis.differences import same_code
from swiftlab.app import connection
from swiftlab.app.plans import length_guesses_s, trial_guesses_s
from swiftlab.app.reporting import publish
from swiftlab.app.resuming import resume_command
from swiftlab.app.stopping import Referee
from swiftlab.engine.lab import Lab
from swiftlab.engine.programs import BAD_PROGRAM
from swiftlab.engine.run import execute
from swiftlab.engine.shelf import Shelf
from swiftlab.engine.targets import kind_of
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment
from swiftlab.planning import memory
from swiftlab.report import changes, terminal
from swiftlab.report.progress import Progress
from swiftlab.store.folders import Folder, NotSaved, RunFolder

GATE_STATUS = {"passed": 0, "failed": 1, "inconclusive": 3}


def describe_host(plan: Plan, lab: Lab) -> Environment:
    needed_bytes = max(memory.of_trial(cell, studies.find(plan.study).processes) for cell in plan.cells)
    return Environment(swiftlab=__version__, host=lab.backend.examine(needed_bytes), images={})


def prepare(console: Console, plan: Plan, lab: Lab, folder: RunFolder | None) -> Environment:
    """Gets the images ready, and holds a run that has trials to those that it began with."""
    # First, since a refused login should not have to wait for builds.
    targets = (kind_of(variant)(lab, variant) for variant in plan.cells[0].variants)
    terminal.say(console, dict.fromkeys(line for target in targets for line in target.announce()))
    images = lab.backend.images(
        plan, studies.find(plan.study).images, lambda line: terminal.say(console, [line])
    )
    environment = describe_host(plan, lab).model_copy(update={"images": images})
    if folder and not folder.trials():
        folder.save_environment(environment)
    elif folder and folder.environment().images != environment.images:
        raise BadInput(f"The images have changed since {folder.path} began.", "Start a new run.")
    return environment


def show_changes(console: Console, plan: Plan) -> None:
    """What the lab has changed in a configuration of the user's."""
    for table in changes.of_configs({own.name: own.changes for own in plan.cells[0].variants}):
        terminal.say(console, [f"{table.head[0]}:", *(f"  {line}" for (line,) in table.rows)])


def offer_resume(console: Console, folder: Folder) -> None:
    terminal.say(console, [f"To go on: {resume_command(folder)}"])


def run(
    console: Console,
    plan: Plan,
    out: Path | None,
    folder: RunFolder | None,
    dry_run: bool,
    verbose: bool = False,
) -> int:
    """Measures a plan, reports it and returns the exit status. `folder` is that of a run to resume."""
    if out and not folder:
        RunFolder.check_free(out)
    for variant in plan.cells[0].variants:
        kind_of(variant).check(variant)
    study = studies.find(plan.study)
    terminal.show_plan(console, plan, length_guesses_s(plan, plan.starts()), study.arrangement(plan))
    terminal.say(console, study.placement(plan))
    show_changes(console, plan)
    terminal.warn(console, dict.fromkeys(study.doubts(plan, {})))
    if dry_run:
        return 0
    with connection.claim_for([plan], lambda line: terminal.say(console, [line])) as lab:
        environment = prepare(console, plan, lab, folder)
        terminal.warn(console, same_code(plan, environment))
        folder = folder or RunFolder.create(out, plan, environment)
        progress = Progress(console, plan, trial_guesses_s, lab.clock.monotonic)
        stop = execute(
            study.run, plan, folder, lab, progress, Shelf(lab.backend), Referee(plan, folder, lab.clock)
        )
    try:
        summary = publish(console, folder, stop, verbose)
    except NotSaved:
        # Resuming also writes the reports of a run that has all its trials.
        offer_resume(console, folder)
        raise
    if summary.status != "complete":
        if not summary.stop or summary.stop.kind != BAD_PROGRAM:
            offer_resume(console, folder)
        return 1
    return GATE_STATUS[summary.gate.outcome] if summary.gate else 0
