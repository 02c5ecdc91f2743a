"""The command run-scenario, from the scenario file to the saved results."""

import logging
import os
import re
import resource
import secrets
import shutil
from argparse import Namespace
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from swiftlab.inputs.scenario import read_scenario
from swiftlab.load import statfile
from swiftlab.load.generator import Generator, Options, Phase, Status
from swiftlab.load.statheader import Extras, header_of
from swiftlab.model.errors import BadInput, LabError
from swiftlab.model.scenario import Scenario
from swiftlab.ssbench.watch import Watch, deferred_interrupts
from swiftlab.store.ownership import require_kept
from swiftlab.swift import credentials
from swiftlab.text.escaping import printable

log = logging.getLogger(__name__)
DEFAULT_FOLDER = Path("/tmp/ssbench-results")
MAX_DEFAULT_THREADS = 4
# Unpaced, a timed no-op would write a gigabyte of records every few seconds.
NOOP_RATE = 1000.0
DISK_RESERVE_BYTES = 200 * 2**20
ZMQ_FLAGS = ("zmq_bind_ip", "zmq_work_port", "zmq_results_port", "batch_size")


@dataclass(frozen=True)
class Ending:
    """How a run ended. `failure` is what cut it short after it had results to keep."""

    path: Path
    status: Status
    failure: LabError | None


def _scenario(arguments: Namespace) -> Scenario:
    flags = {
        key: getattr(arguments, key) for key in ("container_count", "user_count", "policy", "delete_after")
    }
    changes = {key: value for key, value in flags.items() if value is not None}
    if arguments.run_seconds or arguments.op_count:
        changes |= {"run_seconds": arguments.run_seconds, "operation_count": arguments.op_count}
    scenario = read_scenario(arguments.scenario_file, changes)
    if not (scenario.run_seconds or scenario.operation_count):
        raise BadInput(
            f"{arguments.scenario_file} has no 'run_seconds' or 'operation_count' above 0.",
            "Add one, or give -r or -o.",
        )
    unused = "operation_count" if scenario.run_seconds else "run_seconds"
    return scenario.model_copy(update={unused: None})


def _stats_path(arguments: Namespace, scenario: Scenario) -> Path:
    """Where the records go while the run lasts. The finished file has .gz added."""
    if given := arguments.stats_file:
        path = Path(given.removesuffix(".gz"))
        if given.endswith("/") or (path.exists() and not path.is_file()):
            raise BadInput(f"-s {given} is a folder or a device.", "Name a file for the results.")
        if path.exists() and (given.endswith(".gz") or path.samefile(arguments.scenario_file)):
            raise BadInput(f"-s {given} would overwrite {path}.", "Choose another name for the results.")
        return path
    name = re.sub(r"[/\s\x00-\x1f]+", "_", scenario.name).encode()[:150].decode(errors="ignore")
    length = f"o{scenario.operation_count or '-'}.r{scenario.run_seconds or '-'}"
    return DEFAULT_FOLDER / f"{name}.u{scenario.user_count}.{length}.{datetime.now():%Y-%m-%d.%H%M%S}.stat"


def _extras(arguments: Namespace, scenario: Scenario) -> Extras:
    rate = arguments.rate
    if arguments.noop and not rate and (scenario.run_seconds or arguments.warm_up):
        rate = NOOP_RATE
        log.info("A timed --noop makes %d draws a second, unless --rate says otherwise.", rate)
    threads = arguments.workers or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_THREADS)
    return Extras(
        seed=secrets.randbelow(2**31) if arguments.seed is None else arguments.seed,
        threads=min(threads, scenario.user_count),
        rate=rate,
        body=arguments.body,
        verify=arguments.verify,
        warm_up_s=arguments.warm_up,
        policy=scenario.policy,
        noop=arguments.noop,
    )


def _forewarn(arguments: Namespace, scenario: Scenario) -> None:
    if unused := [name.replace("_", "-") for name in ZMQ_FLAGS if getattr(arguments, name) is not None]:
        log.warning("Unused: --%s. Workers are threads here, and there is no ZeroMQ.", ", --".join(unused))
    for size in scenario.used_sizes():
        create, _, _, delete = scenario.profile_of(size)
        if delete > create or (scenario.delete_after and not create):
            log.warning(
                "Class '%s' loses objects faster than it creates them. With none left, draws are skipped.",
                printable(size.name),
            )


