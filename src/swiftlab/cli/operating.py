"""The commands for operators: what is my traffic, and how many cores does it need?"""

import re
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import connection, running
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
from swiftlab.inputs.operating import Deployment, load_capacity
from swiftlab.model.capacity import Goal
from swiftlab.model.errors import BadInput
from swiftlab.model.settings import StorageKind
from swiftlab.model.stopping import Pace
from swiftlab.text.hiding import quoted

Config = Annotated[Path | None, typer.Option(help="Your proxy-server.conf, or its conf.d folder.")]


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
    experiment: Annotated[
        str | None,
        typer.Option(
            "--from", help="An experiment with the variants and the load.", autocompletion=complete_experiment
        ),
    ] = None,
    config: Config = None,
    swift_conf: Annotated[
        Path | None, typer.Option(help="Your swift.conf, for its storage policies.")
    ] = None,
    traffic: Annotated[Path | None, typer.Option(help="A model that `import` wrote.")] = None,
    scenario: ScenarioFile = None,
    storage: Annotated[
        StorageKind | None,
        typer.Option(help="What stands behind the proxies (default: memory, if that will do)."),
    ] = None,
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
    inputs = load_capacity(variants, experiment, Deployment(config, swift_conf, traffic, scenario))
    plan = make_capacity_plan(inputs, goal, storage, preset, connection.layout_on(hosts), choose_seed(seed))
    files = {"from": experiment, "config": config, "swift-conf": swift_conf, "traffic": traffic}
    command = "capacity", *variants, *flags(p99=p99, rate=rate, **files, scenario=scenario, storage=storage)
    plan = with_pace(plan, Pace(trials=trials)).model_copy(update={"command": command})
    raise typer.Exit(running.run(console, plan, out, None, dry_run, verbose))
