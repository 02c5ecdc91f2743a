"""An operator's configuration and traffic on real proxies."""

import json
import os
import select
import socket
from contextlib import ExitStack
from typing import get_args

import numpy as np
import pytest
from support.lab import read_summary
from support.operator import POLICIES, config, encrypting
from support.served import BUILD_S, serving

import swiftlab
from swiftlab.inputs.traffic import NOT_IN_S3
from swiftlab.model.records import OPERATIONS, Operation

pytestmark = pytest.mark.live
LARGE = "percent = 3, sizes = {5300000 = 1}, segment_size = 5242880"
EXPERIMENT = """traffic = "traffic.toml"
load = {verify = true, body = "random"}
presets.smoke = {trials = 1, measure_s = %d}
"""
# It sends to the listeners by every way that a filter might.
REACH = """
import socket, sys
for host in sys.argv[2:]:
    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
        try:
            link = socket.socket(socket.AF_INET, kind)
            link.settimeout(3)
            link.connect((host, int(sys.argv[1])))
            link.send(b"probe")
        except socket.error:
            pass
"""


def write_traffic(folder, *apis, more=""):
    rows = [
        f'{{operation = "{name}", api = "{api}", percent = 1}}'
        for api in apis
        for name in get_args(Operation)
        if api == "swift" or name not in NOT_IN_S3
    ]
    rows += [
        f'{{operation = "{name}", api = "{api}", {LARGE}}}' for api in apis for name in ("create", "read")
    ]
    (folder / "traffic.toml").write_text(f"clients = 3\nobjects = 9\nrequests = [{', '.join(rows)}, {more}]")


def served(folder):
    """The operations of a run, all of whose requests must have been good."""
    requests = swiftlab.load_requests(folder)
    assert not any(
        v["errors"] or v["errors_outside_measurement"] for v in read_summary(folder)["cells"][0]["variants"]
    )
    return set(np.unique(requests["operation"]))


def test_capacity_with_a_configuration_and_every_operation_of_swifts(lab, launch, tmp_path):
    (tmp_path / "proxy.conf").write_text(config())
    write_traffic(tmp_path, "swift")
    (tmp_path / "e.toml").write_text(
        EXPERIMENT % 2 + 'variants.ours = {extends = "cpython", config = "proxy.conf"}'
    )
    launch(
        "capacity", "ours", "--from", "e.toml", "--p99", "5s", "--preset", "smoke", "--out", "out"
    ).finish()
    assert served(tmp_path / "out") == set(OPERATIONS) - {"begin-upload"}
    (found,) = read_summary(tmp_path / "out")["capacity"]
    assert len(found["curve"]) == 2 and all(point["requests"] and point["p99_s"] for point in found["curve"])
    # The access lines, which this configuration logs, go to syslog alone.
    assert "HTTP/1.0" not in next((tmp_path / "out").rglob("proxy0.log")).read_text()
    lab.assert_tidy()


def test_an_imported_configuration_reaches_no_listener_and_a_retyped_one_does(lab, tmp_path):
    (near,) = (
        own["Gateway"] for own in lab.service("memcached").attrs["NetworkSettings"]["Networks"].values()
    )
    with ExitStack() as stack:
        # Another address of this machine, on a network of the test's own, lies beyond the gateway.
        network = lab.docker.networks.create(f"{lab.project}-beyond")
        stack.callback(network.remove)
        far = network.attrs["IPAM"]["Config"][0]["Gateway"]
        port, listeners = 0, []
        for host in near, far:
            for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
                listeners.append(stack.enter_context(socket.socket(type=kind | socket.SOCK_NONBLOCK)))
                listeners[-1].bind((host, port))
                port = listeners[-1].getsockname()[1]
        for listener in listeners[::2]:
            listener.listen()

        def heard():
            return len(select.select(listeners, [], [], 0.5)[0])

        def use(proxy):
            assert proxy.ask("GET", "/v1/AUTH_system", proxy.token("system:root", "testpass"))[0] < 300
            command = ["sh", "-c", '"$PYTHON" -c "$@"', "-", REACH, str(port), near, far]
            assert proxy.container.exec_run(command).exit_code == 0

        (tmp_path / "proxy.conf").write_text(config(near, port))
        # The settings stand for any that the lab does not know to be addresses.
        missed = {"DEFAULT": {"log_statsd_host": far, "log_statsd_port": port}}
        ours = {"extends": "cpython", "config": "proxy.conf", "settings": missed}
        with serving(lab, tmp_path, ours=ours) as (proxy,):
            use(proxy)
            assert heard() == 0
        with serving(lab, tmp_path, retyped={"extends": "cpython"}) as (proxy,):
            use(proxy)
            assert heard() == 4


