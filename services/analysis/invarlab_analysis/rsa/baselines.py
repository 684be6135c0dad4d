"""The first step: the regions' RDMs and ceilings, and the scores of pixels and model RDMs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from invarlab_analysis.file_names import file_stem
from invarlab_analysis.populations.method import PIXELS, Context, Measured
from invarlab_analysis.recordings.joining import combine
from invarlab_analysis.recordings.recording import Part, Rdm, Recording, working_bytes
from invarlab_analysis.rsa.ceilings import targets_of
from invarlab_analysis.rsa.conditions import Conditions, joined
from invarlab_analysis.rsa.files import preview
from invarlab_analysis.rsa.measuring import Geometry, of_layer, of_part, of_subject
from invarlab_analysis.rsa.network import NO_MODEL, stored
from invarlab_analysis.rsa.regions import compare_regions
from invarlab_analysis.rsa.scoring import score_model
from invarlab_analysis.rsa.targets import draw_samples
from invarlab_analysis.stats.arrays import Floats, mean_of_defined
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError
from invarlab_core.specs.rsa_study import Distance, RsaStudySpec

STORED = "rdm"
"""The `weights` of a model that came as RDMs or responses."""
_PREVIEWS = 12


def baselines(
    context: Context[RsaStudySpec],
    pixels: Products | None,
    recordings: Mapping[str, Sequence[Recording]],
) -> Measured:
    spec, measured = context.spec, Measured()
    brains = list(recordings.get("recordings", []))
    conditions, both = joined([*brains, *recordings.get("model_rdms", [])], context.manifest)
    if len(conditions) < 2:
        raise InputError("An RDM needs two conditions or more, and there is one.", "stimuli")

    regions = _regions(context, both[: len(brains)], conditions)
    for region, subjects in regions.items():
        file = f"rdms/region-{file_stem(region)}.h5"
        list(stored(context, measured, file, subjects, conditions, {"region": region}))
    targets = targets_of(context, regions, draw_samples(conditions, spec), measured.tables)
    if spec.between_regions:
        compare_regions(context, targets, measured.tables)
    measured.carried.update(targets.packed(), n_stimuli=np.array(len(conditions)))

    models: list[tuple[str, Floats]] = []
    if pixels is not None:
        layer = of_layer(PIXELS, pixels, conditions, spec)
        who = NO_MODEL | {"model": PIXELS}
        stream = stored(context, measured, "rdms/pixels.h5", [layer], conditions, who, 0)
        score_model(context, targets, who, stream, measured.tables, 0)
        models.append(("Raw pixels", layer.rdm.values))
    for model, layers in _models(context, both[len(brains) :], conditions).items():
        who = NO_MODEL | {"model": model, "weights": STORED}
        file = f"rdms/model-{file_stem(model)}.h5"
        stream = stored(context, measured, file, layers, conditions, who)
        score_model(context, targets, who, stream, measured.tables)
        models += [(model_title(model, str(each.name)), each.rdm.values) for each in layers]

    means = [
        (f"{region}, n = {len(each)}", mean_of_defined(np.array([s.rdm.values for s in each]).T))
        for region, each in list(regions.items())[:_PREVIEWS]
    ]
    for key, shown in {"region": means, "model": models[:_PREVIEWS]}.items():
        measured.carried[f"{key}_previews"] = np.array([preview(rdm) for _, rdm in shown])
        measured.carried[f"{key}_preview_titles"] = np.array([title for title, _ in shown], str)
    return measured


def model_title(model: str, layer: str) -> str:
    return model if layer == model else f"{model}: {layer}"


def _measured(
    context: Context[RsaStudySpec],
    recordings: Sequence[Recording],
    conditions: Conditions,
    distance: Distance,
) -> Iterator[tuple[Part, Geometry]]:
    parts = combine(recordings)
    measure = partial(of_part, conditions=conditions, spec=context.spec, distance=distance)
    return zip(parts, context.cores.map(measure, parts, working_bytes(parts)), strict=True)


def _regions(
    context: Context[RsaStudySpec], recordings: Sequence[Recording], conditions: Conditions
) -> dict[str, list[Geometry]]:
    sessions: dict[str, dict[str | None, list[Geometry]]] = {}
    for part, geometry in _measured(context, recordings, conditions, context.spec.distance):
        sessions.setdefault(part.region, {}).setdefault(part.subject, []).append(geometry)
    return {
        region: [of_subject(region, each) for each in subjects.values()]
        for region, subjects in sessions.items()
    }


def _models(
    context: Context[RsaStudySpec], recordings: Sequence[Recording], conditions: Conditions
) -> dict[str, list[Geometry]]:
    """A region names a model. Its RDMs are its layers, and are never averaged."""
    models: dict[str, list[Geometry]] = {}
    distance = context.spec.noiseless_distance
    for part, geometry in _measured(context, recordings, conditions, distance):
        names = [part.subject, part.session if isinstance(part, Rdm) else None]
        name = ", ".join(filter(None, names)) or part.region
        models.setdefault(part.region, []).append(replace(geometry, name=name))
    return models
