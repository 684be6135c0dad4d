"""`kind: features`: the step that writes one network's read-outs as files."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from invarlab_analysis.file_names import file_stem
from invarlab_analysis.populations.feature_files import FORMATS, FeatureFile
from invarlab_analysis.populations.showing import Showing, manifest_of
from invarlab_analysis.populations.tasks import NetworkTask, name_of
from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.stats.products import Products
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core.specs.features_study import FeaturesStudySpec, Similarity

SIMILARITIES: dict[Similarity, Callable[[Products], Floats]] = {
    "correlation": lambda products: 1 - products.correlation_distances(),
    "cosine": lambda products: 1 - products.cosine_distances(),
    "dot": Products.gram,
    "euclidean": lambda products: np.sqrt(products.squared_distances()),
}


def write_features(run: StepRun) -> Outcome:
    task, outcome = NetworkTask.of(run), Outcome()
    assert isinstance(task.spec, FeaturesStudySpec)
    assert task.stimuli
    showing, network = task.showing, name_of(task.showing.network)
    ids = manifest_of(run, task.stimuli)["id"].tolist()
    read = _similarities if showing.readout.similarity else _responses
    for layer, content, note in read(run, showing, ids):
        facts = {
            **showing.network.provenance,
            "layer": layer,
            "readout": showing.readout.model_dump(exclude={"units"}),
            "note": note,
        }
        content.facts["layer_shape"] = list(showing.layers[layer].shape)
        content.facts["provenance"] = json.dumps(facts)
        if showing.readout.units:
            content.facts["units"] = showing.readout.units
        for suffix, write in map(FORMATS.__getitem__, task.spec.formats):
            run.keep_going()
            name = f"features/{network.stem}-{file_stem(layer)}{suffix}"
            path = outcome.artifacts[name] = run.scratch_file()
            write(content, path)
            shape = " x ".join(map(str, showing.layers[layer].shape))
            sizes = {"layer_shape": shape, "n_images": len(ids), "n_values": content.shape[1]}
            outcome.tables.add(
                "features", network.columns | {"layer": layer, **sizes, "file": name, "note": note}
            )
    outcome.tables.add("networks", showing.network.provenance)
    return outcome


Read = Iterator[tuple[str, FeatureFile, str | None]]


def _responses(run: StepRun, showing: Showing, ids: list[str]) -> Read:
    arrays = showing.responses(run, ids)
    for place, layer in enumerate(showing.layers):
        blocks = partial(arrays.blocks, place)
        is_whole = showing.readout.pool and len(showing.layers[layer].shape) == 1
        note = "not pooled, since it has no positions" if is_whole else None
        yield layer, FeatureFile(ids, (len(ids), arrays.widths[place]), "<f4", blocks, {}), note


def _similarities(run: StepRun, showing: Showing, ids: list[str]) -> Read:
    measure = showing.readout.similarity
    assert measure
    for layer, products in showing.products(run, ids):
        matrix = SIMILARITIES[measure](products)
        correlated = measure == "correlation"
        reason = products.unresolved_correlations() if correlated else products.unresolved()
        note = f"unresolved: {reason}" if reason else None
        if not note and np.isnan(matrix).any():
            note = "NaN marks images whose pattern is constant"
        blocks = partial(iter, [matrix])
        yield layer, FeatureFile(ids, (len(ids), len(ids)), "<f8", blocks, {}), note
