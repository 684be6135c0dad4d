"""The recordings as models are scored against them, and as they travel between steps."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.populations.method import Carried
from invarlab_analysis.rsa.conditions import Conditions
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.rdm_ceiling import Ceiling
from invarlab_analysis.stats.rdm_comparisons import CKA
from invarlab_analysis.stats.rdm_inference import Samples
from invarlab_core.hashing import item_seed
from invarlab_core.specs.rsa_study import RsaStudySpec


@dataclass(frozen=True, eq=False)
class Target:
    """One region, for one comparison."""

    region: str
    comparison: str
    subjects: list[str | None]
    faults: list[str | None]
    """Why a subject has no score. Its RDM is then all missing."""
    rdms: Floats
    ceiling: Ceiling
    """NaN for a subject who has no part in it."""

    @property
    def usable(self) -> Indices:
        return np.flatnonzero([not fault for fault in self.faults])

    @property
    def note(self) -> str | None:
        faults = [fault for fault in self.faults if fault]
        if len(faults) == len(self.faults):
            return f"the region has no usable RDM: {faults[0]}"
        return (
            f"{len(faults)} of {len(self.faults)} subjects have no usable RDM" if faults else None
        )


@dataclass(frozen=True, eq=False)
class Targets:
    all: list[Target]
    samples: Samples

    def by_comparison(self) -> dict[str, list[Target]]:
        groups: dict[str, list[Target]] = {}
        for target in self.all:
            groups.setdefault(target.comparison, []).append(target)
        return groups

    def packed(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {}
        described, stored = [], dict[tuple[str, bool], int]()
        for place, each in enumerate(self.all):
            source = stored.setdefault((each.region, each.comparison == CKA), place)
            described.append([each.region, each.comparison, each.subjects, each.faults, source])
            arrays[f"rdms{source}"] = each.rdms
            arrays |= {f"{key}{place}": value for key, value in vars(each.ceiling).items()}
        return arrays | {
            "targets": np.array(json.dumps(described)),
            "counts": self.samples.counts.astype(np.int16),
            "n_draws": np.array(self.samples.n_draws),
        }

    @classmethod
    def unpacked(cls, carried: Carried) -> Self:
        described = json.loads(carried["targets"].item())
        rdms = {source: carried[f"rdms{source}"] for source in {each[-1] for each in described}}
        targets = []
        for place, (region, comparison, subjects, faults, source) in enumerate(described):
            ceiling = Ceiling(*(carried[f"{key}{place}"] for key in ("lower", "upper", "sway")))
            targets.append(Target(region, comparison, subjects, faults, rdms[source], ceiling))
        return cls(targets, Samples(carried["counts"].astype(np.int64), int(carried["n_draws"])))


def draw_samples(conditions: Conditions, spec: RsaStudySpec) -> Samples:
    """The same for every model and region, and for the conditions in any order."""
    draws = spec.bootstrap.draws if spec.recordings and "stimuli" in spec.bootstrap.over else 0
    rng = np.random.default_rng(item_seed(spec.seed, "rsa", "stimuli"))
    samples = Samples.draw(len(conditions), draws, rng)
    ranks = np.argsort(np.argsort(conditions.labels["id"].to_numpy(str)))
    return Samples(np.ascontiguousarray(samples.counts[:, ranks]), samples.n_draws)
