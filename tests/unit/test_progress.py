import io

from rich.console import Console
from support.synthetic import PAIR, plan_from, trial_data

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
