"""Users' names as parts of file names."""

import re

from invarlab_core.hashing import content_key

_LONGEST = 60


def file_stem(*parts: object) -> str:
    """Safe on every system, and different for different names."""
    return "-".join(_plain(str(part)) for part in parts if part is not None)


def _plain(name: str) -> str:
    # No architecture's name starts with "timm_", so this one stays readable.
    name = re.sub("^timm:", "timm_", name)
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).lstrip(".")[:_LONGEST]
    return plain if plain == name else f"{plain}_{content_key(name)[:6]}"
