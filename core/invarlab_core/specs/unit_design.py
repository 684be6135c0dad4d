"""Fitting a unit study to a collection: its classes, its stimulus sets, and whether it can run."""

import math
from dataclasses import dataclass
from typing import get_args

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import (
    require_identities,
    require_known,
    require_oriented_meshes,
    require_within,
)
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.models import CAFFE_ALEXNET, ModelSpec
from invarlab_core.specs.stimuli import RandomAzimuth, StimulusDesign
from invarlab_core.specs.unit_study import AnalysisName, UnitStudySpec

PUBLISHED_TARGETS = ["toilet", "sofa", "monitor"]


@dataclass(frozen=True)
class Layer:
    shape: tuple[int, ...]
    source: str | None
    """The layer of which it is directly a convolution, if any."""

    @property
    def n_units(self) -> int:
        return math.prod(self.shape)


Layers = dict[str, Layer]


@dataclass(frozen=True)
class UnitDesign:
    """A spec with nothing left open. Classes keep the collection's order."""

    spec: UnitStudySpec
    classes: list[str]
    targets: list[str]

    @property
    def analyses(self) -> list[AnalysisName]:
        """Those asked for and those that they build on, in the order in which they run."""
        wanted = {"selectivity", *self.spec.analyses}
        if wanted & {"preferred_features", "connectivity", "hierarchy", "detection"}:
            wanted.add("unit_types")
        return [name for name in get_args(AnalysisName) if name in wanted]

    @property
    def feature_targets(self) -> list[str]:
        return self.spec.preferred_features.targets or self.targets

    @property
    def distractors_per_class(self) -> int:
        """Enough of every other class to fill a target's other images."""
        detection = self.spec.detection
        return math.ceil((detection.identities - detection.scrambled) / (len(self.classes) - 1))

    def traced_layers(self, layers: Layers) -> list[str]:
        """The layers whose inputs `connectivity` follows, in the model's order."""
        traced: set[str] = set()
        frontier = set(self.spec.layers) if "connectivity" in self.analyses else set()
        for _ in range(min(self.spec.connectivity.depth, len(layers))):
            traced |= frontier
            frontier = {source for name in frontier if (source := layers[name].source)}
        return [name for name in layers if name in traced]

    def hierarchy_layers(self, layers: Layers) -> list[str]:
        wanted = (self.spec.hierarchy.layers or layers) if "hierarchy" in self.analyses else ()
        return [name for name in layers if name in wanted]

    def classified_layers(self, layers: Layers) -> list[str]:
        """Every layer whose selective units some analysis needs, in the model's order."""
        sources = [layers[name].source for name in self.traced_layers(layers)]
        wanted = {*self.spec.layers, *self.hierarchy_layers(layers), *sources}
        return [name for name in layers if name in wanted]

    def stimulus_sets(self, seed: int) -> dict[str, StimulusDesign]:
        spec, chosen = self.spec, self.spec.selectivity.identities

        def views(
            name: str,
            classes: list[str],
            first: int,
            count: int,
            azimuths: list[float] | RandomAzimuth,
            scrambled: bool = False,
        ) -> StimulusDesign:
            return StimulusDesign(
                name=name,
                classes=classes,
                first_identity=first,
                n_identities=count,
                azimuths=azimuths,
                scrambled=scrambled,
                recipe=spec.stimuli.recipe,
                seed=seed,
            )

        near_front = RandomAzimuth(within=[spec.selectivity.azimuth_within])
        # Every class has its scrambled twin, so that its count does not depend on `targets`.
        sets = [views("selectivity", self.classes, 1, chosen, near_front, scrambled=True)]
        if "unit_types" in self.analyses:
            count, azimuths = spec.unit_types.identities, sorted(spec.unit_types.azimuths)
            sets.append(views("classification", self.targets, chosen + 1, count, azimuths))
        if "effective_range" in self.analyses:
            azimuths = spec.effective_range.azimuths
            sets.append(views("tuning", self.classes, 1, chosen, azimuths))
            if count := spec.effective_range.held_out_identities:
                sets.append(views("held_out", self.classes, chosen + 1, count, azimuths))
        if "detection" in self.analyses:
            first, detection = chosen + spec.unit_types.identities + 1, spec.detection
            ranges = RandomAzimuth(within=[width / 2 for width in sorted(detection.ranges)])
            count, twins = max(self.distractors_per_class, detection.scrambled), detection.scrambled
            sets.append(views("detection", self.targets, first, detection.identities, ranges))
            sets.append(views("distractors", self.classes, first, count, ranges, twins > 0))
        return {design.name: design for design in sets}


