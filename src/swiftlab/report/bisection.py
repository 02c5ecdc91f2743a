"""What a search of Swift's history reports: its steps with their causes, and the cost along the commits."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from swiftlab.analysis.bisection import Request, Search
from swiftlab.analysis.gate import change
from swiftlab.analysis.judge import Analysis
from swiftlab.model.bisection import BisectPlan, BisectSummary, Step
from swiftlab.model.causes import PartChange
from swiftlab.model.errors import typed
from swiftlab.model.summary import Ratio
from swiftlab.report import causes, loads
from swiftlab.report.blocks import Answer, Chart, Flag, Forest, Mark, Series, Table, Tone
from swiftlab.report.exports import literal, markdown_table
from swiftlab.report.forests import excerpt
from swiftlab.report.gate import bounds
from swiftlab.report.glance import Glance, when
from swiftlab.report.pages import fill
from swiftlab.report.wording import count, listed


def announcement(plan: BisectPlan) -> list[str]:
    return [
        f"{count(plan.commits, 'commit').capitalize()} from {plan.old} to {plan.new}. "
        f"{len(plan.revisions) - 1} of them touch the proxy's code.",
        f"Looking for steps of {plan.step * 100:g}% or more in the CPU time of a request, on {plan.on}. "
        "Each step found adds a few minutes.",
    ]


def progress(plan: BisectPlan, search: Search, request: Request, number: int) -> str:
    names = [plan.revisions[at].commit[:10] for at in request.commits]
    if request.purpose != "search":
        what = "confirming" if request.purpose == "confirm" else "explaining"
        return f"Run {number}: {what} {names[1]} against {names[0]}, in {request.trials} fresh trials"
    left = sum(last - first for first, last in search.gaps if search.state((first, last)) != "quiet")
    left = left if search.gaps else len(search.running) - 1
    return f"Run {number}: measuring {len(names)} commits, with {left} still in question"


def _figure(found: Ratio) -> str:
    return f"{change(found.ratio)} ({bounds(found.low, found.high)})"


def _tone(found: Ratio) -> Tone:
    return "bad" if found.high < 1 else "good" if found.low > 1 else "even"


def _name(step: Step) -> str:
    return step.commit[:10] + f" (or {count(len(step.suspects), 'skipped commit')} before it)" * bool(
        step.suspects
    )


def _why(step: Step) -> str:
    def top(parts: Sequence[PartChange]) -> str:
        own = (part for part in parts if (part.change_us > 0) == (step.ratio < 1))
        largest = sorted(own, key=lambda part: -abs(part.change_us))[: causes.TOP]
        return "; ".join(f"{causes.place(part)}, {causes.change(part)}" for part in largest)

    # A change that is spread over many functions may still lie in one middleware.
    middleware = top(step.middleware)
    text = top(step.functions) or (f"The middleware {middleware}" if middleware else "No function is certain")
    doubt = f" It may instead be {listed([own[:10] for own in step.suspects])}, which did not run."
    return f"{text}.{doubt * bool(step.suspects)}"


def _answer(plan: BisectPlan, summary: BisectSummary) -> Answer:
    if not summary.total or not summary.rest:
        return Answer("The search has no result.", "unsure")
    steps = count(len(summary.steps), "step")
    end = (
        plan.new if summary.levels[-1].commit == plan.revisions[-1].commit else summary.levels[-1].commit[:10]
    )
    if summary.status != "complete":
        return Answer(
            f"So far, {end} measures {change(summary.total.ratio)} than {plan.old}, with {steps} confirmed.",
            "unsure",
        )
    sentence = f"From {plan.old} to {end} the proxy measures {_figure(summary.total)}, with {steps}."
    drifts = [
        f"{change(own.ratio)} over the {own.commits} commits up to {own.last[:10]}" for own in summary.drifts
    ]
    note = f"It drifts, with no step found: {listed(drifts)}." * bool(drifts)
    return Answer(
        sentence, "bad" if any(step.ratio < 1 for step in summary.steps) else _tone(summary.total), note
    )


def _picture(summary: BisectSummary) -> Forest | None:
    rows: list[tuple[str, Ratio]] = [(f"{_name(step)} {step.subject}", step) for step in summary.steps]
    rows += [("All other commits together", summary.rest)] if summary.rest else []
    marks = [Mark(label, _figure(own), own.ratio, own.low, own.high, _tone(own)) for label, own in rows]
    return Forest("Change in speed", "Bars are 95% intervals.", marks, in_percent=True) if marks else None


def _warnings(summary: BisectSummary) -> Iterator[str]:
    for step in summary.unconfirmed:
        yield f"{_name(step)} looked like a step, but its fresh trials gave only {_figure(step)}."
    if summary.skipped:
        yield f"Skipped, as they do not run: {listed([own.commit[:10] for own in summary.skipped])}."


def at_a_glance(plan: BisectPlan, summary: BisectSummary, sample: Analysis | None) -> Glance:
    """`sample` is any one of its runs, which all have the same load and host."""
    is_done, stop = summary.status == "complete", summary.stop
    starts = sum(own.starts for own in summary.levels)
    evidence = f"{count(starts, 'start')} of {count(len(summary.levels), 'commit')}."
    sure = Answer(
        "Each step was confirmed on fresh trials." if summary.steps else "No step was found.",
        "even",
        f"{evidence} Two steps that cancel out can be missed.",
    )
    largest = sorted(summary.steps, key=lambda step: min(step.ratio, 1 / step.ratio))
    return Glance(
        stop=""
        if is_done
        else f"The search has not finished. {f'{stop.cause} {stop.remedy}' if stop else ''}".strip(),
        answer=_answer(plan, summary),
        picture=_picture(summary),
        compared=f"Requests for a second of CPU time, over {count(plan.commits, 'commit')}, on {plan.on}. "
        f"It looked for steps of {plan.step * 100:g}% or more.",
        load=loads.describe(sample) if sample else "None yet.",
        when=when(summary.started, sample.environment.host if sample else (), summary.preset),
        sureness=sure if is_done else Answer("Not sure: the search has not finished.", "bad", evidence),
        warnings=list(_warnings(summary)),
        why=[f"The largest step is {step.commit[:10]}: {_why(step)}" for step in largest[:1]],
    )


def tables(summary: BisectSummary) -> Iterator[Table]:
    found = [
        Table(
            ["Step", "Subject", "Date", "Change in speed", "Functions"],
            [[own.commit[:10], own.subject, own.date, _figure(own), _why(own)] for own in summary.steps],
        ),
        Table(
            ["Drift up to", "From", "Commits", "Change in speed"],
            [[own.last[:10], own.first[:10], str(own.commits), _figure(own)] for own in summary.drifts],
        ),
        Table(
            ["Function, over the whole range", "Change in CPU per request"],
            [[causes.place(part), causes.change(part)] for part in summary.functions],
        ),
        Table(
            ["Middleware, over the whole range", "Change in CPU per request"],
            [[part.name, causes.change(part)] for part in summary.middleware],
        ),
        Table(
            ["Skipped", "Subject", "Why"],
            [[own.commit[:10], own.subject, own.why] for own in summary.skipped],
        ),
    ]
    return (table for table in found if table.rows)


def _chart(plan: BisectPlan, summary: BisectSummary) -> Chart:
    levels = summary.levels
    places, costs, highs, lows = np.array(
        [(own.place, 1 / own.ratio, 1 / own.low, 1 / own.high) for own in levels]
    ).T
    notes = [f"{own.commit[:10]}, {own.date}, {own.starts} starts\n{own.subject[:60]}" for own in levels]
    return Chart(
        "The cost of a request along the history",
        "Each dot is a measured commit, with its 95% interval. A red line marks a confirmed step.",
        f"commits after {plan.old}",
        f"CPU per request, over {plan.old}",
        [Series("measured commits", 0, places, costs, None, "lines+markers", lows, highs, notes)],
        log_y=True,
        level=1,
        flags=[Flag(step.place, step.commit[:10], step.subject, strong=True) for step in summary.steps],
    )


def _account(summary: BisectSummary) -> list[str]:
    return [causes.account(summary.explanation, summary.functions)] if summary.explanation else []


def _command(plan: BisectPlan) -> str:
    return shlex.join([typed(), *plan.command, "--preset", plan.preset, "--seed", str(plan.seed)])


def render(plan: BisectPlan, summary: BisectSummary, glance: Glance) -> str:
    links = [(step.run, f"{step.commit[:10]} against its parent") for step in summary.steps]
    return fill(
        "bisect.html",
        glance=glance,
        picture=glance.picture and excerpt(glance.picture, 4),
        charts=[_chart(plan, summary)] if summary.levels else [],
        tables=list(tables(summary)),
        account=_account(summary),
        links=links + ([(summary.run, "The whole range")] if summary.run else []),
        command=_command(plan),
    )


def markdown(plan: BisectPlan, summary: BisectSummary, glance: Glance) -> str:
    leads = [f"**{literal(text)}**" for text in (glance.stop, str(glance.answer)) if text]
    facts = literal(f"{glance.compared} Load: {glance.load} {glance.when} {glance.sureness}")
    blocks = [
        "# swiftlab: bisect",
        *leads,
        facts,
        *map(markdown_table, tables(summary)),
        *(literal(f"All other commits together: {_figure(own)}.") for own in [summary.rest] if own),
        *map(literal, _account(summary)),
        *(literal(f"Warning: {warning}") for warning in glance.warnings),
    ]
    return "\n\n".join([*blocks, "To repeat the search:", f"    {_command(plan)}"])
