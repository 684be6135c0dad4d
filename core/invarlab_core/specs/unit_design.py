"""Fitting a unit study to a collection: its classes, its stimulus sets, and whether it can run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import (
    require_identities,
    require_known,
    require_showable,
    require_within,
)
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import RandomLevels, StimulusDesign
from invarlab_core.specs.unit_axis import Axis, Level
from invarlab_core.specs.unit_levels import LevelChoice, column_levels, transform_levels
from invarlab_core.specs.unit_settings import is_reachable
from invarlab_core.specs.unit_study import UnitStudySpec

PUBLISHED_TARGETS = ["toilet", "sofa", "monitor"]


@dataclass(frozen=True)
class Layer:
    shape: tuple[int, ...]
    source: str | None
    """The layer of which it is directly a convolution, if any."""
    layout: str = "channels_first"

    @property
    def n_units(self) -> int:
        return math.prod(self.shape)


Layers = dict[str, Layer]


@dataclass(frozen=True)
class Views:
    """The images that one analysis needs, whether they are rendered or ready-made."""

    name: str
    classes: list[str]
    first_identity: int
    n_identities: int
    levels: list[Level] | RandomLevels
    scrambled: bool = False

    @property
    def n_images(self) -> int:
        per_identity = self.levels if isinstance(self.levels, list) else self.levels.within
        return len(self.classes) * self.n_identities * len(per_identity) * (1 + self.scrambled)


@dataclass(frozen=True)
class UnitDesign:
    """A spec with nothing left open. Classes keep the collection's order."""

    spec: UnitStudySpec
    classes: list[str]
    targets: list[str]
    axis: Axis
    levels: LevelChoice
    n_held_out: int
    """The identities per class on which selectivity is tested again."""

    @property
    def analyses(self) -> list[str]:
        """Those asked for and those that they build on, in the order in which they run."""
        return self.spec.with_needs(["selectivity", *self.spec.analyses])

    @property
    def is_ready_made(self) -> bool:
        return self.spec.factor is not None

    @property
    def feature_targets(self) -> list[str]:
        return self.spec.preferred_features.targets or self.targets

    @property
    def scrambled_distractors(self) -> int:
        return 0 if self.is_ready_made else self.spec.detection.scrambled

    def views(self) -> dict[str, Views]:
        spec, chosen, classes = self.spec, self.spec.selectivity.identities, self.classes
        # Every class has its scrambled twin, so that its count does not depend on `targets`.
        near, twins = RandomLevels(within=[self.levels.within]), not self.is_ready_made
        sets = [Views("selectivity", classes, 1, chosen, near, twins)]
        if self.n_held_out:
            sets.append(Views("replication", classes, chosen + 1, self.n_held_out, near, twins))
        if "unit_types" in self.analyses:
            count, levels = spec.unit_types.identities, self.levels.typed
            sets.append(Views("classification", self.targets, chosen + 1, count, levels))
        if "effective_range" in self.analyses:
            sets.append(Views("tuning", classes, 1, chosen, self.axis.levels))
            if count := spec.effective_range.held_out_identities:
                sets.append(Views("held_out", classes, chosen + 1, count, self.axis.levels))
        if "detection" in self.analyses:
            first, n = chosen + spec.unit_types.identities + 1, spec.detection.identities
            ranges = RandomLevels(within=[each / self.levels.sides for each in self.levels.ranges])
            n_twins = self.scrambled_distractors
            # Enough of every other class to fill a target's other images.
            count = max(math.ceil((n - n_twins) / (len(classes) - 1)), n_twins)
            sets.append(Views("detection", self.targets, first, n, ranges))
            sets.append(Views("distractors", classes, first, count, ranges, n_twins > 0))
        if "decoding" in self.analyses:
            count = spec.decoding.identities
            sets.append(Views("decoding", classes, chosen + 1, count, self.levels.decoded))
        return {each.name: each for each in sets}

    def stimulus_sets(self, seed: int) -> dict[str, StimulusDesign]:
        """What is rendered, which for ready-made images is nothing."""
        shared = {"factor": self.axis.factor, "recipe": self.spec.stimuli.recipe, "seed": seed}
        rendered = {} if self.is_ready_made else self.views()
        return {name: StimulusDesign(**vars(each), **shared) for name, each in rendered.items()}


