"""The commands that manage the lab on a swarm."""

from pathlib import Path
from typing import Annotated

import typer

from swiftlab.app import rigs
from swiftlab.cli.options import DryRun, console

USUAL_FILE = Path("rig.toml")
RigFile = Annotated[Path, typer.Option(help="The file that describes the rig.")]
app = typer.Typer(help="Manage the lab on the hosts of a Docker swarm.", no_args_is_help=True)


@app.command()
def up(hosts: RigFile = USUAL_FILE, dry_run: DryRun = False) -> None:
    """Send the images, start the storage nodes and measure the links. A run also does this."""
    rigs.up(console, hosts, dry_run)


@app.command()
def status(hosts: RigFile = USUAL_FILE) -> None:
    """Say how each host stands. Exits 1 unless the rig is up."""
    raise typer.Exit(0 if rigs.status(console, hosts) else 1)


@app.command()
def down(hosts: RigFile = USUAL_FILE) -> None:
    """Remove all that the lab has made on the hosts, and nothing else."""
    rigs.down(console, hosts)
