"""Roughly how long a plan will take, from what requests cost on a slow host. Pure."""

from statistics import fmean

from swiftlab.model.plan import Cell, Plan, Slices

# The time for a request with no quota, in a cluster of one worker and one CPU of storage.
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


def _request_s(cell: Cell) -> float:
    def of_class(size: float, profile: tuple[float, ...]) -> float:
        reads = profile[1] / sum(profile)
        return reads * (READ_S + size / READ_BYTES_PER_S) + (1 - reads) * (WRITE_S + size / WRITE_BYTES_PER_S)

    scenario, sizes = cell.scenario, cell.scenario.used_sizes()
    costs = [of_class((size.size_min + size.size_max) / 2, scenario.profile_of(size)) for size in sizes]
    return fmean(costs, [scenario.initial_files[size.name] for size in sizes])


def load_trial_s(plan: Plan, cell: Cell, slices: Slices, warms: bool, came_warm: bool, passes: int) -> float:
    """The length of one trial under Swift load, which spends `passes` times each slice on measuring."""
    timing, request_s = plan.timing, _request_s(cell)
    # The time in which every user of one variant gets an answer.
    round_s = cell.scenario.user_count * request_s / cell.cpus.lanes
    needed = sum(
        v.warm_requests * cell.crowding(at) * (HIT_SHARE if "filter:object_cache" in v.settings else 1)
        for at, v in enumerate(cell.variants)
    )
    needed *= timing.warm_factor * cell.warm_factor * (not came_warm)
    warm_s = min(plan.warm_max_s(cell), max(LEAST_WARM_S, needed * request_s) + 2 * round_s) * warms
    slowdown = 0 if cell.load.rate else 1 if cell.limits.quota == "off" else QUOTA_SLOWDOWN
    measured_s = 0.0
    for variants, seconds in slices:
        turn_s = round_s * len(variants) * slowdown
        measured_s += max(seconds, turn_s) * passes + SLICE_GAP_S + 2 * turn_s
    rest_s = round_s * len(cell.variants) if cell.scenario.writes or plan.share_proxies else 0
    return START_S + timing.ramp_s + warm_s + measured_s + rest_s


def run_guess_s(trial_guesses: list[float]) -> float:
    return ONCE_S + sum(trial_guesses) if trial_guesses else 0
