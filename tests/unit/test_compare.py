"""`compare`: its interval, and its list of what differed between two runs."""

from dataclasses import replace

import numpy as np
import pytest
from support.commands import as_first_release_saved, save_run
from support.synthetic import ENVIRONMENT, PAIR, plan_from

from swiftlab.analysis.compare import change_bounds, differences, unknowns
from swiftlab.app.reporting import analyse
from swiftlab.model.saved import Image
from swiftlab.model.summary import Comparison
from swiftlab.stats import intervals

SWEPT = PAIR + "sweep.overrides.user_count = [1, 2]\n"


def comparison(ratios):
    low, high = intervals.estimate(ratios, np.ones(len(ratios))).interval()
    return Comparison.model_construct(verdict="better", trial_ratios=tuple(ratios), low=low, high=high)


def unmeasured(plan, environment=ENVIRONMENT):
    return analyse(plan, environment, None, [])


def test_the_interval_is_welchs():
    # Means of 2 and 4, each with a variance of 1: 2 ± t(0.975, 4) * sqrt(2 / 3).
    first, second = comparison(np.exp([1, 2, 3])), comparison(np.exp([3, 4, 5]))
    bare = [found.model_copy(update={"low": None, "high": None}) for found in (first, second)]
    assert np.log(change_bounds(*bare)) == pytest.approx([2 - 2.26696, 2 + 2.26696], abs=1e-4)
    # Each run's own is t(0.975, 2) * sqrt(1 / 3).
    assert np.log(change_bounds(first, second)) == pytest.approx([2 - 2.48414, 2 + 2.48414], abs=1e-4)
    assert change_bounds(comparison([2, 2, 2]), comparison([3, 3])) is None


@pytest.mark.parametrize(("trials", "noise"), [((3, 30), 1), ((3, 12), 2), ((3, 6), 4), ((4, 12), 0.3)])
def test_the_interval_covers_the_true_change(trials, noise):
    rng, covered, rounds = np.random.default_rng(0), 0, 1000
    for _ in range(rounds):
        first = comparison(2 * rng.lognormal(0, 0.02 * noise, trials[0]))
        low, high = change_bounds(first, comparison(2.2 * rng.lognormal(0, 0.02, trials[1])))
        covered += low <= 1.1 <= high
    assert 0.93 <= covered / rounds <= 0.97


def changed_copies(model, path=()):
    """The model with each of its plain values changed in turn, however deep it lies."""
    for name, value in model:
        inner = value[-1] if isinstance(value, tuple) and value else value
        if hasattr(inner, "model_copy"):
            for where, other in changed_copies(inner, (*path, name)):
                yield (
                    where,
                    model.model_copy(update={name: other if inner is value else (*value[:-1], other)}),
                )
        elif isinstance(value, int | float | str):
            other = not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)
            yield (*path, name), model.model_copy(update={name: other})


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_every_field_of_the_plan_and_of_a_later_cell_counts(tmp_path):
    plan = plan_from(tmp_path, SWEPT).without_secrets()
    first, unseen, tried = unmeasured(plan), set(), 0
    for where, other in changed_copies(plan):
        try:
            other.without_secrets()
        except ValueError:
            continue
        tried += 1
        if not differences(first, replace(first, plan=other)):
            unseen.add(".".join(where))
    assert tried > 30 and unseen == {"seed", "source", "experiment", "holds_secrets"}


def test_a_difference_comes_once_or_names_its_cell(tmp_path):
    first = unmeasured(plan_from(tmp_path, SWEPT))
    text = PAIR + "presets.quick.measure_s = 5\ncluster.memcached_servers = 2\n"
    text += "[[sweeps]]\noverrides.user_count = [1]\n[[sweeps]]\noverrides.user_count = [2]\nmax_trials = 3"
    assert differences(first, unmeasured(plan_from(tmp_path, text))) == [
        "timing measure_s differs: 12.0, then 5.0.",
        "cluster memcached_servers differs: 1, then 2.",
        "max_trials at user_count = 2 differs: not set, then 3.",
    ]


def test_the_same_code_in_another_folder_is_no_difference(tmp_path):
    def run(name, code):
        (tmp_path / name).mkdir()
        text = 'scenario = "read-4k.scenario"\n[variants.cpython]\n[variants.pypy]\nmiddleware_folder = "."'
        plan = plan_from(tmp_path / name, text)
        image = Image(name=name, id="i", base="b", software={"middleware folder": code})
        return unmeasured(
            plan, ENVIRONMENT.model_copy(update={"images": {plan.cells[0].variants[1].role: image}})
        )

    first = run("a", "one")
    assert differences(first, run("b", "one")) == []
    assert differences(first, run("c", "two")) == [
        "image of pypy on pypy middleware folder differs: one, then two."
    ]


def test_secrets_of_two_runs_are_called_neither_equal_nor_different(tmp_path):
    plan = plan_from(tmp_path, PAIR + 'sweep.settings.DEFAULT.admin_key = ["a"]')
    as_first_release_saved(
        old := save_run(tmp_path / "old", plan), plan, hidden=["user_system_root", "admin_key"]
    )
    runs = unmeasured(old.plan()), unmeasured(plan)
    assert differences(*runs) == []
    assert "variant pypy settings DEFAULT admin_key" in unknowns(*runs)


def test_a_partial_run_is_named_first(command, tmp_path):
    plan = plan_from(tmp_path, PAIR + "presets.quick.trials = 3")
    for name, trials in ("whole", 3), ("part", 2):
        save_run(tmp_path / name, plan, trials)
    assert command("compare", "whole", "part")[1].startswith("The second run is partial: it has 2 of its 3")
    assert "partial" not in command("compare", "whole", "whole")[1]
