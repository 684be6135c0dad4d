"""What every format is read into, before it is checked and cut into regions and subjects."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.files.variables import Array
from invarlab_analysis.stats.arrays import Indices

GROUP_LABELS = ["region", "subject", "session"]


@dataclass(frozen=True, eq=False)
class Block:
    labels: pd.DataFrame
    """Text for each row, in those of `id`, `identity`, `level`, `class`, `run`, `repeat`,
    `region`, `subject` and `session` that the file has. A blank is ""."""
    values: Array
    channels: list[str] | None
    """None if the values are a square RDM."""


@dataclass
class Findings:
    """How the file was read, for the summary."""

    format: str = ""
    axes: list[str] | None = None
    used: dict[str, str] = field(default_factory=dict)
    """The variable or column, by what it served as."""
    ignored: dict[str, str] = field(default_factory=dict)
    """The reason, by variable or column."""
    masked: list[dict[str, object]] = field(default_factory=list)

    def mask(self, part: str, what: str, reason: str, count: int, examples: list[str]) -> None:
        if count:
            self.masked.append(
                {"part": part, "what": what, "count": count, "reason": reason}
                | {"examples": [example[:100] for example in examples[:5]]}
            )


def groups(labels: pd.DataFrame, by: list[str]) -> dict[tuple[str, ...], Indices]:
    """The rows of each combination of those labels that are present."""
    columns = [labels[name].tolist() for name in by if name in labels]
    rows = defaultdict[tuple[str, ...], list[int]](list)
    for key in zip(range(len(labels)), *columns, strict=True):
        rows[key[1:]].append(key[0])
    return {key: np.array(own) for key, own in rows.items()}
