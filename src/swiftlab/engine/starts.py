"""The loop of every study of proxies: prepare the cluster, start fresh proxies, and try each cell on them."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from swiftlab.engine.lanes import Lane
from swiftlab.engine.proxies import Proxies
from swiftlab.engine.run import Run
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell
from swiftlab.model.saved import TrialData
from swiftlab.planning import memory
from swiftlab.store.folders import NotSaved

# It is given the proxies, the cell's place in the plan and the trial's number.
CellTrial = Callable[[Proxies, int, int], TrialData]
Found = TypeVar("Found")


def _start(run: Run, proxies: Proxies, cell: Cell) -> None:
    run.events.show("starting fresh proxies", "")
    run.shelf.make_room(memory.of_trial(cell, Cell.workers))
    proxies.start(run.images)


class _Starter:
    def __init__(self, run: Run, trial: CellTrial, take_warm: bool) -> None:
        self._run, self._trial, self._take_warm = run, trial, take_warm
        self._prepared_for: object = None

    def _get_ready(self, proxies: Proxies, cell: Cell, lane: Lane) -> None:
        run, needs = self._run, (cell.work, cell.cpus, cell.cluster)
        # Every trial starts from the preloaded objects alone.
        if not lane.place and (cell.scenario.writes or self._prepared_for != needs):
            run.events.show("preparing the cluster", "")
            proxies.storage.prepare(cell)
            self._prepared_for = needs
        if not proxies.servers.caches:
            _start(run, proxies, cell)
        # An earlier cell may have left every lane's proxies on the CPUs where it measured.
        proxies.move(cell.cpus_of_lane(lane.place))
        lane.meet()

    def __call__(self, number: int, indexes: list[int], lane: Lane) -> None:
        run, first = self._run, self._run.plan.cells[indexes[0]]
        taken = self._take_warm and run.shelf.take(first, number)
        cells = [run.plan.cells[index] for index in indexes]
        proxies = taken or Proxies(run.lab, cells, run.plan.start_order(number), lane)
        proxies.lane, proxies.reused = lane, len(indexes) > 1 or run.shelf.wants(first, number)
        try:
            for at, index in enumerate(indexes):
                if at:
                    lane.meet()
                if lane.leads:
                    run.events.begin_trial(index, number)
                self._get_ready(proxies, run.plan.cells[index], lane)
                run.save(self._trial(proxies, index, number))
            if not run.shelf.offer(proxies, number) and lane.has_company:
                proxies.remove()
        except NotSaved:
            raise
        except LabError as error:
            raise proxies.with_logs(error) from None


def on_fresh_proxies(run: Run, trial: CellTrial, take_warm: bool = False) -> None:
    """Runs every missing trial. With `take_warm`, it also uses proxies that an earlier run has warmed."""
    start = _Starter(run, trial, take_warm)
    for batch in run.batches():
        try:
            Lane.run_all(run.lab.clock, [partial(start, number, indexes) for number, indexes in batch])
        finally:
            run.shelf.tidy()


def on_spare_proxies(run: Run, at: int, job: Callable[[Proxies], Found]) -> Found:
    """Gives a job a start of its own for a cell, so that nothing which it does to them can reach a trial."""
    cell = run.plan.cells[at]
    proxies = Proxies(run.lab, [cell], run.plan.start_order(0), Lane(run.lab.clock))
    try:
        run.events.begin_trial(at, 0)
        run.events.show("preparing the cluster", "")
        proxies.storage.prepare(cell)
        _start(run, proxies, cell)
        return job(proxies)
    except LabError as error:
        raise proxies.with_logs(error) from None
    finally:
        run.shelf.tidy()
