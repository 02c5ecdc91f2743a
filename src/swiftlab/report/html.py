"""report.html: one file, with no script and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from swiftlab.analysis.judge import Analysis
from swiftlab.model.summary import CellResult, Figures
from swiftlab.report import changes, flames, scorecard, wording
from swiftlab.report.blocks import Presenter, Table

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
    ("Time that the disk was busy", "disk_busy_share", 1, ".0%"),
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


def fill(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader("swiftlab", "report"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template(template).render(values)


def _load_details(analysis: Analysis, study: Presenter, at: int) -> dict[str, object]:
    result, measured = analysis.summary.cells[at], analysis.cells[at]
    return {
        "cell": measured.cell,
        "profiles": flames.of_cell(analysis.plan.names, measured.trials),
        "charts": study.illustrate_cell(analysis, at),
        "errors": _errors(result),
        "usage": _usage(result),
        "host": Table(
            ["While measured", ""], [[row[0], _figure(result.host, *row[1:])] for row in HOST_ROWS]
        ),
    }


def render(analysis: Analysis, study: Presenter) -> str:
    summary = analysis.summary
    return fill(
        "report.html",
        plan=analysis.plan,
        summary=summary,
        stop=wording.describe_stop(summary),
        gate=wording.describe_gate(summary),
        changed=changes.sentences(summary),
        changes=changes.tables(summary),
        claims=[scorecard.describe_claim(claim) for claim in summary.claims],
        overview=study.illustrate(analysis),
        method=study.method(analysis.plan),
        sections=[
            {"text": text, "load": _load_details(analysis, study, at) if summary.cells else None}
            for at, text in enumerate(study.describe(summary))
        ],
        command=wording.repeat_command(analysis.plan, study),
        host=Table(["Fact", "Value"], [[f.name, f.value] for f in analysis.environment.host]),
        images=_images(analysis),
    )