@pytest.mark.optional
@pytest.mark.parametrize("storage", ["memory", "real"])
def test_both_apis_with_the_users_policies(lab, launch, tmp_path, storage):
    is_real, conf = (
        storage == "real",
        config().replace("authtoken keystoneauth", "s3api authtoken keystoneauth"),
    )
    (tmp_path / "proxy.conf").write_text(encrypting(conf) if is_real else conf)
    (tmp_path / "swift.conf").write_text(POLICIES)
    policy = 2 if is_real else 1
    more = ", ".join(
        f'{{operation = "read", api = "{api}", percent = 2, policy = {policy}}}' for api in ("swift", "s3")
    )
    write_traffic(tmp_path, "swift", "s3", more=more)
    ours = 'variants.ours = {extends = "cpython311", config = "proxy.conf", swift_conf = "swift.conf"}'
    (tmp_path / "e.toml").write_text(
        EXPERIMENT % 10
        + f'cpu.quota = "off"\ncluster.storage = "{storage}"\nvariants.cpython311 = {{}}\n{ours}'
    )
    launch("run", "e.toml", "--preset", "smoke", "--out", "out").finish(limit_s=BUILD_S)
    assert served(tmp_path / "out") == set(OPERATIONS)
    assert f"s3-policy{policy}-4096" in {
        own["size_class"] for own in read_summary(tmp_path / "out")["breakdown"]
    }
    lab.assert_tidy()


@pytest.mark.optional
def test_an_s3_endpoint_is_loaded_and_left_empty(lab, launch, tmp_path):
    pipeline = "catch_errors cache listing_formats s3api tempauth copy slo proxy-server"
    (tmp_path / "proxy.conf").write_text(
        f"[pipeline:main]\npipeline = {pipeline}\n[filter:s3api]\nlocation = moon\n"
        "[filter:slo]\nallow_async_delete = false"
    )
    write_traffic(tmp_path, "s3")
    keys = {"AWS_ACCESS_KEY_ID": "system:root", "AWS_SECRET_ACCESS_KEY": "testpass", "AWS_REGION": "moon"}
    with serving(lab, tmp_path, s3={"extends": "cpython311", "config": "proxy.conf"}) as (proxy,):
        far = f'variants.cpython311 = {{}}\nvariants.far.s3_url = "http://127.0.0.1:{proxy.port}"'
        (tmp_path / "e.toml").write_text(EXPERIMENT % 6 + far)
        output = launch("run", "e.toml", "--preset", "smoke", "--out", "out", env=os.environ | keys).finish(
            limit_s=BUILD_S
        )
        listing = proxy.ask("GET", "/v1/AUTH_system?format=json", proxy.token("system:root", "testpass"))[2]
    assert (
        served(tmp_path / "out") >= {"read", "begin-upload", "segment", "list"}
        and "may be left" not in output
    )
    prefix = output.partition("buckets named ")[2].partition("*")[0]
    assert prefix and not [own for own in json.loads(listing) if own["name"].startswith(prefix)]


@pytest.mark.optional
def test_tune_mends_a_planted_setting(lab, launch, tmp_path):
    (tmp_path / "e.toml").write_text(
        'scenario = "read-4k.scenario"\n'
        "overrides = {user_count = 8, container_count = 2, initial_files = 2}\n"
        "presets.quick = {measure_s = 3, warm_requests_without_jit = 100}\n"
        'variants.planted = {extends = "cpython", settings."app:proxy-server".object_chunk_size = 8}'
    )
    output = launch("tune", "planted", "--from", "e.toml", "--no-filters", "--out", "out").finish(
        limit_s=BUILD_S
    )
    summary = read_summary(tmp_path / "out")
    assert summary["outcome"] == "gain" and "object_chunk_size = 65536" in summary["config"]
    assert "object_chunk_size = 65536" in output
    lab.assert_tidy()
