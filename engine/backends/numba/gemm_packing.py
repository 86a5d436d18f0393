"""Packs GEMM operands, and rounds them to bfloat16 if `use_bfloat16` is not None.

The flag is None or True, since Numba prunes `is None` branches at compile time. CPUs without
bfloat16 therefore never compile its instructions.
"""

from typing import Any

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.numba.bfloat16 import pack_consecutive, pack_interleaved
from askdx.engine.backends.numba.compiler import inline_function
from askdx.engine.backends.numba.simd import full, lanes, load, store, transpose_square
from askdx.engine.types import Array

inline_ceil_div = inline_function(ceil_div)


@inline_function
def get_values_per_lane(use_bfloat16: Any) -> int:
    return 1 if use_bfloat16 is None else 2


@inline_function
def has_contiguous_rows(a: Array) -> bool:
    return a.strides[1] == a.itemsize or a.shape[1] <= 1 or not len(a)


@inline_function
def load_row_vector(a: Array, i: int, k: int, use_bfloat16: Any) -> Any:
    """Load one register of row i, starting at value or pair k. Out-of-bounds lanes are zero."""
    zero, column = full(a, 0, 1), k * get_values_per_lane(use_bfloat16)
    remaining = a.shape[1] - column if i < len(a) else 0
    first = load(a, (i, column), remaining, zero)
    if use_bfloat16 is None:
        return first
    return pack_consecutive(
        first, load(a, (i, column + lanes(zero)), remaining - lanes(zero), zero)
    )


@inline_function
def _load_panel_vector(b: Array, k: int, j: int, use_bfloat16: Any) -> Any:
    """Load one register of row, or row pair, k, starting at column j."""
    first = load_row_vector(b, k * get_values_per_lane(use_bfloat16), j, None)
    if use_bfloat16 is None:
        return first
    return pack_interleaved(first, load_row_vector(b, 2 * k + 1, j, None))


@inline_function
def pack_rows(b: Array, panels: Array, use_bfloat16: Any) -> None:
    """`pack`, for a `b` with contiguous rows."""
    lane_count, width = lanes(full(b, 0, 1)), panels.shape[2]
    depth = inline_ceil_div(len(b), get_values_per_lane(use_bfloat16))
    for start in range(0, depth, lane_count):
        for p in range(len(panels)):
            for k in range(start, min(start + lane_count, depth)):
                for j in range(0, width, lane_count):
                    store(
                        panels,
                        (p, k, j),
                        lane_count,
                        _load_panel_vector(b, k, p * width + j, use_bfloat16),
                    )


def pack(b: Array, panels: Array, use_bfloat16: Any) -> None:
    """Pack b (depth, columns) into `panels` (count, depth rounded up to whole registers, width)."""
    if has_contiguous_rows(b):
        pack_rows(b, panels, use_bfloat16)
        return
    lane_count, width, columns = lanes(full(b, 0, 1)), panels.shape[2], b.T
    for p in range(len(panels)):
        for j in range(0, width, lane_count):
            for k in range(0, panels.shape[1], lane_count):
                for r in range(lane_count):
                    store(
                        panels,
                        (p, k + r, j),
                        lane_count,
                        load_row_vector(columns, p * width + j + r, k, use_bfloat16),
                    )
                transpose_square(panels, (p, k, j))
