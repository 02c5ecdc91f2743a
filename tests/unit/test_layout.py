"""The variables by which compose.yaml shapes the proxies."""

from types import SimpleNamespace

import pytest
import yaml
from support.synthetic import host

from swiftlab.app import layout as layout_service
from swiftlab.app.plans import make_plan
from swiftlab.backend.docker import state
from swiftlab.backend.docker.layout import within
from swiftlab.inputs import catalog
from swiftlab.model.cpus import ARTICLE_PROXY_CORES, SPLIT_CORE, Layout, format_cpuset
from swiftlab.model.errors import BadInput, LabError

# No host has these, so that the test's own says nothing of their siblings.
FIRST = 9000


@pytest.fixture
def layout(monkeypatch):
    def read(count, **variables):
        for name in "CPUS", "PROXY_CORES", "PROXY_CPUSET", "PROXY_QUOTA", "MEMORY_GB":
            monkeypatch.setenv(f"SWIFTLAB_{name}", variables.get(name, ""))
        return within(set(range(FIRST, FIRST + count)))

    return read


def test_compose_yaml_shows_the_shape_and_gives_it_to_both_proxies_and_to_the_runner():
    services = yaml.safe_load((catalog.home() / "compose.yaml").read_text())["services"]
    given = services["runner"]["environment"]
    assert given["SWIFTLAB_PROXY_CORES"].endswith(f":-up to {ARTICLE_PROXY_CORES}}}")
    for proxy in services["proxy-cpython"], services["proxy-pypy"]:
        assert (proxy["cpuset"], proxy["cpus"]) == (
            given["SWIFTLAB_PROXY_CPUSET"],
            given["SWIFTLAB_PROXY_QUOTA"],
        )


@pytest.mark.parametrize(
    ("count", "wish", "cores"),
    [
        (1, "up to 10", 1),
        (2, "up to 10", 1),
        (14, "up to 10", 10),
        (14, "", 10),
        (14, "up to 16", 10),
        (18, "up to 16", 14),
        (64, " Up to 32 ", 32),
        (6, "up to 1", 1),
        (14, "12", 12),
    ],
)
def test_the_size_of_the_proxies(layout, count, wish, cores):
    assert layout(count, PROXY_CORES=wish).standing().proxy_workers == cores


def test_a_cpuset_is_taken_as_it_is(layout):
    cpus = layout(6, PROXY_CPUSET="9002-9003,9005", PROXY_CORES="up to 10").plan()
    assert list(map(format_cpuset, (cpus.proxy, cpus.support))) == ["9002-9003,9005", "9000-9001,9004"]
    assert Layout(cores=((0, 2), (1, 3)), proxy_cpus=(0, 1)).plan().notes == (SPLIT_CORE,)


def test_the_labs_quota_replaces_only_a_calibrated_one():
    def quotas(name):
        plan = make_plan(catalog.load(name), "quick", host(14).model_copy(update={"quota": 2.5}), 1)
        return {cell.limits.quota for cell in plan.cells}

    assert (quotas("read"), quotas("bottleneck")) == ({2.5}, {"off", 0.15})


def test_amounts(layout):
    found = layout(4, PROXY_QUOTA="1.5", MEMORY_GB="6")
    assert (found.quota, found.memory_bytes) == (1.5, 6e9)
    assert layout(4, PROXY_QUOTA="0").quota is None and layout(4).memory_bytes > 1e9


@pytest.mark.parametrize(
    "variables",
    [
        {"CPUS": "0-3"},
        {"PROXY_CPUSET": "abc"},
        {"PROXY_CORES": "ten"},
        {"PROXY_CORES": "up to 0"},
        {"PROXY_CPUSET": "9000-9009"},
        {"PROXY_CPUSET": "9000-9003"},
        {"PROXY_CPUSET": "9003", "CPUS": "9000-9001"},
        {"PROXY_CPUSET": "9000", "PROXY_CORES": "2"},
        {"PROXY_QUOTA": "5"},
        {"PROXY_QUOTA": "nan"},
        {"MEMORY_GB": "8GB"},
    ],
)
def test_a_wish_that_cannot_be_met_is_named(layout, variables):
    with pytest.raises(BadInput, match=f"SWIFTLAB_{next(iter(variables))}"):
        layout(4, **variables)


@pytest.fixture
def service(tmp_path, monkeypatch):
    """Runs the service `layout` on a host of 14 CPUs, with this in place of Docker's pinning."""

    def run(pin):
        monkeypatch.setattr(state, "STATE", tmp_path)
        monkeypatch.setattr(state, "detect_layout", lambda: host(14))
        monkeypatch.setattr(layout_service, "DockerBackend", lambda: SimpleNamespace(pin_services=pin))
        layout_service.layout()
        assert (tmp_path / "proxy-cpus").read_text().strip() == "0-9"

    return run


def test_the_service_pins_the_others_unless_a_run_has(service):
    pinned = []
    service(pinned.append)
    with state.run_lock(patience_s=0):
        service(pinned.append)
    assert [format_cpuset(cpus.proxy) for cpus in pinned] == ["0-9"]


def test_the_cluster_starts_with_a_warning_where_docker_cannot_pin(service, caplog):
    def refuse(cpus):
        raise LabError("No socket.", "")

    service(refuse)
    assert "no cpusets until a run starts. No socket." in caplog.text
