"""All that a first look at a run must tell: the answer, what was measured and when, and how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from swiftlab.analysis.differences import same_code
from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.ratios import leading
from swiftlab.model.saved import Finding
from swiftlab.model.settings import gives_verdicts
from swiftlab.model.summary import Summary
from swiftlab.report import causes, changes, gate, loads, method, wording
from swiftlab.report.blocks import Answer, Forest, Presenter
from swiftlab.report.wording import count


@dataclass(frozen=True)
class Glance:
    """`stop` says that the run has not finished, and comes before all else."""

    stop: str
    answer: Answer
    picture: Forest | None
    compared: str
    load: str
    when: str
    sureness: Answer
    warnings: Sequence[str]
    # The functions behind the answer, and the changes that it does not cover.
    why: Sequence[str] = ()


def date(started: str | None) -> str:
    try:
        return f"{datetime.fromisoformat(started or ''):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return "No date"


def when(started: str | None, host: Sequence[Finding], preset: str) -> str:
    cpu = "".join(f", on {finding.value}" for finding in host if finding.name == "CPU")
    cpu += "".join(f", in a rig of {own.value} hosts" for own in host if own.name == "hosts")
    return f"{date(started)}{cpu}, at the preset {preset}."


def _evidence(summary: Summary) -> str:
    counts = [own.trials for own in summary.cells or summary.comparisons] or [summary.trials]
    text = f"{loads.span(counts, str)} trial{'s' * (max(counts) != 1)}"
    if not summary.cells:
        return f"{text} of fresh processes."
    errors = sum(sum(variant.errors.values()) for cell in summary.cells for variant in cell.variants)
    text += f"{' of each load' * (len(summary.cells) > 1)}, with {count(errors, 'failed request')}."
    limits = {cell.bottleneck for cell in summary.cells}
    if any(variant.remote for variant in summary.cells[0].variants):
        return f"{text} The lab can neither watch nor restart an existing cluster."
    text += f" Bottleneck: {limits.pop()}." if len(limits) == 1 else ""
    biased = (
        summary.comparisons
        and gives_verdicts(summary.preset)
        and any(map(method.may_be_biased, summary.cells))
    )
    return text + " The way these proxies share CPUs may bias it by a tenth or more." * bool(biased)


def _doubt(summary: Summary, answer: Answer) -> Answer | None:
    """The weightiest reason not to rely on the answer."""
    found = leading(summary)
    if summary.status != "complete":
        return Answer("Not sure: the run has not finished.", "bad")
    if not gives_verdicts(summary.preset):
        return Answer("Not sure: a smoke run only checks that the lab works.", "bad")
    # Failed requests leave no valid ratio, and are themselves what the gate has found.
    if summary.gate and summary.gate.outcome == "failed":
        return None
    if invalid := sum(own.verdict == "invalid" for own in found):
        if invalid == len(found):
            return Answer("Not sure: the measurement is invalid.", "bad")
        return Answer(f"Partly sure: {invalid} of {len(found)} comparisons cannot be relied on.", "unsure")
    if not all(own.steady for own in found):
        return Answer("Not sure: a variant had not finished warming up.", "unsure")
    if not found and (doubt := next((own.doubt for own in summary.readings if own.doubt), "")):
        return Answer(f"Partly sure: {doubt}.", "unsure")
    if answer.tone == "unsure":
        return Answer("Not sure: these trials do not settle the question.", "unsure")
    if not summary.gate and (unclear := sum(own.verdict == "inconclusive" for own in found)):
        return Answer(f"Partly sure: the trials leave {unclear} of {len(found)} comparisons open.", "unsure")
    return None


def _sureness(summary: Summary, answer: Answer, warnings: Sequence[str]) -> Answer:
    lead = _doubt(summary, answer)
    if not lead and warnings:
        lead = Answer(f"Fairly sure, but read {count(len(warnings), 'warning')}.", "unsure")
    lead = lead or Answer("The lab saw nothing amiss.", "good")
    cut = "The budget ended it. " * any(ending.why == "budget" for ending in summary.endings)
    return Answer(lead.sentence, lead.tone, cut + _evidence(summary) if summary.trials else "")


def of_run(analysis: Analysis, study: Presenter) -> Glance:
    summary, sections = analysis.summary, study.describe(analysis.summary)
    if summary.gate:
        answer, picture = gate.answer(analysis, summary.gate), gate.picture(analysis, summary.gate)
    elif sections:
        answer, picture = study.answer(summary), study.picture(summary)
    else:
        answer, picture = Answer("The run has no result.", "unsure"), None
    if summary.status != "complete" and sections and not summary.gate:
        answer = Answer(answer.sentence, "unsure", f"{answer.note} That is from the trials so far.".strip())
    # That no change was measured outweighs all else, and there is often room for only one.
    warnings = [
        *same_code(analysis.plan, analysis.environment),
        *(w for own in sections for w in own.warnings),
    ]
    warnings = list(dict.fromkeys([*warnings, *summary.warnings]))
    compared = loads.compared(analysis, against=bool(summary.comparisons))
    if len(analysis.plan.others) == 1 and not summary.gate and "(" not in compared:
        compared = " ".join([compared, *changes.sentences(summary)[:1]])
    return Glance(
        stop=wording.describe_stop(summary) or "",
        answer=answer,
        # A smoke run's figures mean nothing, and a picture would lend them weight.
        picture=picture if gives_verdicts(summary.preset) else None,
        compared=compared,
        load=study.load(analysis),
        when=when(summary.started, analysis.environment.host, summary.preset),
        sureness=_sureness(summary, answer, warnings),
        warnings=warnings,
        why=list(filter(None, [causes.reason(summary), causes.unrun(summary)])),
    )
