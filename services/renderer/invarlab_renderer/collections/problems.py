"""Several faults in one error, so that a user can mend them all before trying again."""

from collections.abc import Sequence

from invarlab_core.errors import InputError

MOST_LISTED = 20


def refuse_any(heading: str, problems: Sequence[str]) -> None:
    if not problems:
        return
    lines = [f"{heading}:", *problems[:MOST_LISTED]]
    if len(problems) > MOST_LISTED:
        lines.append(f"and {len(problems) - MOST_LISTED:,} more")
    raise InputError("\n  ".join(lines))
