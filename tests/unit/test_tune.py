"""`swiftlab tune` on the simulated lab, where a proxy's cost follows from its settings."""

import json
import shutil
from pathlib import Path

import pytest
from support.simulated import Speed

from swiftlab.analysis.tuning import Finding, Result, Search
from swiftlab.app import needs
from swiftlab.inputs import catalog
from swiftlab.model.plan import SAFE_FILTERS
from swiftlab.model.tuning import Knob, TunePlan

PLANTED = """scenario = "read-4k.scenario"
overrides = {user_count = 8, container_count = 2, initial_files = 2}
[variants.mine]
extends = "%s"
warm_requests = 200
settings.DEFAULT.object_chunk_size = 512
settings."filter:tempauth".user_a_b = "hunter2hunter2"
"""


@pytest.fixture
def tune(command, tmp_path):
    def run(*words, runtime="cpython313"):
        (tmp_path / "e.toml").write_text(PLANTED % runtime)
        status, output = command("tune", "mine", "--from", "e.toml", "--out", "out", *words)
        saved = tmp_path / "out/summary.json"
        return status, " ".join(output.split()), json.loads(saved.read_text()) if saved.exists() else None

    return run


def by_settings(variant):
    settings, nursery = variant.settings, variant.environment.get("PYPY_GC_NURSERY", "28MB")
    cost_s = 0.004 * (1.5 if settings["DEFAULT"]["object_chunk_size"] == "512" else 1)
    cost_s *= 0.8 if "filter:shortcuts" in settings else 1
    cost_s *= 0.5 if "filter:object_cache" in settings else 1
    cost_s *= (28 / int(nursery[:-2])) ** 0.2 if variant.runtime == "pypy3" else 1
    log = "swiftlab-tuning object_cache trades: old reads\n" * ("filter:object_cache" in settings)
    return Speed(cost_s=cost_s, log=log)


def changed(summary):
    return {own["name"]: own["value"] for own in summary["changes"]}


