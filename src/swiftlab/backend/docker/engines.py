"""Applies engines.rules, which the launchers share, to what an engine says about itself."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swiftlab.model.errors import LabError

RULES = Path(__file__).with_name("engines.rules")


@dataclass(frozen=True)
class Rule:
    """One trait of an engine. The head of engines.rules explains the fields."""

    name: str
    when: tuple[str, ...]
    state: str
    value: str
    effect: str
    change: str


def _rules() -> Iterator[Rule]:
    for block in RULES.read_text().split("\n\n"):
        lines = defaultdict(list)
        for line in block.splitlines():
            key, _, text = line.partition(": ")
            lines[key].append(text)
        if lines["name"]:
            texts = {key: "\n  ".join(lines[key]) for key in ("name", "state", "value", "effect", "change")}
            yield Rule(when=tuple(lines["when"]), **texts)


def traits(info: Mapping[str, Any]) -> dict[str, Rule]:
    """The rules that apply to an engine, by name, given its answer to `docker info`."""
    text = json.dumps(dict(info), separators=(",", ":"))
    found: dict[str, Rule] = {}
    for rule in _rules():
        if all(re.search(pattern, text) for pattern in rule.when):
            found.setdefault(rule.name, rule)
    return found


def require_cpu_control(info: Mapping[str, Any]) -> None:
    """Raises an error unless an engine, by its answer to `docker info`, can pin a proxy and limit it."""
    for rule in traits(info).values():
        if rule.state == "fails":
            raise LabError(rule.effect, rule.change, "unavailable")
