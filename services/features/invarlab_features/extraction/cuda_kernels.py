"""Triton kernels: convolution on tensor cores with float32's accuracy, and finishing maps.

Maps are (image, row, column, channel). A tensor core reads 11 bits of each factor, so every number
is split into a leading part that has only those and a remainder, and three products are added.
No size is known when compiling, so a few kernels serve every network.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from invarlab_features.extraction.steps import UNBOUNDED, Finish


class Tile(NamedTuple):
    """One block of threads' share of the output, and how it is run."""

    positions: int
    channels: int
    warps: int
    stages: int


# WIDE is for layers whose channels it divides.
NARROW = Tile(128, 64, 4, 3)
WIDE = Tile(128, 128, 8, 4)
# Terms in one sum on the tensor cores. They round towards zero, so long sums are kept off them.
TERMS = 32
# Channels come in fours, to be copied 16 bytes at a time.
QUAD = 4
FINISHED_UNITS = 1024


class Convolution:
    """One group, no dilation, and a multiple of QUAD output channels."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, padding: list[int], stride: list[int]
    ) -> None:
        self._channels, in_channels, *self._window = weight.shape
        self._padding, self._stride = padding, stride
        self._tile = NARROW if self._channels % WIDE.channels else WIDE
        self._bias = weight.new_zeros(self._channels) if bias is None else bias.clone()
        # A row of the window lies in one run of the maps' memory.
        runs = F.pad(weight.permute(0, 2, 3, 1), (0, -in_channels % QUAD)).flatten(2)
        spare = (0, -runs.shape[2] % TERMS, 0, 0, 0, -self._channels % self._tile.channels)
        runs = F.pad(runs, spare).contiguous()
        self._leading = ((runs.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)
        self._remainder = runs - self._leading
        self.n_bytes = 2 * runs.nbytes

    def __call__(self, finish: Finish, maps: Tensor, addend: Tensor | None = None) -> Tensor:
        """From and to (image, channel, row, column)."""
        inputs, tile = maps.permute(0, 2, 3, 1), self._tile
        if spare := -maps.shape[1] % QUAD:
            inputs = F.pad(inputs, (0, spare))
        sizes = zip(maps.shape[2:], self._padding, self._window, self._stride, strict=True)
        rows, columns = ((size + 2 * pad - window) // step + 1 for size, pad, window, step in sizes)
        out = maps.new_empty(len(maps), rows, columns, self._channels)
        n_positions = len(maps) * rows * columns
        n_tiles = -(-n_positions // tile.positions) * (len(self._leading) // tile.channels)
        _convolve[(n_tiles,)](
            _aligned(inputs),
            self._leading,
            self._remainder,
            self._bias,
            *_finishing(finish, addend, out),
            n_positions,
            *inputs.shape[1:3],
            inputs.shape[3] // QUAD,
            rows,
            columns,
            self._channels // QUAD,
            *self._window,
            *self._padding,
            *self._stride,
            POSITIONS=tile.positions,
            CHANNELS=tile.channels,
            TERMS=TERMS,
            num_warps=tile.warps,
            num_stages=tile.stages,
        )
        return out.permute(0, 3, 1, 2)


def finished(finish: Finish, maps: Tensor, addend: Tensor | None = None) -> Tensor:
    """From and to (image, channel, row, column), with a multiple of QUAD channels."""
    inputs = _aligned(maps.permute(0, 2, 3, 1))
    out = torch.empty_like(inputs)
    n_quads = inputs[0].numel() // QUAD
    _finish[(-(-n_quads * QUAD // FINISHED_UNITS), len(maps))](
        inputs, *_finishing(finish, addend, out), n_quads, maps.shape[1] // QUAD, FINISHED_UNITS
    )
    return out.permute(0, 3, 1, 2)


def _finishing(finish: Finish, addend: Tensor | None, out: Tensor) -> tuple[Any, ...]:
    """The kernels' arguments from `out` to `adds`. `out` stands in for what is not read."""
    return (
        out,
        out if finish.affine is None else finish.affine,
        out if addend is None else _aligned(addend.permute(0, 2, 3, 1)),
        *(finish.bounds or UNBOUNDED),
        int(finish.affine is not None),
        int(addend is not None),
    )


def _aligned(values: Tensor) -> Tensor:
    values = values.contiguous()
    return values.clone() if values.data_ptr() % 16 else values


def _kernel(function: Any) -> Any:
    """Triton would otherwise compile anew for each integer that is 1 or a multiple of 16."""
    integers = [name for name, kind in function.__annotations__.items() if kind is tl.int32]
    return triton.jit(function, do_not_specialize=integers)