def test_it_finds_what_matters_and_nothing_else_and_resumes(tune, command, world, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    world.speed_of = by_settings
    world.when(lambda: len(world.started) > 25, interrupt)
    status, output, summary = tune()
    assert status == 1 and "run --resume out" in output and summary["outcome"] == "unsure"
    assert needs.Need("file", str(tmp_path / "e.toml")) in needs.needs_of(
        "swiftlab", "run", "--resume", "out"
    )
    Path("e.toml").write_text(PLANTED.replace("512", "513") % "cpython313")
    assert "has changed since" in command("run", "--resume", "out")[1]
    Path("e.toml").write_text(PLANTED % "cpython313")

    status, output = command("run", "--resume", "out")
    summary = json.loads(Path("out/summary.json").read_text())
    assert status == 0 and changed(summary).keys() == {"object_chunk_size", "shortcuts"}
    assert summary["gain"]["low"] < 1.5 / 0.8 < summary["gain"]["high"] and summary["trials"] == 4
    assert not any("client_chunk_size" in own["changes"] for own in summary["tried"])
    # A section's own key would lose to this one of [DEFAULT].
    assert "[DEFAULT]\nobject_chunk_size = " in output and "use = egg:swiftlab-tuning#shortcuts" in output
    assert len({path.name[4:] for path in Path("out").glob("0*/")} - {"compare"}) == 4
    assert not any(b"hunter2" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    world.assert_tidy()

    assert command("report", "out")[0] == 0 and json.loads(Path("out/summary.json").read_text()) == summary
    assert f"{summary['gain']['ratio']:.2f}x" in command("history", ".")[1]


def test_the_nursery_grows_as_far_as_memory_allows(tune, world):
    world.speed_of = by_settings
    summary = tune("--no-filters", "--memory", "500MB", runtime="pypy3")[2]
    assert summary["environment"]["PYPY_GC_NURSERY"] in ("48MB", "80MB") and "PYPY_GC_MIN" in changed(summary)
    assert summary["expected_memory_bytes"] <= 500e6
    assert not any("filter:shortcuts" in box.settings for box in world.started)


def test_where_nothing_matters_it_claims_nothing(tune, world):
    # Lucky starts give the search a leader. Its fresh trials are calm, or 1 seed in 40 would confirm it.
    world.luck_spread = 0.03
    world.when(lambda: any(Path("out").glob("*-confirm")), lambda: setattr(world, "luck_spread", 0.002))
    world.speed_of = lambda _: world.sleep(0.01) or Speed()
    status, output, summary = tune()
    assert (status, summary["outcome"], summary["config"]) == (0, "no gain", [])
    assert "Nothing beats what you have" in output and max(own["gain"] for own in summary["tried"]) > 1.02


def test_a_guarantee_goes_only_if_allowed_and_a_filter_that_refuses_is_left_out(tune, world):
    def speed_of(variant):
        refusal = "ValueError: [filter:shortcuts] does not know this Swift (2.99): it has changed.\n"
        return (
            Speed(starts=False, log=refusal)
            if "filter:shortcuts" in variant.settings
            else by_settings(variant)
        )

    world.speed_of = speed_of
    _, output, summary = tune("--allow-stale-reads")
    assert changed(summary).keys() == {"object_chunk_size", "object_cache"}
    assert summary["refused_filters"] == ["shortcuts"] and "with object_cache, old reads" in output


def test_a_variant_that_fails_by_itself_ends_the_search(tune, world):
    world.speed_of = lambda _: Speed(failing=0.5)
    status, output, summary = tune()
    assert (status, summary["status"]) == (
        1,
        "failed",
    ) and "'mine' cannot be tuned. It failed requests" in output


@pytest.mark.parametrize(
    ("lines", "workers"),
    [("settings.DEFAULT.workers = 8", "8"), ('settings.DEFAULT.workers = "auto"', "1")],
)
def test_workers_are_counted_for_one_core(tune, world, monkeypatch, lines, workers):
    monkeypatch.setitem(globals(), "PLANTED", PLANTED + lines)
    monkeypatch.setattr("swiftlab.app.tuning.CANDIDATES", {"quick": 1})
    tune()
    knobs = json.loads(Path("out/tune.json").read_text())["knobs"]
    assert knobs[0]["own"] == workers and "auto" not in repr([box.settings for box in world.started])


@pytest.mark.parametrize(
    ("runtime", "pool", "names", "count"),
    [
        ("cpython313", 64, "workers, object_chunk_size, memcache_max_connections.", 7),
        ("cpython313", 512, "workers, object_chunk_size.", 3),
        ("pypy3", 4096, "object_chunk_size, PYPY_GC_NURSERY, PYPY_GC_MIN.", 12),
    ],
)
def test_it_spends_no_run_on_what_cannot_win(tune, monkeypatch, runtime, pool, names, count):
    monkeypatch.setitem(
        globals(), "PLANTED", PLANTED + f'settings."filter:cache".memcache_max_connections = {pool}'
    )
    output = tune("--no-filters", "--dry-run", runtime=runtime)[1]
    assert f"It may change: {names} It tries up to {count} candidates." in output


def winner(speed, fails=lambda stage, changes: False, has_jit=False, **of_b):
    """Of three switches, with no noise."""
    knobs = tuple(
        Knob(name=name, kind="environment", values=("0", "1"), own="0", **(of_b if name == "b" else {}))
        for name in "abc"
    )
    facts = {
        "variant": "v",
        "experiment": None,
        "files": {},
        "storage": None,
        "preset": "quick",
        "command": (),
        "has_jit": has_jit,
    }
    plan, findings = TunePlan(**facts, memory_bytes=1, knobs=knobs, rounds=2, width=4, seed=1), []

    def result(request, changes):
        gain = speed(dict(changes)) / speed(dict(request.reference))
        return Result(problem="It fails.") if fails(request.stage, dict(changes)) else Result(gain)

    while request := Search(plan, findings, lambda _: True).next():
        reference = result(request, request.reference)
        results = {own: result(request, own) for own in request.candidates if not reference.problem}
        findings.append(Finding(request, results, reference=reference))
        assert len(findings) < 30
    assert findings[-1].request.stage == "confirm"
    return set(dict(findings[-1].request.candidates[0]))


def test_of_two_changes_that_do_the_same_good_one_stays():
    assert winner(lambda on: (1.5 if on.keys() & {"a", "b"} else 1) + len(on) / 1e4) & {"a", "b"}


def test_with_a_jit_a_change_goes_only_if_it_loses():
    def speed(on):
        return (2 if "a" in on else 1) * (1.01 if "b" in on else 1) * (0.9 if "c" in on else 1)

    assert (winner(speed), winner(speed, has_jit=True)) == ({"a"}, {"a", "b"})
    assert winner(speed, has_jit=True, costly=("1",)) == {"a"}


@pytest.mark.parametrize(("worth", "advised"), [(1.1, {"a", "b"}), (0.9, {"a"})])
def test_a_default_that_the_leader_lacks_is_tried_too(worth, advised):
    def speed(on):
        return (2 if "a" in on else 1) * (worth if "b" in on else 1) * (0.9 if "c" in on else 1)

    def unlucky(stage, on):
        return stage == "explore" and "b" in on

    assert (winner(speed, unlucky), winner(speed, unlucky, usual="1")) == ({"a"}, advised)


@pytest.mark.parametrize(
    ("own", "costly"), [(512, ["262144", "1048576"]), (131072, ["65536", "262144", "1048576"])]
)
def test_only_a_chunk_that_grows_to_the_default_has_no_price(tune, world, monkeypatch, own, costly):
    monkeypatch.setitem(globals(), "PLANTED", PLANTED.replace("512", str(own)))
    monkeypatch.setattr("swiftlab.app.tuning.CANDIDATES", {"quick": 1})
    tune("--no-filters")
    knobs = {knob["name"]: knob for knob in json.loads(Path("out/tune.json").read_text())["knobs"]}
    assert (knobs["object_chunk_size"]["usual"], knobs["object_chunk_size"]["costly"]) == ("65536", costly)


def test_with_a_jit_it_undoes_no_choice_and_adds_no_filter_for_nothing(tune, world):
    def speed_of(variant):
        is_planted = variant.settings["DEFAULT"]["object_chunk_size"] == "512"
        return Speed(cost_s=0.004 * (1.5 if is_planted else 1))

    world.speed_of = speed_of
    for runtime in "today-tuned-pypy", "pypy3":
        shutil.rmtree("out", ignore_errors=True)
        changes = changed(tune("--seed", "1", runtime=runtime)[2])
        assert "object_chunk_size" in changes and not changes.keys() & {"jit_trace_limit", *SAFE_FILTERS}
        assert int(changes.get("PYPY_GC_NURSERY", "128MB")[:-2]) > 28


def test_it_names_the_price_of_a_pool(tune, world):
    world.speed_of = lambda variant: Speed(
        cost_s=0.002 if "filter:connection_pool" in variant.settings else 0.004
    )
    output = tune()[1]
    assert "before the last proxy-logging: connection_pool" in output and "storage's max_clients" in output


def test_it_says_when_only_memory_kept_a_faster_candidate_out(tune, world):
    def speed_of(variant):
        is_planted = variant.settings["DEFAULT"]["object_chunk_size"] == "512"
        return Speed(cost_s=0.004) if is_planted else Speed(cost_s=0.002, leaks_bytes=200_000)

    world.speed_of = speed_of
    output = tune("--no-filters", "--memory", "100MB")[1]
    assert "has no advice" in output and "A candidate that looked faster takes about" in output


def test_a_lone_change_is_worth_what_the_fresh_trials_show(tune, world):
    def speed_of(variant):
        is_planted = variant.settings["DEFAULT"]["object_chunk_size"] == "512"
        return Speed(cost_s=0.004 * (1 + is_planted * (1 if any(Path("out").glob("*-confirm")) else 0.2)))

    world.speed_of = speed_of
    summary = tune("--no-filters")[2]
    (change,) = summary["changes"]
    assert change["worth"] == pytest.approx(summary["gain"]["ratio"]) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("stages", [["refine"], ["trim", "compare"]])
def test_leaders_that_fail_later_give_way_to_the_next(stages):
    def speed(on):
        return (2 if "a" in on else 1) * (1.5 if "b" in on else 1)

    assert winner(speed) == {"a", "b"}
    assert winner(speed, lambda now, on: now in stages and {"a", "b"} <= on.keys()) == {"a"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["today", "--memory", "500"], "with its unit"),
        (["pypy3", "--memory", "100MB"], "a worker of 'pypy3' takes at least 292 MB"),
        (["today", "--memory", "100MB", "--from", "e.toml", "--no-filters"], "nothing to try for 'today'"),
        (["today", "--preset", "smoke"], "cannot search"),
        (["today", "--no-filters", "--allow-stale-reads"], "Keep one"),
        (["nginx", "--storage", "memory"], "knows only Swift"),
        (["tody"], "today"),
    ],
)
def test_bad_input(command, words, said):
    Path("e.toml").write_text('scenario = "read-4k.scenario"\nvariants = ["today"]')
    status, output = command("tune", *words)
    assert status == 2 and said in " ".join(output.split())


def test_a_sweep_can_have_its_own_traffic_and_nginx_needs_memory_storage(command, world, tmp_path):
    assert command("run", "nginx-limit", "--preset", "smoke", "--out", "out")[0] == 0
    cells = json.loads(Path("out/summary.json").read_text())["cells"]
    assert cells[-1]["cell"] == {"traffic": "mixed.toml"} and "head" in cells[-1]["load"]["operations"]
    assert list(cells[0]["load"]["operations"]) == ["read"]
    Path("e.toml").write_text('scenario = "read-4k.scenario"\nvariants = ["today", "nginx"]')
    assert "cannot find objects on real storage" in " ".join(command("run", "e.toml")[1].split())


def test_the_tuned_variants_have_every_filter_that_gives_up_no_guarantee():
    shipped = catalog.shipped_variants()
    assert shipped["today-tuned"].middleware == shipped["today-tuned-pypy"].middleware == SAFE_FILTERS
