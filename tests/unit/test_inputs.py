import random
from collections import Counter

import pytest
from support.synthetic import PAIR, SCENARIO, TWO_CPUS, plan_from, write_experiment

from swiftlab.app.plans import make_plan
from swiftlab.inputs import catalog
from swiftlab.model.errors import BadInput

HEAD = 'scenario = "read-4k.scenario"\n[variants.cpython]\n[variants.mine]\nextends = "cpython"\n'


@pytest.mark.parametrize("name", catalog.shipped_experiments())
def test_shipped_experiments_make_a_plan(name):
    plan = make_plan(catalog.load(name), "full", TWO_CPUS, 1)
    assert plan.timing.trials >= 2 or plan.study in ("soak", "checks")


def test_read_is_the_articles_test():
    plan = make_plan(catalog.load("read"), "quick", TWO_CPUS, 1)
    scenario = plan.cells[0].scenario
    assert (scenario.user_count, scenario.container_count, scenario.writes) == (256, 100, False)
    assert scenario.preload_bytes == 100 * 4096
    assert plan.proxy_conf["filter:cache"]["memcache_max_connections"] == "4096"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user_cuont": 3}, "unknown key 'user_cuont'.*Did you mean 'user_count'"),
        ({"user_count": 0}, "'user_count' is 0.*greater than or equal to 1"),
        ({"user_count": True}, "'user_count' is True.*a number"),
        ({"user_count": 2.5}, "'user_count' is 2.5.*integer"),
        ({"crud_profile": [1, 2, 3]}, "'crud_profile'.*four weights"),
        ({"crud_profile": [0, 0, 0, 0]}, "'crud_profile'.*not all 0"),
        ({"initial_files": {"tini": 1}}, "initial_files.tini.*Did you mean 'tiny'"),
        ({"initial_files": {"tiny": 0}}, "no count above 0"),
        ({"sizes": [{"name": "tiny", "size_min": 2, "size_max": 1}]}, r"sizes\[0\].*Swap them"),
        ({"sizes": [{"name": "tiny", "size_min": 2}]}, r"'sizes\[0\].size_max' is missing"),
        ({"sizes": [{"name": "tiny", "size_min": 2, "size_mx": 3}]}, "Did you mean 'size_max'"),
        ({"user_count": "2.048"}, "'user_count' is '2.048'.*digits alone"),
        ({"user_count": 16_385}, "'user_count' is 16385.*16384"),
        ({"sizes": [{"name": "tiny", "size_min": 2, "size_max": 6e9}]}, "size_max.*5368709122"),
        ({"container_base": "雪" * 80}, "too long"),
        ({"container_base": "a/b"}, "'container_base'.*no slash"),
    ],
)
def test_a_broken_scenario_names_the_file_the_key_and_the_fix(tmp_path, change, message):
    with pytest.raises(BadInput, match=f"(?s)own.scenario.*{message}"):
        plan_from(tmp_path, scenario=SCENARIO | change)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "line 1"),
        (b"[]", "JSON object"),
        (b"name: mine\nsizes:\n- name: tiny", "YAML"),
        (b'{\n/* two\nlines */ "a": [1,,2]}', "line 3 column 18"),
        (b'{"a": [,]}', "line 1"),
        (b'{"a":\n' + b"[" * 100_000, "line 2, is nested over 32"),
        (b" " * 2**20 + b"{}", "larger than 1 MiB"),
        (b"\xff{}", "not UTF-8"),
        (b'{"a": 1, "a": 2}', "'a' is given twice"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_scenario(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        plan_from(tmp_path, scenario=data)


def test_any_value_in_any_key_is_accepted_or_explained(tmp_path):
    rng = random.Random(0)
    junk = [None, True, -1, 1e400, 2**70, "", "x", [], [[]], {}, {"": {}}, [None] * 4, "\ud800"]
    refused = 0
    for _ in range(200):
        try:
            plan_from(tmp_path, scenario=SCENARIO | {rng.choice([*SCENARIO, "policy"]): rng.choice(junk)})
        except BadInput as error:
            assert "own.scenario" in error.cause and error.remedy
            refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIR + "mode = duet", "not valid TOML.*line 3"),
        (PAIR + 'mode = "trio"', "'mode' is 'trio'.*'duet' or 'solo'"),
        (PAIR + 'baseline = "cpyton"', "Did you mean 'cpython'"),
        (PAIR.replace('"pypy"', '"pypi"'), "Did you mean 'pypy'"),
        (PAIR.replace(', "pypy"', ""), "'variants'.*at least 2"),
        (PAIR.replace("read-4k", "gone"), "'scenario' is 'gone.scenario'"),
        (PAIR + '[cpu]\nquota = "50%"', "'cpu.quota'.*number of cores"),
        (PAIR + 'load.rate = "fast"', "'load.rate'.*requests per second"),
        (PAIR + "load.bodies = 'random'", "Did you mean 'body'"),
        (PAIR + "[cpu]\nquota = 3", "the proxies have 1"),
        (PAIR + "[cpu]\nproxy_cores = 2", "cpu.proxy_cores is 2"),
        (PAIR + "[presets.quick]\ntrails = 3", "Did you mean 'trials'"),
        (PAIR + "[presets.quik]\ntrials = 3", "presets.quik.*'quick'"),
        (PAIR + "[sweep.overrides]\nusers_count = [1]", "Did you mean 'user_count'"),
        (PAIR + "[sweep.overrides]\nuser_count = [1, 0]", "sweep.overrides: 'user_count' is 0"),
        (PAIR + "[sweep.overrides]\nuser_count = [2, 2.0]", "twice"),
        (PAIR + '[sweep.settings."filter:cahce"]\ntries = [1]', "Did you mean 'filter:cache'"),
        (HEAD + "runtme = 'x'", "variants.mine.runtme.*Did you mean 'runtime'"),
        (HEAD + "settings.'filter:x'.use = 'egg:x'", "not in the pipeline"),
        (HEAD + "middleware = ['nope']", "'nope' is not defined"),
        (HEAD + 'settings.DEFAULT.workers = "1\\n[evil]"', "one line"),
    ],
)
def test_a_broken_experiment_names_the_file_the_key_and_the_fix(tmp_path, text, message):
    with pytest.raises(BadInput, match=f"(?s)own.toml.*{message}"):
        plan_from(tmp_path, text)


