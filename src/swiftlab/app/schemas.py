"""Generates the JSON Schemas in schemas/ from the models and from schemas/descriptions.toml.

They are draft 7 and have no references, which is what editors handle best.
"""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import BoolSchema, FloatSchema, IntSchema, NullableSchema

from swiftlab import studies
from swiftlab.inputs.catalog import home
from swiftlab.inputs.experiment import Experiment
from swiftlab.inputs.hosts import HostsFile
from swiftlab.inputs.syntax import read_toml
from swiftlab.inputs.traffic import TrafficFile
from swiftlab.inputs.variant import SweptVariant
from swiftlab.model.suite import Suite
from swiftlab.model.summary import SuiteSummary, Summary

Schema = dict[str, Any]
DRAFT = "http://json-schema.org/draft-07/schema#"
# Pydantic leaves a limit under its own name if the limit follows a validator.
LIMITS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
BOOLEAN_WORDS = "true|false|yes|no|on|off|t|f|y|n|0|1"


class _ForToml(GenerateJsonSchema):
    """Describes a file that a user writes: it has no null, and a number or a switch may be in quotes."""

    def nullable_schema(self, schema: NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def int_schema(self, schema: IntSchema) -> Schema:
        quoted = r"^\s*[+-]?[0-9_]+(\.0+)?\s*$"
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": quoted}

    def float_schema(self, schema: FloatSchema) -> Schema:
        quoted = r"^\s*[+-]?[0-9_.]+([eE][+-]?[0-9]+)?\s*$"
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": quoted}

    def bool_schema(self, schema: BoolSchema) -> Schema:
        if schema.get("strict"):
            return {"type": "boolean"}
        any_case = "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in BOOLEAN_WORDS)
        other = {"type": ["integer", "string"], "minimum": 0, "maximum": 1, "pattern": f"^({any_case})$"}
        return {"anyOf": [{"type": "boolean"}, other]}


def _plain(node: Schema, definitions: dict[str, Schema]) -> Schema:
    """A copy with its references filled in, and without the models' own names and docstrings."""
    node = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
    plain = {
        LIMITS.get(k, k): v for k, v in node.items() if k not in ("$defs", "$ref", "title", "description")
    }
    if not isinstance(plain.get("default"), str | int | float):
        plain.pop("default", None)
    for key in "items", "additionalProperties":
        if isinstance(node.get(key), dict):
            plain[key] = _plain(node[key], definitions)
    if "anyOf" in node:
        plain["anyOf"] = [_plain(choice, definitions) for choice in node["anyOf"]]
    if "properties" in node:
        plain["properties"] = {key: _plain(own, definitions) for key, own in node["properties"].items()}
    return plain


def _describe(node: Schema, texts: dict[str, str], prefix: str = "") -> None:
    """Gives each key its description. A path names only fixed keys, so `variants.extends` has no NAME."""
    for inner in node.get("items"), node.get("additionalProperties"), *node.get("anyOf", ()):
        if isinstance(inner, dict):
            _describe(inner, texts, prefix)
    for key, own in node.get("properties", {}).items():
        if text := texts.get(prefix + key):
            own["description"] = text
        _describe(own, texts, f"{prefix}{key}.")


def _schema(model: type[BaseModel], generator: type[GenerateJsonSchema], *sections: str) -> Schema:
    """`sections` are the tables of descriptions.toml to use. A later one wins."""
    tables = read_toml(home() / "schemas/descriptions.toml")
    raw = model.model_json_schema(schema_generator=generator)
    schema = {"$schema": DRAFT, "title": f"swiftlab {sections[-1]}"} | _plain(raw, raw.get("$defs", {}))
    _describe(schema, {path: text for section in sections for path, text in tables[section].items()})
    return schema


def _table(keys: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _swept(key: Schema) -> Schema:
    """The schema of a list of the values that a key takes."""
    values = {name: value for name, value in key.items() if name not in ("default", "description")}
    return {"description": key.get("description", ""), "type": "array", "minItems": 1, "items": values}


def _experiment() -> Schema:
    """The model's schema, with what only the planner knows, such as the keys that a sweep takes."""
    schema = _schema(Experiment, _ForToml, "experiment")
    keys = schema["properties"]
    schema["anyOf"] = [{"required": [key]} for key in ("scenario", "traffic", "workload")]
    # As one schema of two types, so that an editor marks the misspelt key and not all the variants.
    by_name, names_alone = keys["variants"].pop("anyOf")
    keys["variants"] |= by_name | names_alone | {"type": ["object", "array"]}

    tables = {name: keys[name]["properties"] for name in ("overrides", "cpu", "load", "cluster")}
    variant = by_name["additionalProperties"]["properties"]
    tables["variant"] = {key: variant[key] for key in SweptVariant.model_fields}
    sweep = keys["sweep"]["properties"]
    for name, table in tables.items():
        sweep[name] |= _table({key: _swept(own) for key, own in table.items()})
    keys["sweeps"]["items"]["properties"] |= sweep

    claim = keys["claims"]["items"]["properties"]
    every = list(map(studies.find, studies.names()))
    keys["study"]["enum"] = [study.name for study in every if study.can_be_named]
    claim["metric"]["enum"] = sorted({name for study in every for name in (*study.ratios, *study.figures)})
    part = claim["also"]["items"]["properties"]
    part |= {key: claim[key] for key in part}

    # Each preset has defaults of its own.
    timing = keys["presets"]["additionalProperties"]
    for own in timing["properties"].values():
        own.pop("default", None)
    names = keys["presets"].pop("propertyNames")["enum"]
    keys["presets"] |= _table(
        {name: {"description": f"Changes the preset {name}."} | timing for name in names}
    )
    return schema


def _suite() -> Schema:
    schema = _schema(Suite, _ForToml, "suite")
    charts = {chart for name in studies.names() for chart in studies.find(name).suite_charts}
    schema["properties"]["figures"]["items"]["properties"]["chart"]["enum"] = sorted(charts)
    return schema


def generate() -> dict[str, str]:
    """The text of each schema, by the name of its file."""
    schemas = {
        "experiment": _experiment(),
        "suite": _suite(),
        "traffic": _schema(TrafficFile, _ForToml, "traffic"),
        "hosts": _schema(HostsFile, _ForToml, "hosts"),
        "summary": _schema(Summary, GenerateJsonSchema, "summary"),
        "suite-summary": _schema(SuiteSummary, GenerateJsonSchema, "summary", "suite-summary"),
    }
    return {f"{name}.schema.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for file_name, text in generate().items():
        (home() / "schemas" / file_name).write_text(text, encoding="utf-8")
