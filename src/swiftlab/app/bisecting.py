"""`swiftlab bisect`: searches a history for the commits that changed what a request costs."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from rich.console import Console

from swiftlab.analysis import steps
from swiftlab.analysis.bisection import Finding, Purpose, Request, Search
from swiftlab.app import campaigns, connection, running
from swiftlab.app.plans import make_plan, with_explanation, with_pace
from swiftlab.app.reporting import analyse_folder, point_at, write_reports
from swiftlab.engine.lab import Lab
from swiftlab.inputs import questions
from swiftlab.inputs.variant import VariantFile
from swiftlab.model.bisection import BisectPlan, BisectSummary
from swiftlab.model.cpus import Layout
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Stop
from swiftlab.model.stopping import Pace
from swiftlab.report import bisection, closing, terminal
from swiftlab.store.folders import RunFolder
from swiftlab.store.searches import BisectFolder


def _run_plan(plan: BisectPlan, request: Request, number: int, layout: Layout) -> Plan:
    """Every commit runs over one image, that of the old commit."""
    image = VariantFile(extends=plan.on, swift_source=plan.checkout, swift_ref=plan.revisions[0].commit)
    commits = {plan.revisions[at].commit[:10]: plan.revisions[at].commit for at in request.commits}
    inputs = questions.load_explained(
        f"bisect-{request.purpose}", dict.fromkeys(commits, image), plan.scenario
    )
    found = make_plan(inputs, plan.preset, layout, plan.seed + 100 * number)
    found = with_explanation(with_pace(found, Pace(trials=request.trials)))
    (cell,) = found.cells
    variants = tuple(own.model_copy(update={"swift_commit": commits[own.name]}) for own in cell.variants)
    # Each commit gets about as much CPU time, however many share the window.
    cell = cell.model_copy(update={"variants": variants, "measure_factor": max(1, len(commits) / 3)})
    changes = {
        "cells": (cell,),
        "explain": request.purpose != "search",
        "command": plan.command,
        "pace": Pace(),
    }
    return found.model_copy(update=changes)


def _finding(plan: BisectPlan, run: RunFolder, stop: Stop | None = None) -> Finding:
    purpose, analysis = cast(Purpose, run.path.name.partition("-")[2]), analyse_folder(run, stop)
    if purpose != "search" and analysis.summary.status == "complete":
        write_reports(run, analysis)
    return steps.finding(plan, run.path.name, purpose, analysis)


class _Campaign:
    def __init__(
        self, console: Console, folder: BisectFolder, lab: Lab, environment: Environment, layout: Layout
    ) -> None:
        self._console, self._folder, self._lab, self._environment = console, folder, lab, environment
        self._plan, self._layout = folder.plan(), layout
        self.findings = [_finding(self._plan, run) for run in folder.runs()]

    def _measure(self, request: Request) -> Stop | None:
        plan = _run_plan(self._plan, request, len(self.findings), self._layout)
        path = self._folder.next_path(request.purpose)
        run, stop = campaigns.measure(self._console, path, plan, self._lab, self._environment)
        self.findings.append(_finding(self._plan, run, stop))
        return stop

    def go_on(self) -> Stop | None:
        """Searches until nothing is left to ask, or returns why it stopped before."""
        plan, spoilt = self._plan, 0
        while request := (search := Search(len(plan.revisions), plan.step, self.findings)).next():
            terminal.say(self._console, [bisection.progress(plan, search, request, len(self.findings) + 1)])
            stop, found = self._measure(request), self.findings[-1]
            if 0 in found.broken:
                remedy = "Name an old commit that runs on this Python, or choose another with --on."
                return Stop(
                    kind="start",
                    cause=f"'{plan.old}' does not run. {found.broken[0]}",
                    remedy=remedy + (stop.remedy if stop else ""),
                )
            if stop and not stop.variant:
                return stop
            terminal.say(
                self._console,
                (f"Skipping {plan.revisions[at].commit[:10]}. {why}" for at, why in found.broken.items()),
            )
            spoilt = 0 if found.trials or found.broken else spoilt + 1
            if spoilt == campaigns.MOST_SPOILT and found.summary:
                return campaigns.spoilt(found.summary)
        if len(search.running) < 2:
            return Stop(
                kind="start",
                cause=f"No commit after '{plan.old}' runs.",
                remedy="Try another Python, with --on.",
            )
        return None


def publish(
    console: Console,
    folder: BisectFolder,
    verbose: bool,
    findings: list[Finding] | None = None,
    stop: Stop | None = None,
) -> BisectSummary:
    plan = folder.plan()
    findings = [_finding(plan, run) for run in folder.runs()] if findings is None else findings
    summary = steps.summarise(plan, findings, stop)
    sample = next((analyse_folder(run) for run in folder.runs()[:1]), None)
    first = bisection.at_a_glance(plan, summary, sample)
    closing.show(console, replace(first, load=""))
    for table in bisection.tables(summary) if verbose else ():
        terminal.show_table(console, table)
    folder.write("summary.json", summary.model_dump_json(indent=2))
    folder.write("report.md", bisection.markdown(plan, summary, first))
    folder.write("report.html", bisection.render(plan, summary, first))
    point_at(console, folder)
    return summary


def run(
    console: Console,
    plan: BisectPlan,
    out: Path | None,
    folder: BisectFolder | None,
    dry_run: bool,
    verbose: bool,
) -> int:
    """Searches, reports and returns the exit status. `folder` is that of a search to resume."""
    if out and not folder:
        BisectFolder.check_free(out)
    # Once, since the first run pins this process, which may then see only its own CPUs.
    layout = connection.layout()
    first = _run_plan(plan, Request("search", (0, 1), 2), 0, layout)
    terminal.say(console, bisection.announcement(plan))
    if dry_run:
        return 0
    with connection.claim() as lab:
        environment = running.prepare(console, first, lab, None)
        campaigns.require_same_images(folder, environment)
        folder = folder or BisectFolder.create(out, plan)
        campaign = _Campaign(console, folder, lab, environment, layout)
        stop = campaign.go_on()
    if publish(console, folder, verbose, campaign.findings, stop).status == "complete":
        return 0
    running.offer_resume(console, folder)
    return 1
