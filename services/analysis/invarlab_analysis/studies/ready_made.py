"""A unit study's design, found in the manifest of images that are shown as they are."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from natsort import natsorted

from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.stimuli import Collection
from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_core.levels import as_level, level_text
from invarlab_core.specs.checks import require_known
from invarlab_core.specs.unit_axis import Axis, Level
from invarlab_core.specs.unit_design import UnitDesign, Views, fit_study
from invarlab_core.specs.unit_settings import FactorColumn
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_proto.renderer.v1.renderer_pb2 import ListImagesRequest
from invarlab_proto.renderer.v1.renderer_pb2_grpc import RendererStub
from invarlab_proto.rpc import calling

Image = Mapping[str, Any]


class Crossing:
    """The places of images, by class, identity and level."""

    def __init__(self, images: Sequence[Image], factor: FactorColumn) -> None:
        columns = list(images[0])
        require_known([factor.column], columns, "column of the manifest", "factor")
        require_known(factor.where, columns, "column of the manifest", "factor.where")
        self._images, self._column = images, factor.column
        self._places: dict[str, dict[str, dict[Level, list[int]]]] = defaultdict(dict)
        for place, image in enumerate(images):
            if all(_level(image, name) == value for name, value in factor.where.items()):
                if (level := _level(image, factor.column)) is None:
                    raise InputError(
                        f"The manifest gives {image['file']} no `{factor.column}`. Fill it in, or "
                        "choose other images with `factor.where`.",
                        "factor",
                    )
                by_level = self._places[str(image["class"])].setdefault(str(image["identity"]), {})
                by_level.setdefault(level, []).append(place)
        if not self._places:
            raise InputError("No image in the manifest has these values.", "factor.where")

    def levels(self, classes: Sequence[str] | None) -> list[Level]:
        chosen = (each for name, each in self._places.items() if name in (classes or self._places))
        found = {level for each in chosen for levels in each.values() for level in levels}
        return natsorted(sorted(found, key=level_text), key=level_text)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(identities) for name, identities in self._places.items()}

    def pick(self, views: Views, axis: Axis, seed: int) -> dict[str, Indices]:
        """By class, (levels, identities). A range gives each identity one of the levels in it."""
        options = (
            [[level] for level in views.levels]
            if isinstance(views.levels, list)
            else [axis.within(bound) for bound in views.levels.within]
        )
        start, picked = views.first_identity - 1, {}
        for name in views.classes:
            identities = natsorted(sorted(self._places[name]))[start : start + views.n_identities]
            picked[name] = np.empty((len(options), len(identities)), np.int64)
            for row, levels in enumerate(options):
                for column, identity in enumerate(identities):
                    draw = item_seed(seed, views.name, name, identity, str(len(levels)))
                    places = [self._place(name, identity, level) for level in levels]
                    picked[name][row, column] = places[draw % len(places)]
        return picked

    def _place(self, class_name: str, identity: str, level: Level) -> int:
        places = self._places[class_name][identity].get(level, [])
        if len(places) == 1:
            return places[0]
        where = f"{identity!r} of class {class_name!r} at {self._column} {level_text(level)}"
        if not places:
            raise InputError(
                f"The manifest has no image of {where}. Add it, or list fewer `factor.levels`.",
                "factor",
            )
        first, second = (self._images[place]["id"] for place in places[:2])
        raise InputError(
            f"The manifest has several images of {where}, such as {first} and {second}. Hold the "
            "column that tells them apart at one value, as in `where: {repeat: 1}`.",
            "factor",
        )


def fit_ready_made(run: StepRun, spec: UnitStudySpec, collection: Collection) -> UnitDesign:
    assert spec.factor
    if collection.summary.content != "images":
        raise InputError("A `factor` is a column of images. Give meshes a `transform`.", "factor")
    crossing = Crossing(_manifest(run, collection), spec.factor)
    sizes = crossing.sizes
    classes = [
        each.model_copy(update={"n_identities": sizes[each.name]})
        for each in collection.summary.classes
        if each.name in sizes
    ]
    chosen = collection.summary.model_copy(update={"classes": classes})
    design = fit_study(spec, chosen, run.settings, crossing.levels(spec.classes))
    for views in design.views().values():
        crossing.pick(views, design.axis, seed=0)
    return design


def _manifest(run: StepRun, collection: Collection) -> list[Image]:
    request = ListImagesRequest(project=run.project, collection_prefix=collection.prefix)
    with calling("renderer", run.settings.renderer_address, run.settings) as (channel, options):
        parts = RendererStub(channel).ListImages(request, **options)
        return [row for part in parts for row in json.loads(part.manifest_json)]


def _level(image: Image, column: str) -> Level | None:
    return None if image[column] is None else as_level(image[column])
