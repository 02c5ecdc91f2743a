"""Each planned trial counts once, and one that is damaged or misplaced is named."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from support.synthetic import ENVIRONMENT

import swiftlab
from swiftlab.app.reporting import analyse_folder, publish_suite
from swiftlab.model.errors import BadInput
from swiftlab.model.saved import LoadData
from swiftlab.store.folders import RunFolder, SuiteFolder

DATA = Path(__file__).parents[1] / "data"
FIRST, SECOND = "cell000-trial000", "cell000-trial001"


def saved_anew(path):
    """The released run's trials, as today's lab would save them."""
    old = RunFolder(DATA / "format-1")
    folder = RunFolder.create(path, old.plan(), ENVIRONMENT)
    for data in old.load_trials():
        folder.save_trial(LoadData(data.trial, ["", ""], data.records, data.telemetry))
    return path


@pytest.fixture(params=["released", "with checksums"])
def trials(request, tmp_path):
    run = tmp_path / "run"
    made = shutil.copytree(DATA / "format-1", run) if request.param == "released" else saved_anew(run)
    return made / "trials"


def judged(trials):
    return analyse_folder(RunFolder.open(trials.parent)).summary


def edit(trial, **values):
    path = trial / "trial.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def swap(one, other):
    ones, others = one.read_bytes(), other.read_bytes()
    one.write_bytes(others)
    other.write_bytes(ones)


def rewrite(trial, change):
    with np.load(trial / "proxy1.npz") as saved:
        records = change(saved["records"])
    np.savez_compressed(trial / "proxy1.npz", records=records)


def with_field(name, value):
    def change(records):
        records[name][-1] = value
        return records

    return lambda trial: rewrite(trial, change)


def replace_by_copy(trial, **values):
    shutil.rmtree(trial)
    shutil.copytree(trial.with_name(FIRST), trial)
    edit(trial, **values)


def field(trial, name):
    return json.loads((trial / "trial.json").read_text())[name]


@pytest.mark.parametrize(
    "name", [f"{FIRST} copy", "cell000-trial002", "cell001-trial000", "cell0-trial1", "old"]
)
def test_a_stray_folder_is_named_and_changes_no_figure(trials, name, caplog):
    shutil.rmtree(trials / SECOND)
    before, rows = judged(trials), len(swiftlab.load_requests(trials.parent)["trial"])
    shutil.copytree(trials / FIRST, trials / name)
    (trials / "Thumbs.db").touch()
    after = judged(trials)
    (warning,) = set(after.warnings) - set(before.warnings)
    assert f"trials/{name}'" in warning
    assert (after.status, after.comparisons) == ("partial", before.comparisons)
    assert len(swiftlab.load_requests(trials.parent)["trial"]) == rows and warning in caplog.text


DAMAGE = {
    "another cell": lambda trial: edit(trial, cell=5),
    "another number": lambda trial: edit(trial, number=0),
    "another seed": lambda trial: edit(trial, seed=7),
    "another quota": lambda trial: edit(trial, quota=0.2),
    "a proxy too few": lambda trial: edit(trial, proxies=field(trial, "proxies")[:1]),
    "a proxy too many": lambda trial: edit(trial, proxies=field(trial, "proxies") * 2),
    "no windows": lambda trial: edit(trial, windows=[]),
    "a moved window": lambda trial: edit(trial, windows=[field(trial, "windows")[0] | {"end_s": 5272.0}]),
    "an unknown variant": lambda trial: edit(
        trial, windows=[field(trial, "windows")[0] | {"variants": [0, 7]}]
    ),
    "deep JSON": lambda trial: (trial / "trial.json").write_text("[" * 100_000),
    "a renamed copy": replace_by_copy,
    "a renumbered copy": lambda trial: replace_by_copy(trial, number=1),
    "a copy with the right seed": lambda trial: replace_by_copy(trial, number=1, seed=field(trial, "seed")),
    "swapped telemetry": lambda trial: swap(
        trial / "telemetry.npz", trial.with_name(FIRST) / "telemetry.npz"
    ),
    "earlier records": lambda trial: shutil.copy(trial.with_name(FIRST) / "proxy0.npz", trial),
    "swapped proxies": lambda trial: swap(trial / "proxy0.npz", trial / "proxy1.npz"),
    "one proxy twice": lambda trial: shutil.copy(trial / "proxy0.npz", trial / "proxy1.npz"),
    "records as telemetry": lambda trial: shutil.copy(trial / "proxy0.npz", trial / "telemetry.npz"),
    "telemetry as records": lambda trial: shutil.copy(trial / "telemetry.npz", trial / "proxy0.npz"),
    "plain numbers": lambda trial: rewrite(trial, lambda records: np.arange(5.0)),
    "a missing field": lambda trial: rewrite(trial, lambda records: records[["start_ns", "end_ns"]].copy()),
    "two dimensions": lambda trial: rewrite(trial, lambda records: records[:4].reshape(2, 2)),
    "a faster proxy's records": lambda trial: rewrite(trial, lambda records: np.repeat(records, 2)),
    "an unknown outcome": with_field("outcome", 99),
    "an unknown operation": with_field("operation", 4),
    "a missing file": lambda trial: (trial / "proxy1.npz").unlink(),
    "an empty file": lambda trial: (trial / "telemetry.npz").write_bytes(b""),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_or_misplaced_trial_is_named_by_every_reader(trials, kind):
    DAMAGE[kind](trials / SECOND)
    folder = RunFolder.open(trials.parent)
    for read in folder.trials, lambda: analyse_folder(folder), lambda: swiftlab.load_requests(folder.path):
        with pytest.raises(BadInput, match=f"(?s){SECOND} is missing or damaged.*--resume"):
            read()
    shutil.rmtree(trials / SECOND)
    assert kind == "swapped telemetry" or judged(trials).status == "partial"


@pytest.mark.parametrize("name", ["telemetry.npz", "proxy0.npz"])
def test_swapped_files_name_both_their_trials(trials, name):
    swap(trials / FIRST / name, trials / SECOND / name)
    with pytest.raises(BadInput, match=f"(?s){FIRST} .*{name}.*{SECOND} .*{name}"):
        judged(trials)


def test_a_trial_of_another_run_is_refused_though_plan_and_seed_are_the_same(trials, tmp_path):
    shutil.rmtree(trials / SECOND)
    shutil.copytree(saved_anew(tmp_path / "other") / "trials" / SECOND, trials / SECOND)
    with pytest.raises(BadInput, match=f"{SECOND}.*another run"):
        judged(trials)


@pytest.mark.parametrize("name", ["telemetry.npz", "proxy0.npz"])
def test_a_changed_byte_is_named_or_changes_nothing(trials, name):
    def contents():
        (data,) = RunFolder(trials.parent).load_trials()
        columns = {name: column.tobytes() for name, column in data.telemetry.columns.items()}
        return columns, np.asarray(data.records[0]).tobytes()

    shutil.rmtree(trials / SECOND)
    rng, path, before, named = random.Random(0), trials / FIRST / name, contents(), 0
    whole = path.read_bytes()
    # A zip file's directory is at its end.
    for at in *rng.sample(range(len(whole)), 15), *rng.sample(range(-100, 0), 25):
        changed = bytearray(whole)
        changed[at] ^= 1 << rng.randrange(8)
        path.write_bytes(changed)
        try:
            assert contents() == before
        except BadInput as error:
            assert FIRST in error.cause and name in error.cause
            named += 1
    assert named >= 15


def test_a_reformatted_trial_file_and_an_edited_log_are_no_damage(trials):
    before = judged(trials)
    edit(trials / FIRST)
    (trials / FIRST / "proxy0.log").write_text("scrubbed")
    assert judged(trials) == before


def test_a_released_run_can_be_finished_by_todays_lab(tmp_path):
    folder = RunFolder(shutil.copytree(DATA / "format-1", tmp_path / "run"))
    before, data = analyse_folder(folder).summary, list(RunFolder(DATA / "format-1").load_trials())[1]
    folder.save_trial(LoadData(data.trial, ["", ""], data.records, data.telemetry))
    assert [bool(trial.checksums) for trial in folder.trials()] == [False, True]
    assert analyse_folder(folder).summary == before


def test_a_suite_names_a_stray_in_an_unfinished_run_and_a_misplaced_run(tmp_path):
    suite = shutil.copytree(DATA / "format-1-suite", tmp_path / "suite")
    (suite / "shared/trials/cell001-trial000").rename(suite / "shared/trials/aside")
    assert not publish_suite(Console(quiet=True), SuiteFolder(suite))
    assert "shared/trials/aside" in str(json.loads((suite / "summary.json").read_text())["warnings"])
    shutil.copytree(suite / "leaky", suite / "cold", dirs_exist_ok=True)
    with pytest.raises(BadInput, match="cold holds a run of 'leaky'"):
        SuiteFolder(suite).runs()
