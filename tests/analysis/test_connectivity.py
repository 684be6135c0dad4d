import numpy as np
import pytest
import torch

from invarlab_analysis.stats.connectivity import Convolution, backtrack, homogeneity
from invarlab_features.engine import alexnet


def autograd_inputs(units, source_shape, convolution):
    """Per source unit, the gradient of the units' sum: the total weight by which it feeds them."""
    source = torch.zeros(1, *source_shape, dtype=torch.float64, requires_grad=True)
    kernel, stride, padding, groups = vars(convolution).values()
    output = torch.conv2d(source, torch.tensor(kernel).double(), None, stride, padding, 1, groups)
    output.flatten()[units].sum().backward()
    return source.grad.numpy().ravel()


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "groups", "source_shape", "shape"),
    [
        ("relu5", 1, 1, 2, (384, 13, 13), (256, 13, 13)),
        ("relu4", 1, 1, 2, (384, 13, 13), (384, 13, 13)),
        ((6, 2, 5, 3), 2, 2, 3, (6, 9, 12), (6, 5, 7)),
        ((4, 3, 3, 3), 1, 0, 1, (3, 6, 6), (4, 4, 4)),
    ],
)
def test_backtracked_inputs_equal_autograd(kernel, stride, padding, groups, source_shape, shape):
    rng = np.random.default_rng(0)
    kernel = alexnet.weights(0)[kernel] if isinstance(kernel, str) else rng.normal(size=kernel)
    convolution = Convolution(kernel, stride, padding, groups)
    of_ones = Convolution(np.ones_like(kernel), stride, padding, groups)
    index = np.arange(np.prod(shape)).reshape(shape)
    corners = index[[0, -1]][:, [0, -1]][:, :, [0, -1]].ravel()
    for units in (*corners[:, None], rng.choice(index.size, 30, replace=False)):
        inputs = backtrack(units, shape, source_shape, convolution)
        expected = autograd_inputs(units, source_shape, convolution)
        np.testing.assert_allclose(inputs.weight, expected, atol=1e-12)
        np.testing.assert_array_equal(inputs.count, autograd_inputs(units, source_shape, of_ones))


def test_the_mean_is_over_connections_and_missing_where_there_are_none():
    kernel = np.array([[1.0, 2, 6]]).reshape(1, 1, 1, 3)
    inputs = backtrack(np.array([0, 1]), (1, 1, 3), (1, 1, 5), Convolution(kernel, 1, 0, 1))
    assert inputs.mean_weight(np.array([0, 1])) == pytest.approx((1 + 2 + 1) / 3)
    assert np.isnan([inputs.mean_weight(np.array(none, int)) for none in ([4], [])]).all()


def test_homogeneity():
    weights = np.array([[1, 2, 3], [2, 2, 2], [1, np.nan, 3], [0, 0.1, 0.2]])
    np.testing.assert_allclose(homogeneity(weights), [1, np.nan, np.nan, 10])
