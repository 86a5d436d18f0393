"""The CPU backend: single-threaded Numba kernels that release the GIL, for our thread pool."""

from functools import cache
from math import prod
from typing import Any

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.base import StepFunction, check_shapes_match
from askdx.engine.backends.numba import (
    cpu_features,
    gemm,
    gemm_packing,
    pooling,
    reductions,
    scatter,
)
from askdx.engine.backends.numba.compiler import compile_kernel
from askdx.engine.backends.numba.elementwise_codegen import get_elementwise_kernel
from askdx.engine.backends.numba.memory_pool import MemoryPool
from askdx.engine.backends.numba.scan_codegen import PackedMatrix, run_loop
from askdx.engine.backends.numpy import NumpyBackend
from askdx.engine.backends.tracer import describe_operands
from askdx.engine.packing import TimeSteps
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Formula

VECTOR, MATRIX, PANELS = "real[::1]", "real[:, ::1]", "real[:, :, ::1]"
STRIDED, SPARSE = "real[:, :]", f"int64[::1], int64[::1], {VECTOR}"
SIGNATURES: dict[Any, str] = {
    gemm_packing.pack: f"void({STRIDED}, {PANELS}, bfloat16_flag)",
    gemm.gemm: (
        f"void({STRIDED}, {PANELS}, intp, intp, {STRIDED}, {STRIDED}, {STRIDED}, bfloat16_flag)"
    ),
    reductions.softmax: f"void({STRIDED}, {VECTOR}, {VECTOR})",
    reductions.add_rows: f"void({VECTOR}, {STRIDED})",
    reductions.dot: f"void({VECTOR}, {VECTOR}, Array(real, 0, 'C'))",
    pooling.segment_max: f"void(int64[::1], {MATRIX}, {MATRIX})",
    pooling.segment_max_backward: f"void(int64[::1], {MATRIX}, {MATRIX}, {MATRIX}, {MATRIX})",
    scatter.add_gathered: f"void({SPARSE}, {STRIDED}, {MATRIX})",
    scatter.add_scattered: f"void({SPARSE}, {MATRIX}, {MATRIX})",
    scatter.add_sparse: f"void({SPARSE}, {STRIDED}, real)",
    scatter.sparse_dots: f"void({SPARSE}, {STRIDED}, {VECTOR})",
}
POOL_MIN_ELEMENTS = 16_000  # smaller arrays bypass the pool
MAX_CHUNK_ROWS = 256  # more rows would evict narrow logits from the cache


@cache
def _get_kernel(function: Any, precision: str) -> Any:
    if "bfloat16_flag" not in (signature := SIGNATURES[function]):  # only GEMM uses bfloat16
        precision = precision.replace("bfloat16", "float32")
    return compile_kernel(function, signature, precision)


def _check_contiguous_rows(array: Array) -> Array:
    if array.size and array.shape[1] > 1 and array.strides[1] != array.itemsize:
        raise ValueError("a kernel's arrays must have contiguous rows")
    return array


