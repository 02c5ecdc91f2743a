"""Carries out a plan: every trial that the run folder does not hold yet."""

import errno
from collections.abc import Callable
from contextlib import suppress

from swiftlab import __version__
from swiftlab.backend.docker.cluster import Cluster, engine_errors
from swiftlab.backend.docker.doctor import examine, read_host
from swiftlab.backend.docker.images import Images
from swiftlab.backend.docker.objects import note_load, sweep
from swiftlab.backend.docker.probes import sample_host
from swiftlab.engine.checks import run_checks
from swiftlab.engine.monitor import require_space
from swiftlab.engine.proxies import Proxies, await_health
from swiftlab.engine.rig import Rig
from swiftlab.engine.shelf import Shelf
from swiftlab.engine.trial import run_trial
from swiftlab.engine.workload import Bench
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Cell, Plan, Starts, Workload
from swiftlab.model.saved import Environment, Stop, Trial, TrialData
from swiftlab.report.progress import Progress
from swiftlab.store.folders import NotSaved, RunFolder

REPLICAS = 3
INTERRUPTED = Stop(kind="interrupted", cause="It was interrupted.", remedy="")


def describe_host(plan: Plan, cluster: Cluster) -> Environment:
    host = examine(read_host(cluster.engine()), plan.cells[0].cpus.proxy_workers)
    return Environment(swiftlab=__version__, host=host, images={})


def describe_environment(plan: Plan, cluster: Cluster, say: Callable[[str], None]) -> Environment:
    """Builds any optional image that the plan needs."""
    images = Images(cluster, say).of(plan)
    return describe_host(plan, cluster).model_copy(update={"images": images})


def _prepare(cell: Cell, cluster: Cluster) -> None:
    for proxy in cluster.members("proxy"):
        cluster.pin(proxy, cell.cpus.proxy)
    for member in *cluster.members("storage"), *cluster.members("memcached"), cluster.runner:
        cluster.pin(member, cell.cpus.support)
    needed = cell.scenario.preload_bytes * REPLICAS * len(cell.variants)
    require_space(sample_host(cell.cpus)["disk_free_bytes"], needed)
    note_load(cell.scenario)


def unfinished_starts(plan: Plan, finished: list[Trial]) -> Starts:
    """Cells that share proxies rely on each other's warm-up, so they are measured again together."""
    done = {(trial.number, trial.cell) for trial in finished}
    return [(number, cells) for number, cells in plan.starts() if any((number, c) not in done for c in cells)]


class _Trials:
    def __init__(self, plan: Plan, folder: RunFolder, cluster: Cluster, progress: Progress) -> None:
        self._plan, self._folder, self._cluster, self._progress = plan, folder, cluster, progress
        self._environment, self._finished = folder.environment(), folder.trials()
        self._loaded: Cell | None = None

    def _run_cell(self, proxies: Proxies, index: int, number: int) -> None:
        plan, cluster, progress, loaded = self._plan, self._cluster, self._progress, self._loaded
        cell = self._loaded = plan.cells[index]
        progress.begin_trial(index, number)
        # Every trial starts from the preloaded objects alone.
        if not loaded or cell.scenario.writes or (loaded.work, loaded.cpus) != (cell.work, cell.cpus):
            progress.show("preparing the cluster", "")
            sweep(cluster)
            _prepare(cell, cluster)
        if not proxies.caches:
            progress.show("starting fresh proxies", "")
            proxies.start(cluster, self._environment)
        if plan.study == "checks":
            progress.show("checking", "")
            data = run_checks(cluster, proxies, self._environment.images["tools"], number, plan.seed + number)
        else:
            rig = Rig(cell, cluster, proxies, progress.show)
            data = run_trial(rig, plan, self._environment, index, number, self._finished)
        self._save(data)

    def _save(self, data: TrialData) -> None:
        self._folder.save_trial(data)
        self._finished.append(data.trial)
        self._progress.end_trial(data)

    def _run_workload(self, workload: Workload, shelf: Shelf) -> None:
        bench = None
        for number, (index,) in unfinished_starts(self._plan, self._finished):
            self._progress.begin_trial(index, number)
            if not bench or bench.at != index:
                shelf.tidy()
                bench = Bench(self._plan, workload, index, self._cluster, self._environment)
            self._save(bench.trial(number, self._progress.show))

    def run(self, shelf: Shelf) -> None:
        plan = self._plan
        if plan.workload:
            self._run_workload(plan.workload, shelf)
            return
        self._cluster.restart_outdated_proxies()
        for proxy in self._cluster.members("proxy"):
            await_health(proxy)
        for number, indexes in unfinished_starts(plan, self._finished):
            first = plan.cells[indexes[0]]
            proxies = shelf.take(plan, first, number) or Proxies(first, plan.start_order(number))
            proxies.reused = len(indexes) > 1 or shelf.wants(first, number)
            try:
                for index in indexes:
                    self._run_cell(proxies, index, number)
                shelf.offer(proxies, number)
            except NotSaved:
                raise
            except LabError as error:
                raise proxies.with_logs(error) from None
            finally:
                shelf.tidy()


def stop_for(error: LabError | OSError | KeyboardInterrupt) -> Stop:
    """What to record of the error that ended a run."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, LabError):
        return Stop(kind=error.kind, cause=error.cause, remedy=error.remedy)
    # The results have errors of their own, so this is about one of the runner's working files.
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Stop(kind="disk", cause="Docker's disk is full.", remedy="Free some space.")
    cause = f"{error.filename or 'A file'}: {error.strerror or error}."
    return Stop(kind="error", cause=cause, remedy="Check the path and its permissions.")


def try_to_save(folder: RunFolder, stop: Stop) -> Stop:
    """Saves why a run stopped if the disk allows, and returns it for the report to tell in any case."""
    with suppress(NotSaved):
        folder.save_stop(stop)
    return stop


def _clean_up(cluster: Cluster, progress: Progress, shelf: Shelf) -> None:
    progress.say("Cleaning up")
    # A second Ctrl-C skips this, and the next run does it instead.
    with suppress(KeyboardInterrupt):
        try:
            with engine_errors():
                shelf.tidy()
                sweep(cluster)
        except LabError as error:
            progress.say(f"The load's objects stay until the next run. {error.cause}")


def execute(plan: Plan, folder: RunFolder, cluster: Cluster, progress: Progress, shelf: Shelf) -> Stop | None:
    """Measures the unfinished trials and cleans up. Returns what stopped the run early, if anything did."""
    stop = None
    try:
        folder.save_stop(None)
        with folder.keeping_room(), engine_errors():
            _Trials(plan, folder, cluster, progress).run(shelf)
    except (LabError, OSError, KeyboardInterrupt) as error:
        stop = try_to_save(folder, stop_for(error))
    _clean_up(cluster, progress, shelf)
    return stop
