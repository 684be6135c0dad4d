"""`clustering`: whether classes cluster in a layer, and whether those that do have more units."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from invarlab_analysis.figures.clustering import embedding_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, mean_and_sd, number, p_value
from invarlab_analysis.stats.across_networks import correlation_test, rank_sum_test, sign_test
from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.stats.clustering import embed
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels, pixel_blocks
from invarlab_analysis.studies.shown import Manifest
from invarlab_core.db.schema import Json
from invarlab_core.specs.unit_design import UnitDesign


def run(network: Network) -> None:
    design, manifest = network.design, network.manifest("selectivity")
    rows = manifest.rows(design.classes)
    for layer, matrix in network.layer_responses("selectivity", network.layers.studied).items():
        gram, rng = matrix.gram(rows), network.rng("clustering", layer)
        for table, name, columns in _tables("responses", gram, design, manifest, rng):
            network.record(table, layer, name, columns)


def on_pixels(pixels: Pixels) -> None:
    design, manifest = pixels.design, pixels.manifest("selectivity")
    gram = centred_gram(pixel_blocks(pixels.images("selectivity", manifest.rows(design.classes))))
    for row in _tables("pixels", gram, design, manifest, pixels.rng("pixel_clustering")):
        pixels.record(*row)


def _tables(
    source: str, gram: Floats, design: UnitDesign, manifest: Manifest, rng: np.random.Generator
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each table's name, a class, and its columns."""
    embedding = embed(gram, len(design.classes), design.spec.clustering.perplexity, rng)
    ids = np.array(manifest.ids)[manifest.rows(design.classes)[:, 0]]
    for place, name in enumerate(design.classes):
        x, y = embedding.points[place].T
        yield "embedding", name, {"source": source, "id": ids[place], "x": x, "y": y}
        yield "silhouettes", name, {"source": source, "silhouette": embedding.silhouette[place]}


def report(results: LayerResults) -> list[Section]:
    design, rows = results.design, results.table("silhouettes")
    pixels = rows[rows["source"] == "pixels"].set_index("class")["silhouette"]
    points = rows[rows["source"] == "responses"].merge(
        results.table("selective_counts"), on=["seed", "class"]
    )
    by_class = results.summarise("silhouette", points, "silhouette")
    by_network = points.groupby("seed")["silhouette"].mean().to_numpy(float)
    overall = results.estimate("silhouette", None, by_network)
    of_pixels = results.estimate("pixel_silhouette", None, np.array([pixels.mean()])).mean
    results.test("silhouette_vs_pixels", None, sign_test(by_network, of_pixels))
    is_target = points["class"].isin(design.targets)
    groups = (values_of(points[chosen], "silhouette") for chosen in (is_target, ~is_target))
    results.test("silhouette_targets_vs_others", None, rank_sum_test(*groups))

    pooled, of_means = (
        results.test(
            name, None, correlation_test(values_of(each, "silhouette"), values_of(each, "n_units"))
        )
        for name, each in (
            ("silhouette_with_count", points),
            (
                "silhouette_with_count_of_class_means",
                points.groupby("class")[["silhouette", "n_units"]].mean(),
            ),
        )
    )
    results.estimate("silhouette_count_r", None, np.array([pooled.effect]))
    first_seed = results.model.seeds[0]
    embedding = results.table("embedding")
    section = Section(
        title="Clustering",
        finding=(
            f"The classes' mean silhouette is {mean_and_sd(overall, 2)} in the responses and "
            f"{number(of_pixels, 2)} in the pixels; its correlation with the number of selective "
            f"units is {number(pooled.effect, 2)}."
        ),
        method=(
            f"t-SNE (perplexity {design.spec.clustering.perplexity:g}) of the selectivity "
            "images, and silhouettes in the embedding. The correlation takes each class in each "
            f"network as a point (n = {pooled.n}, p {p_value(pooled.p)}). Those points share "
            f"their images; over class means, r = {number(of_means.effect, 2)} "
            f"(n = {of_means.n}, p {p_value(of_means.p)})."
        ),
        plots=[
            Plot(
                "clustering",
                embedding_figure(
                    embedding[(embedding["seed"] == first_seed) | embedding["seed"].isna()],
                    points,
                    design.classes,
                ),
                "Embeddings of the pixels and of the first network, and each class's "
                "silhouette against its selective units in every network.",
                figure=1,
            )
        ],
        grid=Grid(
            ["Class", "Silhouette", "In pixels"],
            [
                [name, mean_and_sd(each, 2), number(pixels[name], 2)]
                for name, each in by_class.items()
            ],
        ),
    )
    return [section]


def methods(spec: Json, _: Json) -> str:
    return (
        f"Responses and pixels were embedded by t-SNE (perplexity "
        f"{spec['clustering']['perplexity']:g}), and each class was scored by its silhouette."
    )


ANALYSIS = Analysis(run, report, methods, on_pixels)
