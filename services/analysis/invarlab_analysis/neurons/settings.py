"""What a unit study's spec says about recorded neurons."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from invarlab_core.hashing import item_seed

ANALYSES = ("selectivity", "unit_types", "detection", "decoding")


@dataclass(frozen=True)
class NeuronSettings:
    analyses: Collection[str] = ANALYSES
    """Those that need a network are ignored. One that another builds on is reported too."""
    classes: Sequence[str] | None = None
    targets: Sequence[str] | None = None
    """Of classes, by default all."""
    levels: Sequence[str | float] | None = None
    """Only these, in this order. By default all: numbers by size, then words."""
    reference: str | float | None = None
    """By default 0; without that, the middle number or the first word."""
    level_label: str = "Level"
    logarithmic: bool = False
    """If so, the default reference is 1."""
    selectivity_alpha: float = 0.001
    held_out_alpha: float = 0.05
    permutations: int = 100
    false_discovery_rate: float = 0.05
    types_alpha: float = 0.05
    peak: Literal["maximum", "above_mean_plus_sd"] = "maximum"
    margin: float = 0.5
    detection_train: int = 40
    detection_test: int = 20
    """The most trials of the target, with as many of other classes."""
    detection_repeats: int = 50
    c: float = 1
    flat_p: float = 0.9
    responsive_share: float = 0.1
    seed: int = 0

    def rng(self, *names: str) -> np.random.Generator:
        return np.random.default_rng(item_seed(self.seed, "/".join(names)))
