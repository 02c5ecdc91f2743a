"""The lab's side of the filters in middleware/."""

import time

import pytest
from support.synthetic import ENVIRONMENT, changed, plan_from, trial_data

from swiftlab.app.reporting import analyse
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.model.errors import BadInput
from swiftlab.report.cells import describe_cell

MINE = 'scenario = "read-4k.scenario"\n[variants.cpython]\n[variants.mine]\nextends = "cpython"\n'


def test_naming_a_filter_defines_and_installs_it(tmp_path):
    text = MINE + 'middleware = ["object_cache"]\nsettings."filter:object_cache".max_age = 2'
    stock, mine = plan_from(tmp_path, text).cells[0].variants
    section = mine.settings["filter:object_cache"]
    assert (section["use"], section["max_age"]) == ("egg:swiftlab-tuning#object_cache", "2")
    assert (stock.image_tag, mine.image_tag) == ("cpython", "cpython-tuning")


def test_a_users_own_filter_keeps_its_name(tmp_path):
    (tmp_path / "object_cache.py").touch()
    text = MINE + 'middleware = ["object_cache"]\nmiddleware_folder = "."'
    mine = plan_from(tmp_path, text).cells[0].variants[1]
    assert mine.settings["filter:object_cache"] == {"paste.filter_factory": "object_cache:filter_factory"}
    assert not mine.needs_tuning


def test_settings_for_a_filter_that_is_not_named_are_refused(tmp_path):
    with pytest.raises(BadInput, match="filter:object_cache"):
        plan_from(tmp_path, MINE + 'settings."filter:object_cache".max_age = 2')


def test_counts_in_the_window_and_trades_reach_the_report(tmp_path):
    log, line = ProxyLog([]), b"proxy-server: swiftlab-tuning object_cache counts in worker %d: %s\n"
    log.feed(b"proxy-server: swiftlab-tuning object_cache trades: writes go unseen\n")
    log.feed(line % (8, b"bypasses=0 hits=0 misses=500"))
    start = time.monotonic()
    log.feed(line % (8, b"bypasses=1 hits=5 misses=1") + line % (9, b"bypasses=0 hits=1 misses=0"))
    notes = {"counters": log.counters([(start, time.monotonic())]), "trades": log.trades}

    trials = [changed(trial_data(number), notes) for number in range(2)]
    summary = analyse(plan_from(tmp_path), ENVIRONMENT, None, trials).summary
    facts = describe_cell(summary.cells[0], summary).facts
    assert "In pypy, the object cache answered 75.0% of reads (12 hits, 2 misses and 2 bypasses)." in facts
    assert "pypy gives up a guarantee: with object_cache, writes go unseen." in facts
