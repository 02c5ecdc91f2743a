"""Roughly how long a plan will take, from what requests cost on a slow host. Pure."""

from collections.abc import Container
from statistics import fmean

from swiftlab.model.plan import LEAST_WARM_UP_S, Cell, Plan, Starts

# The whole cluster's time for a request with no quota, for each proxy worker.
READ_S, READ_BYTES_PER_S = 0.0035, 200e6
WRITE_S, WRITE_BYTES_PER_S = 0.026, 25e6
# What is left of that when the object cache answers.
HIT_SHARE = 0.2
# An automatic quota leaves storage about half idle.
QUOTA_SLOWDOWN = 2
ONCE_S = 20
START_S = 8
LEAST_WARM_S = 8
SLICE_GAP_S = 1
CHECKS_S = 10
# Only its text says what a workload will do. The shipped one that warms up has requests like this.
WORKLOAD_START_S, WORKLOAD_REQUEST_S = 0.3, 0.025


def _request_s(cell: Cell) -> float:
    def of_class(size: float, profile: tuple[float, ...]) -> float:
        reads = profile[1] / sum(profile)
        return reads * (READ_S + size / READ_BYTES_PER_S) + (1 - reads) * (WRITE_S + size / WRITE_BYTES_PER_S)

    scenario, sizes = cell.scenario, cell.scenario.used_sizes()
    costs = [of_class((size.size_min + size.size_max) / 2, scenario.profile_of(size)) for size in sizes]
    return fmean(costs, [scenario.initial_files[size.name] for size in sizes])


def _workload_s(plan: Plan, cell: Cell, program: str) -> float:
    timing, count = plan.timing, len(cell.variants)
    request_s = WORKLOAD_REQUEST_S * timing.warm_factor * cell.warm_factor
    needed_s = [max(LEAST_WARM_UP_S, variant.warm_requests * request_s) for variant in cell.variants]
    warm_s = [min(timing.warm_max_s, seconds) if "warm_up(" in program else 0 for seconds in needed_s]
    measured_s = plan.measure_s(cell) if "MEASURE_S" in program else 1
    running_s = sum(warm_s) + count * measured_s if plan.mode == "solo" else max(warm_s) + measured_s
    return count * WORKLOAD_START_S + running_s


def _trial_s(plan: Plan, cell: Cell, warms: bool, came_warm: bool) -> float:
    timing, request_s = plan.timing, _request_s(cell)
    if plan.workload:
        return _workload_s(plan, cell, plan.workload.program)
    if plan.study == "checks":
        return CHECKS_S * len(cell.variants)
    # The time in which every user of one variant gets an answer.
    round_s = cell.scenario.user_count * request_s / cell.cpus.proxy_workers
    needed = sum(
        v.warm_requests * (HIT_SHARE if "filter:object_cache" in v.settings else 1) for v in cell.variants
    )
    needed *= timing.warm_factor * cell.warm_factor * (not came_warm)
    warm_s = min(timing.warm_max_s, max(LEAST_WARM_S, needed * request_s) + 2 * round_s) if warms else 0
    slowdown = 0 if cell.load.rate else 1 if cell.limits.quota == "off" else QUOTA_SLOWDOWN
    measured_s = 0.0
    for variants, seconds in plan.slices(cell, 0):
        turn_s = round_s * len(variants) * slowdown
        measured_s += max(seconds, turn_s) * (3 if plan.study == "profile" else 1) + SLICE_GAP_S + 2 * turn_s
    rest_s = round_s * len(cell.variants) if cell.scenario.writes or plan.share_proxies else 0
    return START_S + timing.ramp_s + warm_s + measured_s + rest_s


def trial_guesses_s(plan: Plan, starts: Starts, shelved: Container[str] = ()) -> list[float]:
    """For each cell of these starts, in order. `shelved` has the keys of proxies from earlier runs."""
    guesses = []
    for number, indexes in starts:
        cells = [plan.cells[index] for index in indexes]
        taken = plan.study == "speed" and cells[0].proxies_key(number) in shelved
        for at, cell in enumerate(cells):
            warms = plan.study != "errors" and all(cell.work != before.work for before in cells[:at])
            guesses.append(_trial_s(plan, cell, warms, taken and not cell.streams))
    return guesses


def suite_guesses_s(plans: list[Plan], starts: list[Starts]) -> list[list[float]]:
    guesses, shelved = [], set[str]()
    for plan, own in zip(plans, starts, strict=True):
        guesses.append(trial_guesses_s(plan, own, shelved))
        shelved |= {plan.cells[cells[0]].proxies_key(number) for number, cells in own}
    return guesses


def run_guess_s(trial_guesses: list[float]) -> float:
    return ONCE_S + sum(trial_guesses) if trial_guesses else 0
