"""Turns what a user's file holds into a validated record, or into an error that names the key and the fix."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from swiftlab.model.errors import BadInput, suggest
from swiftlab.text.hiding import quoted
from swiftlab.text.secret_names import is_secret

Model = TypeVar("Model", bound=BaseModel)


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
    # Secrets are hidden before the text is cut, since a password cannot be found in half a URL.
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
        # A check of several keys gives its own cause and remedy, on two lines.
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
