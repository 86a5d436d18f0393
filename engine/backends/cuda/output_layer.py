"""Launches the fused softmax output layer of output_layer.cu."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.base import check_shapes_match
from askdx.engine.backends.cuda.launcher import BLOCK, WARP, get_array_arguments, get_grid
from askdx.engine.backends.cuda.source import build_tensor_core_source
from askdx.engine.parameters import Parameter
from askdx.engine.types import Array

if TYPE_CHECKING:
    from askdx.engine.backends.cuda import CudaBackend

MAX_SLICE_DEPTH = 128  # a thread holds its part of a slice of X, and of the sums, in registers
ROW_MULTIPLE = 128  # of every tiling's rows per block and per tile
MAX_MAGNITUDE_BLOCKS = 256
BLOCK_OVERHEAD_ROWS = 128  # starting and ending a block takes as long as this many rows of Y


class Tiling(NamedTuple):
    PARTS: int  # float16 parts of an operand
    WARPS: int
    ROW_TILES: int  # of 16 rows of X, for each warp
    TILE: int  # rows of Y in shared memory
    MIN_BLOCKS: int  # on each multiprocessor


# One float16 part has the 11 significant bits of TF32, and three more than bfloat16.
SINGLE_PART = Tiling(1, 4, 2, 32, 2)
TILINGS = {"float32": Tiling(2, 4, 1, 64, 2), "tf32": SINGLE_PART, "bfloat16": SINGLE_PART}


class SplitOperand(NamedTuple):
    parts: Array
    padded_rows: int
    inverse_scale: Array


class FusedOutputLayer:
    """The kernels for one width of d, with or without a prior."""

    def __init__(self, ops: "CudaBackend", width: int, has_prior: bool) -> None:
        self.ops, self.launcher, self.tiling = ops, ops.launcher, TILINGS[ops.precision]
        self.slice_count = ceil_div(width, MAX_SLICE_DEPTH)
        self.depth = 16 * ceil_div(width, 16 * self.slice_count)
        constants = {"DEPTH": self.depth, "SLICES": self.slice_count, "HAS_PRIOR": has_prior}
        self.source = build_tensor_core_source("output_layer.cu", self.tiling._asdict() | constants)

    def _launch(self, name: str, thread_count: int, *arguments: Any) -> None:
        kernel = self.launcher.get_kernel(self.source, name)
        self.launcher.launch(kernel, *get_grid(1, thread_count), *arguments)

    def _split_operand(self, matrix: Array) -> SplitOperand:
        padded_rows = ROW_MULTIPLE * ceil_div(len(matrix), ROW_MULTIPLE)
        shape = self.tiling.PARTS, padded_rows, self.slice_count * self.depth // 2
        parts, inverse_scale = self.launcher.allocate(shape, np.uint32), self.ops.empty()
        magnitudes = self.ops.empty(min(ceil_div(matrix.size, 4 * BLOCK), MAX_MAGNITUDE_BLOCKS))
        source = *get_array_arguments(matrix), *matrix.shape
        self._launch("find_magnitudes", len(magnitudes) * BLOCK, *source, magnitudes)
        operand = SplitOperand(parts, padded_rows, inverse_scale)
        self._launch("split_operand", parts[0].size, *source, magnitudes, len(magnitudes), *operand)
        return operand

    def _choose_split_count(self, block_count: int, y_rows: int) -> int:
        """Return how many ways to split Y's rows so that the last wave of blocks ends soonest."""
        resident_blocks = self.ops.device.multiprocessor_count * self.tiling.MIN_BLOCKS

        def estimate_duration(split_count: int) -> int:
            wave_count = ceil_div(block_count * split_count, resident_blocks)
            return wave_count * (ceil_div(y_rows, split_count) + BLOCK_OVERHEAD_ROWS)

        return min(range(1, min(WARP, y_rows // self.tiling.TILE) + 1), key=estimate_duration)

    def _run_pass(self, X: SplitOperand, Y: SplitOperand, *arguments: Any) -> tuple[Any, ...]:
        """Return the sums, exponents and totals of each split, then their two leading sizes."""
        tiling, ops = self.tiling, self.ops
        row_blocks = X.padded_rows // (16 * tiling.WARPS * tiling.ROW_TILES)
        split_count = self._choose_split_count(row_blocks * self.slice_count, Y.padded_rows)
        shape = split_count, X.padded_rows
        outputs = ops.empty(*shape, self.slice_count * self.depth), *ops.empty(2, *shape)
        shared_bytes = 2 * tiling.PARTS * tiling.TILE * (self.depth + 8) * 2
        kernel = self.launcher.get_kernel(self.source, "sum_softmax_weighted", shared_bytes)
        grid = row_blocks, split_count * self.slice_count
        self.launcher.launch(kernel, grid, WARP * tiling.WARPS, *X, *Y, *arguments, *outputs)
        return *outputs, *shape

    def __call__(
        self, W_yd: Parameter, b_y: Parameter, d: Array, targets: Any, prior: Any, excluded: Any
    ) -> tuple[Array, Array]:
        """As `softmax_cost`. Each row of `prior.selection` has one entry."""
        ops, allocate, (g, weights) = self.ops, self.launcher.allocate, targets
        (rows, width), W, b = d.shape, W_yd.value, b_y.value
        classes, entry_count = len(b), len(g.values)
        check_shapes_match(
            (*W.shape, *g.shape, *weights.shape), (classes, width, rows, classes, rows)
        )
        # A kernel does not read the arguments of what is absent, so the targets stand in for them.
        picks, table = prior or (g, d)
        if prior:
            check_shapes_match((*picks.shape, table.shape[1]), (rows, len(table), classes))
        if excluded:
            check_shapes_match(excluded.shape, g.shape)
        prior_arguments = picks.indices, picks.values, *get_array_arguments(table)

        d_split, W_split = self._split_operand(d), self._split_operand(W)
        padded_rows, padded_classes = d_split.padded_rows, W_split.padded_rows
        class_offsets, row_offsets = ops.empty(padded_classes), ops.empty(padded_rows)
        self._launch("convert_biases", padded_classes, b, classes, class_offsets, padded_classes)
        masks = allocate((2, padded_rows * padded_classes // 32), np.uint32)
        masks[...] = 0
        kinds, (logits, deltas) = allocate((entry_count,), np.int32), ops.empty(2, entry_count)
        bitmaps = masks[0], padded_rows, masks[1], padded_classes
        exclusions = *(excluded or g)[:3], int(bool(excluded))
        self._launch("build_masks", rows, *g[:2], *exclusions, rows, *bitmaps, kinds)
        entries, operands = (
            (*g[:2], *g.by_column, rows),
            (*get_array_arguments(d), *get_array_arguments(W), width, b),
        )
        self._launch(
            "compute_target_logits",
            WARP * entry_count,
            *entries,
            *operands,
            *prior_arguments,
            logits,
        )

        shared = *prior_arguments, rows, classes
        partial = self._run_pass(d_split, W_split, class_offsets, masks[0], *shared, 0)
        losses, dd = ops.empty(rows), ops.empty(rows, width)
        self.launcher.launch(
            *(
                self.launcher.get_kernel(self.source, "merge_rows"),
                (padded_rows * WARP // BLOCK,),
                BLOCK,
            ),
            *(*partial, rows, W_split.inverse_scale, *g[:3], kinds, logits, weights),
            *(*get_array_arguments(W), width, losses, dd, deltas, row_offsets),
        )
        if W_yd.grad is None:
            return losses, dd

        target_deltas = g.with_values(deltas)
        ops.add_scattered(W_yd.grad, target_deltas, d)
        ops.add_scattered(b_y.grad[:, None], target_deltas, ops.ones(rows, 1))
        partial = self._run_pass(W_split, d_split, row_offsets, masks[1], *shared, 1)
        inputs = *partial, classes, width, d_split.inverse_scale, class_offsets
        self._launch(
            "merge_classes",
            classes * (width + 1),
            *inputs,
            *get_array_arguments(W_yd.grad),
            b_y.grad,
        )
        return losses, dd
