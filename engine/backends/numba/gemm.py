"""GEMM: tiles of `out` are accumulated in registers.

It is faster than BLAS on the engine's skinny matmuls because it rarely copies the left operand,
packs the right operand once for many calls, and fuses the bias or gradient addition into the store.
"""

from functools import cache
from typing import Any

from askdx.engine.backends.numba.bfloat16 import dot_accumulate
from askdx.engine.backends.numba.compiler import disable_inlining, inline_function
from askdx.engine.backends.numba.cpu_features import HAS_AVX512
from askdx.engine.backends.numba.gemm_packing import (
    get_values_per_lane,
    has_contiguous_rows,
    inline_ceil_div,
    load_row_vector,
    pack_rows,
)
from askdx.engine.backends.numba.simd import allocate_on_stack, full, lanes, load, prefetch, store
from askdx.engine.types import Array

# Six rows of accumulators fill 3/4 of the registers in AVX-512, AVX2 and NEON.
TILE_ROWS = 6
TILE_REGISTERS = 4 if HAS_AVX512 else 1  # the tile width, in 512-bit registers
PANEL_BYTES = 64 * TILE_REGISTERS
BLOCK_DEPTH = 512 if HAS_AVX512 else 256  # values or pairs of the inner dimension per block
BLOCK_BYTES = 1 << (19 if HAS_AVX512 else 18)  # of panels per block, to stay in L2
STRIP_ROWS = 8 * TILE_ROWS  # rows of a column-major `a` that are packed together


@inline_function
def _multiply_add(sums: Any, a: float, b: Any, use_bfloat16: Any) -> Any:
    if use_bfloat16 is None:
        return sums + a * b
    return dot_accumulate(sums, a, b)


@inline_function
def _store_tile_row(sums: Any, plus: Array, out: Array, i: int, j: int, zero: Any) -> None:
    if i < len(out):
        count = out.shape[1] - j
        if len(plus):
            sums = sums + load(plus, (min(i, len(plus) - 1), j), count, zero)
        store(out, (i, j), count, sums)


@cache
def _make_tile_kernel(rows: int, registers: int) -> Any:
    """Return the microkernel for a tile of `out` at (i, j): `rows` <= 6 by `registers` wide."""

    @inline_function
    def compute_tile(arguments: Any, use_bfloat16: Any) -> None:
        disable_inlining()
        a, panel, plus, out, i, j, next_a, prefetch_a, next_b = arguments
        zero, last, line_elements = full(a, 0, registers), len(a) - 1, 64 // a.itemsize
        for row in range(i + TILE_ROWS, i + TILE_ROWS + rows):
            for column in range(registers + 1):
                prefetch(out, (row, j + column * line_elements))
        # Clamp to the last row. Those sums are not stored, and beyond `rows` are optimized away.
        a0, a1, a2 = a[0], a[min(1, last)], a[min(2, last)]
        a3, a4, a5 = a[min(3, last)], a[min(4, last)], a[min(5, last)]
        c0 = c1 = c2 = c3 = c4 = c5 = zero
        for k in range(a.shape[1]):
            b = load(panel, (0, k * TILE_REGISTERS * line_elements), lanes(zero), zero)
            if rows > 1 and HAS_AVX512:  # a narrow tile has no spare cycles to prefetch
                if rows == TILE_ROWS and prefetch_a:
                    prefetch(next_a, (k & 7, k))
                prefetch(panel, (0, k * TILE_REGISTERS * line_elements + next_b))
            c0, c1 = (
                _multiply_add(c0, a0[k], b, use_bfloat16),
                _multiply_add(c1, a1[k], b, use_bfloat16),
            )
            c2, c3 = (
                _multiply_add(c2, a2[k], b, use_bfloat16),
                _multiply_add(c3, a3[k], b, use_bfloat16),
            )
            c4, c5 = (
                _multiply_add(c4, a4[k], b, use_bfloat16),
                _multiply_add(c5, a5[k], b, use_bfloat16),
            )
        sums = c0, c1, c2, c3, c4, c5
        for row in range(rows):
            _store_tile_row(sums[row], plus, out, i + row, j, zero)

    return compute_tile


_TILE_1_ROW, _TILE_4_ROWS, _TILE_6_ROWS = (
    _make_tile_kernel(rows, TILE_REGISTERS) for rows in (1, 4, TILE_ROWS)
)
_TILE_1_REGISTER, _TILE_2_REGISTERS, _TILE_3_REGISTERS = (
    _make_tile_kernel(TILE_ROWS, min(registers, TILE_REGISTERS)) for registers in (1, 2, 3)
)


@inline_function
def _run_smallest_tile(rows: int, registers: int, arguments: Any, use_bfloat16: Any) -> None:
    if rows == 1:
        _TILE_1_ROW(arguments, use_bfloat16)
    elif rows <= 4 and registers >= TILE_REGISTERS - 1:
        _TILE_4_ROWS(arguments, use_bfloat16)
    elif registers >= TILE_REGISTERS:
        _TILE_6_ROWS(arguments, use_bfloat16)
    elif registers == 3:
        _TILE_3_REGISTERS(arguments, use_bfloat16)
    elif registers == 2:
        _TILE_2_REGISTERS(arguments, use_bfloat16)
    else:
        _TILE_1_REGISTER(arguments, use_bfloat16)


