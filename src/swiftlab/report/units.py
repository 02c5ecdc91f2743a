"""Figures with their units. Apart from the wording, so that ssbench-master need not load the analysis."""

from swiftlab.inputs.experiment import Metric


def quantity(metric: Metric, value: float | None) -> str:
    if value is None:
        return "-"
    scaled, unit = (value, "/s") if metric == "throughput" else (value * 1000, " ms")
    if metric == "bytes_per_second":
        scaled, unit = (value / 1e6, " MB/s") if value >= 1e6 else (value / 1e3, " kB/s")
    return (f"{scaled:,.0f}" if scaled >= 100 else f"{scaled:.3g}") + unit
