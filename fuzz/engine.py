"""Runs a harness under atheris. The first argument is the corpus folder, and the others are libFuzzer's."""

import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import atheris


def fuzz(
    check: Callable[[bytes], None], seeds: Iterable[bytes], watched: Iterable[ModuleType], **options: Any
) -> None:
    """Coverage comes from the `watched` modules alone, as instrumenting numpy and pydantic takes minutes."""
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
    for module in watched:
        owners = [module, *(value for value in vars(module).values() if inspect.isclass(value))]
        members = {id(member): member for owner in owners for member in vars(owner).values()}
        for member in members.values():
            if inspect.isfunction(member) and member.__module__ == module.__name__:
                atheris.instrument_func(member)
    atheris.Setup(sys.argv, check, **options)
    atheris.Fuzz()