class NumbaBackend(NumpyBackend):
    name = "numba"
    precisions = ("float32", "float64", "bfloat16")[: 2 + cpu_features.HAS_AVX512_BF16]

    def __init__(self, precision: str, number: int = 0) -> None:
        super().__init__(precision)
        self._use_bfloat16 = True if precision == "bfloat16" else None
        self._lane_count = 64 // self.dtype.itemsize
        self._panel_width = gemm.PANEL_BYTES // self.dtype.itemsize
        self._dtype_name = self.dtype.name
        self._pool, self._empty_array = MemoryPool(self.dtype), self.empty(0, 0)

    def _run_kernel(self, kernel: Any, *arguments: Any) -> None:
        _get_kernel(kernel, self.precision)(*arguments)

    def apply(self, formula: Formula, *inputs: Array, out: tuple[Array, ...]) -> None:
        get_elementwise_kernel(
            formula, describe_operands(inputs), describe_operands(out), self._dtype_name
        )(*inputs, *out)

    def loop(self, step: StepFunction, steps: TimeSteps, backwards: bool = False) -> None:
        table = steps.table[::-1] if backwards else steps.table
        gemm_kernel = _get_kernel(gemm.gemm, self.precision)
        run_loop(self, gemm_kernel, step, table, self._empty_array, self._use_bfloat16)

    def empty(self, *shape: int) -> Array:
        return (
            self._pool(*shape) if prod(shape) > POOL_MIN_ELEMENTS else np.empty(shape, self.dtype)
        )

    def get_chunk_row_count(self, width: int) -> int:
        row_count = min(super().get_chunk_row_count(width), MAX_CHUNK_ROWS)
        return max(row_count - row_count % gemm.STRIP_ROWS, 2 * gemm.STRIP_ROWS)

    def empty_logits(self, row_count: int, width: int) -> Array:
        """Align rows to cache lines. An odd stride in lines spreads them over the cache sets."""
        return self._pool(row_count, (ceil_div(width, self._lane_count) | 1) * self._lane_count)[
            :, :width
        ]

    def prepare(self, b: Any) -> PackedMatrix:
        if isinstance(b, PackedMatrix):
            return b
        (depth, column_count), width = b.shape, self._panel_width
        if b.itemsize not in b.strides:
            b = np.ascontiguousarray(b)
        register_count = ceil_div(depth, self._lane_count * (2 if self._use_bfloat16 else 1))
        buffer = self._pool(ceil_div(column_count, width), register_count * self._lane_count, width)
        self._run_kernel(gemm_packing.pack, b, buffer, self._use_bfloat16)
        return PackedMatrix(buffer, b.shape)

    def _run_gemm(self, a: Array, b: Any, plus: Array, out: Array, row_sums: Array) -> None:
        buffer, shape = self.prepare(b)
        self._run_kernel(gemm.gemm, a, buffer, *shape, plus, out, row_sums, self._use_bfloat16)

    def matmul(
        self, a: Array, b: Any, plus: Array | None = None, out: Array | None = None
    ) -> Array:
        out = self.empty(len(a), b.shape[1]) if out is None else out
        addend = (
            self._empty_array
            if plus is None
            else out
            if plus is out
            else plus.reshape(1, b.shape[1])
        )
        self._run_gemm(a, b, addend, out, self._empty_array)
        return out

    def add_gradients(self, dW: Array, db: Array, delta: Array, x: Array) -> None:
        """Compute both gradients in one kernel, so that `delta` is read once."""
        check_shapes_match(db.shape, delta.shape[1:])
        self._run_gemm(_check_contiguous_rows(delta).T, x, dW, dW, db[None])

    def add_rows(self, out: Array, a: Array) -> None:
        check_shapes_match(out.shape, a.shape[1:])
        self._run_kernel(reductions.add_rows, out, _check_contiguous_rows(a))

    def dot(self, a: Array, b: Array, out: Array) -> None:
        check_shapes_match(a.shape, b.shape)
        self._run_kernel(reductions.dot, a, b, out)

    def softmax(self, z: Array, weights: Array) -> Array:
        check_shapes_match(weights.shape, z.shape[:1])
        logsumexp = self.empty(len(z))
        self._run_kernel(reductions.softmax, _check_contiguous_rows(z), weights, logsumexp)
        return logsumexp

    def segment_max(self, offsets: Array, x: Array) -> Array:
        y = self.empty(len(offsets) - 1, x.shape[1])
        self._run_kernel(pooling.segment_max, offsets, x, y)
        return y

    def segment_max_backward(
        self, dx: Array, offsets: Array, x: Array, y: Array, dy: Array
    ) -> None:
        check_shapes_match((*dx.shape, *dy.shape), (*x.shape, *y.shape))
        self._run_kernel(pooling.segment_max_backward, offsets, x, y, dy, dx)

    def add_gathered(self, out: Array, sparse: SparseRows, table: Array) -> None:
        check_shapes_match((*sparse.shape, out.shape[1]), (len(out), *table.shape))
        self._run_kernel(scatter.add_gathered, *sparse[:3], _check_contiguous_rows(out), table)

    def add_scattered(self, table: Array, sparse: SparseRows, a: Array) -> None:
        check_shapes_match((*sparse.shape, a.shape[1]), (len(a), *table.shape))
        self._run_kernel(scatter.add_scattered, *sparse[:3], table, a)

    def add_sparse(self, out: Array, sparse: SparseRows, factor: float) -> None:
        check_shapes_match(sparse.shape, out.shape)
        self._run_kernel(scatter.add_sparse, *sparse[:3], out, factor)

    def sparse_dots(self, sparse: SparseRows, a: Array) -> Array:
        check_shapes_match(sparse.shape, a.shape)
        out = self.zeros(len(a))
        self._run_kernel(scatter.sparse_dots, *sparse[:3], a, out)
        return out
