"""Keeps users' text as text, in a terminal and in a spreadsheet."""


def printable(text: str) -> str:
    """Control characters would break a line in two, or drive the terminal."""
    controls = (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)
    return text.translate({code: repr(chr(code))[1:-1] for code in controls})


def not_a_formula(value: object) -> object:
    """A spreadsheet would run text that starts like this."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
