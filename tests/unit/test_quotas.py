"""Quotas are whole percents of a core, since the systemd cgroup driver would round any other."""

from types import SimpleNamespace

import pytest
from support.synthetic import PAIR, host, plan_from

from swiftlab.analysis.quota import step_down
from swiftlab.app.plans import make_plan
from swiftlab.inputs import catalog
from swiftlab.model.settings import Limits, whole_percents


def test_a_whole_percent_stays_as_it_is():
    quotas = [percent / 100 for percent in range(1, 6401)]
    assert list(map(whole_percents, quotas)) == quotas


def test_each_quota_is_rounded_up_for_a_new_plan(tmp_path):
    text = "cpu = {quota = 0.125, storage_quota = 0.011, generator_quota = 2}\n"
    assert plan_from(tmp_path, text + PAIR).cells[0].limits == Limits(
        quota=0.13, storage_quota=0.02, generator_quota=2
    )


def test_so_is_the_labs_own():
    plan = make_plan(catalog.load("read"), "quick", host(2).model_copy(update={"quota": 0.125}), 1)
    assert plan.cells[0].limits.quota == 0.13


def test_saved_limits_load_as_they_ran():
    limits = Limits.model_validate_json('{"quota": 0.125, "storage_quota": 0.011}')
    assert (limits.quota, limits.storage_quota) == (0.125, 0.011)


@pytest.mark.parametrize("fair_share", [1 / 3, 1, 10 / 3, 5])
def test_calibration_tries_only_whole_percents(fair_share):
    quota = None
    for _ in range(20):
        quota = step_down(quota, SimpleNamespace(proxy=0.937), fair_share)
        assert quota == whole_percents(quota) >= 0.01
