"""Turns what a user's file holds into a validated record, or into an error that names the key and the fix."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from swiftlab.base import BadInput
from swiftlab.hiding import quoted
from swiftlab.secret_names import is_secret

Model = TypeVar("Model", bound=BaseModel)


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _not_ambiguous(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*", value):
        raise ValueError("should be digits alone, as that mark may part thousands or decimals")
    return _not_a_boolean(value)


def one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("should be one line of text")
    return text


def _word(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][\w.:-]*", text, re.ASCII):
        raise ValueError("should be named with letters, digits and _ . : - only")
    return text


Whole = Annotated[int, BeforeValidator(_not_ambiguous)]
Number = Annotated[float, BeforeValidator(_not_a_boolean)]
Word = Annotated[str, AfterValidator(_word)]


def closest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word[:200].lower(), choices, n=1, cutoff=0.6)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = closest(word, known)
    return f"Did you mean '{close}'?" if close else f"Use one of: {', '.join(known)}."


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


def _holds_secret(value: object) -> bool:
    if isinstance(value, dict):
        return any(is_secret(str(key)) or _holds_secret(inner) for key, inner in value.items())
    return isinstance(value, list) and any(map(_holds_secret, value))


def _found(problem: ErrorDetails) -> str:
    """Quotes the bad value, unless it may be a secret."""
    steps = [str(step) for step in problem["loc"]]
    if steps[-1:] == ["[key]"] and {"settings", "environment"} & set(steps):
        return "has a bad name"
    if {"settings", "environment"} & set(steps) or _holds_secret(dict.fromkeys(steps[-2:], problem["input"])):
        return "has a bad value"
    # Hidden before it is cut, since half a URL no longer shows where its password is.
    return f"is {quoted(repr(problem['input'])[:4000]):.60}"


def _explain(model: type[BaseModel], problem: ErrorDetails, source: str) -> BadInput:
    location = tuple(step for step in problem["loc"] if step != "[key]")
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return BadInput(
            f"{source}: unknown key {key!r}.", suggest(str(location[-1]), _keys_at(model, location[:-1]))
        )
    if problem["type"] == "missing":
        return BadInput(f"{source}: '{key}' is missing.", "Add it. The manual in docs/ lists the keys.")
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] in ("model_type", "dict_type"):
        message = "should be a table of keys and values"
    if problem["type"] in ("int_parsing", "int_type", "int_from_float"):
        message = "should be a plain integer such as 4096, with no unit or fraction"
    message = message.replace("a valid tuple", "a list").replace("Tuple ", "").replace("Dictionary ", "")
    if isinstance(problem["input"], dict) and problem["type"] == "value_error":
        # A rule between keys words its own cause and remedy.
        cause, _, remedy = message.partition("\n")
        return BadInput(f"{source}: {key + ': ' if key else ''}{cause}", remedy)
    return BadInput(f"{source}: '{key}' {_found(problem)}.", f"It {message.removeprefix('String ')}.")


def validate(model: type[Model], data: Mapping[str, Any], source: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the spelling is the useful half.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(model, problems[0], str(source)) from None