_SETTINGS_THAT_SIZE = {
    "selectivity": "selectivity.identities",
    "replication": "selectivity.identities or selectivity.held_out_identities",
    "tuning": "selectivity.identities",
    "classification": "selectivity.identities or unit_types.identities",
    "held_out": "selectivity.identities or effective_range.held_out_identities",
    "detection": "selectivity.identities, unit_types.identities or detection.identities",
    "distractors": "selectivity.identities, unit_types.identities or detection.identities",
    "decoding": "selectivity.identities or decoding.identities",
}


def fit_study(
    spec: UnitStudySpec, collection: CollectionSummary, limits: Limits, found: Sequence[Level] = ()
) -> UnitDesign:
    """For ready-made images, `found` holds the levels in the manifest."""
    sizes = {each.name: each.n_identities for each in collection.classes}
    require_known(spec.classes or [], list(sizes), "class", "classes")
    usual = [name for name in sizes if (collection.source, name) != ("modelnet10", "bathtub")]
    classes = [name for name in sizes if name in (spec.classes or usual)]
    if len(classes) < 2:
        raise InputError(f"Selectivity needs two classes or more, not {classes}.", "classes")
    require_known(spec.targets or [], classes, "class", "targets")
    targets = spec.targets or (
        PUBLISHED_TARGETS if set(PUBLISHED_TARGETS) <= set(classes) else classes
    )
    axis, levels = column_levels(spec, found) if spec.factor else transform_levels(spec)
    n_held_out = _held_out(spec, min(sizes[name] for name in classes))
    design = UnitDesign(spec, classes, targets, axis, levels, n_held_out)

    only = spec.preferred_features.targets or []
    require_known(only, design.targets, "target", "preferred_features.targets")
    if not spec.factor and collection.n_images > sum(sizes.values()):
        raise InputError(
            "This collection has several images of an identity, so it takes no `transform`. Name "
            "the manifest's column that tells them apart, as in `factor: level`.",
            "collection",
        )
    for stimuli in design.stimulus_sets(seed=0).values():
        require_showable(stimuli, collection)
    sets = design.views()
    for views in sorted(sets.values(), key=lambda each: -each.first_identity - each.n_identities):
        require_identities(views, collection, _SETTINGS_THAT_SIZE[views.name])
    _check_sizes(design, collection, limits)
    return design


def _held_out(spec: UnitStudySpec, fewest: int) -> int:
    settings = spec.selectivity
    if settings.held_out_identities is not None:
        return settings.held_out_identities
    # They are those that classify units, so that detection keeps its own.
    left = min(spec.unit_types.identities, settings.identities, fewest - settings.identities)
    return left if is_reachable(left, settings.held_out_alpha, 1) else 0


def _check_sizes(design: UnitDesign, collection: CollectionSummary, limits: Limits) -> None:
    spec, sets = design.spec, design.views()
    n_points = len(design.classes) * spec.selectivity.identities
    if "clustering" in design.analyses:
        require_within(n_points, "images in one embedding", limits, "max_clustered_images")
        if spec.clustering.perplexity >= n_points:
            raise InputError(f"It must be below the {n_points} images.", "clustering.perplexity")
    if decoded := sets.get("decoding"):
        require_within(decoded.n_images, "images in one matrix", limits, "max_similarity_images")
    if "detection" in sets:
        # The target's and as many others, at the reference level and over the varied range.
        n_trained = 4 * spec.detection.identities
        require_within(n_trained, "images to train detectors on", limits, "max_similarity_images")
    n_seeds = len(spec.stimuli.seed)
    n_rendered = n_seeds * sum(views.n_images for views in sets.values())
    require_within(
        collection.n_images if spec.factor else n_rendered, "images", limits, "max_images"
    )
    n_networks = n_seeds * sum(len(model.seeds) for model in spec.models)
    require_within(n_networks, "networks", limits, "max_networks")
