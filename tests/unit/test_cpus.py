import pytest

from swiftlab.model.cpus import format_cpuset, parse_cpuset, plan_cpus
from swiftlab.model.errors import BadInput


def plain(cpus):
    return [[cpu] for cpu in cpus]


def smt(cores):
    return [[core, core + cores] for core in range(cores)]


@pytest.mark.parametrize(
    ("count", "proxy", "support", "scaled_down"),
    [
        (2, "0", "1", True),
        (4, "0-1", "2-3", True),
        (8, "0-3", "4-7", True),
        (13, "0-5", "6-12", True),
        (14, "0-9", "10-13", False),
        (16, "0-9", "10-15", False),
        (64, "0-9", "10-63", False),
    ],
)
def test_proxies_get_ten_cores_or_half_and_say_so(count, proxy, support, scaled_down):
    plan = plan_cpus(plain(range(count)))
    assert (format_cpuset(plan.proxy), format_cpuset(plan.support)) == (proxy, support)
    assert plan.proxy_workers == len(plan.proxy)
    assert any("scaled down" in note for note in plan.notes) == scaled_down


def test_one_cpu_is_shared():
    plan = plan_cpus(plain([0]))
    assert plan.proxy == plan.support == (0,)
    assert "one CPU" in plan.notes[0]


@pytest.mark.parametrize(("cores", "proxy"), [(2, "0,2"), (3, "0,3"), (4, "0-1,4-5"), (8, "0-4,8-12")])
def test_smt_siblings_stay_in_one_tier(cores, proxy):
    assert format_cpuset(plan_cpus(smt(cores)).proxy) == proxy


def test_a_single_smt_core_is_split_with_a_note():
    plan = plan_cpus(smt(1))
    assert (plan.proxy, plan.support) == ((0,), (1,))
    assert "SMT" in plan.notes[0]


def test_a_restricted_cpuset_is_respected():
    plan = plan_cpus(plain([9, 2, 3, 12]))
    assert (plan.proxy, plan.support) == ((2, 3), (9, 12))


def test_the_override_is_exact_even_across_siblings():
    assert len(plan_cpus(smt(4), 3).proxy) == 3


@pytest.mark.parametrize("wish", [0, 4, 99])
def test_an_impossible_override_says_what_would_fit(wish):
    with pytest.raises(BadInput, match="from 1 to 3"):
        plan_cpus(plain(range(4)), wish)


def test_cpuset_lists_round_trip():
    assert format_cpuset(parse_cpuset("8, 0-2,3\n")) == "0-3,8"
    with pytest.raises(ValueError, match="not a list"):
        parse_cpuset("3-1")
