"""The verdicts as Markdown and as CSV."""

import csv
import io
import re

from swiftlab.model.plan import Plan
from swiftlab.model.summary import Comparison, Summary
from swiftlab.report import changes, method, scorecard, wording
from swiftlab.report.blocks import Presenter, Table
from swiftlab.text.escaping import not_a_formula

# Columns keep their places, so a new one comes last.
CSV_COLUMNS = [*(n for n in Comparison.model_fields if n not in ("trial_ratios", "code")), "status", "code"]


def literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#~&@$])", r"\\\1", " ".join(text.split()))


def markdown_table(table: Table) -> str:
    def row(cells: list[str]) -> str:
        return "| " + " | ".join(map(literal, cells)) + " |"

    return "\n".join([row(table.head), "|---" * len(table.head) + "|", *map(row, table.rows)])


def markdown(plan: Plan, summary: Summary, study: Presenter) -> str:
    blocks = [f"# swiftlab: {literal(plan.experiment)}"]
    for lead in filter(None, [wording.describe_stop(summary), wording.describe_gate(summary)]):
        blocks.append(f"**{literal(lead)}**")
    if plan.description:
        blocks.append(literal(plan.description))
    for text in study.describe(summary):
        if text.title:
            blocks.append(f"## {literal(text.title)}")
        for line, table in text.leads():
            blocks += [f"**{literal(line)}**", *([markdown_table(table)] if table else [])]
        blocks += map(markdown_table, text.details)
        if notes := text.facts + [f"Warning: {warning}" for warning in text.warnings]:
            blocks.append("\n".join(f"- {literal(note)}" for note in notes))
    blocks += map(literal, method.endings(summary))
    for claim in summary.claims:
        blocks += map(literal, scorecard.describe_claim(claim).splitlines())
    if summary.differences:
        blocks += ["## What differs", *map(literal, changes.sentences(summary))]
        blocks += map(markdown_table, changes.tables(summary))
    blocks += [literal(f"Warning: {warning}") for warning in summary.warnings]
    blocks += ["To repeat the run:", f"    {wording.repeat_command(plan, study)}"]
    return "\n\n".join(blocks)


def comparisons_csv(summary: Summary) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for comparison in summary.comparisons:
        values = dict(comparison) | {"cell": wording.cell_title(comparison.cell), "status": summary.status}
        writer.writerow(not_a_formula(values[name]) for name in CSV_COLUMNS)
    return out.getvalue()
