"""Variants of the user's own: their keys, their sources, and what the report says differs."""

import pytest
from dulwich import porcelain
from support.checkout import LEAST_SWIFT, SOMEONE, commit
from support.synthetic import ENVIRONMENT, TWO_CPUS, plan_from

from swiftlab.analysis import differences
from swiftlab.app.plans import make_plan
from swiftlab.app.reporting import analyse
from swiftlab.app.starter import write_starter
from swiftlab.backend.docker.builder import telling_lines
from swiftlab.inputs import catalog, sources
from swiftlab.model.errors import BadInput
from swiftlab.model.saved import Image
from swiftlab.model.summary import Difference, Summary
from swiftlab.report import changes

HEAD = 'scenario = "read-4k.scenario"\n[variants.cpython311]\n[variants.mine]\n'
MINE = HEAD + 'extends = "cpython311"\n'


def mine(folder, text):
    return plan_from(folder, text).cells[0].variants[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINE + "swift = 2.34", "variants.mine.swift.*in quotes"),
        (MINE + 'swift = "master"', "A checkout is swift_source"),
        (MINE + 'swift = "2.34.2"\nswift_source = "."', "both say which Swift"),
        (MINE + 'swift_ref = "main"', "'swift_ref' means nothing without 'swift_source'"),
        (MINE + 'swift_source = "nowhere"', "swift_source: there is no folder"),
        (MINE + 'swift_source = "."', "is not Swift's source"),
        (MINE + 'swift_source = "."\nswift_ref = "main"', "is no git repository"),
        (MINE + 'packages = ["--index-url=x"]', "name a package as pip does"),
        (MINE + 'packages = ["x @ https://me:hunter2@example.invalid/x.zip"]', "URL with a user"),
        (MINE + 'packages = ["x @ https://example.invalid/x.zip?t=hunter2"]', "or a query"),
        (MINE + 'middleware_folder = "."\nmiddleware = ["timer"]', "holds timer.py"),
        (MINE + 'pipeline = "cache tempauht proxy-server"', "pipeline: 'tempauht' is not defined"),
        (HEAD + 'base = "Python 3"', "should name an image"),
        (MINE + 'auth_url = "http://127.0.0.1/auth"', "cannot set 'extends' on an existing cluster"),
        (HEAD + 'auth_url = "http://me:hunter2@127.0.0.1/auth"', "auth_url has a user name"),
    ],
)
def test_bad_variants_are_explained(tmp_path, text, message):
    with pytest.raises(BadInput, match=f"(?s)own.toml.*{message}") as raised:
        plan_from(tmp_path, text)
    assert "hunter2" not in str(raised.value)


def test_a_base_of_the_users_never_replaces_a_shipped_image(tmp_path):
    own = mine(tmp_path, HEAD + 'extends = "pypy3"\nbase = "pypy:3.10"')
    assert own.runtime not in {v.runtime for v in catalog.shipped_variants().values()}
    assert (own.base, own.warm_requests) == ("pypy:3.10", 30_000)
    shipped = catalog.shipped_variants()["pypy3"]
    for line in f'base = "{shipped.base}"', 'runtime = "pypy3"':
        same = mine(tmp_path, HEAD + line)
        assert (same.image_tag, same.base, same.warm_requests) == ("pypy3", shipped.base, 30_000)


def test_each_recipe_has_an_image_of_its_own(tmp_path):
    commit(tmp_path / "swift", LEAST_SWIFT)
    source = 'swift_source = "swift"\n'
    lines = ["", 'swift = "2.34.2"', 'packages = ["six"]', 'middleware_folder = "."', source]
    lines += [source + 'swift_ref = "HEAD"']
    assert len({mine(tmp_path, MINE + line).image_tag for line in lines}) == len(lines)
    assert mine(tmp_path, HEAD + 'extends = "swift234-cpython311"\n' + source).swift is None


def test_the_starter_runs_as_written_and_overwrites_nothing(tmp_path):
    experiment, middleware = write_starter(tmp_path / "new")
    own = make_plan(catalog.load(str(experiment)), "quick", TWO_CPUS, 1).cells[0].variants[1]
    assert own.settings["filter:mine"] == {"paste.filter_factory": "mine:filter_factory"}
    assert own.settings["pipeline:main"]["pipeline"].endswith(" mine proxy-logging proxy-server")
    experiment.unlink()
    middleware.write_text("edited")
    with pytest.raises(BadInput, match="nothing was written"):
        write_starter(tmp_path / "new")
    assert middleware.read_text() == "edited" and not experiment.exists()
    middleware.rename(middleware.with_name("setup.py"))
    with pytest.raises(BadInput, match="is a package"):
        write_starter(tmp_path / "new")


