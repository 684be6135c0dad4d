"""From responses and stored RDMs to RDMs over the study's conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.recording import Part, Rdm, Responses, part_title
from invarlab_analysis.rsa.conditions import Conditions
from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined
from invarlab_analysis.stats.channels import normalised
from invarlab_analysis.stats.crossnobis import condition_means, crossnobis, shows_noise
from invarlab_analysis.stats.products import Products, condensed
from invarlab_analysis.stats.rdm_comparisons import CKA
from invarlab_analysis.stats.rdms import rdm_of, uninformative
from invarlab_core.errors import InputError
from invarlab_core.specs.rsa_study import Distance, RsaStudySpec


@dataclass(frozen=True, eq=False)
class Cells:
    """An RDM, and why it cannot be compared, if that is so."""

    values: Floats
    fault: str | None

    @classmethod
    def of(cls, values: Floats, fault: str | None = None) -> "Cells":
        return cls(values, fault or uninformative(values))

    @property
    def usable(self) -> Floats:
        return np.full_like(self.values, np.nan) if self.fault else self.values


@dataclass(frozen=True, eq=False)
class Geometry:
    """Of one layer, or of one subject in one region."""

    name: str | None
    distance: str | None
    rdm: Cells
    euclidean: Cells | None = None
    """For CKA, where there are responses."""
    remark: str | None = None

    def cells(self, comparison: str) -> Cells | None:
        return self.euclidean if comparison == CKA else self.rdm

    @property
    def note(self) -> str | None:
        return joined_notes([self.rdm.fault, self.remark])


def joined_notes(notes: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, notes))) or None


def of_layer(name: str, images: Products, conditions: Conditions, spec: RsaStudySpec) -> Geometry:
    products = conditions.averaged(images)
    if spec.normalise != "none":
        products = products.centred()
    return _of_products(name, products, spec.noiseless_distance, spec.cka and bool(spec.recordings))


def _of_products(name: str | None, products: Products, distance: str, cka: bool) -> Geometry:
    euclidean = Cells.of(*rdm_of(products, "euclidean")) if cka else None
    rdm = Cells.of(*rdm_of(products, distance))
    flat = not rdm.fault and np.isnan(rdm.values).any()
    remark = f"a flat pattern has no {distance} distance, so its cells are missing"
    return Geometry(name, distance, rdm, euclidean, remark if flat else None)


def of_part(part: Part, conditions: Conditions, spec: RsaStudySpec, distance: Distance) -> Geometry:
    places = conditions.places(part)
    if isinstance(part, Rdm):
        rows = np.argsort(places)
        stored = condensed(np.asarray(part.matrix, float)[np.ix_(rows, rows)])
        return Geometry(part.subject, part.measure, Cells.of(stored))
    values = np.asarray(part.values, float)
    means = Products.of(
        normalised(condition_means(values, places, len(conditions)), spec.normalise)
    )
    if distance != "crossnobis":
        return _of_products(part.subject, means, distance, spec.cka)
    folds = _folds(part)
    noise = spec.noise if shows_noise(places, folds) else "none"
    cells = crossnobis(normalised(values, spec.normalise), places, folds, len(conditions), noise)
    remarks = [
        "there are too few repeats to whiten by the noise" * (noise != spec.noise),
        "cells are missing for conditions that no fold can test" * bool(np.isnan(cells).any()),
    ]
    euclidean = _of_products(part.subject, means, "euclidean", spec.cka).euclidean
    return Geometry(part.subject, distance, Cells.of(cells), euclidean, joined_notes(remarks))


def _folds(part: Responses) -> Indices:
    for column in ("run", "repeat"):
        if part.labels[column].notna().all() and part.labels[column].nunique() > 1:
            return pd.factorize(part.labels[column])[0].astype(np.int64)
    raise InputError(
        f"Crossnobis distances need runs or repeats, and {part_title(part.region, part.subject)} "
        "has none. Give each pattern its `run` or `repeat`, or choose another `distance`.",
        "distance",
    )


def of_subject(region: str, sessions: Sequence[Geometry]) -> Geometry:
    """A cell is the mean of the sessions that have it."""
    if len(sessions) == 1:
        return sessions[0]
    distances = {each.distance for each in sessions} - {None}
    if len(distances) > 1:
        raise InputError(
            f"The sessions of {part_title(region, sessions[0].name)} hold different distances "
            f"({', '.join(sorted(map(str, distances)))}), which cannot be averaged. Give each "
            "its own `region`.",
            "recordings",
        )
    mean = mean_of_defined(np.column_stack([each.rdm.values for each in sessions]))
    remark = f"the mean of {len(sessions)} sessions"
    return Geometry(sessions[0].name, next(iter(distances), None), Cells.of(mean), remark=remark)
