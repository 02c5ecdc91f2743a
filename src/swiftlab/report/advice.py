"""What `tune` reports: the lines to set, their gain and their cost, and what else it tried."""

import shlex
from collections.abc import Iterator

from swiftlab.analysis.judge import Analysis
from swiftlab.model.errors import typed
from swiftlab.model.summary import Ratio
from swiftlab.model.tuning import Change, Request, TunePlan, TuneSummary
from swiftlab.report import loads
from swiftlab.report.blocks import Answer, Forest, Mark, Table
from swiftlab.report.exports import literal, markdown_table
from swiftlab.report.glance import Glance, when
from swiftlab.report.pages import fill
from swiftlab.report.wording import count, listed

DOINGS = {
    "explore": "trying {} briefly",
    "refine": "measuring the best {} for longer",
    "trim": "finding which changes matter, with {}",
    "compare": "checking that the best candidate is as fast with only the changes that matter",
    "confirm": "confirming the winner on fresh trials",
}


def _mb(memory_bytes: float | None) -> str:
    return f"{memory_bytes / 1e6:,.0f} MB" if memory_bytes else "-"


def _figure(gain: Ratio) -> str:
    return f"{gain.ratio:.2f}x ({gain.low:.2f} to {gain.high:.2f})"


def announcement(plan: TunePlan) -> list[str]:
    return [
        f"Tuning {plan.variant} on one core, whose workers may take {_mb(plan.memory_bytes)}.",
        f"It may change: {', '.join(knob.name for knob in plan.knobs)}.",
        f"It tries up to {count(min(plan.rounds * plan.width, plan.combinations), 'candidate')}."
        + " On 2 cores, expect about 30 minutes after any builds."
        * (plan.has_jit and plan.preset == "quick"),
    ]


def progress(request: Request, number: int) -> str:
    return f"Run {number}: " + DOINGS[request.stage].format(count(len(request.candidates), "candidate"))


def _answer(summary: TuneSummary) -> Answer:
    if summary.outcome == "gain" and summary.gain:
        growth = (summary.expected_memory_bytes or 0) > 1.1 * (summary.memory_bytes or 0)
        return Answer(
            f"With {count(len(summary.changes), 'change')}, {summary.variant} serves {_figure(summary.gain)} "
            "the requests for each second of CPU time.",
            "good",
            f"A core's workers took {_mb(summary.memory_bytes)}, against {_mb(summary.own_memory_bytes)}"
            + f", and we estimate that they grow to {_mb(summary.expected_memory_bytes)}" * growth
            + ".",
        )
    if summary.outcome == "unsure":
        about = "The best candidate cannot be advised. " * bool(summary.run)
        return Answer("The search has no advice.", "unsure", f"{about}{summary.reason}")
    best = f"The best candidate measured {_figure(summary.gain)}. {summary.reason}" if summary.gain else ""
    return Answer("Nothing beats what you have.", "even", best or "No sound candidate kept a lead of 2%.")


def _warnings(summary: TuneSummary) -> Iterator[str]:
    for name, guarantee in summary.trades.items():
        yield f"This gives up a guarantee: with {name}, {guarantee}."
    yield from summary.warnings
    if summary.refused_filters:
        yield f"Left out, as they do not know this Swift: {listed(list(summary.refused_filters))}."


def lines_to_set(summary: TuneSummary) -> dict[str, list[str]]:
    """By where they go."""
    needs_package = any(line.startswith("use = ") for line in summary.config)
    found = {
        "Merge this into proxy-server.conf by hand, and restart the proxy": list(summary.config),
        "In the proxy's environment": [f"{name}={value}" for name, value in summary.environment.items()],
        "With the proxy's Python, in a checkout of swiftlab": ["python -m pip install ./middleware"]
        * needs_package,
    }
    return {where: lines for where, lines in found.items() if lines}


def at_a_glance(plan: TunePlan, summary: TuneSummary, sample: Analysis | None) -> Glance:
    """`sample` is any one of its runs, which all have the same load and host."""
    is_done, stop, gain = summary.status == "complete", summary.stop, summary.gain
    evidence = f"It tried {count(len(summary.tried), 'candidate')}."
    lead = f"The figure is from {count(summary.trials, 'fresh trial')}." if gain else evidence
    sure = Answer(lead, "even", f"{evidence * bool(gain)} A better one may exist.".strip())
    tone = "good" if summary.outcome == "gain" else "even"
    marks = [Mark("The best candidate", _figure(g), g.ratio, g.low, g.high, tone) for g in [gain] if g]  # type: ignore[arg-type]
    return Glance(
        stop=""
        if is_done
        else f"The search has not finished. {f'{stop.cause} {stop.remedy}' if stop else ''}".strip(),
        answer=_answer(summary),
        picture=Forest(f"Speed over {plan.variant}'s", "The bar is a 95% interval.", marks)
        if marks
        else None,
        compared=f"Requests for a second of CPU time, on one core and within {_mb(plan.memory_bytes)}.",
        load=loads.describe(sample) if sample else "None yet.",
        when=when(summary.started, sample.environment.host if sample else (), summary.preset),
        sureness=sure if is_done else Answer("Not sure: the search has not finished.", "bad", evidence),
        warnings=list(_warnings(summary)),
    )


def _worth(change: Change) -> str:
    return (
        f"{change.worth:.2f}x{', for all the filters' * change.shared}"
        if change.worth
        else "Needed to fit or to run"
    )


def tables(summary: TuneSummary) -> Iterator[Table]:
    tried = sorted(summary.tried, key=lambda own: (own.stage != "refine", -(own.gain or 0)))
    found = [
        Table(
            ["Change", "From", "To", "What it gains, roughly"],
            [
                [
                    own.name,
                    own.was or "not set",
                    own.value,
                    _worth(own),
                ]
                for own in summary.changes
            ],
        ),
        Table(
            ["Candidate", "Measured", "Rough speed", "Memory"],
            [
                [
                    ", ".join(f"{name} {value}" for name, value in own.changes.items()),
                    own.problem or ("Briefly" if own.stage == "explore" else "For longer"),
                    f"{own.gain:.2f}x" if own.gain else "-",
                    _mb(own.memory_bytes),
                ]
                for own in tried
            ],
        ),
    ]
    return (table for table in found if table.rows)


def _command(plan: TunePlan) -> str:
    return shlex.join([typed(), *plan.command, "--preset", plan.preset, "--seed", str(plan.seed)])


def render(plan: TunePlan, summary: TuneSummary, glance: Glance) -> str:
    values = {"settings": lines_to_set(summary), "tables": list(tables(summary)), "run": summary.run}
    return fill("tune.html", glance=glance, picture=glance.picture, command=_command(plan), **values)


def markdown(plan: TunePlan, summary: TuneSummary, glance: Glance) -> str:
    blocks = [
        "# swiftlab: tune",
        *(f"**{literal(text)}**" for text in (glance.stop, str(glance.answer)) if text),
        literal(f"{glance.compared} Load: {glance.load} {glance.when} {glance.sureness}"),
        *(literal(f"Warning: {warning}") for warning in glance.warnings),
        *("\n    ".join([f"{where}:\n", *lines]) for where, lines in lines_to_set(summary).items()),
        *map(markdown_table, tables(summary)),
    ]
    return "\n\n".join([*blocks, "To repeat the search:", f"    {_command(plan)}"])
