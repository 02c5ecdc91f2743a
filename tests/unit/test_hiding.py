"""Secrets and control characters reach no output, and hiding them spoils nothing else."""

import io
import json
import os
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.live import Live
from rich.text import Text
from support.commands import as_first_release_saved, forget_secrets, save_run
from support.synthetic import ENVIRONMENT, PAIR, analysis_of, plan_from, write_experiment

from swiftlab import cli
from swiftlab.analysis import differences
from swiftlab.api import load_requests
from swiftlab.app.reporting import analyse
from swiftlab.engine.proxylog import ProxyLog
from swiftlab.report import changes, terminal
from swiftlab.text import hiding
from swiftlab.text.secret_names import is_secret

HEAD = 'scenario = "read-4k.scenario"\n[variants.cpython]\n[variants.b]\nextends = "cpython"\n'
LEAKY = (
    HEAD
    + """environment.DATABASE_URL = "postgres://app:MARKERenv@127.0.0.1/db"
environment.MYSQL_PWD = "MARKER_pwd<1>"
environment.APIKEY = "MARKERkey"
settings.DEFAULT.hook = "https://127.0.0.1/1?a=1&token=MARKERquery"
settings.DEFAULT.shared = "MARKERfetched"
settings."filter:cache"."get password" = "shared"
settings."filter:cache"."set secret" = "MARKERset"
[sweep.settings.DEFAULT]
backend_url = ["redis://:MARKERone@127.0.0.1", "redis://:MARKERtwo@127.0.0.1"]
"""
)
# From Swift's sample configurations, keystonemiddleware's options, and common programs' variables.
SECRETS = """admin_key fernet_key_myid fernet_key_file password log_anonymization_salt encryption_root_secret
encryption_root_secret_id swift_hash_path_prefix key key2 user_test_tester user64_YQ_Yg admin_password
admin_token memcache_secret_key application_credential_secret passcode MYSQL_PWD APIKEY apiKey PGPASSWORD
DBPASS AWS_SECRET_ACCESS_KEY GITHUB_TOKEN VAULT_SECRET_ID REDISCLI_AUTH ST_KEY X-Amz-Signature temp_url_sig
filter:tempauth.user_domain_id filter:other.user_a_b DEFAULT.db.password password.db"""
PLAIN = """token_life token_cache_time key_file keyfile tls_keyfile key_id active_fernet_key_id user username
active_root_secret_id secret_cache_duration namespace_cache_tokens_per_session keymaster_config_path user_id
user_domain_id user_domain_name auth_url auth_type auth_prefix delay_auth_decision enforce_token_bind
service_token_roles service_token_roles_required memcache_security_strategy application_credential_id
keystone_api_insecure bypass passes user_count USER_AGENT PYTHONHASHSEED filter:authtoken.cache
ST_AUTH ST_AUTH_NEW filter:keymaster.use filter:authtoken.paste.filter_factory"""


@pytest.fixture(autouse=True)
def fresh():
    forget_secrets()
    yield
    forget_secrets()


def test_names_of_secrets_are_told_from_names_about_them():
    assert [name for name in SECRETS.split() if not is_secret(name)] == []
    assert [name for name in PLAIN.split() if is_secret(name)] == []


@pytest.mark.parametrize(
    ("value", "saved"),
    [
        ("redis://:pw@h:1/0?db=2", "redis://*@h:1/0?db=2"),
        ("https://tok@h", "https://*@h"),
        ("pg://u:p@s/s #?@h/db", "pg://*@h/db"),
        ("redis://:a@h,redis://:b@i", "redis://*@h,redis://*@i"),
        ("https://h/?x=1&api_key=k.&y=2", "https://h/?x=1&api_key=*&y=2"),
        ("Server=h;Pwd=a;Db=d", "Server=h;Pwd=*;Db=d"),
        ("-Xmx1g -Ddb.password='a b'", "-Xmx1g -Ddb.password=*"),
        ("u:pw@tcp(h)/db", "*@tcp(h)/db"),
        ("http://[::1]:80/a@b?next=/c?sig=s", "http://[::1]:80/a@b?next=/c?sig=*"),
        *((same, same) for same in ("http://h:8080/v1/a@b", "egg:swift#s3api", "r1=100, r2=200", "h:1,i:2")),
    ],
)
def test_only_the_secret_part_of_a_value_is_hidden(value, saved):
    hidden = hiding.Numbering().hide("DSN", value)
    assert hidden == saved.replace("*", "<hidden 1>")
    assert hiding.could_be(hidden, value)
    assert hiding.Numbering().hide("DSN", hidden) == hiding.shown(hidden) == hidden