def test_a_sweep_is_the_product_of_its_factors(tmp_path):
    sweep = """
    [sweep]
    overrides.object_size = [1, 9]
    cpu.quota = [0.2, "off"]
    settings."filter:cache".memcache_max_connections = [2, 256]
    """
    cells = plan_from(tmp_path, PAIR + sweep).cells
    seen = [
        (
            c.scenario.sizes[1].size_max,
            c.limits.quota,
            c.variants[1].settings["filter:cache"]["memcache_max_connections"],
        )
        for c in cells
    ]
    assert seen == [(size, quota, n) for size in (1, 9) for quota in (0.2, "off") for n in ("2", "256")]
    assert [tuple(cell.factors.values()) for cell in cells] == seen


def test_the_need_for_warm_up_follows_the_runtime(tmp_path):
    variants = plan_from(tmp_path, HEAD + 'runtime = "pypy"').cells[0].variants
    assert [variant.warm_requests for variant in variants] == [1000, 25000]


def test_the_manuals_example_makes_a_plan(tmp_path):
    example = (
        (catalog.home() / "docs/reference/experiments.md").read_text().split("```toml")[1].split("```")[0]
    )
    assert [cell.scenario.user_count for cell in plan_from(tmp_path, example).cells] == [32, 256]


def test_middleware_goes_after_auth():
    planted = make_plan(catalog.load("planted"), "quick", TWO_CPUS, 1).cells[0].variants[1]
    assert planted.settings["pipeline:main"]["pipeline"].endswith(" planted proxy-logging proxy-server")


def test_a_saved_plan_holds_no_secret(tmp_path):
    text = HEAD + 'environment.API_TOKEN = "s3cret"\nsettings."filter:tempauth".user_a_b = "hunter2 .admin"'
    saved = plan_from(tmp_path, text).without_secrets().model_dump_json()
    assert "API_TOKEN" in saved
    assert not any(secret in saved for secret in ("s3cret", "hunter2", "testpass"))


def test_a_sweep_can_lengthen_its_own_windows(tmp_path):
    text = HEAD + "[variants.pypy]\n[[sweeps]]\noverrides.user_count = [1]\n"
    plan = plan_from(tmp_path, text + "[[sweeps]]\noverrides.user_count = [2]\nmeasure_factor = 3")
    assert [plan.slices(cell, 0)[0][1] / plan.timing.measure_s for cell in plan.cells] == [1, 3]


@pytest.mark.parametrize("share", ["true", "false"])
def test_a_sweep_can_have_fewer_trials(tmp_path, share):
    text = f"share_proxies = {share}\npresets.quick.trials = 6\n{HEAD}[variants.pypy]\n"
    text += "[[sweeps]]\noverrides.user_count = [1]\n"
    plan = plan_from(tmp_path, text + "[[sweeps]]\noverrides.user_count = [2]\nmax_trials = 2")
    numbers = [[number for number, cells in plan.starts() if cell in cells] for cell in (0, 1)]
    assert numbers == [list(range(plan.timing.trials)), [0, 1]]
    assert plan.total_trials == plan.timing.trials + 2


def test_solo_slices_are_balanced_and_shuffled(tmp_path):
    plan = plan_from(tmp_path, 'mode = "solo"\n' + HEAD + "[variants.pypy]")
    slices = plan.slices(plan.cells[0], 0)
    positions = Counter((index % 3, variants) for index, (variants, _) in enumerate(slices))
    assert len(positions) == 9 and len(set(positions.values())) == 1
    assert sum(seconds for variants, seconds in slices if variants == (0,)) == pytest.approx(
        plan.timing.measure_s
    )
    assert plan.slices(plan.cells[0], 0) == slices
    assert len({tuple(plan.slices(plan.cells[0], trial)) for trial in range(6)}) > 1
    assert Counter(plan.start_order(trial)[0] for trial in range(6)) == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize("line", ["load.rate = 5", "load.verify = true", "cpu.generator_quota = 0.5"])
def test_upstream_ssbench_is_refused_what_it_cannot_do(tmp_path, line):
    inputs = catalog.load(str(write_experiment(tmp_path, PAIR + line)))
    with pytest.raises(BadInput, match=f"'{line.split()[0]}' needs the built-in generator"):
        make_plan(inputs, "quick", TWO_CPUS, 1, driver="ssbench")
