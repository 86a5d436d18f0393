"""The CUDA backend with a fused output layer, persistent time loops and overlapping kernels."""

from functools import cache
from typing import Any

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.base import StepFunction, check_shapes_match
from askdx.engine.backends.cuda import CudaBackend
from askdx.engine.backends.cuda.cublas import Factor
from askdx.engine.backends.cuda.device import TENSOR_CORE_CAPABILITY
from askdx.engine.backends.cuda.launcher import (
    BLOCK,
    MAX_BLOCK_SIZE,
    WARP,
    choose_block_size,
    get_array_arguments,
    get_grid,
    has_contiguous_rows,
)
from askdx.engine.backends.cuda.output_layer import FusedOutputLayer
from askdx.engine.backends.cuda.recurrence import try_recurrence
from askdx.engine.backends.cuda.small_loop import try_small_loop
from askdx.engine.backends.cuda.source import build_small_kernels_source
from askdx.engine.backends.cuda.staging import MAX_INDEX
from askdx.engine.backends.cuda.steps import record_step
from askdx.engine.packing import TimeSteps
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array

CHUNK = 32  # as in small_kernels.cu
# A matmul with a smaller dimension uses TF32, to skip the conversion kernels. Not yet tuned.
MIN_BFLOAT16_SIZE = 1024
ROWS_PER_THREAD = 16  # in a sum of rows


class FusedCudaBackend(CudaBackend):
    is_fused = True

    def __init__(self, precision: str, device_index: int = 0) -> None:
        super().__init__(precision, device_index)
        has_tensor_cores = self.device.compute_capability >= TENSOR_CORE_CAPABILITY
        self._can_use_tensor_cores = has_tensor_cores and precision != "float64"
        self._get_output_layer = cache(lambda *form: FusedOutputLayer(self, *form))

    def loop(self, step: StepFunction, steps: TimeSteps, backwards: bool = False) -> None:
        """As one kernel, where the weights fit in registers or in the L1 cache."""
        if len(steps.batch_sizes) > 1 and (calls := record_step(self, step, steps.table)):
            if self._can_use_tensor_cores and try_recurrence(self, calls, steps, backwards):
                return
            if try_small_loop(self, calls, steps, backwards):
                return
        super().loop(step, steps, backwards)

    def try_fused_softmax_cost(
        self, W_yd: Parameter, b_y: Parameter, d: Array, targets: Any, prior: Any, excluded: Any
    ) -> tuple[Array, Array] | None:
        if not (self._can_use_tensor_cores and d.size):
            return None
        if not (has_contiguous_rows(d) and has_contiguous_rows(W_yd.value)):
            return None
        is_prior_supported = not prior or (
            getattr(prior.selection, "has_one_entry_per_row", False)
            and len(prior.table) * get_array_arguments(prior.table)[1] <= MAX_INDEX
        )
        if not (is_prior_supported and hasattr(targets.g, "by_column")):
            return None
        return self._get_output_layer(d.shape[1], bool(prior))(
            W_yd, b_y, d, targets, prior, excluded
        )

    def _should_use_bfloat16(self, a: Any, b: Any) -> bool:
        is_prepared = isinstance(a, Factor) or isinstance(b, Factor)
        is_large = min(*a.shape, b.shape[1]) >= MIN_BFLOAT16_SIZE
        return self.precision == "bfloat16" and (is_prepared or is_large)

    def _launch_small(
        self, name: str, grid: tuple[int, ...], threads: int, *arguments: Any
    ) -> None:
        kernel = self.launcher.get_kernel(build_small_kernels_source(self.dtype.name), name)
        self.launcher.launch(kernel, grid, threads, *arguments)

    def add_gradients(self, dW: Array, db: Array, delta: Any, x: Array) -> None:
        """As two operations, which a graph runs at once."""
        self.add_product(dW, delta.T, x)
        self.add_rows(db, delta.exact if isinstance(delta, Factor) else delta)

    def add_rows(self, out: Array, a: Array) -> None:
        """Many rows are first summed in groups, so that more than a few blocks read them."""
        check_shapes_match(out.shape, a.shape[1:])
        rows, width = a.shape
        strip = WARP if width > 1 else 1
        threads = choose_block_size(rows * strip, MAX_BLOCK_SIZE)
        group_count = min(rows * strip // (threads * ROWS_PER_THREAD), WARP) or 1
        sums = out if group_count == 1 else self.empty(group_count, width)
        arguments = sums, *get_array_arguments(a), rows, width, strip, int(sums is out)
        self._launch_small("sum_rows", (ceil_div(width, strip), group_count), threads, *arguments)
        if sums is not out:
            self.add_rows(out, sums)

    def _gather_rows(
        self, out: Array, sparse: SparseRows, table: Array, accumulates: bool
    ) -> Array:
        check_shapes_match((*sparse.shape, out.shape[1]), (len(out), *table.shape))
        arguments = *sparse[:3], *out.shape, *get_array_arguments(out), *get_array_arguments(table)
        self._launch_small("gather_rows", *get_grid(*out.shape), *arguments, int(accumulates))
        return out

    def gather(self, sparse: SparseRows, table: Array) -> Array:
        return self._gather_rows(self.empty(sparse.row_count, table.shape[1]), sparse, table, False)

    def add_gathered(self, out: Array, sparse: SparseRows, table: Array) -> None:
        self._gather_rows(out, sparse, table, True)

    def add_scattered(self, table: Array, sparse: Any, a: Array) -> None:
        check_shapes_match((*sparse.shape, a.shape[1]), (len(a), *table.shape))
        chunk_count, width = ceil_div(len(sparse.values), CHUNK), a.shape[1]
        threads = choose_block_size(width, BLOCK // 2)
        grid, target = (chunk_count, ceil_div(width, threads)), get_array_arguments(table)
        carries = self.empty(chunk_count, width), self.launcher.allocate((chunk_count,), np.int32)
        arguments = (
            *sparse[:3],
            *sparse.by_column,
            *a.shape,
            *target,
            *get_array_arguments(a),
            *carries,
        )
        self._launch_small("scatter_chunks", grid, threads, *arguments)
        self._launch_small("add_carries", grid, threads, *carries, width, *target)
