"""Reads a scenario file as ssbench does, which ignores the keys that it does not know."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swiftlab.inputs.syntax import read_json
from swiftlab.inputs.validation import validate
from swiftlab.model.base import Frozen
from swiftlab.model.errors import closest
from swiftlab.model.scenario import Scenario, SizeClass

log = logging.getLogger(__name__)


def _without_remarks(table: Any, model: type[Frozen], where: str) -> Any:
    """Drops the unknown keys, in which people keep notes. A likely misspelling stays, to be refused."""
    if not isinstance(table, dict):
        return table
    known = model.model_fields
    remarks = {
        key
        for key in table
        if key not in known and (key.startswith(("_", "#", "//")) or not closest(key, known))
    }
    if remarks:
        log.warning("%s: ignoring the unknown key(s) %.300s.", where, ", ".join(map(repr, sorted(remarks))))
    return {key: value for key, value in table.items() if key not in remarks}


def read_scenario(path: Path, changes: Mapping[str, Any] = {}) -> Scenario:
    data = _without_remarks(read_json(path), Scenario, str(path))
    if isinstance(sizes := data.get("sizes"), list):
        data["sizes"] = [_without_remarks(s, SizeClass, f"{path}: sizes[{i}]") for i, s in enumerate(sizes)]
    # The other changes were checked as flags, so only a bad policy can be the command line's fault.
    return validate(Scenario, data | dict(changes), f"{path} with -p" if "policy" in changes else path)
