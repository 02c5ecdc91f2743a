"""What the filters share in standing in for Swift's functions."""

import sys

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List

    Table = Dict[Any, Any]
else:
    Table = dict

PY2 = sys.version_info < (3,)
PYPY = "__pypy__" in sys.builtin_module_names
# Clients choose the names of headers, so they must not decide how much is remembered.
MAX_NAMES, MAX_NAME_LENGTH = 2048, 128


def stock(owner, *path):
    # type: (Any, *str) -> Any
    """Swift's own function, or None if this release has none. A filter takes it before it replaces it."""
    for name in path:
        owner = getattr(owner, name, None)
    return getattr(owner, "fget", None) or getattr(owner, "__func__", owner)


def present(owner, names):
    # type: (Any, str) -> List[Any]
    """Those of these functions that this release has. If it has none, the result is refused as unknown."""
    return [own for own in (stock(owner, name) for name in names.split()) if own] or [None]


def everywhere(old, new):
    # type: (Any, Any) -> None
    """Replaces a function in each of Swift's modules that has imported it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("swift.") and module:
            own = vars(module)
            own.update([(key, new) for key, value in own.items() if value is old])


class ByName(Table):
    """What a pure function says of each header's name. Looking up a known name runs no Python code."""

    def __init__(self, function):
        # type: (Callable[[Any], Any]) -> None
        self._function = function

    def __missing__(self, name):
        # type: (Any) -> Any
        value = self._function(name)
        if type(name) is str and len(name) <= MAX_NAME_LENGTH:
            if len(self) >= MAX_NAMES:
                self.clear()
            self[name] = value
        return value
