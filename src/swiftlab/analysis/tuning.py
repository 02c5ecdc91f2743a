"""The search of `tune`: which run comes next, given what the earlier ones found. Pure.

It explores many candidates briefly, refines the best few, weighs each change of their leader, and confirms
what is left on fresh trials. docs/method/tuning.md gives the reasons.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from swiftlab.analysis import optimiser
from swiftlab.model.plan import SAFE_FILTERS
from swiftlab.model.summary import Summary
from swiftlab.model.tuning import ON, Changes, Request, Stage, TunePlan

# How many candidates are refined. All others are dropped after one short trial.
CONTENDERS = 3
# A smaller gain is lost in the differences between starts, and not worth a line of configuration.
LEAST_GAIN = 1.02


@dataclass(frozen=True)
class Result:
    """A candidate against its run's reference. One with a `problem` has no gain."""

    gain: float | None = None
    measured_bytes: float | None = None
    expected_bytes: float = 0
    problem: str = ""

    @property
    def memory_bytes(self) -> float:
        return max(self.measured_bytes or 0, self.expected_bytes)


@dataclass(frozen=True)
class Finding:
    """What one run showed. It has no result for a candidate that it did not get to measure."""

    request: Request
    results: dict[Changes, Result]
    refused: tuple[str, ...] = ()
    name: str = ""
    summary: Summary | None = field(default=None, repr=False)
    reference: Result = Result()


Fits = Callable[[Changes], bool]


class Search:
    """`fits` says whether a candidate is expected to keep within the memory limit."""

    def __init__(self, plan: TunePlan, findings: Sequence[Finding], fits: Fits) -> None:
        self._plan, self._findings, self._fits = plan, findings, fits
        self.refused = sorted({name for found in findings for name in found.refused})
        self._knobs = [own for own in plan.knobs if not {own.name, own.needs} & set(self.refused)]

    def results(self, stage: Stage, reference: Changes = ()) -> dict[Changes, Result]:
        found = (
            own for own in self._findings if (own.request.stage, own.request.reference) == (stage, reference)
        )
        results = {changes: result for own in found for changes, result in own.results.items()}
        # A leader may first show its fault as the reference of a later run.
        fallen = (own for own in self._findings if own.reference.problem and stage == "refine")
        return results | {own.request.reference: own.reference for own in fallen if own.request.reference}

    def _gains(self, stage: Stage, reference: Changes = ()) -> dict[Changes, float | None]:
        """None for a candidate that failed, or took too much memory."""
        return {
            changes: own.gain if own.memory_bytes <= self._plan.memory_bytes else None
            for changes, own in self.results(stage, reference).items()
            if not dict(changes).keys() & self.refused
        }

    def _best(self, stage: Stage) -> list[Changes]:
        gains = {changes: gain for changes, gain in self._gains(stage).items() if gain and gain >= LEAST_GAIN}
        return sorted(gains, key=lambda changes: -gains[changes])

    def _without(self, changes: Changes, *names: str) -> Changes:
        kept = {name: value for name, value in changes if name not in names}
        return optimiser.changes_of(self._knobs, kept)

    def parts(self, changes: Changes) -> dict[str, tuple[str, ...]]:
        """For each change, all that are tried together with it."""
        added = (name for name, value in changes if name in SAFE_FILTERS and value == ON)
        bundle = tuple(added) if self._plan.has_jit else ()
        return {name: bundle if name in bundle else (name,) for name, _ in changes}

    def _restored(self, leader: Changes) -> dict[str, Changes]:
        """The leader with each default in turn that it lacks, since luck may have left it a bad setting."""
        found = {
            knob.name: optimiser.changes_of(self._knobs, {knob.name: knob.usual} | dict(leader))
            for knob in self._knobs
            if knob.usual
        }
        return {name: changes for name, changes in found.items() if changes != leader}

    def worths(self) -> dict[str, float | None]:
        """How much each of the leader's changes gains, and each default. None if it cannot do without."""
        leader = self._best("refine")[0]
        # Without its only change, it is the user's variant.
        gains = self._gains("trim", leader) | {(): 1 / (self._gains("refine")[leader] or 1)}
        found = {name: gains.get(self._without(leader, *part)) for name, part in self.parts(leader).items()}
        defaults = {name: gain for name, own in self._restored(leader).items() if (gain := gains.get(own))}
        return {name: gain and 1 / gain for name, gain in found.items()} | defaults

    def _trimmed(self, leader: Changes) -> Changes:
        worths, kept = self.worths(), {}
        for knob in (own for own in self._knobs if own.name in worths):
            value = dict(leader).get(knob.name, knob.usual or knob.own)
            # A JIT that is still compiling hides most of what a change gains, so only a loss counts.
            least = 1 / LEAST_GAIN if self._plan.has_jit and value not in knob.costly else LEAST_GAIN
            if (worths[knob.name] or least) >= least:
                kept[knob.name] = value
        return optimiser.changes_of(self._knobs, kept)

    def _stages(self) -> Iterator[Request]:
        """Each stage after the exploring, of which each depends on the results of those before it."""
        sound = [own for own in self._best("explore") if self._gains("refine").get(own, 1)]
        yield Request(stage="refine", candidates=tuple(sound[:CONTENDERS]))
        if not (leaders := self._best("refine")):
            return
        leader = leaders[0]
        lesser = (self._without(leader, *part) for part in self.parts(leader).values())
        near = [c for c in dict.fromkeys([*lesser, *self._restored(leader).values()]) if c and self._fits(c)]
        yield Request(stage="trim", reference=leader, candidates=tuple(near))
        winner = self._trimmed(leader)
        if not winner or not self._fits(winner):
            winner = leader
        elif winner not in (leader, *near):
            # Two changes may do the same good, so that either can go but not both.
            yield Request(stage="compare", reference=leader, candidates=(winner,))
            winner = winner if (self._gains("compare", leader)[winner] or 0) * LEAST_GAIN**2 > 1 else leader
        yield Request(stage="confirm", candidates=(winner,))

    @property
    def rounds(self) -> int:
        found = (own for own in self._findings if own.request.stage == "explore")
        return sum(len(own.results) == len(own.request.candidates) for own in found)

    def _after_exploring(self) -> Request | None:
        for whole in self._stages():
            known = self.results(whole.stage, whole.reference)
            if missing := [own for own in whole.candidates if own not in known]:
                even_share = math.ceil(len(missing) / math.ceil(len(missing) / self._plan.width))
                return whole.model_copy(update={"candidates": tuple(missing[:even_share])})
        return None

    @property
    def is_done(self) -> bool:
        return self.rounds >= self._plan.rounds and not self._after_exploring()

    def next(self) -> Request | None:
        if self.rounds >= self._plan.rounds:
            return self._after_exploring()
        gains, seed = self._gains("explore"), self._plan.seed + len(self._findings)
        # A small space may run out. Measuring again then at least keeps the number of rounds.
        fresh = optimiser.propose(self._knobs, gains, self._fits, self._plan.width, seed) or list(gains)[:1]
        return Request(stage="explore", candidates=tuple(fresh))
