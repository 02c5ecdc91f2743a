"""A suite from its plans to its scorecard. One run that fails does not stop the others."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import Console

from swiftlab import studies
from swiftlab.app import connection, resuming, running
from swiftlab.app.plans import make_plan, make_profile_plan, suite_guesses_s, trial_guesses_s, with_pace
from swiftlab.app.reporting import publish_suite
from swiftlab.app.stopping import Referee
from swiftlab.engine.lab import Lab
from swiftlab.engine.run import INTERRUPTED, execute, stop_for, try_to_save, unfinished_starts
from swiftlab.engine.shelf import Shelf
from swiftlab.inputs import catalog, questions
from swiftlab.model.claim import picks
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput, LabError, suggest
from swiftlab.model.hosts import LOST_HOST
from swiftlab.model.plan import Plan, Starts
from swiftlab.model.saved import RUN_NAME, Stop, SuitePlan
from swiftlab.model.settings import Preset
from swiftlab.model.stopping import Pace
from swiftlab.model.suite import Suite
from swiftlab.planning import focus
from swiftlab.planning.forecast import run_guess_s, sure_starts
from swiftlab.planning.stopping import with_level
from swiftlab.report import terminal
from swiftlab.report.blocks import Table
from swiftlab.report.progress import Progress
from swiftlab.report.suite import memory_cuts, usual_cpus
from swiftlab.report.wording import duration
from swiftlab.store.folders import UNSAVED, NotSaved, RunFolder, SuiteFolder

NO_WISHES = Pace()


def _check_references(suite: Suite, plans: dict[str, Plan], path: Path) -> None:
    known = [claim.id for plan in plans.values() for claim in plan.claims]
    for name in suite.claims:
        if name not in known:
            raise BadInput(f"{path}: 'claims' has '{name}', which no experiment makes.", suggest(name, known))
    for figure in suite.figures:
        where = f"{path}: the figure '{figure.title}'"
        if not (plan := plans.get(figure.experiment)):
            raise BadInput(
                f"{where} is of '{figure.experiment}', which the suite lacks.",
                suggest(figure.experiment, list(plans)),
            )
        study = studies.find(plan.study)
        if figure.chart not in study.suite_charts:
            raise BadInput(
                f"{where} is a '{figure.chart:.60}' chart, which the study '{plan.study}' does not draw.",
                suggest(figure.chart, study.suite_charts),
            )
        if figure.chart == "ratios" and figure.metric not in study.ratios:
            raise BadInput(
                f"{where} is of '{figure.metric}', which the study '{plan.study}' does not compare.",
                "Use another metric or chart.",
            )
        if not any(picks(figure.cell, cell.factors) for cell in plan.cells):
            raise BadInput(
                f"{where} has a 'cell' that matches none at the preset {plan.preset}.",
                f"Use swept keys and values, as in {plan.cells[0].factors}.",
            )


def _paced(plan: Plan, pace: Pace) -> Plan:
    """A study that cannot stop early ignores the precision. `_measure` gives each its share of a budget."""
    precision = pace.precision if studies.find(plan.study).stops_early else None
    return with_pace(plan, pace.model_copy(update={"precision": precision}))


def plan_suite(
    source: str, preset: Preset, layout: Layout, seed: int, pace: Pace = NO_WISHES
) -> tuple[SuitePlan, list[Plan]]:
    found = catalog.find_suite(source)
    assert found
    suite, path = found
    plans = [make_plan(catalog.load_in_suite(name, path), preset, layout, seed) for name in suite.experiments]
    plans += [
        make_profile_plan(questions.load_profile(name), preset, layout, seed) for name in suite.profiles
    ]
    if preset in suite.claims_only:
        plans = [with_level(own) for plan in plans if (own := focus.on_claims(plan, suite.figures))]
    if not (plans := [_paced(plan, pace) for plan in plans]):
        raise BadInput(f"{path}: 'claims_only' leaves nothing, as no experiment has a claim.", "Remove it.")
    if outside := next((plan for plan in plans if not plan.observed), None):
        raise BadInput(
            f"{path}: '{outside.experiment}' loads an existing cluster, which a suite cannot.",
            "Take it out of 'experiments', and run it by itself.",
        )
    runs = [plan.experiment for plan in plans]
    for name in runs:
        if runs.count(name) > 1 or not re.fullmatch(RUN_NAME, name):
            raise BadInput(
                f"{path}: '{name}' cannot name the folder of its run.",
                "List each experiment once, in a file with no other dot than that of .toml.",
            )
    _check_references(suite, dict(zip(runs, plans, strict=True)), path)
    plan = SuitePlan(
        name=path.stem, source=source, preset=preset, seed=seed, pace=pace, suite=suite, runs=tuple(runs)
    )
    return plan, plans


def _show_plan(console: Console, suite: SuitePlan, plans: list[Plan], starts: list[Starts]) -> None:
    guesses_s = list(map(run_guess_s, suite_guesses_s(plans, list(map(sure_starts, plans, starts)))))
    terminal.say(console, [f"{suite.name}: {suite.suite.description}".removesuffix(": "), ""], "bold")
    rows = [
        [plan.experiment, plan.description, duration(seconds) if seconds else "done"]
        for plan, seconds in zip(plans, guesses_s, strict=True)
    ]
    terminal.show_table(console, Table(["Experiment", "What it asks", "Time"], rows))
    cpus, cuts = usual_cpus(plans), (f"CPUs of {name}: {text}" for name, text in memory_cuts(plans))
    lines = [
        f"Preset {suite.preset}: roughly {duration(sum(guesses_s))} in all, and the first time some builds."
    ]
    if any(plan.stopping.until != "count" for plan in plans):
        lines.append("An experiment goes on for longer while one of its claims is still open.")
    if suite.suite.profiles:
        lines.append("The profiles use a container with extra privileges, as `swiftlab profile` does.")
    terminal.say(console, [*lines, f"CPUs: {cpus.describe()}.", *cpus.notes, *cuts])


def _prepare(console: Console, plan: Plan, run: RunFolder, lab: Lab) -> Stop | None:
    """Gets a run's images ready, or returns why that failed."""
    try:
        running.prepare(console, plan, lab, run)
    except BadInput:
        raise
    except (LabError, OSError, KeyboardInterrupt) as error:
        return try_to_save(run, stop_for(error))
    return None


