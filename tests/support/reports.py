"""The reports of an analysis, as its study presents them."""

from swiftlab import studies
from swiftlab.report import exports, html


def page_of(analysis):
    return html.render(analysis, studies.find(analysis.plan.study))


def markdown_of(plan, summary):
    return exports.markdown(plan, summary, studies.find(plan.study))


def sections_of(summary):
    return studies.find(summary.study).describe(summary)
