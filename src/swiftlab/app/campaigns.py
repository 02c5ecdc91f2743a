"""What the searches share. Each is a campaign of ordinary runs, and chooses each from the earlier ones."""

from pathlib import Path

from rich.console import Console

from swiftlab import studies
from swiftlab.app.plans import trial_guesses_s
from swiftlab.app.stopping import Referee
from swiftlab.engine.lab import Lab
from swiftlab.engine.run import execute
from swiftlab.engine.shelf import Shelf
from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Plan
from swiftlab.model.saved import Environment, Stop
from swiftlab.model.summary import Summary
from swiftlab.report.progress import Progress
from swiftlab.store.folders import RunFolder
from swiftlab.store.searches import SearchFolder

# A host that spoils so many runs in a row will spoil the next one too.
MOST_SPOILT = 3


def measure(
    console: Console, path: Path, plan: Plan, lab: Lab, environment: Environment
) -> tuple[RunFolder, Stop | None]:
    run = RunFolder.create(path, plan, environment)
    # A log needs no more than the line for each run.
    console = console if console.is_terminal else Console(quiet=True)
    progress = Progress(console, plan, trial_guesses_s, lab.clock.monotonic, says=False)
    referee = Referee(plan, run, lab.clock)
    return run, execute(studies.find(plan.study).run, plan, run, lab, progress, Shelf(lab.backend), referee)


def spoilt(last: Summary) -> Stop:
    why = next((own.reason for own in last.comparisons if own.code not in ("", "wide-interval")), "")
    return Stop(kind="invalid", cause=f"{MOST_SPOILT} runs in a row were not valid. {why}", remedy="")


def require_same_images(folder: SearchFolder | None, environment: Environment) -> None:
    if folder and (runs := folder.runs()) and runs[0].environment().images != environment.images:
        raise BadInput(f"The images have changed since {folder.path} began.", "Start a new search.")