def _measure(console: Console, folder: SuiteFolder, plans: list[Plan], lab: Lab) -> dict[str, Stop]:
    """Measures each unfinished run in turn. Returns why any of them stopped early, by name."""
    runs, shelf, stops = list(folder.runs().values()), Shelf(lab.backend), {}
    starts = [unfinished_starts(plan, run.trials()) for plan, run in zip(plans, runs, strict=True)]
    guesses = suite_guesses_s(plans, list(map(sure_starts, plans, starts)))
    left_s = folder.plan().pace.budget_s
    try:
        for at, (plan, run) in enumerate(zip(plans, runs, strict=True)):
            if not starts[at]:
                continue
            shelf.expect(later for later in plans[at + 1 :] if studies.find(later.study).takes_warm_proxies)
            own = lab.for_plan(plan)
            if not (stop := _prepare(console, plan, run, own)):
                later_s = sum(map(run_guess_s, guesses[at + 1 :]))
                guess = partial(trial_guesses_s, shelved=shelf.keys())
                progress, began_s = (
                    Progress(console, plan, guess, lab.clock.monotonic, later_s),
                    lab.clock.monotonic(),
                )
                # What a run leaves of its share goes to the later ones.
                own_s = run_guess_s(guesses[at]) or 1
                referee = Referee(plan, run, lab.clock, left_s and left_s * own_s / (own_s + later_s))
                its_shelf = shelf if own is lab else Shelf(own.backend)
                stop = execute(studies.find(plan.study).run, plan, run, own, progress, its_shelf, referee)
                left_s = left_s and max(1, left_s - (lab.clock.monotonic() - began_s))
            if not stop:
                continue
            stops[plan.experiment] = stop
            if stop != INTERRUPTED:
                terminal.say(console, [f"{plan.experiment} stopped. {stop.cause} {stop.remedy}"], "bold red")
            # The later runs would be saved on the same disk, and need the same hosts.
            if stop.kind in (INTERRUPTED.kind, UNSAVED, LOST_HOST):
                break
    finally:
        # A lost host has been reported, and must not cost the finished runs their scorecard.
        with suppress(LabError):
            lab.backend.tidy()
    return stops


def _finish(console: Console, folder: SuiteFolder, stops: dict[str, Stop], verbose: bool) -> bool:
    try:
        complete = publish_suite(console, folder, stops, verbose)
    except NotSaved:
        running.offer_resume(console, folder)
        raise
    if not complete:
        running.offer_resume(console, folder)
    return complete


def run(
    console: Console,
    source: str,
    preset: Preset,
    seed: int,
    pace: Pace,
    out: Path | None,
    dry_run: bool,
    verbose: bool = False,
    hosts: Path | None = None,
) -> bool:
    suite, plans = plan_suite(source, preset, connection.layout_on(hosts), seed, pace)
    if out:
        SuiteFolder.check_free(out)
    _show_plan(console, suite, plans, [plan.starts() for plan in plans])
    if dry_run:
        return True
    with connection.claim_for(plans, lambda line: terminal.say(console, [line])) as lab:
        folder = SuiteFolder.create(
            out, suite, plans, running.describe_host(plans[0], lab.for_plan(plans[0]))
        )
        stops = _measure(console, folder, plans, lab)
    return _finish(console, folder, stops, verbose)


def resume(console: Console, folder: SuiteFolder, dry_run: bool, verbose: bool = False) -> bool:
    runs = list(folder.runs().values())
    plans = [resuming.plan_again(run, None) for run in runs]
    starts = [unfinished_starts(plan, run.trials()) for plan, run in zip(plans, runs, strict=True)]
    _show_plan(console, folder.plan(), plans, starts)
    if dry_run:
        return True
    with connection.claim_for(plans, lambda line: terminal.say(console, [line])) as lab:
        stops = _measure(console, folder, plans, lab)
    return _finish(console, folder, stops, verbose)
