"""Runs ssbench-master. As with ssbench, reports go to standard output and all else to standard error."""

import cProfile
import logging
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from swiftlab.app.exits import exit_on_error, start_logging
from swiftlab.model.errors import BadInput, LabError
from swiftlab.ssbench import classic, details, figures, run
from swiftlab.ssbench.arguments import parse
from swiftlab.ssbench.cleanup import clean_up
from swiftlab.store.ownership import require_kept
from swiftlab.swift import credentials
from swiftlab.swift.account import Account
from swiftlab.text import hiding

log = logging.getLogger(__name__)


def _write(target: str, text: str, kind: str = "report.txt") -> None:
    text = hiding.in_file(kind, text)
    if target in ("-", "/dev/stdout"):
        print(text, end="", flush=True)
    else:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        Path(target).write_text(text, encoding="utf-8", newline="")


def _report(arguments: Namespace, path: Path, target: str = "-", histogram: str | None = None) -> None:
    log.info("Calculating statistics")
    found = figures.load(path, arguments.pctile)
    if arguments.json:
        _write(target, found.model_dump_json(indent=2) + "\n", "report.json")
    else:
        _write(target, classic.as_csv(found) if arguments.csv else classic.text(found))
    if histogram:
        _write(histogram, classic.histogram(found))
    for line in details.describe(found):
        log.info("%s", line)
    for line in found.warnings:
        log.warning("%s", line)


def _run_scenario(arguments: Namespace) -> None:
    ending = run.run(arguments)
    if not arguments.no_default_report:
        _report(arguments, ending.path)
    log.info("Scenario run results saved to %s", ending.path)
    again = shlex.join(
        [os.environ.get("SWIFTLAB_TYPED", "ssbench-master"), "report-scenario", "-s", str(ending.path)]
    )
    log.info("You may generate a report with:\n  %s", again)
    if ending.failure:
        raise ending.failure
    errors, attempts = ending.status.errors, ending.status.errors + ending.status.ok
    if arguments.max_errors is not None and 100 * errors > arguments.max_errors * attempts:
        raise LabError(
            f"{errors:,} of {attempts:,} operations failed: over --max-errors {arguments.max_errors:g}%.",
            "The report lists the causes.",
        )


def _report_scenario(arguments: Namespace) -> None:
    targets = [Path(t).resolve() for t in (arguments.report_file, arguments.rps_histogram) if t and t != "-"]
    if len({arguments.stats_file.resolve(), *targets}) <= len(targets):
        raise BadInput("-s, -f and -r name the same file, and one would overwrite another.", "Rename one.")
    for target in targets:
        require_kept(target)
    _report(arguments, arguments.stats_file, arguments.report_file, arguments.rps_histogram)


def _cleanup_containers(arguments: Namespace) -> None:
    access = credentials.choose(arguments)()
    log.info("Cleaning up at %s", access.endpoint)
    clean_up(Account(access), arguments.container_base, arguments.policy, arguments.concurrency)


def _kill_workers(_: Namespace) -> None:
    log.warning("There is nothing to stop: workers are threads of run-scenario, and end with it.")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "run-scenario": _run_scenario,
    "report-scenario": _report_scenario,
    "cleanup-containers": _cleanup_containers,
    "kill-workers": _kill_workers,
}


def main() -> None:
    with exit_on_error():
        arguments = parse(sys.argv[1:])
        layout = "%(asctime)s:" * arguments.verbose + "%(levelname)s:%(message)s"
        hiding.remember_named(vars(arguments))
        start_logging(layout)
        # Only our own logger gets the level, since a library's debug log could hold a key.
        level = logging.DEBUG if arguments.verbose else logging.WARNING if arguments.quiet else logging.INFO
        logging.getLogger("swiftlab").setLevel(level)
        logging.getLogger("urllib3").setLevel(logging.CRITICAL)
        if not getattr(arguments, "profile", False):
            COMMANDS[arguments.command](arguments)
            return
        with cProfile.Profile() as profile:
            COMMANDS[arguments.command](arguments)
        run.DEFAULT_FOLDER.mkdir(exist_ok=True)
        path = run.DEFAULT_FOLDER / f"{arguments.command}.{datetime.now():%Y-%m-%d.%H%M%S.%f}.prof"
        profile.dump_stats(path)
        log.info("Profile saved to %s", path)
