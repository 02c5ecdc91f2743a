import math
from types import SimpleNamespace

import pytest
from support.synthetic import END, PAIR, START, closed_loop, plan_from, steady_telemetry

from swiftlab.analysis import quota
from swiftlab.analysis.bottleneck import pressure
from swiftlab.model.cpus import plan_cpus
from swiftlab.model.saved import Window

DUET = [Window(start_s=START, end_s=END, variants=(0, 1))]


@pytest.mark.parametrize(
    ("expected", "limit", "cpu", "telemetry"),
    [
        ("proxy", 0.3, "", {}),
        ("proxy", None, "", {"proxies": (0.5, 0.5)}),
        ("proxy", None, "", {"proxies": (0.4, 0.4), "host__proxy_idle_s": 0, "host__proxy_steal_s": 0.2}),
        ("storage", None, "", {"proxies": (0.6, 0.4), "host__support_idle_s": 0.01}),
        ("storage", 0.3, "storage_quota = 0.15", {}),
        ("generator", 0.3, "generator_quota = 0.03", {"proxies": (0.1, 0.1)}),
        ("generator", 0.3, "", {"proxies": (0.1, 0.1), "loadgen1__cpu_s": 0.97}),
        ("memcached", 0.3, "", {"memcached__cpu_s": 0.5, "host__support_idle_s": 0}),
        ("proxy", 0.3, "", {"storage1__cpu_s": 0, "host__support_idle_s": 0}),
        ("disk", 0.3, "", {"proxies": (0.1, 0.1), "host__disk_busy_s": 0.95}),
        ("none", 0.3, "", {"proxies": (0.3, 0.2)}),
        ("none", None, "", {"proxies": (0.6, 0.4)}),
        ("unknown", 0.3, "", {"proxies": (math.nan, math.nan)}),
    ],
)
def test_the_bottleneck_is_named(tmp_path, expected, limit, cpu, telemetry):
    cell = plan_from(tmp_path, f"{PAIR}[cpu]\n{cpu}").cells[0]
    assert pressure(steady_telemetry(**telemetry), DUET, cell, limit).bottleneck() == expected


@pytest.mark.parametrize(
    ("tier", "source", "periods", "throttled", "expected"),
    [
        # Clock and counters were read apart: the window seems to hold more periods than were counted.
        ("generator", "generator", 8, 8, "generator"),
        ("generator", "generator", 10, 5, "none"),
        ("generator", "generator", 0, 0, "none"),
        # A node that works in bursts, whose idle periods go uncounted.
        ("storage", "storage2", 8, 8, "none"),
    ],
)
def test_throttling_counts_for_the_generator_alone(tmp_path, tier, source, periods, throttled, expected):
    cell = plan_from(tmp_path, f"{PAIR}cpu.{tier}_quota = 0.01").cells[0]
    counters = {f"{name}__cpu_s": 0.008 for name in ("generator", "storage1", "storage2", "storage3")}
    counters |= {f"{source}__periods": periods, f"{source}__throttled_periods": throttled}
    found = pressure(steady_telemetry((0.1, 0.1), **counters), DUET, cell, None)
    assert found.bottleneck() == expected
    assert getattr(found, tier) == pytest.approx(0.8 if expected == "none" else 1)


def guess(mode, cpus=2, **telemetry):
    cell = SimpleNamespace(cpus=plan_cpus([[cpu] for cpu in range(cpus)]), variants=())
    records, late = [closed_loop(100), closed_loop(200)], [(START, START + 4)] * 2
    return quota.first_guess(steady_telemetry((0.5, 0.5), **telemetry), records, late, cell, mode)


def test_the_first_guess_leaves_storage_room():
    # The support tiers use their whole core for proxies that use 0.5 each, and may have 0.55 of it.
    busy = {"storage1__cpu_s": 0.65, "host__support_idle_s": 0}
    assert guess("duet", **busy) == 0.27
    # Alone, the faster one makes two thirds of that demand.
    assert guess("solo", **busy) == 0.41
    assert guess("duet", cpus=1) == 0.18


def test_no_quota_is_set_where_the_cpuset_is_limit_enough():
    assert guess("duet") is None


def test_a_disk_bound_proxy_steps_down_below_what_it_could_use(tmp_path):
    found = pressure(
        steady_telemetry((0.1, 0.2), host__disk_busy_s=1), DUET, plan_from(tmp_path).cells[0], 0.3
    )
    assert not quota.is_enough(found)
    assert quota.step_down(0.3, found, 0.5) == 0.07
