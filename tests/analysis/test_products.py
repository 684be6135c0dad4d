"""Distances from products against SciPy, and what counts as resolved against float64 networks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist

from invarlab_analysis.stats.products import Products

PAIRS = np.triu_indices(8, 1)


@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(3, 40))
def test_distances_are_those_of_scipy(seed, n, n_units):
    patterns = np.random.default_rng(seed).normal(1, 1, (n, n_units))
    products = Products.of(patterns)
    for distances, metric in [
        (products.squared_distances(), "sqeuclidean"),
        (products.cosine_distances(), "cosine"),
        (products.correlation_distances(), "correlation"),
    ]:
        np.testing.assert_allclose(distances, cdist(patterns, patterns, metric), atol=1e-9)


def test_averages_subsets_and_centring_are_those_of_the_patterns():
    rng = np.random.default_rng(0)
    patterns, weights = rng.normal(2, 1, (6, 20)), rng.dirichlet(np.ones(6), 3)
    products = Products.of(patterns)
    for derived, expected in [
        (products.averaged(weights), weights @ patterns),
        (products.subset([4, 0]), patterns[[4, 0]]),
        (products.centred(), patterns - patterns.mean(axis=0)),
    ]:
        np.testing.assert_allclose(derived.gram(), expected @ expected.T, atol=1e-10)


def test_distances_far_below_the_rounding_of_a_correlation_are_kept():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=500), rng.normal(size=(8, 500))
    small, tiny = (
        Products.of(shared + size * own).correlation_distances() for size in (1e-5, 1e-10)
    )
    np.testing.assert_allclose(tiny[PAIRS], 1e-10 * small[PAIRS], rtol=1e-4)


def test_reasons_for_being_unresolved():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=500), rng.normal(size=(8, 500))

    def reason(patterns, precision="float32"):
        length = np.linalg.norm(patterns[0])
        matrix = Products.of(patterns).matrix
        return Products.of_network(matrix, precision, length).unresolved_correlations()

    assert reason(shared + 1e-3 * own) is None
    assert "rounding" in reason(shared + 1e-3 * own, "bfloat16")
    assert "rounding" in reason(shared + 1e-6 * own)
    assert "rounding" in reason(np.outer(np.arange(1, 9), shared))
    assert "same response" in reason(shared + 0 * own)
    assert "constant" in reason(np.outer(np.arange(1, 9), np.ones(500)))
    assert "not finite" in reason(np.nan * own)


def errors_of_resolved_layers(name, images, faintness=None):
    """For each, the worst relative error of a distance. `faintness` divides the contrast."""
    # Imported here, so that the other tests need no network library.
    import torch

    from invarlab_features.extraction.hooks import watch
    from invarlab_features.extraction.images import as_batches
    from invarlab_features.zoo.layers import select_layers
    from tests.features.extracting import Subject

    subject = Subject(name, size=images.shape[1], weights="random")
    outline = subject.source.outline
    if faintness:
        faint = replace(outline.preprocessing, mean=(-faintness,) * 3, sd=(faintness,) * 3)
        outline = replace(outline, preprocessing=faint)
        subject.source = replace(subject.source, outline=outline)
    found = dict(zip(subject.names(), subject.compare(images, subject.names()), strict=True))
    errors = {}

    def see(layer, output):
        if not found[layer.name].unresolved_correlations():
            exact = Products.of(output.flatten(1).numpy()).correlation_distances()[PAIRS]
            errors[layer.name] = np.abs(
                found[layer.name].correlation_distances()[PAIRS] / exact - 1
            ).max()

    with torch.inference_mode():
        (batch,) = as_batches(images, outline.preprocessing, len(images), "cpu")
        module = subject.extractor.zoo.load(subject.source.choice, None).double()
        watch(module, batch.double(), select_layers(outline, ["all"]), see)
    return errors, len(found)


@pytest.mark.parametrize(
    "name", ["googlenet", "shufflenet_v2_x1_0", "mobilenet_v2", "mnasnet1_0", "resnet152"]
)
def test_random_networks_are_resolved_and_right_for_real_objects(name, real_data):
    files = sorted((real_data / "brain/kriegeskorte92/stimuli").glob("*.png"))[70:78]
    images = np.stack([Image.open(file).convert("RGB").resize((64, 64)) for file in files])
    errors, n_layers = errors_of_resolved_layers(name, images)
    assert len(errors) >= n_layers - 1
    assert max(errors.values()) < 0.01


def test_a_layer_is_unresolved_before_its_distances_go_wrong():
    images = np.random.default_rng(0).integers(0, 256, (8, 48, 48, 3), np.uint8)
    runs = [errors_of_resolved_layers("mobilenet_v2", images, faint) for faint in (1e3, 1e4, 1e5)]
    assert len(runs[0][0]) > 100
    assert len(runs[-1][0]) < runs[-1][1]
    assert max(error for errors, _ in runs for error in errors.values()) < 0.05
