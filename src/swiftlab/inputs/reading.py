"""Turns a user's file into a validated record, or into an error that names the key and the fix."""

import codecs
import difflib
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from swiftlab.base import BadInput

MAX_FILE_BYTES = 1 << 20
Model = TypeVar("Model", bound=BaseModel)


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_boolean)]
Number = Annotated[float, BeforeValidator(_not_a_boolean)]


def suggest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.6)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(known)}."


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than 1 MiB.", "Check that it is the file you meant.")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: the text is not UTF-8.", "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}.", 'Correct that place. Text needs "straight quotes".'
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise BadInput(f"{path}: '{key}' is given twice, with different values.", "Remove one.")
        return found

    try:
        data = json.loads(read_text(path), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path} is not valid JSON: {error}.",
            'Correct that place. JSON needs "straight quotes", and has no comments or trailing commas.',
        ) from None
    if not isinstance(data, dict):
        raise BadInput(f"{path} does not hold a JSON object.", "Put its keys between { and }.")
    return data


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """The keys that the table at `location` accepts."""
    schema = model.model_json_schema()

    def resolve(node: Any) -> Any:
        node = node.get("anyOf", [node])[0]
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = schema
    for step in location:
        inner = node.get("properties", {}).get(step) or node.get("items") or node.get("additionalProperties")
        node = resolve(inner or next(iter(node["patternProperties"].values())))
    return list(node.get("properties", ()))


def _explain(model: type[BaseModel], problem: ErrorDetails, source: str) -> BadInput:
    location = tuple(step for step in problem["loc"] if step != "[key]")
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return BadInput(
            f"{source}: unknown key '{key}'.", suggest(str(location[-1]), _keys_at(model, location[:-1]))
        )
    if problem["type"] == "missing":
        return BadInput(f"{source}: '{key}' is missing.", "Add it (see docs/experiments.md).")
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] in ("model_type", "dict_type"):
        message = "should be a table of keys and values"
    message = message.replace("a valid tuple", "a list").replace("Tuple ", "").replace("Dictionary ", "")
    if isinstance(problem["input"], dict) and problem["type"] == "value_error":
        # A rule between keys words its own cause and remedy.
        cause, _, remedy = message.partition("\n")
        return BadInput(f"{source}: {key + ': ' if key else ''}{cause}", remedy)
    # Settings and environment values may be secrets.
    found = (
        "has a bad value" if {"settings", "environment"} & set(location) else f"is {problem['input']!r:.60}"
    )
    return BadInput(f"{source}: '{key}' {found}.", f"It {message.removeprefix('String ')}.")


def validate(model: type[Model], data: Mapping[str, Any], source: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the spelling is the useful half.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(model, problems[0], str(source)) from None