@inline_function
def _get_tile_rows(a: Array, i: int, k: int, depth: int, buffers: Any, use_bfloat16: Any) -> Any:
    """Return a tile's rows of `a`, starting at value or pair k, and the view to prefetch next."""
    per_lane, (strip, rows) = get_values_per_lane(use_bfloat16), buffers
    block, n = a[:, per_lane * k : per_lane * (k + depth)], lanes(full(a, 0, 1))
    if not has_contiguous_rows(a):  # column-major: copy whole cache lines
        strip_offset = i % STRIP_ROWS
        if strip_offset == 0:
            pack_rows(block[i : i + STRIP_ROWS].T, strip[None], use_bfloat16)
        tile_index, next_strip = strip_offset // TILE_ROWS, i - strip_offset + STRIP_ROWS
        row, column = (
            (next_strip, per_lane * k) if next_strip < len(a) else (0, per_lane * (k + depth))
        )
        next_a = a[
            row + tile_index // per_lane % 4 * n :, column + tile_index % per_lane :: per_lane
        ]
        return strip[:depth, strip_offset : strip_offset + TILE_ROWS].T, next_a
    next_a = block[i + TILE_ROWS :, ::per_lane]
    if use_bfloat16 is None:
        return block[i : i + TILE_ROWS], next_a
    for r in range(TILE_ROWS):
        for column in range(0, depth, n):
            store(rows, (r, column), n, load_row_vector(block, i + r, column, use_bfloat16))
    return rows[:, :depth], next_a


@inline_function
def _add_row_sums(row_sums: Array, columns: Array, i: int) -> None:
    """Add the row sums of the strip that starts at row i, while it is in cache."""
    zero, end = full(columns, 0, 3), min(i + STRIP_ROWS, columns.shape[1])
    for row in range(i, end, lanes(zero)):
        sums = load(row_sums, (0, row), end - row, zero)
        for k in range(len(columns)):
            sums = sums + load(columns, (k, row), end - row, zero)
        store(row_sums, (0, row), end - row, sums)


def gemm(
    a: Array,
    panels: Array,
    inner_size: int,
    column_count: int,
    plus: Array,
    out: Array,
    row_sums: Array,
    use_bfloat16: Any,
) -> None:
    """out = a @ b + plus, for b (inner_size, column_count) packed as `panels`.

    `plus` is empty, one row, or the shape of `out`. If `row_sums` (1, len(a)) is not empty, a's row
    sums are added to it, and `a` must be column-major.
    """
    if a.shape[1] != inner_size or out.shape != (len(a), column_count):
        raise ValueError("matmul: shapes must be a (m, k), b (k, n) and out (m, n)")
    if not (
        (has_contiguous_rows(a) or has_contiguous_rows(a.T))
        and has_contiguous_rows(plus)
        and has_contiguous_rows(out)
    ):
        raise ValueError("matmul: `plus`, `out`, and `a` or `a.T` must have contiguous rows")
    buffers = (
        allocate_on_stack(a, BLOCK_DEPTH, STRIP_ROWS),
        allocate_on_stack(a, TILE_ROWS, BLOCK_DEPTH),
    )
    per_lane, width = get_values_per_lane(use_bfloat16), panels.shape[2]
    depth = inline_ceil_div(inner_size, per_lane)
    # With few rows, process one panel at a time, in memory order.
    block_panels = (
        1 if len(a) <= STRIP_ROWS else BLOCK_BYTES // PANEL_BYTES // max(min(depth, BLOCK_DEPTH), 1)
    )
    for first_panel in range(0, max(len(panels), 1), block_panels):
        for k in range(0, max(depth, 1), BLOCK_DEPTH):
            addend = out if k else plus
            for i in range(0, len(a), TILE_ROWS):
                rows, next_a = _get_tile_rows(
                    a, i, k, min(depth - k, BLOCK_DEPTH), buffers, use_bfloat16
                )
                if len(row_sums) and first_panel == 0 and i % STRIP_ROWS == 0:
                    _add_row_sums(row_sums, a[:, k * per_lane : (k + BLOCK_DEPTH) * per_lane].T, i)
                # The last tiles each prefetch one cache line per row of the panel's next block.
                tiles_left = (len(a) - 1 - i) // TILE_ROWS
                next_b = (
                    BLOCK_DEPTH * width + tiles_left * width // TILE_REGISTERS
                    if tiles_left < TILE_REGISTERS
                    else 0
                )
                for p in range(first_panel, min(first_panel + block_panels, len(panels))):
                    prefetch_a = p == first_panel and block_panels > 1
                    arguments = (
                        rows,
                        panels[p, k:],
                        addend,
                        out,
                        i,
                        p * width,
                        next_a,
                        prefetch_a,
                        next_b,
                    )
                    registers = inline_ceil_div(column_count - p * width, lanes(full(a, 0, 1)))
                    _run_smallest_tile(len(a) - i, registers, arguments, use_bfloat16)
