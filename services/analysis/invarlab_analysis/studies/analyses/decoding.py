"""`decoding`: whether a read-out of class that is trained at one level works at the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from invarlab_analysis.figures.decoding import matrices_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd, number
from invarlab_analysis.stats.across_networks import sign_test
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.decoding import decode
from invarlab_analysis.stats.decoding_plan import plan_decoding
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels, pixel_blocks
from invarlab_core.db.schema import Json
from invarlab_core.specs.unit_axis import Level

_GROUPS = {"all": "all units", "selective": "selective units", "pixels": "raw pixels"}


def run(network: Network) -> None:
    design = network.design
    rows = network.manifest("decoding").rows(design.classes)
    for layer, matrix in network.layer_responses("decoding", network.layers.studied).items():
        is_selective = np.isin(np.arange(matrix.n_units), network.any_selective(layer))
        for name, used in (("all", np.ones_like(is_selective)), ("selective", is_selective)):
            gram = matrix.gram(rows, used) * (1 if used.any() else np.nan)
            for table, columns in _tables(name, int(used.sum()), gram, rows, design.levels.decoded):
                network.record(table, layer, None, columns)


def on_pixels(pixels: Pixels) -> None:
    design = pixels.design
    rows = pixels.manifest("decoding").rows(design.classes)
    images = pixels.images("decoding", rows)
    gram, n_pixels = centred_gram(pixel_blocks(images)), images.shape[-1]
    for table, columns in _tables("pixels", n_pixels, gram, rows, design.levels.decoded):
        pixels.record(table, None, columns)


def _tables(
    units: str, n_units: int, gram: Floats, rows: Indices, levels: list[Level]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """From the inner products of the images of rows (classes, levels, identities)."""
    classes, level, identity = (each.ravel() for each in np.indices(rows.shape))
    found = decode(gram, plan_decoding(classes * rows.shape[2] + identity, level, classes))
    yield "decoding", {"units": units, **found.cell_columns(levels)}
    yield "decoding_summary", {"units": units, "n_units": n_units, **found.summary_columns()}


def report(results: LayerResults) -> list[Section]:
    design, means, cells = (
        results.design,
        results.table("decoding_summary"),
        results.table("decoding"),
    )
    found = {
        (name, kind): results.estimate(
            f"decoding_{kind}_{name}", None, values_of(means, kind, units=name)
        )
        for name in _GROUPS
        for kind in ("same", "across")
    }
    chance, axis = 1 / len(design.classes), design.axis
    for name in ("all", "selective"):
        across = values_of(means, "across", units=name)
        results.test(f"decoding_across_{name}_vs_chance", None, sign_test(across, chance))
        against_pixels = sign_test(across, found["pixels", "across"].mean)
        results.test(f"decoding_across_{name}_vs_pixels", None, against_pixels)
    defined = {name: label for name, label in _GROUPS.items() if found[name, "across"].n}
    scores = [
        f"{number(found[name, 'across'].mean, 2)} from {words}" for name, words in defined.items()
    ]
    names = {level: axis.short(level) for level in design.levels.decoded}
    cells = cells.assign(**{key: cells[key].map(names) for key in ("train_level", "test_level")})
    panels = [
        (words.capitalize(), cells[cells["units"] == name]) for name, words in defined.items()
    ]
    section = Section(
        title="Decoding across levels",
        finding=(
            f"Trained at one level of {axis.noun} and tested at the others, class is decoded with "
            f"an accuracy of {listed(scores)} (chance: {chance:.2f})."
        ),
        method=(
            f"{design.spec.decoding.identities} identities of each class, which did not help to "
            "choose the units. Each image is given the class whose mean pattern at the training "
            "level is nearest; no identity is both trained and tested on. Selective units are "
            "those of all classes."
        ),
        plots=[
            Plot(
                "decoding",
                matrices_figure(panels, list(names.values()), axis.label),
                "Accuracy by training and test level, as means over networks.",
            )
        ],
        grid=Grid(
            ["Units", "Same level", "Across levels"],
            [
                [words, *(mean_and_sd(found[name, kind], 3) for kind in ("same", "across"))]
                for name, words in _GROUPS.items()
            ],
        ),
    )
    return [section]


def methods(spec: Json, _: Json) -> str:
    return (
        "Class was decoded by the nearest class mean, trained at one level and tested at each, on "
        f"{spec['decoding']['identities']} identities per class in up to five folds."
    )


ANALYSIS = Analysis(run, report, methods, on_pixels)
