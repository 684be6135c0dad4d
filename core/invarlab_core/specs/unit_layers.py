"""Which layers of a model a unit study reads, and for what."""

from collections.abc import Callable
from dataclasses import dataclass

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.models import CAFFE_ALEXNET, ModelSpec
from invarlab_core.specs.unit_design import Layers, UnitDesign
from invarlab_core.specs.unit_study import UnitStudySpec

PUBLISHED_SIZE = 227


@dataclass(frozen=True)
class StudyLayers:
    """Every list is in the order in which the model computes its layers."""

    known: Layers
    studied: list[str]
    hierarchy: list[str]
    traced: list[str]
    """Those whose inputs `connectivity` follows."""

    @property
    def classified(self) -> list[str]:
        """Every layer whose selective units some analysis needs."""
        sources = [self.known[name].source for name in self.traced]
        return [name for name in self.known if name in {*self.studied, *self.hierarchy, *sources}]


def choose_layers(
    spec: UnitStudySpec, model: ModelSpec, select: Callable[[list[str]], Layers]
) -> StudyLayers:
    """`select` gives the model's layers that some selectors match."""
    _require_kernels(spec, model)
    stages = ["relu*" if model.name == CAFFE_ALEXNET and not model.onnx else "blocks"]
    named = model.layers or spec.layers
    studied = list(select(named)) if named else list(select(stages))[-1:]
    hierarchy = (
        list(select(spec.hierarchy.layers or stages)) if "hierarchy" in spec.analyses else []
    )
    known = select([*studied, *hierarchy, *stages * is_published_model(model)])
    if "preferred_features" in spec.analyses and not set(studied) <= set(select(stages)):
        raise InputError("preferred_features probes relu1 to relu5, and no other layer.", "layers")
    traced: set[str] = set()
    frontier = set(studied) if "connectivity" in spec.analyses else set()
    for _ in range(min(spec.connectivity.depth, len(known))):
        traced |= frontier
        frontier = {source for name in frontier if (source := known[name].source)}
    return StudyLayers(known, studied, hierarchy, [name for name in known if name in traced])


def check_response_bytes(
    design: UnitDesign, collection: CollectionSummary, layers: StudyLayers, limits: Limits
) -> None:
    n_units = sum(layers.known[name].n_units for name in layers.classified)
    n_images = (
        collection.n_images if design.is_ready_made else design.views()["selectivity"].n_images
    )
    require_within(
        4 * n_units * n_images, "bytes of responses per network", limits, "max_response_bytes"
    )


def is_published_model(model: ModelSpec) -> bool:
    published = ModelSpec(name=CAFFE_ALEXNET)
    settings = ("name", "weights", "onnx", "initialisation", "preprocessing", "precision")
    return all(getattr(model, name) == getattr(published, name) for name in settings)


def _require_kernels(spec: UnitStudySpec, model: ModelSpec) -> None:
    for name in ("connectivity", "preferred_features"):
        if name in spec.analyses and not (
            is_published_model(model) and spec.stimuli.size == PUBLISHED_SIZE
        ):
            raise InputError(
                f"{name} follows the kernels of {CAFFE_ALEXNET} with its default settings, on "
                f"images of 227 x 227 pixels. Leave it out for {model.shown_as!r}.",
                "analyses",
            )
