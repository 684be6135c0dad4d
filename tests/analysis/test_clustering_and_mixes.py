import numpy as np
import pytest
import scipy.io
from scipy.ndimage import gaussian_filter
from sklearn.metrics import silhouette_score

from invarlab_analysis.stats.clustering import embed
from invarlab_analysis.stats.feature_mix import correlations, mixes
from invarlab_analysis.stats.gram import centred_gram


def test_the_gram_matrix_keeps_distances_under_a_large_common_response():
    values = (1e4 + np.random.default_rng(0).normal(size=(12, 50))).astype(np.float32)
    gram = centred_gram(np.array_split(values, 4, axis=1))
    squares = ((values[:, None].astype(float) - values) ** 2).sum(axis=2)
    np.testing.assert_allclose(
        np.diag(gram)[:, None] + np.diag(gram) - 2 * gram, squares, atol=1e-9
    )


def test_only_a_planted_class_has_a_high_silhouette():
    values = np.random.default_rng(0).normal(size=(3, 40, 20))
    values[1] += 3
    gram = centred_gram([values.reshape(120, 20)])
    first, second = (embed(gram, 3, 15, np.random.default_rng(1)) for _ in range(2))
    assert first.silhouette[1] > 0.7
    assert np.abs(first.silhouette[[0, 2]]).max() < 0.15
    overall = silhouette_score(first.points.reshape(120, 2), np.repeat(range(3), 40))
    assert first.silhouette.mean() == pytest.approx(overall)
    np.testing.assert_array_equal(first.points, second.points)


def test_a_planted_mix_is_recovered():
    rng = np.random.default_rng(0)
    parts = rng.normal(100, [[10], [20], [5]], (3, 4000))
    whole = [0.15, 0.25, 0.6] @ parts + rng.normal(0, 2, 4000)
    found = mixes(parts, whole, 20)
    assert len(found.r) == 231
    assert found.weights[found.r.argmax()].tolist() == [0.15, 0.25, 0.6]
    expected = np.corrcoef(found.weights @ parts, whole)[-1, :-1]
    np.testing.assert_allclose(found.r, expected)
    np.testing.assert_allclose(correlations(found.weights @ parts, whole), expected)
    assert np.isnan(correlations(parts, np.full(4000, 127.5))).all()


def test_the_authors_stored_images_give_their_correlations(real_data):
    stored = scipy.io.loadmat(real_data / "cheon2022-results" / "RESULT_PFI_toilet_viewpoint.mat")
    images = np.stack(stored["PFI_RESULT"].ravel())
    for blur, expected in ((0, 0.48), (3, 0.90)):
        *specific, invariant = gaussian_filter(images, blur, axes=(1, 2)).reshape(4, -1)
        assert mixes(np.stack(specific), invariant, 20).r.max() == pytest.approx(expected, abs=0.01)
