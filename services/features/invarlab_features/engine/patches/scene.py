"""A network's layers for the image without a probe, to which the probes' changes are added."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from invarlab_features.engine.architecture import MID_GREY, GreyNetwork, Stage
from invarlab_features.engine.cuda_network import Normaliser, max_pool
from invarlab_features.engine.interface import Doubles, Indices, Selection
from invarlab_features.engine.probes import WHITE

# Up to this many units, their own dot products cost less than the last stage's whole window.
FEW_UNITS = 600


class Weights:
    """A network's kernels on a device, as (tap, output, input in group).

    They are transformed anew for each block, so a kept network takes no more room than its weights.
    """

    def __init__(self, network: GreyNetwork, device: str) -> None:
        self.stages = network.stages
        self.kernels = [
            torch.tensor(kernel, device=device).flatten(2).permute(2, 0, 1).contiguous()
            for kernel in network.kernels
        ]
        self.first_bias = torch.tensor(network.first_bias, device=device)
        self.normalisers = [
            Normaliser(s.channels, device) if s.pooled else None for s in self.stages
        ]


@dataclass(frozen=True, eq=False)
class Maps:
    """One stage as (row, column, channel): before ReLU, after normalisation, and as passed on."""

    sums: torch.Tensor
    normalised: torch.Tensor
    passed_on: torch.Tensor


class Scene:
    """One network, its chosen units, and the image. `response` is the sum over those units."""

    def __init__(self, weights: Weights, selection: Selection, image: Doubles) -> None:
        device = weights.first_bias.device
        self.weights = weights
        self.stages = weights.stages[: selection.stage + 1]
        self.image = torch.tensor(image.astype(np.float32), device=device)
        self.maps: list[Maps] = []
        inputs = self.image[..., None] - MID_GREY
        for index, stage in enumerate(self.stages):
            sums = _convolve(inputs, stage, weights.kernels[index])
            if index == 0:
                sums += weights.first_bias
            inputs = normalised = sums.relu()
            if normalise := weights.normalisers[index]:
                normalised = normalise(normalised)
                inputs = max_pool(normalised[None])[0]
            self.maps.append(Maps(sums, normalised, inputs))

        last = self.stages[-1]
        # (channel, row, column) by unit.
        self.units: Indices = np.stack(np.unravel_index(selection.units, last.layer.shape))
        channel, row, column = torch.tensor(self.units, device=device)
        self.unit_sums = self.maps[-1].sums[row, column, channel]
        self.response = float(self.unit_sums.relu().sum(dtype=torch.float64))
        # How often each unit is chosen, as (row, column, channel); None if the units are few.
        self.counts: torch.Tensor | None = None
        if selection.stage == 0 or len(selection.units) > FEW_UNITS:
            counts = np.bincount(selection.units, minlength=last.layer.n_units).astype(np.float32)
            by_channel = torch.tensor(counts, device=device).view(last.layer.shape)
            self.counts = by_channel.permute(1, 2, 0).contiguous()

    def pixel_changes(
        self, spots: torch.Tensor, tops: torch.Tensor, lefts: torch.Tensor
    ) -> torch.Tensor:
        """clip(image +- spot) - image, as (probe, row, column), with a place's signs together."""
        _, height, width = spots.shape
        pixels = self.image.unfold(0, height, 1).unfold(1, width, 1)[tops, lefts]
        signed = [torch.minimum(spots, WHITE - pixels), torch.minimum(spots, pixels).neg_()]
        return torch.stack(signed, dim=1).flatten(0, 1)


def _convolve(maps: torch.Tensor, stage: Stage, kernel: torch.Tensor) -> torch.Tensor:
    padded = F.pad(maps, (0, 0, stage.pad, stage.pad, stage.pad, stage.pad))
    by_group = torch.unflatten(padded, 2, (stage.groups, -1))
    patches = by_group.unfold(0, stage.kernel, stage.stride).unfold(1, stage.kernel, stage.stride)
    # (group, position, tap and input) @ (group, tap and input, output)
    patches = patches.permute(2, 0, 1, 4, 5, 3).reshape(stage.groups, stage.size**2, -1)
    filters = torch.unflatten(kernel, 1, (stage.groups, -1)).permute(1, 2, 0, 3).flatten(2)
    return (patches @ filters.mT).transpose(0, 1).reshape(stage.size, stage.size, -1)
