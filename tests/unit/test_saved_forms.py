"""Files as people save them. The properties are checked on seeded random files."""

import json
import random

import pytest
from pydantic import ValidationError
from support.synthetic import PAIR, SCENARIO, plan_from

from swiftlab.inputs.scenario import read_scenario
from swiftlab.model.errors import BadInput
from swiftlab.model.scenario import Scenario

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
NAMES = ("tiny", "a b", "a/b", "雪 é", "//x", "/* y */", "#z", 'q"}, ]', "back\\", "a,]")
GAPS = ("", " ", "\t", "\n", "\u00a0", ' // a "note, ]\n', "/* {\n*/", " # [\n")


def spell(value, rng):
    def joined(opening, parts, closing):
        return opening + ",".join(parts) + rng.choice(["", ","]) + rng.choice(GAPS) + closing

    if isinstance(value, dict):
        text = joined("{", [f"{spell(key, rng)}:{spell(inner, rng)}" for key, inner in value.items()], "}")
    elif isinstance(value, list):
        text = joined("[", [spell(inner, rng) for inner in value], "]")
    elif isinstance(value, int):
        text = rng.choice(["{}", '"{}"', "{}.0", '"{}.0"', "{}e0"]).format(value)
    else:
        text = json.dumps(value, ensure_ascii=rng.random() < 0.5)
    return rng.choice(GAPS) + text + rng.choice(GAPS)


def random_scenario(rng):
    names = rng.sample(NAMES, 3)
    sizes = [
        {"name": name, "size_min": rng.randrange(10), "size_max": rng.randrange(10, 10**9)} for name in names
    ]
    files = {name: rng.randrange(1, 5000) for name in names}
    return SCENARIO | {"name": rng.choice(NAMES), "sizes": sizes, "initial_files": files}


def test_every_spelling_of_a_scenario_means_the_same(tmp_path):
    rng, path = random.Random(0), tmp_path / "s"
    for _ in range(300):
        clean = random_scenario(rng)
        text = spell(clean, rng).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        path.write_bytes(text.encode(rng.choice(ENCODINGS)))
        assert read_scenario(path) == Scenario.model_validate(clean), text


def damaged(data, rng):
    start = rng.randrange(len(data))
    return (
        data[:start]
        + bytes(rng.choices(b'{}[]",:/*#\\\n\x000-e.=\xff', k=rng.randrange(3)))
        + data[start + rng.randrange(4) :]
    )


@pytest.mark.parametrize("kind", ["scenario", "experiment"])
def test_a_damaged_file_is_read_or_explained(tmp_path, kind):
    rng, refused = random.Random(1), 0
    experiment = (PAIR + 'load = {rate = "50%"}\n[sweep.overrides]\nuser_count = [1, 2]\n').encode()
    for _ in range(300):
        try:
            if kind == "scenario":
                plan_from(tmp_path, scenario=damaged(json.dumps(random_scenario(rng)).encode(), rng))
            else:
                plan_from(tmp_path, damaged(experiment, rng))
        except BadInput as error:
            assert "own." in error.cause and error.remedy
            refused += 1
    assert 150 < refused < 300


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_experiment_saved_another_way_means_the_same(tmp_path, encoding):
    head = "scenario = 'read-4k.scenario'\nvariants.cpython = {}\nvariants.'a b/雪'.extends = 'pypy'\n"
    clean = head + "overrides.user_count = 8\nload.rate = 50\nsweep.settings.DEFAULT.backlog = [9]\n"
    other = (
        head
        + 'overrides\t=\t{user_count = "8",}  # few\nload.rate = "50.0"\n'
        + "sweep.settings.DEFAULT.backlog = [9.0,]"
    )
    assert plan_from(tmp_path, other.replace("\n", "\r\n").encode(encoding)) == plan_from(tmp_path, clean)


def test_notes_in_unknown_keys_are_ignored_with_a_warning(tmp_path, caplog):
    noted = SCENARIO | {"description": "mine", "_name": "old", "sizes": [SCENARIO["sizes"][0] | {"why": 1}]}
    assert plan_from(tmp_path, scenario=noted) == plan_from(tmp_path, scenario=SCENARIO)
    assert "'_name', 'description'" in caplog.text and "sizes[0]" in caplog.text


@pytest.mark.parametrize("name", ["one\n# two\nthree", "one\nhttp://two", "one\n[a,]"])
def test_a_name_of_several_lines_is_kept_whole(tmp_path, name):
    (tmp_path / "s").write_text(json.dumps(SCENARIO | {"name": name}).replace("\\n", "\n"))
    assert read_scenario(tmp_path / "s").name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "\n", "sizes": ' + "[" * 5000, "line 2, is nested over 32 deep"),
        (json.dumps(SCENARIO | {"initial_files": {"tiny": 1, "\ud800": 1}}), "'initial_files"),
    ],
    ids=["nesting after a line break in a string", "half of a surrogate pair"],
)
def test_what_once_gave_a_traceback_is_explained(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(BadInput, match=message) as caught:
        read_scenario(tmp_path / "s")
    assert str(caught.value).encode()


@pytest.mark.parametrize("key", ["sizes", "crud_profile"])
def test_a_long_list_of_faults_costs_one_message(key):
    with pytest.raises(ValidationError) as caught:
        Scenario.model_validate(SCENARIO | {key: [-1] * 500})
    assert {error["loc"][1:] for error in caught.value.errors()} <= {(), (0,)}


def test_deep_toml_is_refused(tmp_path):
    for text in "a = " + "[" * 5000, "a." * 100 + "b = 1":
        with pytest.raises(BadInput, match="nested"):
            plan_from(tmp_path, text)
