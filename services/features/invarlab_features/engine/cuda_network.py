"""PyTorch on CUDA: Winograd's convolution as three matrix products a stage.

Not cuDNN, because PyTorch falls back from one of its algorithms to the next when memory is short,
and that would change the last bits from run to run.
"""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F

from invarlab_features.engine.architecture import (
    MID_GREY,
    POOL_STRIDE,
    POOL_WINDOW,
    GreyNetwork,
    Stage,
    lrn_band,
)
from invarlab_features.engine.interface import BatchReader, Floats, Images, Selection
from invarlab_features.engine.winograd import cheapest_tiling

_thread = threading.local()


def worker_stream() -> torch.cuda.Stream:
    if not hasattr(_thread, "stream"):
        _thread.stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream: torch.cuda.Stream = _thread.stream
    return stream


class CudaNetwork:
    batch_size = 64

    def __init__(self, network: GreyNetwork) -> None:
        torch.set_float32_matmul_precision("highest")  # no TF32
        self._stages = network.stages
        self._layers = TensorLayers(network, "cuda")
        # Each worker has its own stream, which would not wait for this one's uploads.
        torch.cuda.current_stream().synchronize()

    def reader(self, selections: Sequence[Selection]) -> BatchReader:
        depth = 1 + max(selection.stage for selection in selections)
        shapes = [self._stages[selection.stage].layer.shape for selection in selections]
        coordinates = [
            torch.tensor(np.stack(np.unravel_index(selection.units, shape)), device="cuda")
            for selection, shape in zip(selections, shapes, strict=True)
        ]
        torch.cuda.current_stream().synchronize()

        def read(images: Images | Floats) -> list[Floats]:
            responses = [
                torch.empty(len(images), len(selection.units), pin_memory=True)
                for selection in selections
            ]
            with torch.cuda.stream(worker_stream()):
                dtype = torch.uint8 if images.dtype == np.uint8 else torch.float32
                pixels = torch.empty(images.shape, dtype=dtype, pin_memory=True)
                pixels.numpy()[:] = images
                layers = self._layers(pixels.cuda(non_blocking=True), depth)
                for index, layer in enumerate(layers):
                    for selection, at, out in zip(selections, coordinates, responses, strict=True):
                        if selection.stage == index:
                            channel, row, column = at
                            out.copy_(layer[:, row, column, channel], non_blocking=True)
            worker_stream().synchronize()
            return [out.numpy() for out in responses]

        return read


class TensorLayers:
    """The arithmetic alone, which runs on any device and so can be tested without a GPU."""

    def __init__(self, network: GreyNetwork, device: str) -> None:
        biases = [network.first_bias, *(None for _ in network.stages[1:])]
        self._stages = [
            _TensorStage(stage, kernel, bias, device)
            for stage, kernel, bias in zip(network.stages, network.kernels, biases, strict=True)
        ]

    def __call__(self, pixels: torch.Tensor, depth: int) -> Iterator[torch.Tensor]:
        """The first `depth` layers, each (image, row, column, channel)."""
        maps = pixels[..., None].float() - MID_GREY
        for index, stage in enumerate(self._stages[:depth]):
            maps = stage.convolve(maps)
            yield maps
            if stage.pooled and index + 1 < depth:
                maps = max_pool(stage.normalise(maps))


class _TensorStage:
    def __init__(self, stage: Stage, kernel: Floats, bias: Floats | None, device: str) -> None:
        self.pooled = stage.pooled
        self._tiling = tiling = cheapest_tiling(stage)
        self._weights = tiling.transform_kernel(kernel, device).mT.contiguous()
        self._bias = None if bias is None else torch.tensor(bias, device=device)
        # A Kronecker product transforms rows and columns in one pass over memory.
        self._spread, self._collect = (
            torch.tensor(np.kron(matrix, matrix), dtype=torch.float32, device=device)
            for matrix in (tiling.spread, tiling.collect)
        )
        self.normalise = Normaliser(stage.channels, device)

    def convolve(self, maps: torch.Tensor) -> torch.Tensor:
        tiling, stage = self._tiling, self._tiling.stage
        span, tile, tiles = tiling.span, tiling.tile, tiling.tiles_per_side
        n_images = len(maps)

        after = tiling.padded_size * stage.stride - stage.in_size - stage.pad
        padded = F.pad(maps, (0, 0, stage.pad, after, stage.pad, after))
        blocks = padded.unfold(1, stage.stride, stage.stride).unfold(2, stage.stride, stage.stride)
        patches = blocks.flatten(3).unfold(1, span, tile).unfold(2, span, tile)
        # To (row in patch, column in patch, group, image, tile row, tile column, channel).
        patches = torch.unflatten(patches, 3, (stage.groups, -1)).permute(5, 6, 3, 0, 1, 2, 4)

        points = self._spread @ patches.reshape(span * span, -1)
        products = points.view(len(self._weights), n_images * tiles * tiles, -1) @ self._weights
        sums = self._collect @ products.view(span * span, -1)

        sums = sums.view(tile, tile, stage.groups, n_images, tiles, tiles, -1)
        sums = sums.permute(3, 4, 0, 5, 1, 2, 6)
        if self._bias is not None:
            sums += self._bias
        layer = torch.clamp_min(sums, 0, out=sums.new_empty(sums.shape))
        return layer.view(n_images, tiles * tile, tiles * tile, -1)[:, : stage.size, : stage.size]


class Normaliser:
    """Local response normalisation along the last axis."""

    def __init__(self, n_channels: int, device: str) -> None:
        self._band = torch.tensor(lrn_band(n_channels), device=device)
        self._ones = torch.ones(n_channels, device=device)

    def __call__(self, maps: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        squares = (maps * maps).view(-1, maps.shape[-1])
        gains = torch.addmm(self._ones, squares, self._band, out=out).pow_(-0.75)
        return gains.view(maps.shape).mul_(maps)


def max_pool(maps: torch.Tensor) -> torch.Tensor:
    windows = maps.unfold(1, POOL_WINDOW, POOL_STRIDE).unfold(2, POOL_WINDOW, POOL_STRIDE)
    return windows.amax((4, 5))
