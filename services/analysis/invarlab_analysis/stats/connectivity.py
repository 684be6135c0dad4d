"""The weights that reach a group of units from groups in the layer before."""

from dataclasses import dataclass

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Responses, ratio


@dataclass(frozen=True)
class Convolution:
    kernel: Responses
    """(output channels, input channels of one group, rows, columns)."""
    stride: int
    padding: int
    groups: int


@dataclass(frozen=True)
class Inputs:
    """Per source unit, over some target units: its connections to them, and their summed weight."""

    count: Indices
    weight: Floats

    def mean_weight(self, sources: Indices) -> float:
        return float(ratio(self.weight[sources].sum(), np.array(self.count[sources].sum(), float)))


def backtrack(
    units: Indices, shape: tuple[int, ...], source_shape: tuple[int, ...], convolution: Convolution
) -> Inputs:
    """Follow flat `units` of a (channel, row, column) layer back. Padding is not a source."""
    kernel = convolution.kernel
    n_out, per_group, height, width = kernel.shape
    margin = convolution.padding
    padded = (source_shape[0], source_shape[1] + 2 * margin, source_shape[2] + 2 * margin)
    count, weight = np.zeros(padded, np.int64), np.zeros(padded)
    for channel, row, column in zip(*np.unravel_index(units, shape), strict=True):
        first = channel // (n_out // convolution.groups) * per_group
        top, left = row * convolution.stride, column * convolution.stride
        field = np.s_[first : first + per_group, top : top + height, left : left + width]
        count[field] += 1
        weight[field] += kernel[channel]
    inside = np.s_[:, margin : margin + source_shape[1], margin : margin + source_shape[2]]
    return Inputs(count[inside].ravel(), weight[inside].ravel())


def homogeneity(mean_weights: Floats) -> Floats:
    """Per group: 1 / s.d. of its mean weights (groups, levels) from each level's sources.

    Undefined where some level has no connection: an s.d. of fewer values would not compare.
    """
    return ratio(1.0, mean_weights.std(axis=1, ddof=1))
