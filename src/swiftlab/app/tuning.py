"""`swiftlab tune`: searches a proxy's settings, and confirms the best on fresh trials."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.console import Console

from swiftlab import studies
from swiftlab.analysis import advice
from swiftlab.analysis.tuning import Finding, Search
from swiftlab.app import campaigns, connection, running
from swiftlab.app.plans import on_fitting_storage
from swiftlab.app.reporting import analyse_folder, point_at, write_reports
from swiftlab.engine.lab import Lab
from swiftlab.inputs.operating import Deployment, load_question
from swiftlab.model.cpus import Layout
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Stop
from swiftlab.model.tuning import OFF, ON, Request, TunePlan, TuneSummary
from swiftlab.planning import candidates, knobs, memory, planner
from swiftlab.report import advice as report
from swiftlab.report import closing, terminal
from swiftlab.store.folders import RunFolder
from swiftlab.store.searches import TuneFolder
from swiftlab.text import hiding

# How many candidates are explored. With a JIT it is half as many.
CANDIDATES = {"quick": 24, "full": 60, "paper": 60}


def _base(plan: TunePlan, layout: Layout) -> Plan:
    """The plan of the user's variant alone. A pool or a collector is a worker's own, so one core will do."""
    given = Deployment(**{option: Path(name) for option, name in plan.files.items()})
    inputs = load_question("tune", [plan.variant], plan.experiment, given)
    cores = inputs.experiment.cpu.proxy_cores or layout.standing().proxy_workers
    cpu = inputs.experiment.cpu.model_copy(
        update={"proxy_cores": 1, "min_proxy_cores": 1, "max_proxy_cores": 1}
    )
    inputs = replace(inputs, experiment=inputs.experiment.model_copy(update={"cpu": cpu}))
    resolve = partial(
        planner.resolve, study=studies.find("speed"), preset=plan.preset, layout=layout, seed=plan.seed
    )
    base = on_fitting_storage(inputs, plan.storage, resolve)
    return base.model_copy(update={"cells": (knobs.on_one_core(base.cells[0], cores),)})


def with_space(plan: TunePlan, usable_filters: tuple[str, ...]) -> TunePlan:
    """Fills in what the search may change, and how many candidates it tries at a time."""
    base = _base(plan, layout := connection.layout())
    (cell,) = base.cells
    if cell.variants[0].is_nginx:
        raise BadInput(f"'{plan.variant}' is nginx, and `tune` knows only Swift.", "Name another variant.")
    caveats = dict.fromkeys([*studies.find("speed").doubts(base, {}), *knobs.caveats(cell.variants[0])])
    found = {
        "knobs": tuple(knobs.of(cell, base.proxy_conf, usable_filters)),
        "has_jit": memory.is_pypy(cell.variants[0]) or cell.variants[0].may_have_jit,
        "caveats": tuple(map(hiding.shown, caveats)),
    }
    plan = candidates.within_memory(base, plan.model_copy(update=found))
    count = min(CANDIDATES[plan.preset] / (1 + plan.has_jit), plan.combinations)
    width = min(math.ceil(count), candidates.width(base, plan.memory_bytes, layout))
    return plan.model_copy(update={"width": width, "rounds": math.ceil(count / width)})


def _finding(folder: TuneFolder, run: RunFolder, stop: Stop | None = None) -> Finding:
    request, analysis = folder.request(run), analyse_folder(run, stop)
    if request.stage == "confirm" and analysis.summary.status == "complete":
        write_reports(run, analysis)
    (cell,) = analysis.plan.cells
    expected = [candidates.expected_memory(cell, at) for at in range(len(cell.variants))]
    return advice.finding(request, run.path.name, analysis, expected)


def _go_on(
    console: Console,
    folder: TuneFolder,
    findings: list[Finding],
    base: Plan,
    layout: Layout,
    lab: Lab,
    environment: Environment,
) -> Stop | None:
    """Searches until nothing is left to ask, or returns why it stopped before."""
    plan, spoilt, failed = folder.plan(), 0, 0
    while request := Search(plan, findings, partial(candidates.fits, base, plan)).next():
        terminal.say(console, [report.progress(request, len(findings) + 1)])
        own = candidates.of_request(base, plan, request, len(findings), layout, studies.find("speed"))
        run, stop = campaigns.measure(console, folder.ask(request), own, lab, environment)
        findings.append(found := _finding(folder, run, stop))
        # A candidate's fault drops that candidate, also where it is the reference.
        dropped = bool(found.results or (found.reference.problem and request.reference))
        # Each filter may have to refuse once.
        failed = failed + 1 if stop and not found.refused else 0
        if stop and (not dropped or failed == campaigns.MOST_SPOILT):
            return stop
        if found.reference.problem and not dropped:
            cause = f"'{plan.variant}' cannot be tuned. {found.reference.problem}"
            return Stop(kind="invalid", cause=cause, remedy=f"Its log is in {run.path / 'trials'}.")
        spoilt = 0 if dropped else spoilt + 1
        if spoilt == campaigns.MOST_SPOILT and found.summary:
            return campaigns.spoilt(found.summary)
    return None


def publish(
    console: Console,
    folder: TuneFolder,
    verbose: bool,
    findings: list[Finding] | None = None,
    stop: Stop | None = None,
) -> TuneSummary:
    plan = folder.plan()
    findings = [_finding(folder, run) for run in folder.runs()] if findings is None else findings
    # The first variant of the first run is the user's own.
    sample = next((analyse_folder(run) for run in folder.runs()[:1]), None)
    fits = partial(candidates.fits, sample.plan, plan) if sample else bool
    summary = advice.summarise(plan, findings, fits, stop)
    first = report.at_a_glance(plan, summary, sample)
    for table in report.tables(summary) if verbose else ():
        terminal.show_table(console, table)
    closing.show(console, replace(first, picture=None))
    for where, lines in report.lines_to_set(summary).items():
        terminal.say(console, ["", f"{where}:"], "bold")
        # Unbroken, since they are to be pasted.
        console.print("\n".join(map(hiding.shown, lines)), soft_wrap=True, markup=False, highlight=False)
    folder.write("summary.json", summary.model_dump_json(indent=2))
    folder.write("report.md", report.markdown(plan, summary, first))
    folder.write("report.html", report.render(plan, summary, first))
    point_at(console, folder)
    return summary


def _require_same_question(folder: TuneFolder, base: Plan) -> None:
    def question(plan: Plan) -> object:
        (cell,) = plan.cells
        return (
            cell.variants[0].model_dump(exclude={"settings"}),
            cell.scenario,
            cell.load,
            cell.cluster,
            cell.swift_conf,
        )

    for began in (run.plan() for run in folder.runs()[:1]):
        now = base.without_secrets()
        same_conf = began.cells[0].variants[0].conf(began.proxy_conf) == now.cells[0].variants[0].conf(
            now.proxy_conf
        )
        if question(began) != question(now) or not same_conf:
            raise BadInput(
                f"The variant or the load has changed since {folder.path} began.",
                "Undo that, or start a new search.",
            )


def run(
    console: Console,
    plan: TunePlan,
    out: Path | None,
    folder: TuneFolder | None,
    dry_run: bool,
    verbose: bool,
) -> int:
    """Searches, reports and returns the exit status. `folder` is that of a search to resume."""
    if out and not folder:
        TuneFolder.check_free(out)
    # Once, since the first run pins this process, which may then see only its own CPUs.
    layout = connection.layout()
    base = _base(plan, layout)
    if folder:
        _require_same_question(folder, base)
    terminal.say(console, report.announcement(plan))
    running.show_changes(console, base)
    terminal.warn(console, plan.caveats)
    if dry_run:
        return 0
    # Between them, these have both images that a candidate can need.
    filters = [knob for knob in plan.knobs if knob.kind == "filter"]
    extremes = tuple(tuple((k.name, way) for k in filters if k.own != way) for way in (ON, OFF))
    every = Request(stage="explore", candidates=extremes)
    with connection.claim() as lab:
        first = candidates.of_request(base, plan, every, 0, layout, studies.find("speed"))
        environment = running.prepare(console, first, lab, None)
        campaigns.require_same_images(folder, environment)
        folder = folder or TuneFolder.create(out, plan)
        findings = [_finding(folder, own) for own in folder.runs()]
        stop = _go_on(console, folder, findings, base, layout, lab, environment)
    if publish(console, folder, verbose, findings, stop).status == "complete":
        return 0
    running.offer_resume(console, folder)
    return 1
