"""`clustering`: whether classes cluster in a layer, and whether those that do have more units."""

import numpy as np

from invarlab_analysis.figures.clustering import embedding_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, mean_and_sd, number, p_value
from invarlab_analysis.stats.across_networks import correlation_test, rank_sum_test, sign_test
from invarlab_analysis.stats.clustering import embed
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.embeddings import embedding_rows
from invarlab_analysis.studies.network import Network


def run(network: Network) -> None:
    design, manifest = network.design, network.manifest("selectivity")
    rows = manifest.rows(design.classes)[:, 0]
    ids = np.array(manifest.ids)[rows].tolist()
    for layer, matrix in network.layer_responses("selectivity", network.layers.studied).items():
        gram = centred_gram(block[rows.ravel()] for _, block in matrix.blocks())
        rng = network.rng("clustering", layer)
        embedding = embed(gram, len(rows), design.spec.clustering.perplexity, rng)
        for table, name, columns in embedding_rows("responses", embedding, design.classes, ids):
            network.record(table, layer, name, columns)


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


ANALYSIS = Analysis(run, report)
