"""The small float32 matrix products of a two-dimensional transform.

BLAS would start threads of its own, and its rounding may change with their number. Here every sum
runs in index order, whatever the vector width. Numba alone does not keep a block of sums in vector
registers, which is worth a factor of two, so the inner loop is written as LLVM instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

ROW_MULTIPLE = 6
COLUMN_MULTIPLE = 32

Matrix = NDArray[np.float32]


@njit(nogil=True, cache=True)
def transform_in_place(terms: Matrix, waves: Matrix, scratch: Matrix) -> None:
    """terms[i, j] becomes waves[i] @ terms[i, j] @ waves[j].

    Every matrix is C-contiguous and (rows, columns), in whole multiples of ROW_MULTIPLE and
    COLUMN_MULTIPLE. It stands for its top left square; the rest is padding.
    """
    for i in range(len(terms)):
        for j in range(len(terms)):
            _multiply(waves[i], terms[i, j], scratch)
            _multiply(scratch, waves[j], terms[i, j])


@njit(nogil=True, cache=True)
def _multiply(a: Matrix, b: Matrix, out: Matrix) -> None:
    rows, columns = out.shape
    depth = min(rows, columns)
    for column in range(0, columns, COLUMN_MULTIPLE):
        for row in range(0, rows, ROW_MULTIPLE):
            _multiply_block(a, b, out, row, column, depth)  # type: ignore[call-arg]


@intrinsic
def _multiply_block(
    _typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any, depth: Any
) -> tuple[Any, Any]:
    """Fills the block of out = a[:, :depth] @ b[:depth] whose top left corner is (row, column)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        helpers: Any = cgutils  # mostly untyped
        lanes = ir.VectorType(ir.FloatType(), COLUMN_MULTIPLE)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), COLUMN_MULTIPLE), None)
        row, column, depth = arguments[3:]
        rows = [builder.add(row, row.type(offset)) for offset in range(ROW_MULTIPLE)]

        def address(argument: int, indices: list[Any], item: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, arguments[argument])
            pointer = helpers.get_item_pointer(context, builder, kind, array, indices)
            return builder.bitcast(pointer, item.as_pointer())

        sums = [helpers.alloca_once_value(builder, lanes(None)) for _ in rows]
        with helpers.for_range(builder, depth) as loop:
            from_b = builder.load(address(1, [loop.index, column], lanes), align=4)
            for index, total in zip(rows, sums, strict=True):
                from_a = builder.load(address(0, [index, loop.index], lanes.element))
                spread = builder.insert_element(lanes(None), from_a, ir.IntType(32)(0))
                spread = builder.shuffle_vector(spread, spread, first_lane)
                product = builder.fmul(spread, from_b, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for index, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(2, [index, column], lanes), align=4)

    return types.void(a, b, out, types.intp, types.intp, types.intp), emit
