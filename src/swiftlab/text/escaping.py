"""Keeps users' text as text, in a terminal and in a spreadsheet."""


def printable(text: str) -> str:
    """Spells out control characters, which would break a line in two or drive the terminal."""
    controls = (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)
    return text.translate({code: repr(chr(code))[1:-1] for code in controls})


def not_a_formula(value: object) -> object:
    """Puts a quote before text that a spreadsheet would otherwise run as a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
