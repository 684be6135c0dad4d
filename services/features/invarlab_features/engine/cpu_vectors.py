"""Small matrices times long rows, for use inside Numba kernels.

Numba will not vectorise a loop over this many rows that might overlap, so the loops are spelled out
for LLVM. Numba's cache does not notice changes to this file: delete `__pycache__` after one.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from invarlab_features.engine.interface import Floats

# Channels handled at once, which LLVM splits for narrower processors: one AVX-512 register for a
# matrix of fixed size, and two for any other.
LANES = 16
WIDE_LANES = 32
# Target rows summed at once, so that each load from the source is used several times.
ROWS = 4

# Tuples rather than an array, so that the size is part of the type and known when compiling.
Matrix = tuple[tuple[np.float32, ...], ...]


class _Vectors:
    """Writes the instructions for vectors of `lanes` floats."""

    def __init__(self, context: Any, builder: Any, lanes: int) -> None:
        self._context, self._builder, self._lanes = context, builder, lanes
        self._type = ir.VectorType(ir.FloatType(), lanes)
        self._multiply_add = builder.module.declare_intrinsic(
            f"llvm.fmuladd.v{lanes}f32", fnty=ir.FunctionType(self._type, [self._type] * 3)
        )
        self.zero = self._type(None)

    def array(self, array_type: Any, value: Any) -> Any:
        return self._context.make_array(array_type)(self._context, self._builder, value)

    def index(self, number: int) -> Any:
        return self._context.get_constant(types.intp, number)

    def loop(self, array: Any, axis: int, step: int) -> Any:
        length = self._builder.extract_value(array.shape, axis)
        return cgutils.for_range_slice(self._builder, self.index(0), length, self.index(step))

    def address(self, array: Any, row: Any, column: Any) -> Any:
        row_bytes = self._builder.mul(row, self._builder.extract_value(array.strides, 0))
        start = cgutils.pointer_add(self._builder, array.data, row_bytes)  # type: ignore[no-untyped-call]
        return self._builder.gep(start, [column])

    def load(self, array: Any, row: Any, column: Any) -> Any:
        return self._builder.load(self._vector_address(array, row, column), align=4)

    def store(self, vector: Any, array: Any, row: Any, column: Any) -> None:
        self._builder.store(vector, self._vector_address(array, row, column), align=4)

    def multiply_add(self, number: Any, vector: Any, total: Any) -> Any:
        first = self._builder.insert_element(self.zero, number, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), self._lanes)(None)
        weight = self._builder.shuffle_vector(first, first, everywhere)
        return self._builder.call(self._multiply_add, [weight, vector, total])

    def _vector_address(self, array: Any, row: Any, column: Any) -> Any:
        return self._builder.bitcast(self.address(array, row, column), self._type.as_pointer())


def _multiply_fixed(_: Any, matrix: Any, source: Any, target: Any) -> Any:
    """target = matrix @ source, where rows are contiguous and a multiple of LANES long."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        code = _Vectors(context, builder, LANES)
        inputs, outputs = code.array(source, values[1]), code.array(target, values[2])
        with code.loop(inputs, 1, LANES) as (column, _):
            rows = [code.load(inputs, code.index(j), column) for j in range(len(matrix[0]))]
            for i in range(len(matrix)):
                total = code.zero
                for j, row in enumerate(rows):
                    total = code.multiply_add(builder.extract_value(values[0], [i, j]), row, total)
                code.store(total, outputs, code.index(i), column)

    return types.void(matrix, source, target), generate


def _multiply_any(_: Any, matrix: Any, source: Any, target: Any) -> Any:
    """The same for a matrix whose size is known only at run time, and multiples of WIDE_LANES."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = _Vectors(context, builder, WIDE_LANES)
        weights, inputs, outputs = map(code.array, signature.args, values)
        last = builder.sub(builder.extract_value(weights.shape, 0), code.index(1))
        totals = [cgutils.alloca_once_value(builder, code.zero) for _ in range(ROWS)]  # type: ignore[no-untyped-call]
        with code.loop(weights, 0, ROWS) as (first, _):
            # Rows past the end repeat the last one.
            rows = [builder.add(first, code.index(i)) for i in range(ROWS)]
            rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows]
            with code.loop(inputs, 1, WIDE_LANES) as (column, _):
                for total in totals:
                    builder.store(code.zero, total)
                with code.loop(weights, 1, 1) as (j, _):
                    vector = code.load(inputs, j, column)
                    for i, total in zip(rows, totals, strict=True):
                        weight = builder.load(code.address(weights, i, j))
                        builder.store(code.multiply_add(weight, vector, builder.load(total)), total)
                for i, total in zip(rows, totals, strict=True):
                    code.store(builder.load(total), outputs, i, column)

    return types.void(matrix, source, target), generate


multiply_fixed = cast(Callable[[Matrix, Floats, Floats], None], intrinsic(_multiply_fixed))
multiply_any = cast(Callable[[Floats, Floats, Floats], None], intrinsic(_multiply_any))
