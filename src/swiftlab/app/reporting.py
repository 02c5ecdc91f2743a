"""From a saved run, or a suite of them, to its verdict and its reports. None of this needs a lab."""

from collections.abc import Iterable, Sequence

from rich.console import Console

from swiftlab import studies
from swiftlab.analysis.judge import Analysis, judge
from swiftlab.analysis.suite import summarise
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Stop, TrialData
from swiftlab.model.summary import Summary
from swiftlab.report import exports, html, overview, scorecard, terminal
from swiftlab.report import suite as suite_report
from swiftlab.store.folders import RunFolder, SuiteFolder


def analyse(
    plan: Plan,
    environment: Environment,
    stop: Stop | None,
    saved: Iterable[TrialData],
    noted: Sequence[str] = (),
) -> Analysis:
    study, saved = studies.find(plan.study), list(saved)
    found = study.analyse(plan, saved)
    found.warnings = [*dict.fromkeys(study.doubts(plan, environment.images)), *found.warnings, *noted]
    return judge(plan, environment, stop, [data.trial for data in saved], found)


def analyse_folder(folder: RunFolder, stop: Stop | None = None) -> Analysis:
    """A `stop` that has just happened is given, since it may not have been saved."""
    stop = stop or folder.stop()
    return analyse(folder.plan(), folder.environment(), stop, folder.load_trials(), folder.warnings())


def write_reports(folder: RunFolder, analysis: Analysis) -> None:
    study = studies.find(analysis.plan.study)
    folder.write("summary.json", analysis.summary.model_dump_json(indent=2))
    folder.write("comparisons.csv", exports.comparisons_csv(analysis.summary))
    folder.write("report.md", exports.markdown(analysis.plan, analysis.summary, study))
    folder.write("report.html", html.render(analysis, study))


def publish(console: Console, folder: RunFolder, stop: Stop | None = None) -> Summary:
    """Prints the verdict and then saves the reports, so that a full disk cannot hold the verdict back."""
    analysis = analyse_folder(folder, stop)
    terminal.show_summary(console, analysis.summary, studies.find(analysis.plan.study))
    write_reports(folder, analysis)
    terminal.say(console, [f"Report: {folder.path / 'report.html'}"], "bold")
    return analysis.summary


def publish_suite(console: Console, folder: SuiteFolder, stops: dict[str, Stop] | None = None) -> bool:
    """Prints the scorecard and then saves the reports. Returns whether every run is complete."""
    terminal.say(console, ["Writing the reports"])
    plan, runs = folder.plan(), folder.runs()
    analyses = {name: analyse_folder(run, (stops or {}).get(name)) for name, run in runs.items()}
    summary = summarise(plan, {name: analysis.summary for name, analysis in analyses.items()})
    # The summary passes on the warnings of complete runs only.
    strays = (warning for run in runs.values() for warning in run.warnings())
    summary = summary.model_copy(update={"warnings": tuple(dict.fromkeys((*summary.warnings, *strays)))})

    terminal.say(console, ["", *suite_report.headlines(summary), ""], "bold")
    for _, claims in scorecard.groups(summary.claims):
        terminal.show_table(console, scorecard.table(claims, reasons=False))
    terminal.warn(console, summary.warnings)

    for name, run in runs.items():
        write_reports(run, analyses[name])
    folder.write("summary.json", summary.model_dump_json(indent=2))
    folder.write("report.md", suite_report.markdown(plan, summary, analyses))
    charts = [chart := overview.claims_chart(summary.claims)]
    for figure in plan.suite.figures:
        analysis = analyses[figure.experiment]
        charts.append(studies.find(analysis.plan.study).draw(figure, analysis))
    folder.write("report.html", suite_report.render(plan, summary, analyses, charts))
    if chart:
        folder.write("scorecard.svg", chart.svg)
    terminal.say(console, [f"Report: {folder.path / 'report.html'}"], "bold")
    return summary.status == "complete"
