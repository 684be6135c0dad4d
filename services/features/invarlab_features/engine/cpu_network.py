"""PyTorch on the CPU: one thread takes one batch through the stages, in buffers that it keeps."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch

from invarlab_features.engine import cpu_kernels
from invarlab_features.engine.architecture import LRN_SCALE, MID_GREY, GreyNetwork
from invarlab_features.engine.cpu_convolution import Convolution, aligned_zeros, scratch
from invarlab_features.engine.interface import BatchReader, Floats, Images, Selection
from invarlab_features.engine.winograd import Tiling, cheapest_tiling

BATCH_SIZE = 16

_thread = threading.local()


class CpuNetwork:
    batch_size = BATCH_SIZE

    def __init__(self, network: GreyNetwork) -> None:
        stay_on_this_thread()
        self._tilings = tuple(cheapest_tiling(stage) for stage in network.stages)
        biases = [network.first_bias]
        biases += [np.zeros(stage.channels, np.float32) for stage in network.stages[1:]]
        self._convolutions = [
            Convolution(tiling, kernel, bias, BATCH_SIZE)
            for tiling, kernel, bias in zip(self._tilings, network.kernels, biases, strict=True)
        ]

    def reader(self, selections: Sequence[Selection]) -> BatchReader:
        deepest = max(selection.stage for selection in selections)
        copiers = [self._copier(selection) for selection in selections]

        def read(images: Images | Floats) -> list[Floats]:
            stay_on_this_thread()
            inputs = _padded_inputs(self._tilings)
            responses = [np.empty((BATCH_SIZE, len(each.units)), np.float32) for each in selections]
            stride = self._tilings[0].stage.stride
            cpu_kernels.stack_pixels(images, stride, MID_GREY, inputs[0])
            for index, convolution in enumerate(self._convolutions[: deepest + 1]):
                for part in convolution.parts:
                    layer = self._run_stage(index, part, inputs, feed_next=index < deepest)
                    for selection, copy, out in zip(selections, copiers, responses, strict=True):
                        if selection.stage == index:
                            copy(layer, out[part])
            return responses

        return read

    def _run_stage(self, index: int, part: slice, inputs: list[Floats], feed_next: bool) -> Floats:
        stage = self._tilings[index].stage
        pad, width = self._frame(index)
        if self._is_next_input(index):
            layer = inputs[index + 1][part]
        else:
            layer = scratch("layer", (part.stop - part.start, width, width, stage.channels))
        self._convolutions[index].run(inputs[index][part], layer, pad)
        if stage.pooled and feed_next:
            next_pad = self._tilings[index + 1].stage.pad
            cpu_kernels.normalise_and_pool(layer, LRN_SCALE, inputs[index + 1][part], next_pad)
        return layer

    def _is_next_input(self, index: int) -> bool:
        """Whether the layer is written straight into the next stage's padded input."""
        return not self._tilings[index].stage.pooled and index + 1 < len(self._tilings)

    def _frame(self, index: int) -> tuple[int, int]:
        """The padding before a layer's map, and the map's width with all its padding."""
        if self._is_next_input(index):
            following = self._tilings[index + 1]
            return following.stage.pad, following.padded_size
        return 0, self._tilings[index].stage.size

    def _copier(self, selection: Selection) -> Callable[[Floats, Floats], object]:
        """From padded, channels-last maps to the selected units."""
        layer = self._tilings[selection.stage].stage.layer
        pad, width = self._frame(selection.stage)
        if np.array_equal(selection.units, np.arange(layer.n_units)):
            return lambda maps, out: cpu_kernels.channels_first(
                maps, pad, out.reshape(-1, *layer.shape)
            )
        channel, row, column = np.unravel_index(selection.units, layer.shape)
        frame = (width, width, layer.shape[0])
        places = np.ravel_multi_index((row + pad, column + pad, channel), frame)
        # The default mode would check each index again, and copy twice.
        return lambda maps, out: maps.reshape(len(maps), -1).take(places, 1, out, mode="clip")


def _padded_inputs(tilings: tuple[Tiling, ...]) -> list[Floats]:
    """This thread's own. Only the insides are ever written, so the padding stays zero."""
    if getattr(_thread, "tilings", None) != tilings:
        _thread.inputs = [
            aligned_zeros((BATCH_SIZE, tiling.padded_size, tiling.padded_size, tiling.in_channels))
            for tiling in tilings
        ]
        _thread.tilings = tilings
    inputs: list[Floats] = _thread.inputs
    return inputs


def stay_on_this_thread() -> None:
    """The engine's pool is the parallelism: OpenMP's spinning barriers stall on shared cores."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)
