"""The tables that a report's page has beyond its verdicts."""

from collections.abc import Mapping

from swiftlab.analysis.findings import MeasuredCell
from swiftlab.analysis.judge import Analysis
from swiftlab.analysis.kinds import METRICS
from swiftlab.model.hosts import Hosts
from swiftlab.model.metrics import MEASURES, Metric
from swiftlab.model.plan import Plan
from swiftlab.model.summary import CellResult, Figures, KindResult, Summary
from swiftlab.report import glance, loads
from swiftlab.report.blocks import Table
from swiftlab.report.units import figure_range, quantity, size
from swiftlab.report.wording import METRIC_NAMES, OPERATION_NAMES, cell_title, ratio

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
RIG_COLUMNS = (
    ("CPUs busy", "cpu_share", 1, ".0%"),
    ("Disk busy", "disk_busy_share", 1, ".0%"),
    ("Link full", "link_share", 1, ".0%"),
    ("In Mbit/s", "received_bytes_per_s", 125_000, ",.1f"),
    ("Most in Mbit/s", "most_received_bytes_per_s", 125_000, ",.0f"),
    ("Out Mbit/s", "sent_bytes_per_s", 125_000, ",.1f"),
    ("Most out Mbit/s", "most_sent_bytes_per_s", 125_000, ",.0f"),
    ("Round trip ms", "round_trip_s", 1e-3, ",.2f"),
    ("Sent again", "retransmitted_share", 1, ".2%"),
    ("Clock ahead ms", "wall_clock_ahead_s", 1e-3, "z,.1f"),
)


def _figure(figures: Figures, key: str, divisor: float, style: str, unknown: str = "unknown") -> str:
    value = figures[key]
    return unknown if value is None else format(value / divisor, style)


def usage(cell: CellResult) -> Table:
    tiers = {f"{variant.name} proxy": variant.usage for variant in cell.variants} | cell.tiers
    rows = [
        [name, *(_figure(usage, *column[1:]) for column in USAGE_COLUMNS)] for name, usage in tiers.items()
    ]
    return Table(["Tier", *(column[0] for column in USAGE_COLUMNS)], rows)


def errors(cell: CellResult) -> Table:
    rows = [
        [v.name, cause, f"{v.errors.get(cause, 0):,}", f"{v.errors_outside_measurement.get(cause, 0):,}"]
        for v in cell.variants
        for cause in v.errors | v.errors_outside_measurement
    ]
    return Table(["Variant", "Cause", "While measured", "At other times"], rows)


def images(analysis: Analysis) -> Table:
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


def host(cell: CellResult) -> Table:
    return Table(["While measured", "Value"], [[row[0], _figure(cell.host, *row[1:])] for row in HOST_ROWS])


def hosts(found: Mapping[str, Figures], rig: Hosts | None) -> Table:
    """A rig's hosts, with a column for each figure that `found` has."""
    columns = [column for column in RIG_COLUMNS if any(column[1] in own for own in found.values())]
    rows = [
        [
            own.name,
            ", ".join(own.roles),
            *(_figure(found[own.name], key, by, style, "-") for _, key, by, style in columns),
        ]
        for own in (rig.every if rig else ())
    ]
    return Table(["Host", "Serves as", *(column[0] for column in columns)], rows)


def _kind_row(found: dict[Metric, KindResult]) -> list[str]:
    median = found["latency_p50"]
    sizes = loads.span((median.size_min, median.size_max), size)
    return [
        f"{OPERATION_NAMES[median.operation]}, {median.size_class} ({sizes})",
        median.variant,
        figure_range(median.metric, median.ratio, median.low, median.high),
        *(quantity(metric, found[metric].value) for metric in METRICS),
        f"{median.requests:,}",
        f"{median.errors:,}",
    ]


def breakdown(cell: CellResult, summary: Summary) -> Table:
    rows: dict[tuple[str, str, str], dict[Metric, KindResult]] = {}
    for found in summary.breakdown:
        if found.cell == cell.cell:
            rows.setdefault((found.operation, found.size_class, found.variant), {})[found.metric] = found
    head = ["Operation and size", "Variant", "Ratio of medians", "Rate", "Mean", "Median", "90th", "99th"]
    return Table([*head, "Requests", "Errors"], list(map(_kind_row, rows.values())))


def breakdowns(summary: Summary) -> list[tuple[str, Table]]:
    """With its title, the table of each cell that has more than one kind of request."""
    found = ((cell, breakdown(cell, summary)) for cell in summary.cells)
    return [
        (f"By operation and size, {loads.title(cell.cell, summary)}".removesuffix(", "), table)
        for cell, table in found
        if len(table.rows) > len(cell.variants)
    ]


def trials(plan: Plan, cell: MeasuredCell) -> Table:
    metrics: tuple[Metric, ...] = ("throughput", "cpu_per_request", "latency_p90")
    rows = []
    for trial in cell.trials:
        base = trial.sides[plan.baseline_at].metrics["throughput"]
        for name, side in zip(plan.names, trial.sides, strict=True):
            rate = side.metrics["throughput"]
            figures = [quantity(m, side.metrics[m] if side.metrics[m] > 0 else None) for m in metrics]
            gain = ratio(rate / base if name != plan.baseline and rate > 0 and base > 0 else None)
            notes = f"{side.errors.total():,}", trial.pressure.bottleneck(), glance.date(trial.trial.started)
            rows.append([str(trial.trial.number + 1), name, gain, *figures, *notes])
    head = ["Trial", "Variant", "Ratio of throughput", *(METRIC_NAMES[metric] for metric in metrics)]
    return Table([*head, "Errors", "Bottleneck", "Began"], rows)


def outcomes(analysis: Analysis) -> Table:
    """What a workload reported in each trial."""
    found = [
        (trial, name, notes.outcome.measures)
        for trial in analysis.trials
        for name, notes in zip(analysis.plan.names, trial.proxies, strict=True)
        if notes.outcome
    ]
    metrics = [metric for metric in MEASURES if any(metric in own for *_, own in found)]
    rows = [
        [
            f"{trial.number + 1} {cell_title(analysis.plan.cells[trial.cell].factors, brief=True)}",
            name,
            *(quantity(metric, own.get(metric)) for metric in metrics),
        ]
        for trial, name, own in found
    ]
    return Table(["Trial", "Variant", *(METRIC_NAMES[metric] for metric in metrics)], rows if metrics else [])
