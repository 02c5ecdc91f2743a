"""ssbench's text report, CSV report and histogram. Scripts parse these, so the layout is fixed."""

import csv
import io
import math
from collections.abc import Iterator
from datetime import UTC, datetime

from swiftlab.load.statheader import SavedScenario
from swiftlab.ssbench.figures import Figures, Group, Series
from swiftlab.text.escaping import not_a_formula, printable

UNITS = (" B", "kB", "MB", "GB", "TB", "PB", "EB")
MISSING = (" N/A  ", *["  N/A  "] * 4)
KINDS = {"first": "First-byte", "last": "Last-byte "}


def _half_up(value: float) -> int:
    """Rounds a half up, as Python 2 does."""
    return math.floor(value + 0.5)


def _size(count: float) -> str:
    power = 0
    while round(count / 1000, 3) >= 1 and power < len(UNITS) - 1:
        count, power = count / 1000, power + 1
    return f"{_half_up(count):3} {UNITS[power]}"


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _retry_rate(group: Group) -> float:
    return round(100 * group.retries / (group.count or group.errors), 6)


def _rate(group: Group) -> float:
    return math.inf if group.requests_per_second is None else round(group.requests_per_second, 6)


def _numbers(series: Series) -> tuple[float, ...]:
    return series.min, series.max, series.mean, series.std_dev, series.percentile


def _columns(series: Series | None) -> tuple[str, ...]:
    if series is None:
        return MISSING
    return tuple(f"{number:{7 if index else 6}.3f}" for index, number in enumerate(_numbers(series)))


def _blocks(figures: Figures) -> Iterator[tuple[str, Group, dict[str, Group]]]:
    return ((name, b, b.sizes) for name, b in figures.operations.items() if b.count or b.errors)


def _mix(scenario: SavedScenario) -> Iterator[str]:
    yield "% Ops    C   R   U   D       Size Range       Size Name"
    weighted = [0.0] * 4
    for name, size in scenario.classes().items():
        share = scenario.initial_files.get(name, 0) / (sum(scenario.initial_files.values()) or 1) * 100
        weights = size.crud_profile or scenario.crud_profile
        percents = [weight / (sum(weights) or 1) * 100 for weight in weights]
        weighted = [so_far + share * part / 100 for so_far, part in zip(weighted, percents, strict=False)]
        span = " - ".join(map(_size, dict.fromkeys([size.size_min, size.size_max])))
        crud = "  ".join(f"{percent:2.0f}" for percent in percents)
        yield f"{share:3.0f}%   % {crud}      {span:15}  {printable(name)}"
    yield "-" * 69
    yield " " * 8 + " ".join(f"{percent:3.0f}" for percent in weighted) + "      CRUD weighted average"


def _latency_lines(group: Group, label: str) -> Iterator[str]:
    for kind, title in KINDS.items():
        series = group.latency[f"{kind}_byte"]
        least, most, mean, spread, percentile = _columns(series)
        worst = printable(series.worst_trans_id or "None") if series else ""
        numbers = f"{least} - {most}  {mean}  ({spread})  {percentile}"
        yield f"       {title} latency: {numbers}  ({label})  {worst}"


def text(figures: Figures) -> str:
    header, took = figures.header, _half_up(figures.stop_time - figures.start_time)
    lines = [
        "",
        printable(f"{header.scenario.name}  (generated with ssbench version {header.version})"),
        f"Worker count: {figures.worker_count:3}   Concurrency: {header.user_count:3}  "
        f"Ran {_time(figures.start_time)} to {_time(figures.stop_time)} ({took}s)",
        printable(f"Object expiration (X-Delete-After): {header.delete_after} (sec)"),
        "",
        *_mix(header.scenario),
        "",
    ]
    titles = f"min       max      avg      std_dev  {figures.percentile:02}%-ile"
    for name, group, sizes in _blocks(figures):
        lines += [
            name.upper(),
            f"       Count: {group.count:5} ({group.errors:5} error; {group.retries:5} retries: "
            f"{_retry_rate(group):5.2f}%)  Average requests per second: {_rate(group):5.1f}",
            " " * 28 + titles + " " * 19 + "Worst latency TX ID",
            *_latency_lines(group, "all obj sizes"),
        ]
        for size, own in sizes.items():
            lines += _latency_lines(own, f"{printable(size):>8} objs")
        lines.append("")
    least, most, mean, spread, _ = _columns(figures.requests_per_worker)
    lines.append(f"Distribution of requests per worker-ID: {least} - {most} (avg: {mean}; stddev: {spread})")
    return "\n".join(lines) + "\n"


def _csv_fields(figures: Figures) -> Iterator[tuple[str, object]]:
    header = figures.header
    yield from {
        "scenario_name": not_a_formula(header.scenario.name),
        "ssbench_version": not_a_formula(header.version),
        "worker_count": figures.worker_count,
        "concurrency": header.user_count,
        "start_time": _time(figures.start_time),
        "stop_time": _time(figures.stop_time),
        "duration": figures.stop_time - figures.start_time,
        "delete_after": not_a_formula(str(header.delete_after)),
    }.items()
    statistics = ("min", "max", "avg", "std_dev", f"{figures.percentile}_pctile", "worst_txid")
    for name, group, sizes in _blocks(figures):
        yield f"{name}_count", group.count
        yield f"{name}_errors", group.errors
        yield f"{name}_retries", group.retries
        yield f"{name}_retry_rate", f"{_retry_rate(group):f}"
        yield f"{name}_avg_req_per_s", _rate(group)
        for size, own in [("all", group), *sizes.items()]:
            for kind in KINDS:
                values: list[object] = [*MISSING, ""]
                if series := own.latency[f"{kind}_byte"]:
                    worst = not_a_formula(series.worst_trans_id or "")
                    values = [*(round(number, 6) for number in _numbers(series)), worst]
                yield from zip((f"{name}_{kind}_{size}_{s}" for s in statistics), values, strict=True)


def as_csv(figures: Figures) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(zip(*_csv_fields(figures), strict=True))
    return out.getvalue()


def histogram(figures: Figures) -> str:
    rows = (f"{second},{count}\n" for second, count in enumerate(figures.requests_by_second, 1))
    return '"Seconds Since Start","Requests Completed"\n' + "".join(rows)
