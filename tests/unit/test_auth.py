"""Every way of logging in, through ssbench-master, against a small in-memory Swift and Keystone."""

import socket
import ssl

import pytest
import trustme
from support.master import v1
from support.swift import KEY, running_swift

pytestmark = pytest.mark.generator


def keystone(swift, path):
    return "--os-auth-url", swift.url + path, "--os-username", "me", "--os-password", KEY


def expire_once(swift):
    swift.fail_reads(lambda handler: (setattr(swift, "token", "t0ken-second"), handler.serve()), times=1)


@pytest.mark.parametrize("path", [None, "/v2.0", "/v3/", ""])
def test_a_token_that_expires_is_renewed(master, swift, path):
    expire_once(swift)
    report = master.run("-u", 1, *(v1(swift) if path is None else keystone(swift, path)))
    assert (report["errors_by_cause"], report["retries_by_cause"]) == ({}, {"HTTP 401": 1})


def test_a_given_token_is_never_renewed(master, swift):
    expire_once(swift)
    report = master.run("-u", 1, "-S", f"{swift.url}/v1/a", "-T", swift.token)
    assert (report["errors_by_cause"], report["retries_by_cause"]) == ({"HTTP 401": 19}, {})


@pytest.mark.parametrize("path", ["/v2.0", "/v3"])
def test_region_and_endpoint_type_choose_the_url(master, swift, path):
    flags = (*keystone(swift, path), "--os-region-name")
    master.run(*flags, "two", "--os-endpoint-type", "internalURL")
    assert f"load goes to {swift.url}/v1/a (the catalog's internal endpoint in region 'two')" in master.err
    master.run(*flags, "three", status=1)
    assert "no public endpoint of type 'object-store' in region 'three'" in master.err


def test_what_keystone_is_sent(master, swift):
    master.run("-V", "2.0", "-A", swift.url, "-U", "team:me", "-K", KEY)
    variables = {"OS_AUTH_URL": swift.url, "OS_USERNAME": "me", "OS_PASSWORD": KEY, "OS_PROJECT_ID": "x"}
    master(*master.scenario(), "--os-tenant-name", "team", OS_USER_DOMAIN_NAME="corp", **variables)
    user = {"name": "me", "domain": {"name": "corp"}, "password": KEY}
    assert swift.logins == [
        {"passwordCredentials": {"username": "me", "password": KEY}, "tenantName": "team"},
        {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": "team", "domain": {"id": "default"}}},
        },
    ]


def test_variables_stand_in_for_flags_and_flags_beat_them(master, swift):
    master(*master.scenario(), ST_AUTH=f"{swift.url}/auth\r", ST_USER="a:b\r", ST_KEY=f"{KEY}\r")
    master(
        *master.scenario(),
        "-K",
        "s3cret-wrong",
        ST_AUTH=f"{swift.url}/auth",
        ST_USER="a",
        ST_KEY=KEY,
        status=1,
    )
    assert "gave HTTP 401" in master.err and "Check the user" in master.err
    master(*master.scenario(), OS_STORAGE_URL=f"{swift.url}/v1/a", OS_AUTH_TOKEN=swift.token)


def test_https_is_verified_unless_told_not_to(master, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with running_swift(context) as swift:
        for flags in ("--os-cacert", "ca.pem"), ("--insecure",):
            assert master.run(*v1(swift), *flags)["operations"]["total"]["count"] == 20
        master.run(*v1(swift), status=1)
        assert "certificate is not trusted" in master.err
        master.run("-S", f"{swift.url}/v1/a", "-T", swift.token, "--retries", 0, status=1)
        assert "TLS failed" in master.err


def test_a_closed_port_is_named(master):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        master.run("-A", f"http://{address}/auth", "-U", "a", "-K", KEY, status=1)
    assert f"{address} cannot be reached" in master.err


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (("-A", "http://127.0.0.1/", "-U", "a"), 1, "Credentials are missing: --key."),
        (("-T", "t0ken"), 2, "needs the storage URL"),
        (("-T", "t0ken", "-S", "127.0.0.1/v1/a"), 2, "not a plain URL"),
        (("-T", "t0ken", "-S", "http://me:s3cret@127.0.0.1/v1/a"), 2, "has a user name"),
        (("-A", "http://127.0.0.1/", "-U", "a", "-K", "s3cret\nX-Evil: 1"), 2, "control character"),
        (("--os-cacert", "s.json"), 2, "holds no certificate"),
    ],
)
def test_bad_credentials_are_explained_and_not_quoted(master, flags, status, message):
    master.run(*flags, status=status)
    assert message in master.err
