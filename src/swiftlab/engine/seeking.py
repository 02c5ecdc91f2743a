"""Finds how many users it takes to bring on a fault, on proxies whose results are not kept."""

import math
from contextlib import ExitStack

from swiftlab.engine.proxies import Proxies
from swiftlab.engine.rig import Rig
from swiftlab.engine.run import Run
from swiftlab.engine.starts import on_spare_proxies
from swiftlab.model.settings import gives_verdicts

STEP = 1.25
# A lock-out can take ten seconds to set in.
STEP_S = 10


def _fails_most(rig: Rig) -> bool:
    baseline = rig.plan.baseline_at
    driver = rig.sides[baseline].driver
    before = driver.ask()
    rig.measure((baseline,), STEP_S)
    after = driver.ask()
    return after.errors - before.errors > after.ok - before.ok


def users_for_failure(run: Run) -> int | None:
    """The users of every cell that has `load.max_users`. The first such cell decides, once for the run."""
    seeking = [at for at, cell in enumerate(run.plan.cells) if cell.load.max_users]
    known = next((trial.users for trial in run.finished if trial.users), None)
    if known or not seeking or not gives_verdicts(run.plan.preset):
        return known

    def seek(proxies: Proxies) -> int:
        with ExitStack() as stack:
            rig = Rig(run, proxies, seeking[0], 0, stack)
            most = rig.cell.load.max_users or rig.users
            rig.limit_support()
            rig.limit_proxies(quota if isinstance(quota := rig.cell.limits.quota, float) else None)
            rig.ramp((run.plan.baseline_at,), run.plan.timing.ramp_s)
            while rig.users < most:
                rig.enter("adding users until requests fail", f"{rig.users:,} users")
                if _fails_most(rig):
                    break
                rig.users = min(most, math.ceil(rig.users * STEP))
            rig.rest()
            return rig.users

    return on_spare_proxies(run, seeking[0], seek)
