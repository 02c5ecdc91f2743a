"""Reads what the lab may use of this host, and the wishes that compose.yaml passes on."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from swiftlab.model.cpus import ARTICLE_PROXY_CORES, Layout, format_cpuset, parse_cpuset
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import MIN_QUOTA


def _cpus(name: str, usable: set[int], whose: str) -> set[int]:
    if not (wish := os.environ.get(name, "").strip()):
        return set()
    try:
        wanted = set(parse_cpuset(wish))
    except ValueError:
        raise BadInput(f"{name} is '{wish}'.", "List CPUs in the form 0-3,6, or unset it.") from None
    if not wanted <= usable:
        raise BadInput(
            f"{name} is '{wish}', but {whose} has CPUs {format_cpuset(usable)}.",
            "List some of those, or unset it.",
        )
    return wanted


def _size() -> tuple[int | None, int]:
    """The exact number of the proxies' cores, if one is given, and their full size."""
    wish = os.environ.get("SWIFTLAB_PROXY_CORES", "").strip()
    if most := re.fullmatch(r"up to\s+([1-9]\d{0,3})", wish, re.IGNORECASE):
        return None, int(most[1])
    if wish and not wish.isdecimal():
        raise BadInput(
            f"SWIFTLAB_PROXY_CORES is '{wish}'.",
            "Set it to a whole number of cores, or to a limit such as 'up to 16', or unset it.",
        )
    return int(wish) if wish else None, ARTICLE_PROXY_CORES


def _amount(name: str, least: float, most: float, unit: str) -> float | None:
    """A variable's number. Nothing and 0 both leave the choice to the lab."""
    wish = os.environ.get(name, "").strip()
    with suppress(ValueError):
        if not (number := float(wish or 0)) or least <= number <= most:
            return number or None
    raise BadInput(
        f"{name} is '{wish}'.", f"Set it to a number of {unit} from {least:g} to {most:g}, or unset it."
    )


def siblings(cpu: int) -> tuple[int, ...]:
    path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return parse_cpuset(path.read_text()) if path.exists() else (cpu,)


def within(usable: set[int]) -> Layout:
    """The layout of a lab to which Docker offers these CPUs."""
    usable = _cpus("SWIFTLAB_CPUS", usable, "Docker") or usable
    own, (count, full_size) = _cpus("SWIFTLAB_PROXY_CPUSET", usable, "the lab"), _size()
    if own == usable:
        raise BadInput(
            "SWIFTLAB_PROXY_CPUSET takes all the lab's CPUs, and storage needs one.",
            "Leave some out, or unset it.",
        )
    if own and count not in (None, len(own)):
        raise BadInput(
            f"SWIFTLAB_PROXY_CPUSET has {len(own)} CPU(s), but SWIFTLAB_PROXY_CORES is {count}.",
            "Unset one of them.",
        )

    gigabytes = _amount("SWIFTLAB_MEMORY_GB", 1, 100_000, "gigabytes")
    return Layout(
        cores=tuple(sorted({tuple(own for own in siblings(cpu) if own in usable) for cpu in usable})),
        proxy_cpus=tuple(sorted(own)),
        proxy_cores=count,
        full_size=full_size,
        quota=_amount("SWIFTLAB_PROXY_QUOTA", MIN_QUOTA, len(usable), "cores"),
        # All of it, and not what is free, so that a stopped run is planned the same way again.
        memory_bytes=gigabytes * 1e9 if gigabytes else psutil.virtual_memory().total,
    )
