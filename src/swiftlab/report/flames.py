"""A profile's stacks as a tree for the flame graph, and its hottest native symbols."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from swiftlab.analysis.measure import TrialMeasure
from swiftlab.analysis.profiles import SOCKET_FRAME, pooled
from swiftlab.report.blocks import Table

# Narrower frames could not be seen, and there are thousands of them.
LEAST_SHARE = 0.004
DEEPEST = 100
HOTTEST = 10

Stacks = Sequence[tuple[list[str], int]]


@dataclass(frozen=True)
class Frame:
    """One box of the flame graph. `share` is of all samples, and `width` of the caller's."""

    name: str
    share: float
    width: float
    socket: bool
    callees: list["Frame"]


@dataclass(frozen=True)
class Flames:
    variant: str
    caption: str
    roots: list[Frame]
    native: Table


def _frames(stacks: Stacks, total: int, depth: int = 0) -> list[Frame]:
    by_name: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
    for frames, count in stacks:
        if depth < min(len(frames), DEEPEST):
            by_name[frames[depth]].append((frames, count))
    own = sum(count for _, count in stacks)
    counts = {name: sum(count for _, count in by_name[name]) for name in sorted(by_name)}
    return [
        Frame(
            name,
            count / total,
            count / own,
            bool(SOCKET_FRAME.search(name)),
            _frames(by_name[name], total, depth + 1),
        )
        for name, count in counts.items()
        if count >= LEAST_SHARE * total
    ]


def _native(samples: Counter[tuple[str, str]]) -> Table:
    rows = [
        [symbol, binary, f"{n / samples.total():.1%}"] for (binary, symbol), n in samples.most_common(HOTTEST)
    ]
    return Table(["Hottest native symbols", "In", "CPU"], rows)


def of_cell(names: list[str], trials: list[TrialMeasure]) -> list[Flames]:
    found = []
    for variant, name in enumerate(names):
        if profiles := [profile for t in trials if (profile := t.trial.proxies[variant].profile)]:
            native, stacks = pooled(profiles)
            caption = (
                f"{stacks.total():,} samples by {profiles[0].profiler}. Callers are above their callees, "
                "and width is CPU time. Striped frames open or close a socket to storage. Point at a frame "
                f"for its file and share. The table is from {native.total():,} samples of "
                f"{profiles[0].event} by perf."
            )
            roots = _frames([(stack.split(";"), count) for stack, count in stacks.items()], stacks.total())
            found.append(Flames(name, caption, roots, _native(native)))
    return found