@_kernel
def _convolve(
    maps: tl.tensor,
    leading: tl.tensor,
    remainder: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    affine: tl.tensor,
    addend: tl.tensor,
    low: tl.float32,
    high: tl.float32,
    scales: tl.int32,
    adds: tl.int32,
    n_positions: tl.int32,
    height: tl.int32,
    width: tl.int32,
    in_quads: tl.int32,
    rows: tl.int32,
    columns: tl.int32,
    out_quads: tl.int32,
    window_rows: tl.int32,
    window_columns: tl.int32,
    pad_rows: tl.int32,
    pad_columns: tl.int32,
    row_stride: tl.int32,
    column_stride: tl.int32,
    POSITIONS: tl.constexpr,
    CHANNELS: tl.constexpr,
    TERMS: tl.constexpr,
) -> None:
    # From these the compiler knows that addresses and masks hold for four values at a time.
    in_channels, n_channels = 4 * in_quads, 4 * out_quads
    line, run = width * in_channels, window_columns * in_channels
    across, per_run = (n_channels + CHANNELS - 1) // CHANNELS, (run + TERMS - 1) // TERMS
    position = tl.program_id(0) // across * POSITIONS + tl.arange(0, POSITIONS)
    channel = tl.program_id(0) % across * CHANNELS + tl.arange(0, CHANNELS)
    term = tl.arange(0, TERMS)

    # Positions past the end read the first ones again, and are not stored.
    read = position % n_positions
    top = read // columns % rows * row_stride - pad_rows
    left = (read % columns * column_stride - pad_columns) * in_channels
    corner = maps + ((read // (columns * rows) * height + top).to(tl.int64) * line + left)
    first, last = -left, tl.minimum(in_quads * width - left // 4, window_columns * in_quads) * 4
    weight = channel[None, :] * (window_rows * per_run * TERMS) + term[:, None]

    sums = tl.full((POSITIONS, CHANNELS), 0, tl.float32)
    for step in range(window_rows * per_run):
        row, along = step // per_run, (step % per_run * TERMS + term)[None, :]
        in_rows = (top + row >= 0) & (top + row < height)
        inside = in_rows[:, None] & (along >= first[:, None]) & (along < last[:, None])
        x = tl.load(corner[:, None] + (row * line + along), inside, 0.0)
        w_leading = tl.load(leading + step * TERMS + weight)
        w_remainder = tl.load(remainder + step * TERMS + weight)
        # The leading part is worked out anew for each product, or the compiler would pass it
        # through shared memory. Cutting is near enough for the small one.
        bits = x.to(tl.int32, bitcast=True)
        x_remainder = x - (bits - (bits << 19 >> 19)).to(tl.float32, bitcast=True)
        x_cut = (bits & -0x2000).to(tl.float32, bitcast=True)
        x_leading = ((bits + 0x1000) & -0x2000).to(tl.float32, bitcast=True)
        part = tl.dot(x_remainder, w_leading, input_precision="tf32")
        part = tl.dot(x_cut, w_remainder, part, input_precision="tf32")
        sums += tl.dot(x_leading, w_leading, part, input_precision="tf32")

    exists = (channel < n_channels)[None, :]
    sums += tl.load(bias + channel[None, :], exists, 0.0)
    if scales:
        scale = tl.load(affine + channel[None, :], exists, 0.0)
        sums = tl.fma(sums, scale, tl.load(affine + n_channels + channel[None, :], exists, 0.0))
    unit = position.to(tl.int64)[:, None] * n_channels + channel[None, :]
    exists &= (position < n_positions)[:, None]
    if adds:
        sums += tl.load(addend + unit, exists, 0.0)
    tl.store(out + unit, tl.where(sums < low, low, tl.where(sums > high, high, sums)), exists)


@_kernel
def _finish(
    maps: tl.tensor,
    out: tl.tensor,
    affine: tl.tensor,
    addend: tl.tensor,
    low: tl.float32,
    high: tl.float32,
    scales: tl.int32,
    adds: tl.int32,
    image_quads: tl.int32,
    quads: tl.int32,
    UNITS: tl.constexpr,
) -> None:
    within, n_channels = tl.program_id(0) * UNITS + tl.arange(0, UNITS), 4 * quads
    exists, channel = within < 4 * image_quads, within % n_channels
    unit = tl.program_id(1).to(tl.int64) * (4 * image_quads) + within
    sums = tl.load(maps + unit, exists, 0.0)
    if scales:
        sums = tl.fma(sums, tl.load(affine + channel), tl.load(affine + n_channels + channel))
    if adds:
        sums += tl.load(addend + unit, exists, 0.0)
    tl.store(out + unit, tl.where(sums < low, low, tl.where(sums > high, high, sums)), exists)
