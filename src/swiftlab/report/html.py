"""A run's report.html."""

from swiftlab.analysis.judge import Analysis
from swiftlab.report import causes, changes, details, flames, forests, loads, method, scorecard, wording
from swiftlab.report.blocks import Presenter, Table
from swiftlab.report.glance import of_run
from swiftlab.report.pages import fill


def _under_load(analysis: Analysis, study: Presenter, at: int) -> dict[str, object]:
    result, measured = analysis.summary.cells[at], analysis.cells[at]
    lines, tables = causes.of_cell(result.cell, analysis.summary)
    return {
        "cell": measured.cell,
        "result": result,
        "words": loads.describe(analysis, at),
        "numbers": [trial.trial.number + 1 for trial in measured.trials],
        "profiles": flames.of_cell(analysis.plan, measured),
        "causes": lines,
        "cause_tables": tables,
        "cause_picture": causes.picture(result.cell, analysis.summary),
        "charts": study.illustrate_cell(analysis, at),
        "breakdown": details.breakdown(result, analysis.summary),
        "trials": details.trials(analysis.plan, measured),
        "errors": details.errors(result),
        "usage": details.usage(result),
        "host": details.host(result),
        "hosts": details.hosts(result.hosts, measured.cell.cpus.hosts),
    }


def render(analysis: Analysis, study: Presenter) -> str:
    summary = analysis.summary
    return fill(
        "report.html",
        plan=analysis.plan,
        summary=summary,
        glance=of_run(analysis, study),
        excerpt=forests.excerpt,
        changed=changes.sentences(summary),
        changes=changes.tables(summary),
        configs=changes.of_configs(summary.config_changes),
        claims=[scorecard.describe_claim(claim) for claim in summary.claims],
        overview=study.illustrate(analysis),
        method=" ".join([study.method(analysis.plan), *method.endings(summary)]),
        sections=[
            {"text": text, "load": _under_load(analysis, study, at) if summary.cells else None}
            for at, text in enumerate(study.describe(summary))
        ],
        outcomes=details.outcomes(analysis),
        command=wording.repeat_command(analysis.plan, study),
        host=Table(["Fact", "Value"], [[f.name, f.value] for f in analysis.environment.host]),
        images=details.images(analysis),
    )
