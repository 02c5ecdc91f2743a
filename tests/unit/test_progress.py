import io
import math

import pytest
from rich.console import Console
from support.simulated_users import Users
from support.synthetic import PAIR, plan_from, trial_data, write_experiment

from swiftlab.cli import measuring
from swiftlab.model.records import Pulse
from swiftlab.report.panel import Panel
from swiftlab.report.progress import Progress


def a_minute_each(plan, starts):
    return [60] * len(starts)


def test_the_time_left_follows_the_trials_own_pace_in_plain_lines(tmp_path):
    now, out = [0.0], io.StringIO()
    plan = plan_from(tmp_path, PAIR + "presets.quick.trials = 6")
    progress = Progress(Console(file=out, force_terminal=False), plan, a_minute_each, lambda: now[0])
    for number, seconds in (2, 100), (3, 30):
        progress.expect(plan, plan.starts()[number:])
        progress.begin_trial(0, number)
        now[0] += seconds
        progress.end_trial(trial_data(number))
    progress.expect(plan, plan.starts()[4:])
    progress.begin_trial(0, 4)
    now[0] += 10
    progress.show("measuring", "no quota")
    progress.show("measuring", "")
    assert out.getvalue().splitlines()[1:] == [
        "Trial 4/6: done. Requests per second: cpython 100, pypy 200",
        "Trial 5/6: measuring, no quota; about 50 s left",
    ]


def test_a_low_rate_is_not_rounded_to_nothing(tmp_path):
    out = io.StringIO()
    Progress(Console(file=out), plan_from(tmp_path), a_minute_each).end_trial(
        trial_data(0, rates=(0.1, 1234))
    )
    assert "Requests per second: cpython 0.1, pypy 1,234" in out.getvalue()


def test_the_panel_gives_each_variants_rate_and_cost_on_one_scale():
    panel, out = Panel(), io.StringIO()
    for step, (ours, cpu_s) in enumerate([(0, 0), (100, 1), (500, 2), (500, 2), (900, 3)]):
        pulses = [Pulse("[b]a", 200 * step, math.nan), Pulse("b", ours, cpu_s)]
        panel.add(2 * step, pulses.copy)
    Console(file=out, width=200).print(panel.render("Trial 1/6", "measuring", "about 50 s left"))
    top, phase, _, first, second, bottom = lines = out.getvalue().splitlines()
    assert {len(line) for line in lines} == {80}
    assert "Trial 1/6" in top and "measuring" in phase and "about 50 s left" in bottom
    assert first.split()[1:-1] == ["[b]a", "▄▄▄▄", "100/s", "-"]
    assert second.split()[1:-1] == ["b", "▂█", "█", "200/s", "█▂", "▂", "2.5", "ms"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_the_panel_and_only_it_asks_the_drivers(
    command, world, monkeypatch, tmp_path, is_terminal
):
    out, asked = io.StringIO(), []
    monkeypatch.setattr(measuring, "console", Console(file=out, force_terminal=is_terminal, width=80))
    monkeypatch.setattr(Users, "served", lambda users: asked.append(users) or users.ok)
    monkeypatch.setenv("TERM", "xterm")
    assert command("run", write_experiment(tmp_path, PAIR + "presets.quick.trials = 1"))[0] == 0
    assert (
        bool(asked)
        == ("CPU per request" in out.getvalue().partition("Cleaning up")[0])
        == ("█" in out.getvalue())
        == ("\x1b[" in out.getvalue())
        == is_terminal
    )