def everything_in(folder, leave_out=()):
    files = (path for path in folder.path.rglob("*") if path.is_file() and path.name not in leave_out)
    return "".join(path.read_text(errors="replace") for path in files)


def test_no_secret_reaches_the_run_folder_or_the_terminal(command, tmp_path):
    plan = plan_from(tmp_path, 'description = "See https://u:MARKERtext@h"\n' + LEAKY)
    assert plan.cells[1].variants[1].settings["DEFAULT"]["backend_url"] == "redis://:MARKERtwo@127.0.0.1"
    titles = [cell.factors["DEFAULT.backend_url"] for cell in plan.cells]
    assert titles == ["redis://<hidden 1>@127.0.0.1", "redis://<hidden 2>@127.0.0.1"]
    folder = save_run(tmp_path / "run", plan, trials=2)
    assert [cell.factors for cell in folder.plan().cells] == [cell.factors for cell in plan.cells]
    for words in ("run", "own.toml", "--dry-run"), ("report", "run"), ("compare", "run", "run"):
        status, said = command(*words)
        assert status == 0 and "MARKER" not in said
    assert "MARKER" not in everything_in(folder)


def test_what_the_first_release_left_in_a_run_is_not_passed_on(command, tmp_path):
    plan = plan_from(tmp_path, LEAKY)
    folder = save_run(tmp_path / "run", plan, trials=2)
    as_first_release_saved(folder, plan, hidden=["user_system_root"])
    stop = {"kind": "start", "cause": "It failed.", "remedy": "\n  b | no login with MARKER_pwd<1> here"}
    (folder.path / "stop.json").write_text(json.dumps(stop))
    assert "MARKERtwo" in everything_in(folder)
    said = command("report", "run")[1] + command("compare", "run", "run")[1]
    assert "no login with <hidden> here" in said and "MARKER" not in said
    assert "MARKER" not in everything_in(folder, leave_out=["plan.json", "stop.json"])
    assert set(load_requests(folder.path)["DEFAULT.backend_url"]) == {"redis://<hidden 1>@127.0.0.1"}


LONG_URL = "https://u:MARKER" + "x" * 80 + "@127.0.0.1/x"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + 'packages = "x @ https://u:MARKER@127.0.0.1/x.whl"',
        HEAD + f'packages = ["--index-url={LONG_URL}"]',
        HEAD + 'packages = ["-f https://127.0.0.1/?t=MARKER"]',
        HEAD + f'auth_url = ["{LONG_URL}"]',
        HEAD + f'swift_source = "{LONG_URL}"',
        HEAD + f'base = "{LONG_URL}"',
        HEAD + 'parameters.password = ["MARKER"]',
        HEAD + 'packages = {password = "MARKER"}',
        HEAD + 'environment = ["A=MARKER"]',
        HEAD + 'settings."filter:cache"."get password" = "MARKER"',
        HEAD.replace("read-4k.scenario", LONG_URL),
        LEAKY + '[[claims]]\nid = "a"\nsource = "s"\nvariant = "b"\nclaimed = 1\ncell = {x = 1}',
    ],
    ids=lambda text: text.splitlines()[-1][:24],
)
def test_an_error_quotes_no_secret(command, tmp_path, text):
    status, said = command("run", write_experiment(tmp_path, text), "--dry-run")
    assert status == 2 and "own.toml" in said and "MARKER" not in said


