"""A quick deep copy of what JSON can hold."""

import copy

MYPY = False
if MYPY:
    from typing import Any

# The types that cannot change, under either Python's names.
ATOMS = frozenset(type(atom) for atom in (None, True, 0, 1 << 64, 0.0, b"", b"".decode()))


def clone(value):
    # type: (Any) -> Any
    kind = type(value)
    if kind is dict:
        result = value.copy()
        for key, item in value.items():
            if type(item) not in ATOMS:
                result[key] = clone(item)
        return result
    if kind is list:
        return [clone(item) for item in value]
    return value if kind in ATOMS else copy.deepcopy(value)
