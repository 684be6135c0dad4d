"""How well classes separate in a t-SNE embedding (van der Maaten & Hinton 2008)."""

from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_samples
from threadpoolctl import threadpool_limits

from invarlab_analysis.stats.arrays import Floats


@dataclass(frozen=True)
class Embedding:
    points: Floats
    """(classes, n, 2)."""
    silhouette: Floats
    """(classes,): the mean over a class's points, by Euclidean distance in the embedding."""


def embed(gram: Floats, n_classes: int, perplexity: float, rng: np.random.Generator) -> Embedding:
    """From the inner products of equally many images per class, class by class."""
    norms = np.diag(gram)
    distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * gram, 0))
    seed = int(rng.integers(1 << 31))
    method = TSNE(perplexity=perplexity, metric="precomputed", init="random", random_state=seed)
    # t-SNE magnifies rounding, and its sums depend on the number of threads.
    with threadpool_limits(1):
        points = method.fit_transform(distances).astype(float)
    labels = np.repeat(np.arange(n_classes), len(gram) // n_classes)
    silhouette = silhouette_samples(points, labels).reshape(n_classes, -1).mean(axis=1)
    return Embedding(points.reshape(n_classes, -1, 2), silhouette)
