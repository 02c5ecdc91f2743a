"""A suite's scorecard, as one HTML file and as Markdown."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from swiftlab.analysis.judge import Analysis
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import typed
from swiftlab.model.plan import Plan
from swiftlab.model.saved import SuitePlan
from swiftlab.model.settings import gives_verdicts
from swiftlab.model.summary import SuiteSummary
from swiftlab.report import findings, flames, scorecard
from swiftlab.report.blocks import Chart, Table
from swiftlab.report.exports import literal, markdown_table
from swiftlab.report.html import fill
from swiftlab.report.wording import SMOKE

Runs = Mapping[str, Analysis]


def repeat_command(plan: SuitePlan) -> str:
    return shlex.join([typed(), "run", plan.source, "--preset", plan.preset, "--seed", str(plan.seed)])


def unfinished(summary: SuiteSummary) -> str:
    """The sentence that comes first in every report of a suite that has not finished, or nothing."""
    count = sum(run.status != "complete" for run in summary.runs)
    if not count:
        return ""
    return f"The suite has not finished: trials are missing from {count} of its {len(summary.runs)} runs."


def headlines(summary: SuiteSummary) -> list[str]:
    tallies = scorecard.headlines(summary.claims) if gives_verdicts(summary.preset) else [SMOKE]
    return [*filter(None, [unfinished(summary)]), *tallies] or ["Every run has finished."]


def memory_cuts(plans: Iterable[Plan]) -> list[list[str]]:
    """Each experiment that got smaller proxies for lack of memory, with its CPUs and the reason."""
    return [
        [plan.experiment, f"{plan.cells[0].cpus.describe()}. {plan.memory_cut.note}"]
        for plan in plans
        if plan.memory_cut
    ]


def usual_cpus(plans: Sequence[Plan]) -> CpuPlan:
    return next((plan for plan in plans if not plan.memory_cut), plans[0]).cells[0].cpus


def _hardware(runs: Runs) -> Table:
    first = next(iter(runs.values()))
    facts = [[finding.name, finding.value] for finding in first.environment.host if finding.steady]
    plans = [run.plan for run in runs.values()]
    cuts = [[f"CPU plan of {name}", text] for name, text in memory_cuts(plans)]
    return Table(["Fact", "Value"], [*facts, ["CPU plan", usual_cpus(plans).describe()], *cuts])


def render(plan: SuitePlan, summary: SuiteSummary, runs: Runs, charts: list[Chart | None]) -> str:
    profiles = [
        found
        for run in runs.values()
        for own in run.cells
        for found in flames.of_cell(run.plan.names, own.trials)
    ]
    return fill(
        "suite.html",
        plan=plan,
        summary=summary,
        headlines=headlines(summary),
        findings=findings,
        scorecard=scorecard,
        charts=list(filter(None, charts)),
        profiles=profiles,
        descriptions={name: run.plan.description for name, run in runs.items()},
        command=repeat_command(plan),
        host=_hardware(runs),
    )


def markdown(plan: SuitePlan, summary: SuiteSummary, runs: Runs) -> str:
    blocks = [f"# swiftlab: {literal(plan.name)}", *(f"**{literal(line)}**" for line in headlines(summary))]
    blocks += [literal(f"Warning: {warning}") for warning in summary.warnings]
    for title, claims in scorecard.groups(summary.claims):
        blocks += [f"## {title}", markdown_table(scorecard.table(claims))]
    blocks += ["To repeat the run:", f"    {repeat_command(plan)}"]
    blocks += ["## Hardware", markdown_table(_hardware(runs))]
    if plan.suite.differences:
        blocks += [
            "## How the lab differs",
            "\n".join(f"- {literal(line)}" for line in plan.suite.differences),
        ]
    return "\n\n".join(blocks)
