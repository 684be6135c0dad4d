"""A factor's levels, which may be numbers or words."""

import re

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)


def level_value(level: str | float) -> str | float:
    """A level as a table shows it: a number if it spells one."""
    text = str(level).strip()
    if not _NUMBER.fullmatch(text):
        return text
    number = float(f"{float(text):.12g}")
    return int(number) if number.is_integer() else number


def as_level(cell: str | float) -> str | float:
    """As a spec holds it: the same, but every number is a float."""
    value = level_value(cell)
    return value if isinstance(value, str) else float(value)


def level_text(level: str | float) -> str:
    """One spelling for each level, so that 45, 45.0 and "45" join."""
    return str(level_value(level))
