"""The commands that set things up, look at the host, and start or stop containers."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import connection, rigs, serving
from swiftlab.app.plans import make_plan
from swiftlab.app.starter import write_starter
from swiftlab.backend.docker import state
from swiftlab.backend.docker.backend import DockerBackend
from swiftlab.backend.docker.builder import Builder
from swiftlab.backend.docker.client import Client
from swiftlab.cli.options import DryRun, OnHosts, complete_experiment, complete_variant, console
from swiftlab.inputs import catalog, questions
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Cell, Plan
from swiftlab.planning import memory
from swiftlab.report import terminal


def init(folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path()) -> None:
    """Write a commented experiment, and a middleware for it to measure."""
    experiment, middleware = write_starter(folder)
    command = shlex.join([typed(), "run", str(experiment)])
    wrote = f"Wrote {experiment} and {middleware}, with a schema that lets editors check the first."
    terminal.say(console, [wrote, f"Edit them, and then run: {command}"])


def _remark(line: str) -> None:
    """Prints to standard error, since standard output is for the shell to read."""
    terminal.say(terminal.make_console(stderr=True), [line])


def _plan_alone(variant: str, experiment: str | None) -> Plan:
    return make_plan(questions.load_alone(variant, experiment), "smoke", connection.layout(), 0)


def serve(
    variant: Annotated[str, typer.Argument(help="A variant's name.", autocompletion=complete_variant)],
    experiment: Annotated[
        str | None,
        typer.Option("--from", help="The experiment that defines it.", autocompletion=complete_experiment),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Its port on 127.0.0.1 (default: any free one).")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop serving it.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Start one variant's proxy, and print ST_AUTH, ST_USER and ST_KEY for a shell to eval."""
    if stop:
        stopped = not dry_run and Client().stop_serving(variant)
        _remark(f"Stopped '{variant}'." if stopped else f"No proxy of '{variant}' was stopped.")
        return
    plan = _plan_alone(variant, experiment)
    for note in plan.cells[0].cpus.notes:
        _remark(note)
    if not dry_run:
        with connection.claim() as lab:
            print(*serving.serve(plan, lab, port, _remark), sep="\n")
        _remark(f"To stop it: {shlex.join([typed(), 'serve', variant, '--stop'])}")


def build(variant: str) -> None:
    """Builds a shipped variant's image for the storage nodes, before they start."""
    try:
        plan = _plan_alone(variant, None)
    except LabError as error:
        raise type(error)(f"SWIFTLAB_STORAGE_VARIANT: {error.cause}", error.remedy) from None
    Builder(Client(), _remark).named(plan.cells[0].variants[0])


def _needs_launcher(command: str) -> LabError:
    return LabError(f"`{command}` is the launcher's job.", f"Use `{typed()} {command}`.")


def logs(
    service: Annotated[str | None, typer.Argument(help="Such as storage1 (default: all).")] = None,
) -> None:
    """Show the logs of the lab's standing containers."""
    raise _needs_launcher("logs")


def down(
    volumes: Annotated[bool, typer.Option("--volumes", "-v", help="Remove its data too.")] = False,
) -> None:
    """Stop the lab and remove its containers. Images and results stay."""
    raise _needs_launcher("down")


def compose(words: Annotated[list[str] | None, typer.Argument(help="Compose's own.")] = None) -> None:
    """Run this host's Docker Compose on the lab, in whichever form it is installed."""
    raise _needs_launcher("compose")


def doctor(hosts: OnHosts = None) -> None:
    """Check the host for what can bend a measurement. With --hosts, it also measures a rig's links."""
    found = connection.layout_on(hosts) if hosts else state.detect_layout()
    inputs, refusals = catalog.load("read"), []
    try:
        (cell,) = make_plan(inputs, "quick", found, 0).cells
    except memory.TooLittle as refusal:
        refusals.append(f"{refusal.cause} {refusal.remedy}")
        (cell,) = make_plan(inputs, "quick", found.model_copy(update={"memory_bytes": None}), 0).cells
    needed_bytes = memory.of_trial(cell, Cell.workers)
    if not hosts:
        terminal.show_findings(console, DockerBackend().examine(needed_bytes))
    elif rigs.is_up(hosts):
        terminal.show_findings(console, rigs.inspect(console, cell.cpus, needed_bytes, storage=False))
        terminal.say(console, ["", "These are of the proxies' host. Another is named where it differs."])
    else:
        later = f"After `{typed()} rig up`, this also looks inside each host, and measures its link."
        terminal.say(console, [f"Every engine answers, is in the swarm and can limit CPUs. {later}"])
    terminal.say(console, ["", f"CPUs: {cell.cpus.describe()}.", *cell.cpus.notes])
    terminal.warn(console, refusals)
