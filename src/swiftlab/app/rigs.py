"""Brings a rig up, says how it stands, and takes it down."""

import math
import shlex
from pathlib import Path

from rich.console import Console

from swiftlab.app import connection
from swiftlab.backend.swarm import removal
from swiftlab.backend.swarm.engines import Engine, at_once, manager_of, try_to_reach
from swiftlab.backend.swarm.services import Services
from swiftlab.backend.swarm.shipping import tags_on
from swiftlab.inputs.hosts import RigFile, read_hosts
from swiftlab.model.cpus import CpuPlan
from swiftlab.model.errors import LabError, typed
from swiftlab.model.hosts import host_counter, listed
from swiftlab.model.saved import Finding
from swiftlab.model.summary import Figures
from swiftlab.report import details, terminal
from swiftlab.report.blocks import Table

# What is known of a host while it is idle.
IDLE_FIGURES = ("most_received_bytes_per_s", "most_sent_bytes_per_s", "round_trip_s", "wall_clock_ahead_s")


def inspect(console: Console, cpus: CpuPlan, needed_bytes: float, storage: bool) -> tuple[Finding, ...]:
    """Shows each host's link, and returns what can bend a measurement."""
    assert cpus.hosts
    with connection.claim_rig(cpus, lambda line: terminal.say(console, [line]), storage) as lab:
        counters, findings = lab.backend.sample_hosts(cpus), lab.backend.examine(needed_bytes)

    def figures(place: int) -> Figures:
        found = {name: counters.get(host_counter(place, name), math.nan) for name in IDLE_FIGURES}
        return {name: None if math.isnan(value) else value for name, value in found.items()}

    by_host = {host.name: figures(place) for place, host in enumerate(cpus.hosts.every)}
    terminal.show_table(console, details.hosts(by_host, cpus.hosts))
    return findings


def up(console: Console, path: Path, dry_run: bool) -> None:
    cpus = connection.layout_on(path).plan()
    terminal.say(console, [f"CPUs: {cpus.describe()}."])
    if not dry_run:
        findings = inspect(console, cpus, 0, storage=True)
        terminal.warn(
            console, (f"Host: {f.name} is '{f.value}'. {f.effect}" for f in findings if f.state == "warning")
        )
        terminal.say(
            console,
            [f"The rig is up. To use it: {shlex.join([typed(), 'run', 'read', '--hosts', str(path)])}"],
        )


def _reach(file: RigFile) -> tuple[list[Engine], Engine, dict[str, LabError]]:
    """The engines that answer, a manager among them, and by host why the others do not."""
    found = try_to_reach(file)
    engines = [own for own in found if isinstance(own, Engine)]
    lost = {
        host.name: own for host, own in zip(file.machines, found, strict=True) if isinstance(own, LabError)
    }
    if lost and not any(engine.info["Swarm"].get("ControlAvailable") for engine in engines):
        raise next(iter(lost.values()))
    return engines, manager_of(engines, file), lost


def is_up(path: Path) -> bool:
    """Whether the lab has been brought to every host, and so can look inside it."""
    file = read_hosts(path)
    return all(
        at_once(lambda own: tags_on(own, file.project), [e for e in _reach(file)[0] if e.machine.roles])
    )


def status(console: Console, path: Path) -> bool:
    """Returns whether the rig is ready for a run."""
    file = read_hosts(path)
    engines, manager, lost = _reach(file)
    with manager.errors():
        nodes = {node["ID"]: node["Status"]["State"] for node in manager.api.nodes()}
        tasks = Services(file, manager).states()
    in_use = at_once(lambda engine: removal.is_in_use(engine, file), engines)
    states = {own.name: nodes.get(own.info["Swarm"]["NodeID"], "not in the swarm") for own in engines}
    storage = {own.name: tasks.get(own.name, "none") for own in file.machines if "storage" in own.roles}
    rows = [
        [
            own.name,
            ", ".join(own.roles) or "manager",
            states.get(own.name, "no answer"),
            storage.get(own.name, ""),
        ]
        for own in file.machines
    ]
    terminal.show_table(console, Table(["Host", "Serves as", "Node", "Storage"], rows))
    terminal.warn(console, (error.cause for error in lost.values()))
    is_ready = not lost and set(states.values()) == {"ready"} and set(storage.values()) == {"running"}
    verdict = "is in use" if any(in_use) else "is up" if is_ready else "is partly up" if tasks else "is down"
    terminal.say(console, [f"The rig {verdict}."])
    return is_ready


def down(console: Console, path: Path) -> None:
    file = read_hosts(path)
    engines, manager, lost = _reach(file)
    if busy := next((own for own in engines if removal.is_in_use(own, file)), None):
        raise LabError(
            f"A run is using the host '{busy.name}'.", "Wait for it to end, or stop it with Ctrl-C."
        )
    services = Services(file, manager)
    with manager.errors():
        services.remove_services()
    at_once(lambda engine: removal.clear(engine, file), engines)
    with manager.errors():
        services.remove_rest()
    if lost:
        why = next(iter(lost.values())).cause
        raise LabError(
            f"The lab's images and volumes are still on {listed(list(lost))}. {why}",
            "All else is removed. Run this again once every host answers.",
        )
    terminal.say(console, ["The rig is down. The swarm itself is as it was."])
