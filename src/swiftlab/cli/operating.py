"""The commands for operators: what is my traffic, how many cores does it need, and what should I set?"""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import connection, running, tuning
from swiftlab.app.importing import run_import
from swiftlab.app.plans import make_capacity_plan, with_pace
from swiftlab.cli.options import (
    DryRun,
    HowLong,
    OnHosts,
    Out,
    ScenarioFile,
    Seed,
    Verbose,
    choose_seed,
    complete_experiment,
    complete_variant,
    console,
    flags,
)
from swiftlab.inputs.operating import Deployment, load_question
from swiftlab.model.capacity import Goal
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import SAFE_FILTERS, TUNING_FILTERS
from swiftlab.model.settings import StorageKind, gives_verdicts
from swiftlab.model.stopping import Pace
from swiftlab.model.tuning import TunePlan
from swiftlab.text.hiding import quoted

Config = Annotated[Path | None, typer.Option(help="Your proxy-server.conf, or its conf.d folder.")]
SwiftConf = Annotated[Path | None, typer.Option(help="Your swift.conf, for its storage policies.")]
TrafficFile = Annotated[Path | None, typer.Option(help="A model that `import` wrote.")]
From = Annotated[
    str | None,
    typer.Option(
        "--from", help="An experiment with the variants and the load.", autocompletion=complete_experiment
    ),
]
Storage = Annotated[
    StorageKind | None,
    typer.Option(help="What stands behind the proxies (default: memory, if that will do)."),
]
MEMORY_UNITS = {"mb": 1e6, "gb": 1e9, "mib": 2**20, "gib": 2**30}


def import_traffic(
    files: Annotated[
        list[Path], typer.Argument(help="Proxy access logs, or one file of swift-bench's or COSBench's.")
    ],
    out: Annotated[Path | None, typer.Option(help="Where to write the model, such as traffic.toml.")] = None,
    template: Annotated[
        str | None,
        typer.Option("--template", "--log-msg-template", help="The proxy's log_msg_template, if it has one."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A proxy-server.conf to take that from.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what was found as JSON.")] = False,
) -> None:
    """Turn access logs into a traffic model, which holds no name, address or token."""
    run_import(console, files, out, template, config, as_json)


def _read_latency(text: str) -> float:
    """It must have its unit, since 1 could be a second or a millisecond."""
    found = re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]+)?) ?(ms|s)\s*", text.lower())
    if not found or not 0.001 <= (seconds := float(found[1]) / (1000 if found[2] == "ms" else 1)) <= 60:
        raise BadInput(f"--p99 is {quoted(repr(text)):.40}.", "Give a time from 1ms to 60s, such as 100ms.")
    return seconds


def capacity(
    variants: Annotated[
        list[str], typer.Argument(help="One variant or more.", autocompletion=complete_variant)
    ],
    p99: Annotated[str, typer.Option(metavar="TIME", help="The limit on latency's 99th percentile.")],
    rate: Annotated[float | None, typer.Option(help="The requests a second to give cores for.")] = None,
    experiment: From = None,
    config: Config = None,
    swift_conf: SwiftConf = None,
    traffic: TrafficFile = None,
    scenario: ScenarioFile = None,
    storage: Storage = None,
    preset: HowLong = "quick",
    trials: Annotated[int | None, typer.Option(min=1, max=1000, help="So many fresh starts.")] = None,
    out: Out = None,
    seed: Seed = None,
    hosts: OnHosts = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Find the highest rate that keeps a limit on latency, and the cores for your rate."""
    if rate is not None and not 0 < rate < 1e12:
        raise BadInput(f"--rate is {rate:g}.", "Give the requests in a second, such as 5000.")
    goal = Goal(p99_s=_read_latency(p99), rate=rate)
    inputs = load_question(
        "capacity", variants, experiment, Deployment(config, swift_conf, traffic, scenario)
    )
    plan = make_capacity_plan(inputs, goal, storage, preset, connection.layout_on(hosts), choose_seed(seed))
    files = {"from": experiment, "config": config, "swift-conf": swift_conf, "traffic": traffic}
    command = "capacity", *variants, *flags(p99=p99, rate=rate, **files, scenario=scenario, storage=storage)
    plan = with_pace(plan, Pace(trials=trials)).model_copy(update={"command": command})
    raise typer.Exit(running.run(console, plan, out, None, dry_run, verbose))


def _read_memory(text: str) -> float:
    found = re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]+)?) ?([mg]i?b)\s*", text.lower())
    if not found:
        raise BadInput(
            f"--memory is {quoted(repr(text)):.40}.", "Give a size with its unit, such as 500MB or 1.5GB."
        )
    return float(found[1]) * MEMORY_UNITS[found[2]]


def tune(
    variant: Annotated[
        str, typer.Argument(help="The variant to start from.", autocompletion=complete_variant)
    ],
    memory: Annotated[
        str, typer.Option(metavar="SIZE", help="The most that one core's workers may take.")
    ] = "1GB",
    no_filters: Annotated[
        bool, typer.Option("--no-filters", help="Try nothing that needs the tuning filters.")
    ] = False,
    allow_stale_reads: Annotated[
        bool,
        typer.Option("--allow-stale-reads", help="Also try the object cache, which can serve an old object."),
    ] = False,
    experiment: From = None,
    config: Config = None,
    swift_conf: SwiftConf = None,
    traffic: TrafficFile = None,
    scenario: ScenarioFile = None,
    storage: Storage = None,
    preset: HowLong = "quick",
    out: Out = None,
    seed: Seed = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
) -> None:
    """Search for the settings and filters that make your proxy fastest under your load."""
    if not gives_verdicts(preset):
        raise BadInput("The preset smoke gives no verdict, so it cannot search.", "Leave --preset out.")
    if no_filters and allow_stale_reads:
        raise BadInput(
            "--allow-stale-reads is for a filter, and --no-filters allows none.", "Keep one of them."
        )
    files = {"config": config, "swift_conf": swift_conf, "traffic": traffic, "scenario": scenario}
    switches = ["--no-filters"] * no_filters + ["--allow-stale-reads"] * allow_stale_reads
    named = {"from": experiment} | {option.replace("_", "-"): path for option, path in files.items()}
    plan = TunePlan(
        variant=variant,
        # A launcher mounts a link under its own name.
        experiment=os.path.abspath(experiment) if experiment and os.path.isfile(experiment) else experiment,  # noqa: PTH100, PTH113
        files={option: os.path.abspath(path) for option, path in files.items() if path},  # noqa: PTH100
        storage=storage,
        memory_bytes=_read_memory(memory),
        preset=preset,
        seed=choose_seed(seed),
        command=("tune", variant, *flags(memory=memory, **named, storage=storage), *switches),
    )
    usable = () if no_filters else TUNING_FILTERS if allow_stale_reads else SAFE_FILTERS
    raise typer.Exit(tuning.run(console, tuning.with_space(plan, usable), out, None, dry_run, verbose))
