"""report.html: one file, with no script and nothing to fetch."""

import warnings

from jinja2 import Environment, PackageLoader, StrictUndefined

from swiftlab.analysis.judge import Analysis
from swiftlab.report import wording
from swiftlab.report.charts import CellCharts
from swiftlab.report.wording import Table
from swiftlab.summary import CellResult, Figures

# Heading, key, divisor and format.
USAGE_COLUMNS = (
    ("Cores", "cores", 1, ".2f"),
    ("Throttled", "throttled_share", 1, ".0%"),
    ("Peak MB", "memory_bytes", 2**20, ",.0f"),
    ("Descriptors", "descriptors", 1, ",.0f"),
    ("Disk read MB/s", "disk_read_bytes_per_s", 2**20, ".1f"),
    ("Disk write MB/s", "disk_write_bytes_per_s", 2**20, ".1f"),
    ("Net in MB/s", "received_bytes_per_s", 2**20, ".1f"),
    ("Net out MB/s", "sent_bytes_per_s", 2**20, ".1f"),
)
HOST_ROWS = (
    ("Steal time", "steal_share", 1, ".1%"),
    ("Other programs' share of the CPUs", "other_load_share", 1, ".1%"),
    ("Telemetry and control, share of a core", "runner_cores", 1, ".1%"),
    ("memcached gets per second", "memcached_gets_per_s", 1, ",.0f"),
    ("memcached misses per second", "memcached_misses_per_s", 1, ",.1f"),
    ("memcached connections, peak", "memcached_connections", 1, ",.0f"),
)


def _figure(figures: Figures, key: str, divisor: float, style: str) -> str:
    value = figures[key]
    return "unknown" if value is None else format(value / divisor, style)


def _usage(cell: CellResult) -> Table:
    tiers = {f"{variant.name} proxy": variant.usage for variant in cell.variants} | cell.tiers
    rows = [
        [name, *(_figure(usage, *column[1:]) for column in USAGE_COLUMNS)] for name, usage in tiers.items()
    ]
    return Table(["Tier", *(column[0] for column in USAGE_COLUMNS)], rows)


def _errors(cell: CellResult) -> Table:
    rows = [
        [v.name, cause, f"{v.errors.get(cause, 0):,}", f"{v.errors_outside_measurement.get(cause, 0):,}"]
        for v in cell.variants
        for cause in v.errors | v.errors_outside_measurement
    ]
    return Table(["Variant", "Cause", "While measured", "At other times"], rows)


def _images(analysis: Analysis) -> Table:
    rows = [
        [
            role,
            image.base,
            image.id[7:19],
            "; ".join(f"{name} {version}" for name, version in image.software.items()),
        ]
        for role, image in analysis.environment.images.items()
    ]
    return Table(["Role", "Base", "Id", "Software"], rows)


def render(analysis: Analysis) -> str:
    summary, sections = analysis.summary, []
    with warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for result, (cell, trials) in zip(summary.cells, analysis.cells, strict=True):
            comparisons = [comparison for comparison in summary.comparisons if comparison.cell == result.cell]
            host = [[row[0], _figure(result.host, *row[1:])] for row in HOST_ROWS]
            sections.append(
                {
                    "text": wording.describe_cell(result, summary),
                    "cell": cell,
                    "charts": list(CellCharts(result, comparisons, trials).draw()),
                    "errors": _errors(result),
                    "usage": _usage(result),
                    "host": Table(["While measured", ""], host),
                }
            )
    templates = Environment(
        loader=PackageLoader("swiftlab", "report"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        plan=analysis.plan,
        summary=summary,
        stop=wording.describe_stop(summary),
        claims=[wording.describe_claim(claim) for claim in summary.claims],
        sections=sections,
        command=wording.repeat_command(analysis.plan),
        host=Table(["Fact", "Value"], [[f.name, f.value] for f in analysis.environment.host]),
        images=_images(analysis),
    )
