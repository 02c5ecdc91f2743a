"""OpenStack's ways of logging in, for ssbench-master and for variants, against a small Keystone."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.generator import log_in, run_load
from support.master import ROOT
from support.swift import KEY, UNSCOPED
from support.synthetic import SCENARIO, plan_from

from swiftlab.analysis.requests import error_causes
from swiftlab.backend import Member, account
from swiftlab.engine.targets.existing import ExistingCluster, credentials_of
from swiftlab.model.errors import BadInput, LabError
from swiftlab.swift import patience

pytestmark = pytest.mark.usefixtures("no_credentials")
PASSWORD = {"OS_USERNAME": "me", "OS_PASSWORD": KEY}
APPLICATION = {"OS_APPLICATION_CREDENTIAL_ID": "app", "OS_APPLICATION_CREDENTIAL_SECRET": KEY}
OIDC = {"OS_AUTH_TYPE": "v3oidcpassword", "OS_IDENTITY_PROVIDER": "idp", "OS_PROTOCOL": "openid"}
OIDC |= {"OS_CLIENT_ID": "c", "OS_PROJECT_ID": "p"} | PASSWORD
FACTORS = {"OS_AUTH_TYPE": "v3multifactor", "OS_AUTH_METHODS": "v3password,v3totp", "OS_PASSCODE": "123456"}


def write_cloud(folder, url, secret=KEY, **settings):
    auth = {"auth_url": url, "username": "me", "project_name": "team"}
    (folder / "clouds.yaml").write_text(json.dumps({"clouds": {"far": {"auth": auth} | settings}}))
    secure = f"clouds:\n  far:\n    auth:\n      password: {secret}\n"
    (folder / "secure.yaml").write_text(secure, encoding="utf-8")


def variant_at(folder, url):
    text = f'[variants.cpython]\n[variants.far]\nauth_url = "{url}"\ncredentials = "NEW"'
    return plan_from(folder, f'scenario = "read-4k.scenario"\n{text}').cells[0].variants[1]


@pytest.mark.generator
@pytest.mark.parametrize(
    ("variables", "methods"),
    [
        (APPLICATION, ["application_credential"]),
        (APPLICATION | PASSWORD | {"OS_AUTH_TYPE": "v3applicationcredential"}, ["application_credential"]),
        ({"OS_USER_ID": "1", "OS_PASSWORD": KEY}, ["password"]),
        ({"OS_TOKEN": UNSCOPED, "OS_PROJECT_NAME": "team"}, ["token"]),
        (OIDC, ["token"]),
        (FACTORS | PASSWORD, ["password", "totp"]),
    ],
)
def test_each_way_logs_in_and_renews_under_load(swift, monkeypatch, tmp_path, variables, methods):
    places = {"OS_AUTH_URL": swift.url, "OS_ACCESS_TOKEN_ENDPOINT": f"{swift.url}/idp"}
    target = log_in(monkeypatch, **variables, **places)
    swift.fail_reads(lambda handler: (setattr(swift, "token", "t0ken-second"), handler.serve()), times=1)
    assert error_causes(run_load(tmp_path, target, user_count=1)) == {"HTTP 401": 1}
    assert [login["identity"]["methods"] for login in swift.logins] == [methods] * 2


def test_variables_left_over_from_another_cloud_do_not_spoil_a_typed_login(swift, monkeypatch, caplog):
    flags = ["--os-auth-url", swift.url, "--os-username", "me", "--os-password", KEY]
    log_in(monkeypatch, *flags, OS_AUTH_TYPE="v3applicationcredential", OS_CERT="/gone.pem", **APPLICATION)
    assert [login["identity"]["methods"] for login in swift.logins] == [["password"]]
    assert "OS_CERT names /gone.pem" in caplog.text


@pytest.mark.generator
def test_a_failed_renewal_says_why_once(swift, monkeypatch, tmp_path, caplog):
    def lock_out(handler):
        swift.front = lambda later: later.reply(401) if later.command in ("GET", "POST") else None
        handler.serve()

    target = log_in(monkeypatch, OS_AUTH_URL=swift.url, **PASSWORD)
    swift.fail_reads(lock_out, times=1)
    assert error_causes(run_load(tmp_path, target, user_count=1)) == {"HTTP 401": 9}
    assert caplog.text.count("could not be renewed. Logging in at") == 1


def test_what_an_openrc_file_sets_besides_does_not_spoil_the_request(swift, monkeypatch):
    extra = {"OS_PROJECT_NAME": "team", "OS_DOMAIN_NAME": "corp", "OS_AUTH_URL": swift.url}
    log_in(monkeypatch, **APPLICATION, **extra)
    log_in(monkeypatch, **PASSWORD, OS_USER_ID="1")
    assert "scope" not in swift.logins[0]
    assert swift.logins[1]["scope"] == {"project": {"name": "team", "domain": {"name": "corp"}}}
    user = {"name": "me", "domain": {"name": "corp"}, "password": KEY}
    assert swift.logins[1]["identity"]["password"] == {"user": user}


def test_plug_ins_without_keystone(swift, monkeypatch):
    url = f"{swift.url}/v1/a"
    for variables in (
        {"OS_AUTH_TYPE": "admin_token", "OS_TOKEN": swift.token, "OS_ENDPOINT": url},
        {"OS_AUTH_TYPE": "v1password", "OS_AUTH_URL": f"{swift.url}/auth"} | PASSWORD,
    ):
        target = log_in(monkeypatch, **variables)
        assert (target.endpoint, target.token) == (url, swift.token)


@pytest.mark.parametrize(
    ("auth_type", "message"),
    [
        ("v3aplication", "unknown.*v3applicationcredential"),
        ("v3applicationcredential", "do not fit v3applicationcredential.*credential ID"),
        ("v3totp", "missing.*OS_PASSCODE"),
        ("v3kerberos", "needs the library requests_kerberos"),
        ("http_basic", "gave no token"),
    ],
)
def test_a_plug_in_that_cannot_be_used_says_why(swift, monkeypatch, auth_type, message):
    with pytest.raises(LabError, match=f"(?s){message}") as raised:
        log_in(monkeypatch, OS_AUTH_TYPE=auth_type, OS_AUTH_URL=swift.url, **PASSWORD)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, "s3cret"),
        (201, "7"),
        (201, '{"token": {"catalog": [7]}}'),
        (400, '{"error": {"message": "s3cret"}}'),
    ],
)
def test_a_strange_reply_is_an_error_that_does_not_quote_it(swift, monkeypatch, status, body):
    headers = {"Content_Type": "application/json", "X_Subject_Token": "t"}
    swift.front = lambda handler: handler.reply(status, body.encode(), **headers)
    with pytest.raises(LabError, match=r"did not answer as Keystone|gave HTTP 400") as raised:
        log_in(monkeypatch, OS_AUTH_URL=swift.url, **PASSWORD)
    assert "s3cret" not in str(raised.value)


def test_the_endpoint_says_how_it_was_chosen(swift, monkeypatch):
    assert log_in(monkeypatch, OS_AUTH_URL=swift.url, **PASSWORD).endpoint == (
        f"{swift.url}/v1/a (the catalog's public endpoint in region 'one'; OS_REGION_NAME can choose 'two')"
    )
    with pytest.raises(LabError, match="It has: internal in 'one', internal in 'two', public in 'one'"):
        log_in(monkeypatch, "--os-interface", "admin")


def test_a_cloud_is_read_with_its_secure_file_and_flags_beat_it(swift, monkeypatch, tmp_path):
    write_cloud(tmp_path, swift.url, regions=["two", "one"], object_store_interface="internal")
    stale = {"OS_PROJECT_ID": "stale", "OS_PASSWORD": "stale", "OS_STORAGE_URL": f"{swift.url}/stale"}
    chosen = log_in(monkeypatch, OS_CLOUD="far", **stale).endpoint
    assert chosen == f"{swift.url}/v1/a (the catalog's internal endpoint in region 'two')"
    chosen = log_in(
        monkeypatch, "--os-tenant-id", "7", "--os-interface", "public", OS_REGION_NAME="one"
    ).endpoint
    assert chosen == f"{swift.url}/v1/a (the catalog's public endpoint in region 'one')"
    scopes = [login["scope"]["project"] for login in swift.logins]
    assert scopes == [{"name": "team", "domain": {"id": "default"}}, {"id": "7"}]


def test_the_variable_for_a_cloud_gives_way_to_whole_credentials_and_the_flag_does_not(
    swift, monkeypatch, tmp_path
):
    write_cloud(tmp_path, swift.url)
    log_in(monkeypatch, OS_CLOUD="far", ST_AUTH=f"{swift.url}/auth", ST_USER="a:b", ST_KEY=KEY)
    assert not swift.logins
    log_in(monkeypatch, "--os-cloud", "far")
    assert len(swift.logins) == 1


def test_a_cloud_may_leave_out_its_password_and_name_its_endpoint(swift, monkeypatch, tmp_path):
    write_cloud(tmp_path, swift.url, object_store_endpoint_override=f"{swift.url}/v1/b", verify=False)
    (tmp_path / "secure.yaml").unlink()
    with pytest.raises(LabError, match="missing for the cloud 'far': --os-password"):
        log_in(monkeypatch, OS_CLOUD="far")
    target = log_in(monkeypatch, OS_PASSWORD=KEY)
    assert (target.endpoint, target.transport.insecure) == (f"{swift.url}/v1/b", True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "mine.yaml: No such file"),
        ("clouds:\n  far:\n    password: s3cret: x", "mine.yaml cannot be parsed at line 3"),
        ("clouds: {near: {}}", "no cloud 'far' in .*mine.yaml.*one of: near"),
        ("clouds: {far: s3cret}", "not laid out"),
        ("s3cret", "mine.yaml"),
    ],
)
def test_a_bad_file_is_named_and_no_other_is_used(swift, monkeypatch, tmp_path, caplog, text, message):
    write_cloud(tmp_path, swift.url)
    (tmp_path / "secure.yaml").unlink()
    if text:
        (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadInput, match=f"(?s){message}") as raised:
        log_in(monkeypatch, OS_CLOUD="far", OS_CLIENT_CONFIG_FILE=tmp_path / "mine.yaml")
    assert "s3cret" not in str(raised.value) + caplog.text and not swift.logins


def test_a_variant_logs_in_by_its_own_variables_and_says_where_its_load_goes(swift, monkeypatch, tmp_path):
    far = variant_at(tmp_path, swift.url)
    for name, value in (
        APPLICATION | {"OS_STORAGE_URL": f"{swift.url}/stale", "OS_REGION_NAME": "one"}
    ).items():
        monkeypatch.setenv(f"{name}_NEW", value)
    monkeypatch.setenv("OS_INTERFACE", "admin")
    lab = SimpleNamespace(backend=SimpleNamespace(reaches_outside=True), clock=time)
    assert ExistingCluster(lab, far).announce()[0] == (
        f"The load of 'far' goes to {swift.url}/v1/a (the catalog's public endpoint in region 'one')."
    )


def test_a_variant_takes_only_a_cloud_that_has_its_auth_url(swift, monkeypatch, tmp_path):
    write_cloud(tmp_path, swift.url)
    monkeypatch.setenv("OS_CLOUD_NEW", "far")
    assert credentials_of(variant_at(tmp_path, f"{swift.url}/v3/"))().token == swift.token
    with pytest.raises(
        BadInput, match=f"cloud 'far' are for {swift.url}/v3, and not for {swift.url}/other/v3"
    ):
        credentials_of(variant_at(tmp_path, f"{swift.url}/other/v3"))


def test_the_lab_gets_as_many_tokens_as_it_asks_for(swift, monkeypatch):
    swift.front = lambda _: setattr(swift, "token", f"t0ken-{len(swift.logins)}")
    monkeypatch.setattr(account.ports, "KEYSTONE", swift.server_port)
    monkeypatch.setattr(account, "KEY", KEY)
    member = Member("id", "both", "keystone", "127.0.0.1")
    target = account.log_in_with_keystone(member, member, tokens=3)
    assert (target.token, target.further_tokens) == ("t0ken-0", ("t0ken-1", "t0ken-2"))


def test_openstacks_libraries_are_not_loaded_for_auth_v1(swift):
    code = (
        "import sys, swiftlab.app.running, swiftlab.ssbench.cli as cli; cli.main();"
        "print([name for name in ('keystoneauth1', 'openstack') if name in sys.modules])"
    )
    command = [
        sys.executable,
        "-c",
        code,
        "cleanup-containers",
        "-A",
        f"{swift.url}/auth",
        "-U",
        "a",
        "-K",
        KEY,
    ]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT / "src")}, capture_output=True, text=True
    )
    assert done.stdout == "[]\n" and f"Cleaning up at {swift.url}/v1/a" in done.stderr


def test_a_trial_borrows_containers_on_an_existing_cluster_and_allows_for_its_rate_limit(
    swift, monkeypatch, tmp_path
):
    for name, value in APPLICATION.items():
        monkeypatch.setenv(f"{name}_NEW", value)
    far, cell = variant_at(tmp_path, swift.url), plan_from(tmp_path, scenario=SCENARIO).cells[0]
    with ExitStack() as stack:
        route = ExistingCluster(SimpleNamespace(clock=time), far).route(cell, 0, stack)
        assert route.patience_s > patience.PATIENCE_S
        assert not set(route.scenario.containers()) & set(cell.scenario.containers())
        swift.stored |= {f"/v1/a/{name}": b"" for name in route.scenario.containers()}
    assert not swift.stored