@pytest.mark.parametrize("words", ["run --preset", "run", "report", "run read", "run --fail-if-slower", ""])
def test_a_wrong_command_line_is_quoted_safely(command, words):
    status, said = command(*words.split(), LONG_URL + "\x1b[31m")
    assert status == 2 and "<hidden>" in said and "MARKER" not in said and "\x1b" not in said


def test_a_bugs_traceback_quotes_no_secret(command, monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", "MARKER-77")
    monkeypatch.setattr(cli.reporting.catalog, "shipped_experiments", lambda: {}[os.environ["OS_PASSWORD"]])
    status, said = command("list")
    assert status == 1 and "KeyError: '<hidden>'" in said


def test_ssbench_master_hides_in_its_log_and_its_errors(tmp_path):
    scenario = {"name": "a", "sizes": [], f"{LONG_URL}\x1b": 1}
    (path := tmp_path / "MARKER-77\x1b.scenario").write_text(json.dumps(scenario))
    words = [
        sys.executable,
        "-m",
        "swiftlab.ssbench",
        "run-scenario",
        "-f",
        path,
        "-K",
        "MARKER-77",
        "--noop",
    ]
    where = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    said = subprocess.run(words, env=where, capture_output=True, text=True, check=False).stderr
    assert "WARNING" in said and "error:" in said and r"<hidden>\x1b" in said
    assert "MARKER" not in said and "\x1b" not in said


def test_control_characters_are_shown_and_not_sent(command, tmp_path):
    path = write_experiment(tmp_path, 'description = "a \\u001b[31mRED\\r\\u0007\\u009b"\n' + PAIR)
    assert r"a \x1b[31mRED\r\x07\x9b" in command("run", path, "--dry-run")[1]


def test_whatever_is_printed_on_the_console_is_hidden_before_it_is_wrapped():
    console, line = terminal.make_console(), f"{LONG_URL} \x1b[2J"
    console.file, console.width = io.StringIO(), 20
    console.print(Text(line))
    console.print(line, markup=False)
    with Live(Text(line), console=console):
        pass
    said = console.file.getvalue()
    assert said.count("<hidden>") == 3 and "MARKER" not in said and "\x1b" not in said


def test_token_life_can_be_swept(tmp_path):
    plan = plan_from(tmp_path, PAIR + 'sweep.settings."filter:tempauth".token_life = [60, 86400]')
    assert [cell.factors for cell in plan.without_secrets().cells] == [
        {"filter:tempauth.token_life": life} for life in ("60", "86400")
    ]


def test_a_claim_picks_a_cell_by_its_secret(tmp_path):
    claim = '[[claims]]\nid = "a"\nsource = "s"\nvariant = "b"\nclaimed = 1\n'
    plan = plan_from(tmp_path, LEAKY + claim + 'cell."DEFAULT.backend_url" = "redis://:MARKERtwo@127.0.0.1"')
    assert plan.without_secrets().claims[0].cell == plan.cells[1].factors


@pytest.mark.parametrize(
    "secret", ["1", "true", "0.02", "throughput", "cpu_per_request", "my variant 2", '"']
)
def test_a_secret_that_looks_like_a_figure_or_a_name_spoils_nothing(tmp_path, secret):
    text = HEAD.replace("variants.b", 'variants."my variant 2"') + f"environment.API_KEY = '{secret}'"
    plan = plan_from(tmp_path, text)
    summary = analysis_of(plan).summary.model_dump_json(indent=2)
    assert hiding.in_file("summary.json", summary) == summary
    assert save_run(tmp_path / "run", plan).plan() == plan.without_secrets()
    line = "my variant 2: throughput 1.02x, true to 0.02 in 1 trial"
    assert hiding.shown(line) == hiding.in_file("report.md", line) == line


def test_any_json_keeps_its_shape_and_its_figures():
    rng = random.Random(0)
    pieces = [
        "://",
        "u:p",
        "@",
        '"',
        "\\",
        " ",
        "?key=",
        "&",
        "hunter22",
        "\x1b",
        "\x9b",
        "雪",
        ":",
        "1e5",
        "\n",
    ]
    hiding.remember(["hunter22", '":1,"', "12345678"])
    for _ in range(500):
        key, value = ("".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(2))
        data = {key: [value, 12345678, True], "n": 1e-7}
        saved = hiding.in_file("a.json", json.dumps(data, ensure_ascii=False))
        found = json.loads(saved)
        assert found == data | {key: [found[key][0], 12345678, True]}
        assert "\x9b" not in saved and not (" " in value and "hunter22" in found[key][0])
        assert found[key][0] == value or "<hidden>" in found[key][0]


def test_markup_stays_well_formed():
    hiding.remember(["a<b>&c_d"])
    page = '<svg><path d="M 1 2"/><text>a&lt;b&gt;&amp;c_d at x://u:p@h \x1b</text></svg>'
    assert ElementTree.fromstring(hiding.in_file("a.svg", page))[1].text == r"<hidden> at x://<hidden>@h \x1b"
    assert hiding.in_file("a.md", r"| a\<b\>\&c\_d | x://u:p\@h |").count(r"\<hidden\>") == 2


def test_a_log_loses_its_secrets_and_keeps_its_figures(tmp_path):
    text = HEAD + 'environment = {A_KEY = "1", PIN_KEY = "4096", DSN = "pg://app:p%40ss-w0rd@h"}'
    log = ProxyLog(plan_from(tmp_path, text).cells[0].variants[1].secrets())
    log.feed(b"line 1 of 127.0.0.1: 40960 bytes, 0.4096 s\r\npin 4096, p@ss-w0rd, testpass, A_KEY=1 \x1b[m\n")
    assert log.text().splitlines() == [
        "line 1 of 127.0.0.1: 40960 bytes, 0.4096 s",
        r"pin <hidden>, <hidden>, <hidden>, A_KEY=<hidden> \x1b[m",
    ]


TWINS = """scenario = "read-4k.scenario"
variants.cpython.environment = {SAME_KEY = "a", OTHER_KEY = "a", DSN = "x://u:a@h"}
variants.b = {extends = "cpython", environment = {SAME_KEY = "a", OTHER_KEY = "b", DSN = "x://u:b@h"}}
sweep.settings.DEFAULT.admin_key = ["a"]
"""


def test_only_secrets_that_differ_are_listed(tmp_path):
    saved = save_run(tmp_path / "run", plan_from(tmp_path, TWINS)).plan()
    assert [(d.name, d.baseline_value, d.value, d.known) for d in differences.find(saved, ENVIRONMENT)] == [
        ("DSN", "x://<hidden 1>@h", "x://<hidden 2>@h", True),
        ("OTHER_KEY", "<hidden 1>", "<hidden 2>", True),
    ]


def test_what_is_saved_does_not_depend_on_the_secrets(tmp_path):
    plans = [plan_from(tmp_path, LEAKY.replace("MARKER", word)) for word in ("weak", "testpass")]
    assert len({plan.without_secrets().model_dump_json() for plan in plans}) == 1


def test_an_old_run_says_what_it_cannot_tell(tmp_path):
    folder = save_run(tmp_path / "run", plan := plan_from(tmp_path, TWINS))
    as_first_release_saved(folder, plan, hidden=["SAME_KEY", "OTHER_KEY", "admin_key", "user_system_root"])
    summary = analyse(folder.plan(), ENVIRONMENT, None, []).summary
    assert {d.name: d.known for d in summary.differences} == {
        "DSN": True,
        "OTHER_KEY": False,
        "SAME_KEY": False,
    }
    assert "not known whether b and cpython differ in OTHER_KEY, SAME_KEY" in changes.sentences(summary)[1]
