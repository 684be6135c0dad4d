"""From the inner products of a layer's patterns, or of the pixels, to its comparisons."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from invarlab_analysis.patterns.decoding import Decoded, plan_of
from invarlab_analysis.patterns.design import Design, natural_ranks
from invarlab_analysis.patterns.factor import used_images, with_levels
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.decoding_plan import Plan
from invarlab_analysis.stats.pattern_comparisons import Comparisons, split_half_self
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError

MANIFEST = "The stimuli's manifest"
# Between two values, r can only be 1 or -1.
MIN_CORRELATED = 3


@dataclass(frozen=True, eq=False)
class Images:
    """Where a study's images lie in its design."""

    design: Design
    used: Indices
    """The manifest's rows that the study uses; the other fields count within those."""
    conditions: Indices
    order: Indices
    """Of the images, by condition and then by repeat."""
    distinct: Indices
    """The same, without repeats of one file, which a decoder would have been trained on."""
    plan: Plan

    @classmethod
    def of(cls, design: Design, whole: pd.DataFrame) -> Self:
        manifest = with_levels(design.spec, whole)
        conditions = design.conditions(manifest, MANIFEST)
        repeats = natural_ranks(manifest["repeat"]) if "repeat" in manifest else 0 * conditions
        if (twice := pd.MultiIndex.from_arrays([conditions, repeats]).duplicated()).any():
            raise InputError(
                f"{MANIFEST} has several images of {design.describe(conditions[twice][0])}. If "
                "they are repeats, number them in a `repeat` column; otherwise give them "
                "different identities or levels, or choose among them with `factor.where`.",
                "stimuli",
            )
        order = np.lexsort((repeats, conditions))
        # In a rendered set, which has `treatment`, a file is only what images were made from.
        as_they_are = "file" in manifest and "treatment" not in manifest
        files = manifest["file" if as_they_are else "id"].to_numpy()
        distinct = order[~pd.MultiIndex.from_arrays([conditions[order], files[order]]).duplicated()]
        plan = plan_of(design, conditions[distinct], manifest.iloc[distinct])
        used = np.flatnonzero(used_images(design.spec, whole))
        return cls(design, used, conditions, order, distinct, plan)

    @cached_property
    def _repeats(self) -> Indices:
        return self.design.repeats(self.conditions)

    @cached_property
    def _averaging(self) -> Floats:
        members = np.arange(self._repeats.size)[:, None] == self.conditions
        return np.asarray(members / self._repeats.reshape(-1, 1))

    def compare(self, products: Products) -> tuple[Comparisons, Decoded, str | None]:
        """With the reason, if the layer is unresolved."""
        design, repeats = self.design, self._repeats
        reason: str | None
        if len(products) > len(self.used):
            products = products.subset(self.used)
        if not np.isfinite(products.matrix).all():
            reason = products.unresolved()
        elif products.n_units < MIN_CORRELATED:
            reason = "it has fewer than three units"
        else:
            if design.spec.normalise == "center":
                products = products.centred()
            repeated = len(products) > repeats.size
            means = products.averaged(self._averaging) if repeated else products.subset(self.order)
            reason = means.unresolved_correlations()
        if reason:
            undefined = Comparisons.undefined(*design.shape), Decoded.of(self.plan, None)
            return *undefined, f"unresolved: {reason}"
        own = np.zeros(design.shape)
        if repeats[0].max() > 1:
            rows = np.split(self.order, np.cumsum(repeats[0]))[:-1]
            own = split_half_self(list(map(products.subset, rows)), repeats, design.seed("splits"))
        distances = means.correlation_distances()
        single = products.subset(self.distinct).correlation_distances() if repeated else distances
        comparisons = Comparisons.of_distances(distances, own, design.same_level)
        return comparisons, Decoded.of(self.plan, single), None
