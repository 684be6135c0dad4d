"""Content keys, and random streams that depend only on a seed and an item's name."""

import hashlib
import json


def content_key(*parts: object) -> str:
    """The SHA-256, in hex, of JSON values; the order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, allow_nan=False).encode()).hexdigest()


def item_seed(seed: int, *name: str) -> int:
    """A 64-bit seed for one named draw, the same in any batch, order or process."""
    return int(content_key(seed, *name)[:16], 16)
