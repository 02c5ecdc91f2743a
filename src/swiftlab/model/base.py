"""The base of every record, and the kinds of field that several of them have."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