_SETTINGS_THAT_SIZE = {
    "selectivity": "selectivity.identities",
    "tuning": "selectivity.identities",
    "classification": "selectivity.identities or unit_types.identities",
    "held_out": "selectivity.identities or effective_range.held_out_identities",
    "detection": "selectivity.identities, unit_types.identities or detection.identities",
    "distractors": "selectivity.identities, unit_types.identities or detection.identities",
}


def fit_study(spec: UnitStudySpec, collection: CollectionSummary, limits: Limits) -> UnitDesign:
    require_oriented_meshes(collection, "A unit study")
    present = [mesh_class.name for mesh_class in collection.classes]
    require_known(spec.classes or [], present, "class", "classes")
    usual = [name for name in present if (collection.source, name) != ("modelnet10", "bathtub")]
    classes = [name for name in present if name in (spec.classes or usual)]
    if len(classes) < 2:
        raise InputError(f"Selectivity needs two classes or more, not {classes}.", "classes")
    require_known(spec.targets or [], classes, "class", "targets")
    published = set(PUBLISHED_TARGETS) <= set(classes)
    design = UnitDesign(
        spec, classes, spec.targets or (PUBLISHED_TARGETS if published else classes)
    )

    only = spec.preferred_features.targets or []
    require_known(only, design.targets, "target", "preferred_features.targets")
    n_points = len(classes) * spec.selectivity.identities
    if "clustering" in design.analyses:
        require_within(n_points, "images in one embedding", limits, "max_clustered_images")
        if spec.clustering.perplexity >= n_points:
            raise InputError(f"It must be below the {n_points} images.", "clustering.perplexity")

    sets = design.stimulus_sets(seed=0).values()
    for stimuli in sorted(sets, key=lambda each: -(each.first_identity + each.n_identities)):
        require_identities(stimuli, collection, _SETTINGS_THAT_SIZE[stimuli.name])
    n_seeds = len(spec.stimuli.seed)
    n_images = n_seeds * sum(stimuli.n_images for stimuli in sets)
    require_within(n_images, "images", limits, "max_images")
    n_networks = n_seeds * sum(len(model.seeds) for model in spec.models)
    require_within(n_networks, "networks", limits, "max_networks")
    return design


def layers_to_describe(spec: UnitStudySpec, model: ModelSpec) -> list[str]:
    """Those that the study names, and those that `hierarchy` and `connectivity` may walk."""
    if is_published_model(model):
        return ["relu*"]
    walked = (spec.hierarchy.layers or ["blocks"]) if "hierarchy" in spec.analyses else []
    return [*spec.layers, *walked]


def check_layers(spec: UnitStudySpec, model: ModelSpec, layers: Layers) -> None:
    require_known(spec.layers, list(layers), "layer", "layers")
    if "hierarchy" in spec.analyses:
        require_known(spec.hierarchy.layers or [], list(layers), "layer", "hierarchy.layers")
    for name in ("connectivity", "preferred_features"):
        if name in spec.analyses and not (is_published_model(model) and spec.stimuli.size == 227):
            raise InputError(
                f"{name} follows the kernels of {CAFFE_ALEXNET} with its default settings, on "
                "images of 227 x 227 pixels.",
                "analyses",
            )


def is_published_model(model: ModelSpec) -> bool:
    published = ModelSpec(name=CAFFE_ALEXNET)
    settings = ("name", "weights", "onnx", "initialisation", "preprocessing", "precision")
    return all(getattr(model, name) == getattr(published, name) for name in settings)


def check_response_bytes(design: UnitDesign, layers: Layers, limits: Limits) -> None:
    n_units = sum(layers[name].n_units for name in design.classified_layers(layers))
    n_bytes = 4 * n_units * design.stimulus_sets(seed=0)["selectivity"].n_images
    require_within(n_bytes, "bytes of responses per network", limits, "max_response_bytes")
