"""Carries out a plan: every trial that the run folder does not hold yet."""

from contextlib import suppress

from swiftlab import __version__
from swiftlab.base import LabError
from swiftlab.doctor import examine, read_host
from swiftlab.lab.cluster import Cluster, engine_errors
from swiftlab.lab.monitor import require_space
from swiftlab.lab.objects import note_load, sweep
from swiftlab.lab.probes import sample_host
from swiftlab.lab.rig import Rig, await_health
from swiftlab.lab.trial import run_trial
from swiftlab.plan import Cell, Plan
from swiftlab.report.progress import Progress
from swiftlab.saved import Environment, Stop
from swiftlab.store import RunFolder

REPLICAS = 3
INTERRUPTED = Stop(kind="interrupted", cause="It was interrupted.", remedy="")


def describe_environment(plan: Plan, cluster: Cluster) -> Environment:
    runtimes = {variant.runtime: variant for variant in plan.cells[0].variants}
    images = {f"proxy:{name}": cluster.runtime_image(variant) for name, variant in runtimes.items()}
    images |= {tier: cluster.service_image(cluster.members(tier)[0]) for tier in ("storage", "memcached")}
    images["runner"] = cluster.service_image(cluster.runner)
    if plan.driver == "ssbench":
        images["ssbench"] = cluster.ssbench_image(plan.ssbench_master)
    host = examine(read_host(cluster.engine()), plan.cells[0].cpus.proxy_workers)
    return Environment(swiftlab=__version__, host=host, images=images)


def _prepare(cell: Cell, cluster: Cluster) -> None:
    for proxy in cluster.members("proxy"):
        cluster.pin(proxy, cell.cpus.proxy)
    for member in *cluster.members("storage"), *cluster.members("memcached"), cluster.runner:
        cluster.pin(member, cell.cpus.support)
    needed = cell.scenario.preload_bytes * REPLICAS * len(cell.variants)
    require_space(sample_host(cell.cpus)["disk_free_bytes"], needed)
    note_load(cell.scenario)


def _run_trials(plan: Plan, folder: RunFolder, cluster: Cluster, progress: Progress) -> None:
    environment, finished = folder.environment(), folder.trials()
    cluster.restart_outdated_proxies()
    for proxy in cluster.members("proxy"):
        await_health(proxy)
    for index, cell in enumerate(plan.cells):
        done = [trial for trial in finished if trial.cell == index]
        missing = sorted(set(range(plan.timing.trials)) - {trial.number for trial in done})
        for number in missing:
            progress.begin_trial(index, number)
            # Every trial starts from the preloaded objects alone.
            if number == missing[0] or cell.scenario.writes:
                progress.show("preparing the cluster", "")
                sweep(cluster)
                _prepare(cell, cluster)
            rig = Rig(cell, cluster, progress.show)
            data = run_trial(rig, plan, environment, index, number, next(iter(done), None))
            folder.save_trial(data)
            done.append(data.trial)
            progress.end_trial(data)


def execute(plan: Plan, folder: RunFolder, cluster: Cluster, progress: Progress) -> None:
    """Whatever stops the run is saved in the folder, for the report to tell."""
    folder.save_stop(None)
    stop = None
    try:
        with engine_errors():
            _run_trials(plan, folder, cluster, progress)
    except KeyboardInterrupt:
        stop = INTERRUPTED
    except LabError as error:
        stop = Stop(kind=error.kind, cause=error.cause, remedy=error.remedy)
    folder.save_stop(stop)

    progress.say("Cleaning up")
    # A second Ctrl-C skips this, and the next run does it instead.
    with suppress(KeyboardInterrupt):
        try:
            with engine_errors():
                cluster.tidy()
                sweep(cluster)
        except LabError as error:
            progress.say(f"The load's objects stay until the next run. {error.cause}")
