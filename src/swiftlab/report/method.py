"""What a user is told of how a run is made: its storage, its lanes and its rule for stopping."""

from collections import Counter
from collections.abc import Iterator

from swiftlab.model.cpus import STORAGE_NODES, format_cpuset
from swiftlab.model.plan import Plan
from swiftlab.model.settings import ClusterShape
from swiftlab.model.stopping import Stopping, Why
from swiftlab.model.summary import CellResult, Summary


def storage(cluster: ClusterShape, on_rig: bool) -> Iterator[str]:
    """Names any storage but the standing nodes, since a figure must never pass for one of theirs."""
    delay = f", with {cluster.delay_ms:g} ms added to each reply" * bool(cluster.delay_ms)
    if cluster.storage == "memory":
        yield f"Memory storage stands in for Swift's own{delay}, so the figures are of the proxy alone."
    if cluster.stands_in:
        yield f"The proxies warm up on memory storage{delay}, and are measured on Swift's own storage nodes."
        yield "That can understate a JIT's gain: in our checks, PyPy's ratio was about 7% lower."
    if cluster.devices != STORAGE_NODES:
        more = ", or as many more as give each disk its share" * (on_rig and cluster.storage == "real")
        yield f"The rings have {cluster.devices:,} devices{more}."


def may_be_biased(cell: CellResult) -> bool:
    """Whether PyPy, which alone has a nursery, met another interpreter in a duet or under a quota."""
    return bool(cell.mode == "duet" or cell.quota) and len({bool(own.nursery) for own in cell.variants}) > 1


def bias(cell: CellResult) -> Iterator[str]:
    """What docs/method/results.md has found that no interval covers."""
    if may_be_biased(cell):
        yield (
            "The interval leaves out any bias from a duet or a quota, which in our checks moved PyPy's ratio "
            "by up to a tenth, and a tuned PyPy's by up to a quarter. The experiment `bias` measures that."
        )


def _goal(rule: Stopping, why: Why) -> str:
    minutes, seconds = divmod(rule.budget_s or 0, 60)
    budget = f"{rule.budget_s:g} s" if seconds else f"{minutes:g} min"
    return {
        "verdict": "the verdict is certain",
        "gate": "the gate's outcome is certain",
        "precision": f"the interval is within {(rule.precision or 0) * 100:g}% of the ratio",
        "budget": f"another trial would overrun the budget of {budget}",
        "invalid": "no further trial can make the measurement valid",
    }[why]


def announcements(plan: Plan) -> Iterator[str]:
    rule, goals = plan.stopping, []
    if rule.until != "count":
        why: Why = "gate" if rule.until == "verdict" and plan.fail_if_slower is not None else rule.until
        goals.append(f"{_goal(rule, why)}, from trial {rule.min_trials} on")
    if goals := goals + [_goal(rule, "budget")] * bool(rule.budget_s):
        yield f"It stops once {', or once '.join(goals)}."
    yield from dict.fromkeys(line for cell in plan.cells for line in storage(cell.cluster, bool(plan.hosts)))
    if cell := next((cell for cell in plan.cells if cell.lanes), None):
        what = "run" if plan.measures_at_once(cell) else "warm up"
        others = format_cpuset(cpu for lane in cell.lanes for cpu in lane)
        yield f"{1 + len(cell.lanes)} trials {what} at a time, for which the proxies also use CPU {others}."


def endings(summary: Summary) -> Iterator[str]:
    rule, whole = summary.stopping, not any(ending.cell for ending in summary.endings)
    for (trials, why), count in Counter((own.trials, own.why) for own in summary.endings).items():
        what = "The run" if whole else "One cell" if count == 1 else f"{count} cells"
        goal = (
            "its share of the budget is spent" if why == "budget" and not rule.budget_s else _goal(rule, why)
        )
        yield f"{what} stopped after {trials} trials, since {goal}."
    if rule.until != "count" and summary.comparisons:
        yield "The intervals are widened to allow for the looks that the lab takes between trials."
