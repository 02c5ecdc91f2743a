"""The verdicts as Markdown and as CSV."""

import csv
import io
import re

from swiftlab.plan import Plan
from swiftlab.report import wording
from swiftlab.summary import Comparison, Summary
from swiftlab.text import not_a_formula

CSV_COLUMNS = [name for name in Comparison.model_fields if name != "trial_ratios"]


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#~&@$])", r"\\\1", " ".join(text.split()))


def markdown(plan: Plan, summary: Summary) -> str:
    def row(cells: list[str]) -> str:
        return "| " + " | ".join(map(_literal, cells)) + " |"

    blocks = [f"# swiftlab: {_literal(plan.experiment)}"]
    if stop := wording.describe_stop(summary):
        blocks.append(_literal(stop))
    for cell in summary.cells:
        text = wording.describe_cell(cell, summary)
        if text.title:
            blocks.append(f"## {_literal(text.title)}")
        for line, table in zip(text.headlines, text.tables, strict=True):
            blocks.append(f"**{_literal(line)}**")
            blocks.append("\n".join([row(table.head), "|---" * len(table.head) + "|", *map(row, table.rows)]))
        notes = text.facts + [f"Warning: {warning}" for warning in text.warnings]
        blocks.append("\n".join(f"- {_literal(note)}" for note in notes))
    blocks += [_literal(wording.describe_claim(claim)) for claim in summary.claims]
    blocks += [_literal(f"Warning: {warning}") for warning in summary.warnings]
    blocks += ["To repeat the run:", f"    {wording.repeat_command(plan)}"]
    return "\n\n".join(blocks)


def comparisons_csv(summary: Summary) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for comparison in summary.comparisons:
        values = dict(comparison) | {"cell": wording.cell_title(comparison.cell)}
        writer.writerow(not_a_formula(values[name]) for name in CSV_COLUMNS)
    return out.getvalue()