def _set_up(watch: Watch, scenario: Scenario, plain: Path) -> None:
    objects = sum(scenario.initial_files.values())
    log.info("Ensuring that %d containers and %d objects exist", scenario.container_count, objects)
    try:
        watch.chores("Setting up")
    except LabError:
        # The generator has made it, and a failed set-up should leave nothing that looks like results.
        if not plain.stat().st_size:
            plain.unlink()
        raise


def _load(watch: Watch, scenario: Scenario, extras: Extras, folder: Path) -> tuple[Extras, LabError | None]:
    """Warms up and measures. Returns the extras with the run's totals added, and any failure."""

    def require_space() -> None:
        if shutil.disk_usage(folder).free < DISK_RESERVE_BYTES:
            raise LabError(f"The disk of {folder} is nearly full.", "Free some space, or choose another -s.")

    users, generator = scenario.user_count, watch.generator
    failure, began = None, watch.usage()
    try:
        if extras.warm_up_s:
            log.info("Warming up for %g s, unrecorded", extras.warm_up_s)
            watch.warm_up(Phase(users, extras.rate, recorded=False), extras.warm_up_s)
        log.info("Starting benchmark run (up to %d concurrent users, seed %d)", users, extras.seed)
        began = watch.usage()
        watch.measure(
            Phase(users, extras.rate, scenario.operation_count, scenario.run_seconds), require_space
        )
    except LabError as error:
        failure = error
    ended, status = watch.usage(), generator.status
    shown = {
        "complete": not failure,
        "skipped_draws": status.skipped,
        "unsent_draws": status.backlog,
        "generator_cpu_s": ended.cpu_s - began.cpu_s,
        "generator_wall_s": ended.wall_s - began.wall_s,
    }
    return extras.model_copy(update=shown), failure


def _clean_up(watch: Watch, scenario: Scenario, keep: bool) -> None:
    try:
        watch.drain()
        if keep:
            log.info("Keeping the objects that the run created (-k)")
        elif watch.generator.clean_up().chores:
            log.info("Deleting the objects that the run created")
            watch.chores("Deleting")
    except LabError as error:
        base, policy = scenario.container_base, scenario.policy or "default_policy"
        log.warning(
            "%s Objects may be left: see `cleanup-containers -b %r -p %r`.", error.cause, base, policy
        )


def run(arguments: Namespace) -> Ending:
    scenario = _scenario(arguments)
    log_in = None if arguments.noop else credentials.choose(arguments)
    extras, plain = _extras(arguments, scenario), _stats_path(arguments, scenario)
    packed = plain.with_name(f"{plain.name}.gz")
    require_kept(plain)
    try:
        plain.parent.mkdir(parents=True, exist_ok=True)
        if packed.is_dir() or not os.access(plain.parent, os.W_OK):
            raise PermissionError(0, "not writable")
    except OSError as error:
        raise BadInput(f"Results cannot go to {packed}: {error.strerror}.", "Choose another -s.") from None
    _forewarn(arguments, scenario)

    log.info('Starting scenario run for "%s"', printable(scenario.name))
    target = log_in() if log_in else None
    log.info("The load goes to %s", target.endpoint if target else "no server (--noop)")
    options = Options(
        records=plain,
        format="ssbench",
        seed=extras.seed,
        threads=extras.threads,
        object_concurrency=scenario.user_count,
        retries=arguments.retries,
        body=arguments.body,
        verify=arguments.verify,
        block_size=arguments.block_size,
    )
    # Each user holds a connection.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    header = statfile.pack_header(header_of(scenario, extras))
    with deferred_interrupts() as interrupts, closing(Generator(scenario, options, target)) as generator:
        watch = Watch(generator, interrupts, show_marks=not (arguments.quiet or arguments.verbose))
        if target:
            _set_up(watch, scenario, plain)
        plain.write_bytes(header)
        extras, failure = _load(watch, scenario, extras, plain.parent)
        _clean_up(watch, scenario, arguments.keep_objects)
    try:
        statfile.compress(plain, header, statfile.pack_header(header_of(scenario, extras)), packed)
    except OSError as error:
        log.warning("%s stays uncompressed: %s.", plain, error.strerror)
        packed = plain
    return Ending(packed, generator.status, failure)
