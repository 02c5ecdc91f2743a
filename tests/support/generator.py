"""The real load generator, driven from the test's own process, which is quicker than ssbench-master."""

import time
from contextlib import closing

import numpy as np

from support.synthetic import SCENARIO
from swiftlab.load.generator import Generator, Options, Phase
from swiftlab.model.records import RECORD
from swiftlab.model.scenario import Scenario
from swiftlab.ssbench.arguments import parse
from swiftlab.swift import credentials


def log_in(monkeypatch, *flags, **variables):
    """Logs in as ssbench-master does with these flags and variables."""
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return credentials.choose(parse(["cleanup-containers", *map(str, flags)]))()


def _wait(generator, done):
    deadline = time.monotonic() + 60
    while not done(generator.ask()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_load(folder, target, draws=10, options=None, **changes):
    """Sets up, makes the draws and cleans up. Returns the records."""
    scenario = Scenario.model_validate(SCENARIO | changes)
    path = folder / "records"
    path.unlink(missing_ok=True)
    options = Options(path, "flat", **{"seed": 1, "threads": 1, "object_concurrency": 4} | (options or {}))
    with closing(Generator(scenario, options, target)) as generator:
        _wait(generator, lambda status: not status.chores)
        generator.ask(Phase(scenario.user_count, draws=draws))
        _wait(generator, lambda status: status.oldest_ns is None)
        generator.clean_up()
        _wait(generator, lambda status: not status.chores)
    return np.fromfile(path, RECORD)
