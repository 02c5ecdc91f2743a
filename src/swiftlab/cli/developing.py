"""The commands for Swift's developers: is my patch slower, why, and since which commit?"""

import os
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import bisecting, connection, running
from swiftlab.app.plans import (
    make_plan,
    make_profile_plan,
    with_changed_files,
    with_explanation,
    with_gate,
    with_pace,
)
from swiftlab.cli.options import (
    LIMIT_HELP,
    Budget,
    DryRun,
    Explain,
    HowLong,
    OnHosts,
    Out,
    Precision,
    ScenarioFile,
    Seed,
    Trials,
    Verbose,
    choose_seed,
    complete_experiment,
    complete_variant,
    console,
    flags,
    read_limit,
    read_pace,
)
from swiftlab.inputs import commits, questions
from swiftlab.inputs.questions import USUAL_RUNTIME, Subject
from swiftlab.inputs.scenario import read_scenario
from swiftlab.model.bisection import BisectPlan
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import StorageKind, gives_verdicts
from swiftlab.model.stopping import Pace

ON_HELP = "The shipped variant whose runtime runs the checkout."
On = Annotated[str, typer.Option(help=ON_HELP, autocompletion=complete_variant)]
Storage = Annotated[
    StorageKind | None,
    typer.Option(help="What stands behind the proxies (default, for a comparison: memory, if that will do)."),
]


def gate(
    checkout: Annotated[Path, typer.Argument(help="A git clone of Swift.")],
    before: Annotated[str, typer.Argument(help="The ref to compare with.")] = "HEAD",
    after: Annotated[
        str | None, typer.Argument(help="The ref to judge (default: the files as they are).")
    ] = None,
    fail_if_slower: Annotated[str, typer.Option(metavar="PERCENT", help=LIMIT_HELP)] = "5%",
    on: On = USUAL_RUNTIME,
    scenario: ScenarioFile = None,
    storage: Storage = None,
    preset: HowLong = "quick",
    trials: Trials = None,
    precision: Precision = None,
    budget: Budget = None,
    out: Out = None,
    seed: Seed = None,
    explain: Explain = False,
    hosts: OnHosts = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Say whether a change to Swift slows the proxy. Writes report.md, for a review comment."""
    limit, pace = read_limit(fail_if_slower), read_pace(trials, precision, budget)
    inputs = questions.load_gate(checkout, before, after, on, scenario, storage)
    command = (
        "gate",
        str(checkout),
        before,
        *filter(None, [after]),
        *flags(on=on, scenario=scenario, storage=storage),
    )
    plan = with_gate(make_plan(inputs, preset, connection.layout_on(hosts), choose_seed(seed)), limit)
    plan = with_changed_files(
        with_explanation(plan) if explain else plan, commits.changed_files(checkout, before, after)
    )
    plan = with_pace(plan, pace).model_copy(update={"command": command})
    raise typer.Exit(running.run(console, plan, out, None, dry_run, verbose))


def profile(
    variant: Annotated[
        str, typer.Argument(help="A variant, or a git clone of Swift.", autocompletion=complete_variant)
    ],
    preset: HowLong = "quick",
    out: Out = None,
    seed: Seed = None,
    against: Annotated[
        str | None,
        typer.Option(help="Say what costs more than in this variant, or in this ref of the clone."),
    ] = None,
    experiment: Annotated[
        str | None,
        typer.Option(
            "--from", help="The experiment that defines the variants.", autocompletion=complete_experiment
        ),
    ] = None,
    ref: Annotated[str | None, typer.Option(help="The clone's ref (default: the files as they are).")] = None,
    on: Annotated[str | None, typer.Option(help=ON_HELP, autocompletion=complete_variant)] = None,
    scenario: ScenarioFile = None,
    storage: Storage = None,
    trials: Trials = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Show where a loaded proxy's CPU time goes. Without --against, it needs extra privileges."""
    subject = Subject(variant, against, experiment, ref, on)
    inputs = questions.load_profile(subject, scenario, storage)
    plan = with_pace(
        make_profile_plan(inputs, preset, connection.layout(), choose_seed(seed)), Pace(trials=trials)
    )
    on = on or USUAL_RUNTIME if subject.is_checkout else None
    if given := flags(
        against=against, ref=ref, on=on, scenario=scenario, storage=storage, **{"from": experiment}
    ):
        plan = plan.model_copy(update={"command": ("profile", variant, *given)})
    raise typer.Exit(running.run(console, plan, out, None, dry_run, verbose))


def bisect(
    checkout: Annotated[Path, typer.Argument(help="A git clone of Swift. It is only read.")],
    old: Annotated[str, typer.Argument(help="The ref to start from.")],
    new: Annotated[str, typer.Argument(help="A later ref.")],
    step: Annotated[str, typer.Option(metavar="PERCENT", help="The least change to look for.")] = "3%",
    on: On = USUAL_RUNTIME,
    scenario: ScenarioFile = None,
    preset: HowLong = "quick",
    out: Out = None,
    seed: Seed = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Find every commit that made the proxy slower or faster, and the functions behind each."""
    if (share := read_limit(step, "--step")) < 0.01:
        raise BadInput(f"--step is {step}, which would take days to tell from noise.", "Give 1% or more.")
    if not gives_verdicts(preset):
        raise BadInput("The preset smoke gives no verdict, so it cannot search.", "Leave --preset out.")
    questions.of_checkout(checkout, old, on, "bisect", "bisect")
    revisions, count = commits.between(checkout, old, new)
    plan = BisectPlan(
        checkout=os.path.abspath(checkout),  # noqa: PTH100 - a launcher mounts a link under its own name
        old=old,
        new=new,
        step=share,
        on=on,
        scenario=read_scenario(scenario) if scenario else None,
        preset=preset,
        seed=choose_seed(seed),
        command=("bisect", str(checkout), old, new, *flags(step=step, on=on, scenario=scenario)),
        commits=count,
        revisions=tuple(revisions),
    )
    raise typer.Exit(bisecting.run(console, plan, out, None, dry_run, verbose))