@pytest.mark.parametrize(("more", "words"), [([], "only in its middleware"), (["[a] b"], "and 1 setting")])
def test_a_middlewares_wiring_is_no_difference_of_its_own(more, words):
    names = ["[filter:mine] paste.filter_factory", "[pipeline:main] pipeline", *more]
    found = [
        Difference(variant="b", baseline="a", kind=kind, name=name, value="x", baseline_value=None)
        for kind, name in [("middleware", "middleware folder"), *(("setting", name) for name in names)]
    ]
    assert words in changes.sentences(Summary.model_construct(differences=found))[0]


def test_middleware_follows_auth_in_a_pipeline_of_the_users(tmp_path):
    (tmp_path / "timer.py").touch()
    text = 'pipeline = "cache tempauth proxy-server"\nmiddleware_folder = "."\nmiddleware = ["timer"]'
    assert (
        mine(tmp_path, MINE + text)
        .settings["pipeline:main"]["pipeline"]
        .endswith("tempauth timer proxy-server")
    )


def test_a_module_named_like_a_stock_filter_is_refused(tmp_path):
    (tmp_path / "tempauth.py").touch()
    with pytest.raises(BadInput, match="would run in place of yours"):
        plan_from(tmp_path, MINE + 'middleware_folder = "."\nmiddleware = ["tempauth"]')


def test_a_ref_gives_that_commits_files_and_no_ref_the_folders(tmp_path):
    first = commit(tmp_path, LEAST_SWIFT | {"test/big": "unwanted"})
    porcelain.tag_create(str(tmp_path), b"v1", author=SOMEONE, message=b"One", annotated=True)
    commit(tmp_path, {sources.SWIFT_MARK: "two"})
    (tmp_path / sources.SWIFT_MARK).write_text("three")
    for ref, text in (
        ("v1", b"one"),
        (first[:8], b"one"),
        ("HEAD~1", b"one"),
        ("HEAD", b"two"),
        (None, b"three"),
    ):
        found = sources.read_swift(tmp_path, ref, "here")
        assert found.files[sources.SWIFT_MARK] == text and set(found.files) == set(LEAST_SWIFT)
    assert sources.read_swift(tmp_path, "HEAD^", "here").identity.startswith(f"commit {first[:12]}")
    assert sources.swift_version(found.files) == "2.38.0"
    for ref in "HEAD~2", "mian", "~", "HEAD~x", "../../x":
        with pytest.raises(BadInput, match="has no commit"):
            sources.read_swift(tmp_path, ref, "here")


def test_a_folders_identity_follows_its_code_alone(tmp_path):
    (tmp_path / "mine.py").write_text("a")
    before = sources.read_middleware(tmp_path).identity
    for name in ".env", "results/latest", "__pycache__/mine.pyc", "env/pyvenv.cfg":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sources.read_middleware(tmp_path).identity == before
    (tmp_path / "mine.py").write_text("b")
    assert sources.read_middleware(tmp_path).identity != before


def test_a_failed_build_quotes_its_last_step():
    log = "Step 1\n ---> Running in 1a\nfine\nStep 2\n ---> Running in 2b\n"
    log += "\x1b[91mERROR: no https://me:key@example.invalid/x\n\nRemoving intermediate container 2b\n"
    assert telling_lines(log) == ["ERROR: no https://<hidden>@example.invalid/x"]


def test_every_difference_is_listed_and_nothing_else(tmp_path):
    text = HEAD + 'base = "pypy:3"\nenvironment = {API_TOKEN = "hunter2", DSN = "tcp://hunter2@h"}\n'
    plan = plan_from(tmp_path, text + "settings.DEFAULT = {max_clients = 9, bind_port = 8080}")
    facts = [
        ({"python": "3.11", "PasteDeploy": "3", "six": "1"}, {"compiler flags": "-O3", "JIT": "no"}),
        ({"python": "PyPy", "pastedeploy": "3"}, {"compiler flags": "-O2", "JIT": "yes"}),
    ]
    images = {
        variant.role: Image(name="n", id="i", base="b", software=software, build=build)
        for variant, (software, build) in zip(plan.cells[0].variants, facts, strict=True)
    }
    environment = ENVIRONMENT.model_copy(update={"images": images})
    assert [(d.kind, d.name, d.baseline_value, d.value) for d in differences.find(plan, environment)] == [
        ("interpreter", "python", "3.11", "PyPy"),
        ("build", "compiler flags", "-O3", "-O2"),
        ("build", "JIT", "no", "yes"),
        ("library", "six", "1", None),
        ("setting", "[DEFAULT] max_clients", "16384", "9"),
        ("environment", "API_TOKEN", None, "<hidden>"),
        ("environment", "DSN", None, "tcp://<hidden>@h"),
    ]
    (warning,) = analyse(plan, environment, None, []).summary.warnings
    assert "'mine' has a JIT" in warning
