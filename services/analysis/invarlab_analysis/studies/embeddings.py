"""The rows of an embedding, and the step that embeds raw pixels once for all networks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from invarlab_analysis.stats.clustering import Embedding, embed
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.stimuli import read_images
from invarlab_analysis.studies.tasks import PixelClusteringTask
from invarlab_core.hashing import item_seed


def embedding_rows(
    source: str, embedding: Embedding, classes: Sequence[str], ids: Sequence[Sequence[str]]
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each table's name, a class, and its columns."""
    for place, name in enumerate(classes):
        x, y = embedding.points[place].T
        yield "embedding", name, {"source": source, "id": ids[place], "x": x, "y": y}
        yield "silhouettes", name, {"source": source, "silhouette": embedding.silhouette[place]}


def cluster_pixels(run: StepRun) -> Outcome:
    task, outcome = PixelClusteringTask.of(run), Outcome()
    shown, manifest = task.shown, task.shown.manifest(run)
    rows = manifest.rows(shown.views.classes)[:, 0]
    pixels = read_images(run, shown.stimuli, rows).reshape(rows.size, -1)
    gram = centred_gram(np.array_split(pixels, 32, axis=1))
    rng = np.random.default_rng(item_seed(shown.seed, "pixel_clustering"))
    embedding = embed(gram, len(rows), task.settings.perplexity, rng)
    ids = np.array(manifest.ids)[rows]
    for table, name, columns in embedding_rows(
        "pixels", embedding, shown.views.classes, ids.tolist()
    ):
        outcome.tables.add_without_network(table, name, columns, shown.seed)
    return outcome
