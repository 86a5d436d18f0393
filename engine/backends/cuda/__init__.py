"""The CUDA back end: CuPy's arrays, our kernels, and cuBLAS's products."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.base import Backend, check_shapes_match
from askdx.engine.backends.base import StepFunction as StepFunction
from askdx.engine.backends.cuda.cublas import Factor
from askdx.engine.backends.cuda.device import open_device
from askdx.engine.backends.cuda.graphs import Replayer
from askdx.engine.backends.cuda.launcher import (
    BLOCK,
    MAX_BLOCK_SIZE,
    MAX_GRID_THREADS,
    WARP,
    choose_block_size,
    get_array_arguments,
    get_grid,
    get_launcher,
    has_contiguous_rows,
)
from askdx.engine.backends.cuda.output_layer import FusedOutputLayer as FusedOutputLayer
from askdx.engine.backends.cuda.prefetch import Prefetcher
from askdx.engine.backends.cuda.recurrence import try_recurrence as try_recurrence
from askdx.engine.backends.cuda.small_loop import try_small_loop as try_small_loop
from askdx.engine.backends.cuda.source import formula_source, written_source
from askdx.engine.backends.cuda.staging import (
    ArrayFormat,
    DeviceRows,
    has_one_entry_per_row,
    list_sparse_arrays,
)
from askdx.engine.backends.cuda.steps import record_step as record_step
from askdx.engine.backends.tracer import Operand, describe_operands
from askdx.engine.formulas import add_all
from askdx.engine.packing import TimeSteps as TimeSteps
from askdx.engine.parameters import Parameter as Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Formula

PACK = 4  # as in common.cuh
ROW_ALIGNMENT = 8  # elements: tensor cores want rows that start on 16 bytes
WORTH_FOLDING = 1 << 21  # elements of a product, past which its bias goes in as a column


def _extent(array: Array) -> tuple[int, ...]:
    return (1, 1, *array.shape)[-2:]


class CudaBackend(Backend):
    name = "cuda"
    precisions = ("float32", "float64", "tf32", "bfloat16")
    fixed_shapes = True
    chunk_elements = 1 << 27  # chunks save memory here, not time
    parallel_chunk_elements = 1 << 62  # one kernel takes a whole vector
    batch_multiplier = 16
    is_fused = False

    def __init__(self, precision: str, device_index: int = 0) -> None:
        super().__init__(precision)
        self.device = open_device(device_index)
        self.device.check_precision(precision)
        self.device_name = self.device.name
        self.launcher = get_launcher(self.device, self.is_fused)
        self.array_format = ArrayFormat(self.dtype, has_int32_indices=self.is_fused)
        self._generated = cache(self._generated_kernel)

    def _generated_kernel(self, formula: Formula, *sides: Any) -> Any:
        inputs, outputs = ([Operand(*pair) for pair in side] for side in sides)
        source = formula_source(formula, inputs, outputs, self.dtype.name)
        return self.launcher.get_kernel(source, "formula")

    def _launch(self, name: str, grid: tuple[int, ...], threads: int, *arguments: Any) -> None:
        source = written_source(self.dtype.name, "int" if self.is_fused else "integer")
        kernel = self.launcher.get_kernel(source, name)
        self.launcher.launch(kernel, grid, threads, *arguments)

    def _with_aligned_rows(self, rows: int, width: int, dtype: Any) -> Array:
        return self.launcher.allocate((rows, width + -width % ROW_ALIGNMENT), dtype)[:, :width]

    def empty(self, *shape: int) -> Array:
        return self.launcher.allocate(shape, self.dtype)

    def empty_logits(self, rows: int, width: int) -> Array:
        return self._with_aligned_rows(rows, width, self.dtype)

    def array(self, values: ArrayLike) -> Array:
        return self.launcher.upload(super().array(values))

    def to_host(self, array: Any) -> Array:
        return array.get()

    def _upload_leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, SparseRows):
            arrays = map(self.launcher.upload, list_sparse_arrays(leaf, self.array_format))
            return DeviceRows.from_arrays([*arrays], leaf.column_count, has_one_entry_per_row(leaf))
        if isinstance(leaf, np.ndarray):
            return self.array(leaf) if leaf.dtype.kind == "f" else self.launcher.upload(leaf)
        return leaf

    def compile_step(self, function: Callable[[Any], None], mutated: list[Array]) -> Any:
        return Replayer(self, function, mutated)

    def prefetch(self, make_tree: Callable[[int], Any], worker_count: int) -> Callable[[int], Any]:
        return Prefetcher(make_tree, self.array_format, worker_count)

    def apply(self, formula: Formula, *inputs: Array, out: tuple[Array, ...]) -> None:
        rows, width = _extent(out[0])
        arguments: list[Any] = [rows, width]
        for place, array in enumerate(inputs + out):
            if array.ndim or place >= len(inputs):
                check_shapes_match(_extent(array), (rows, width))
            arguments += get_array_arguments(array)
        kernel = self._generated(formula, describe_operands(inputs), describe_operands(out))
        self.launcher.launch(kernel, *get_grid(rows, width), *arguments)

    def _make_factor(self, matrix: Any, use_bfloat16: bool) -> Factor:
        if isinstance(matrix, Factor):
            return matrix
        transposed = not has_contiguous_rows(matrix)
        stored, stride = get_array_arguments(matrix.T if transposed else matrix)
        if use_bfloat16:
            rows, width = stored.shape
            exact, stored = stored, self._with_aligned_rows(rows, width, np.uint16)
            arguments = rows, width, *get_array_arguments(stored), exact, stride
            self._launch("to_bfloat16", *get_grid(rows, ceil_div(width, PACK)), *arguments)
        return Factor(stored, transposed, matrix)

    def prepare(self, b: Any) -> Factor:
        return self._make_factor(b, self.precision == "bfloat16")

    def rounded(self, a: Array) -> Factor:
        return self.prepare(a)

    def _with_column(self, a: Array, column: Array | int) -> Array:
        """[a, column], and zeros up to an aligned width: W x + b is [W, b] [x, 1]."""
        rows, width = a.shape
        out = self.zeros(rows, width + ROW_ALIGNMENT - width % ROW_ALIGNMENT)
        out[:, :width], out[:, width] = a, column
        return out

    def _should_use_bfloat16(self, a: Any, b: Any) -> bool:
        return self.precision == "bfloat16"

    def _multiply(self, a: Any, b: Any, out: Array, accumulates: bool) -> None:
        use_bfloat16 = self._should_use_bfloat16(a, b)
        use_tf32 = self.precision in ("tf32", "bfloat16") and not use_bfloat16
        a, b = self._make_factor(a, use_bfloat16), self._make_factor(b, use_bfloat16)
        workspace = next(self.device.cublas.workspaces)
        with self.launcher.declare([a.stored, b.stored], [out, workspace]):
            self.device.cublas.multiply(a, b, out, accumulates, use_tf32, workspace)

    def matmul(
        self, a: Array, b: Any, plus: Array | None = None, out: Array | None = None
    ) -> Array:
        (rows, depth), width = a.shape, b.shape[1]
        out = self.empty(rows, width) if out is None else out
        check_shapes_match((depth, *out.shape), (b.shape[0], rows, width))
        if plus is not None and plus is not out:
            if out.size > WORTH_FOLDING:
                b = b.exact if isinstance(b, Factor) else b
                return self.matmul(self._with_column(a, 1), self._with_column(b.T, plus).T, out=out)
            self.apply(add_all, self.device.cupy.broadcast_to(plus, out.shape), out=(out,))
        if out.size and depth:
            self._multiply(a, b, out, plus is not None)
        elif plus is None:
            out[...] = 0
        return out

    def add_gradients(self, dW: Array, db: Array, delta: Any, x: Array) -> None:
        """In one product, so that δ is read once."""
        both, width = self.matmul(delta.T, self._with_column(x, 1)), x.shape[1]
        self.apply(add_all, dW, both[:, :width], out=(dW,))
        self.apply(add_all, db[:, None], both[:, width, None], out=(db[:, None],))

    def add_rows(self, out: Array, a: Array) -> None:
        check_shapes_match(out.shape, a.shape[1:])
        rows, width = a.shape
        strip = WARP if width > 1 else 1
        blocks, threads = ceil_div(width, strip), choose_block_size(rows * strip, MAX_BLOCK_SIZE)
        self._launch(
            "add_rows", (blocks,), threads, out, *get_array_arguments(a), rows, width, strip
        )

    def dot(self, a: Array, b: Array, out: Array) -> None:
        check_shapes_match(a.shape, b.shape)
        parts = self.empty(min(ceil_div(len(a), 16 * BLOCK), MAX_GRID_THREADS // BLOCK), 1)
        self._launch("partial_dots", (len(parts),), BLOCK, parts, a, b, len(a))
        out[...] = 0
        self.add_rows(out.reshape(1), parts)

    def softmax(self, z: Array, weights: Array) -> Array:
        check_shapes_match(weights.shape, z.shape[:1])
        (rows, width), logsumexp = z.shape, self.empty(len(z))
        arguments = *get_array_arguments(z), width, weights, logsumexp
        self._launch(
            "softmax", (rows,), choose_block_size(width // PACK, MAX_BLOCK_SIZE), *arguments
        )
        return logsumexp

    def segment_max(self, starts: Array, x: Array) -> Array:
        y = self.empty(len(starts) - 1, x.shape[1])
        self._launch(
            "span_maxima", *get_grid(*y.shape), starts, *y.shape, *get_array_arguments(x), y
        )
        return y

    def segment_max_backward(self, dx: Array, starts: Array, x: Array, y: Array, dy: Array) -> None:
        check_shapes_match((*dx.shape, *dy.shape), (*x.shape, *y.shape))
        matrices = (part for array in (x, y, dy, dx) for part in get_array_arguments(array))
        self._launch("set_at_maxima", *get_grid(*y.shape), starts, *y.shape, *matrices)

    def add_gathered(self, out: Array, sparse: SparseRows, table: Array) -> None:
        check_shapes_match((*sparse.shape, out.shape[1]), (len(out), *table.shape))
        arguments = *sparse[:3], *out.shape, *get_array_arguments(out), *get_array_arguments(table)
        self._launch("add_gathered", *get_grid(*out.shape), *arguments)

    def add_scattered(self, table: Array, sparse: Any, a: Array) -> None:
        check_shapes_match((*sparse.shape, a.shape[1]), (len(a), *table.shape))
        entries = sparse.indptr, *sparse.by_column, sparse.values
        arguments = *entries, *a.shape, *get_array_arguments(table), *get_array_arguments(a)
        self._launch("add_scattered", *get_grid(len(sparse.values), a.shape[1]), *arguments)

    def add_sparse(self, out: Array, sparse: SparseRows, factor: float) -> None:
        check_shapes_match(sparse.shape, out.shape)
        arguments = *sparse[:3], len(out), *get_array_arguments(out), self.dtype.type(factor)
        self._launch("add_sparse", *get_grid(1, len(out)), *arguments)

    def sparse_dots(self, sparse: SparseRows, a: Array) -> Array:
        check_shapes_match(sparse.shape, a.shape)
        out = self.empty(len(a))
        self._launch(
            "sparse_dots", *get_grid(1, len(a)), *sparse[:3], len(a), *get_array_arguments(a), out
        )
        return out

    def select_top_k(self, scores: Array, min_score: float, excluded: Array, out: Array) -> None:
        rows, width = scores.shape
        check_shapes_match((len(excluded), len(out)), (rows, rows))
        arguments = [*get_array_arguments(scores), width, self.dtype.type(min_score)]
        arguments += [*get_array_arguments(excluded), excluded.shape[1], *get_array_arguments(out)]
        self._launch(
            "select_top_k", (rows,), choose_block_size(width // 32), *arguments, out.shape[1]
        )

    def take_rows(self, table: Array, indices: Array, out: Array) -> None:
        check_shapes_match(out.shape, (len(indices), table.shape[1]))
        arguments = *get_array_arguments(out), *get_array_arguments(table), len(table)
        index_column = get_array_arguments(indices[:, None])
        self._launch("take_rows", *get_grid(*out.shape), *out.shape, *arguments, *index_column)
