"""The loop of every study of proxies: prepare the cluster, start fresh proxies, and try each cell on them."""

from collections.abc import Callable

from swiftlab.backend import Backend
from swiftlab.engine.monitor import require_space
from swiftlab.engine.proxies import Proxies
from swiftlab.engine.run import Run
from swiftlab.engine.starting import await_health
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Cell
from swiftlab.model.saved import TrialData
from swiftlab.planning import memory
from swiftlab.store.folders import NotSaved

REPLICAS = 3
KEPT_PRELOAD_BYTES = 20 * 2**20
# It is given the proxies, the cell's place in the plan and the trial's number.
CellTrial = Callable[[Proxies, int, int], TrialData]


def _prepare(backend: Backend, cell: Cell) -> None:
    scenario = cell.scenario
    backend.empty_storage()
    for proxy in backend.members("proxy"):
        backend.pin(proxy, cell.cpus.proxy)
    for member in *backend.members("storage"), *backend.members("memcached"), backend.runner:
        backend.pin(member, cell.cpus.support)
    needed = scenario.preload_bytes * REPLICAS * len(cell.variants)
    require_space(backend.sample_hosts(cell.cpus)["disk_free_bytes"], needed)
    # A small read-only preload stays, as with ssbench: the next run would only store it again.
    if scenario.writes or scenario.delete_after or scenario.preload_bytes > KEPT_PRELOAD_BYTES:
        backend.mark_storage_used()


def on_fresh_proxies(run: Run, trial: CellTrial, take_warm: bool = False) -> None:
    """Runs every missing trial. With `take_warm`, it also uses proxies that an earlier run has warmed."""
    plan, lab, shelf, last = run.plan, run.lab, run.shelf, None
    lab.backend.refresh_proxies()
    for proxy in lab.backend.members("proxy"):
        await_health(lab, proxy, f"`{typed()} logs {proxy.name}` shows its log.")
    for number, indexes in run.starts():
        first = plan.cells[indexes[0]]
        proxies = (take_warm and shelf.take(first, number)) or Proxies(lab, first, plan.start_order(number))
        proxies.reused = len(indexes) > 1 or shelf.wants(first, number)
        try:
            for index in indexes:
                cell = plan.cells[index]
                run.events.begin_trial(index, number)
                # Every trial starts from the preloaded objects alone.
                if cell.scenario.writes or last != (cell.work, cell.cpus):
                    run.events.show("preparing the cluster", "")
                    _prepare(lab.backend, cell)
                last = cell.work, cell.cpus
                if not proxies.servers.caches:
                    run.events.show("starting fresh proxies", "")
                    shelf.make_room(memory.of_trial(cell, Cell.workers))
                    proxies.start(run.images)
                run.save(trial(proxies, index, number))
            shelf.offer(proxies, number)
        except NotSaved:
            raise
        except LabError as error:
            raise proxies.with_logs(error) from None
        finally:
            shelf.tidy()
