"""A recording as the analyses get it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Floats


@dataclass(frozen=True, eq=False)
class Responses:
    """One subject's responses in one region."""

    region: str
    subject: str | None
    labels: pd.DataFrame
    """A row for each pattern, with `id`, `identity`, `level`, `class`, `run` and `repeat`. All
    are text or None; a level is spelled by `invarlab_core.levels.level_text`."""
    values: NDArray[np.floating[Any]]
    """(patterns, channels), all finite: channels with missing values were masked on import. They
    are in single precision where that loses nothing of the file's type."""
    channels: list[str]


@dataclass(frozen=True, eq=False)
class Rdm:
    """One subject's dissimilarities in one region. Sessions are separate RDMs of one subject."""

    region: str
    subject: str | None
    session: str | None
    labels: pd.DataFrame
    """A row for each condition, with `id`, `identity`, `level` and `class`."""
    matrix: Floats
    """Square and symmetric, with NaN for a missing cell."""
    measure: str | None
    """`correlation`, `cosine`, `euclidean`, `crossnobis` or another word, where it is known."""


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    simulated: bool
    """If so, every region's name ends in " (simulated)", so that it says so wherever it shows."""
    parts: list[Responses | Rdm]
    in_stimulus_order: bool = False
    """The data had no labels, and the user stated that its conditions follow the stimuli."""


Part = Responses | Rdm
CONDITION_LABELS = ["id", "identity", "level", "class"]
PATTERN_LABELS = [*CONDITION_LABELS, "run", "repeat"]
SIMULATED = " (simulated)"


def working_bytes(parts: Iterable[Part]) -> int:
    """Roughly what an analysis of the largest needs, which is three copies in double precision."""
    arrays = (part.matrix if isinstance(part, Rdm) else part.values for part in parts)
    return 3 * 8 * max((array.size for array in arrays), default=0)


def condition_id(identity: str, level: str | None) -> str:
    """The id of a condition that came without one. Joining replaces it by a stimulus's."""
    return identity if level is None else f"{identity}@{level}"


def part_title(region: str, subject: str | None, session: str | None = None) -> str:
    named = {"region": region, "subject": subject, "session": session}
    return ", ".join(f"{noun} {name!r}" for noun, name in named.items() if name is not None)
