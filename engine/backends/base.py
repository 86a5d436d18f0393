"""The backend interface: allocation, matmuls, reductions, gather, scatter and kernel launches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from askdx.engine.errors import DeviceError
from askdx.engine.packing import TimeSteps
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Formula

Tree = TypeVar("Tree")
StepFunction = Callable[[slice, slice, slice, slice], None]  # takes one entry of `get_slices`


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """Rebuild nested lists and named tuples, with `function` applied to each leaf."""
    if isinstance(tree, list):
        return [map_tree(function, item) for item in tree]
    if isinstance(tree, tuple) and not isinstance(tree, SparseRows):
        # Not the constructor, which may validate host arrays.
        return tuple.__new__(type(tree), [map_tree(function, item) for item in tree])
    return function(tree)


def check_shapes_match(actual: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Raise ValueError unless the dimensions are equal, since kernels do no bounds checks."""
    if actual != expected:
        raise ValueError(f"shape mismatch: got dimensions {actual}, expected {expected}")


def get_storage_type(precision: str) -> str:
    """Return the dtype of weights and activations in `precision`."""
    return "float64" if precision == "float64" else "float32"


class Backend(ABC):
    """The array operations that layers call as `ops`. Output arrays must have contiguous rows."""

    name: str
    device_name = "the CPU"
    precisions: tuple[str, ...] = ("float32", "float64")
    fixed_shapes = False  # whether batches should be padded to a few shapes
    chunk_elements = 4_000_000
    parallel_chunk_elements = 500_000
    batch_multiplier = 1  # for inference batch sizes that were chosen for one CPU thread

    def __init__(self, precision: str, device_index: int = 0) -> None:
        """In tf32 and bfloat16 only matmul operands are rounded. `device_index` selects the GPU."""
        if precision not in self.precisions:
            raise DeviceError(
                f"the {self.name} backend does not support {precision} on this machine: "
                "use --precision float32"
            )
        self.precision = precision
        self.dtype = np.dtype(get_storage_type(precision))

    def get_chunk_row_count(self, width: int) -> int:
        """Return the number of rows in a chunk of logits with `width` columns."""
        return max(1, self.chunk_elements // width)

    def split_into_chunks(self, *vectors: Array) -> list[list[Array]]:
        """Return each vector's chunks, for threads. The chunk count depends only on the length."""
        chunk_count = max(len(vectors[0]) // self.parallel_chunk_elements, 1)
        bounds = [*pairwise(len(vectors[0]) * n // chunk_count for n in range(chunk_count + 1))]
        return [[vector[start:end] for start, end in bounds] for vector in vectors]

    def empty_logits(self, row_count: int, width: int) -> Array:
        """Allocate logits (row_count, width). The backend may pad the row stride."""
        return self.empty(row_count, width)

    def empty(self, *shape: int) -> Array:
        return np.empty(shape, self.dtype)

    def zeros(self, *shape: int) -> Array:
        array = self.empty(*shape)
        array[...] = 0
        return array

    def ones(self, *shape: int) -> Array:
        array = self.empty(*shape)
        array[...] = 1
        return array

    def concatenate(self, vectors: list[Array]) -> Array:
        """Return the concatenation of the device `vectors`."""
        out, start = self.empty(sum(map(len, vectors))), 0
        for vector in vectors:
            out[start : start + len(vector)] = vector
            start += len(vector)
        return out

    def array(self, values: ArrayLike) -> Array:
        """Return the host `values` as a device array of `dtype`."""
        return np.asarray(values, self.dtype, order="C")

    def to_host(self, array: Array) -> Array:
        """Return a NumPy copy of the device `array`."""
        return np.array(array)

    def _upload_leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, SparseRows):
            return SparseRows(leaf.indptr, leaf.indices, self.array(leaf.values), leaf.column_count)
        return self.array(leaf) if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" else leaf

    def upload(self, tree: Tree) -> Tree:
        """Return `tree` with its host arrays on the device, and floats cast to `dtype`."""
        return map_tree(self._upload_leaf, tree)

    def compile_step(self, function: Callable[[Any], None], mutated: list[Array]) -> Any:
        """Return a callable equivalent to `function(upload(tree))`, optimized for repeated calls.

        `function` may modify only the arrays in `mutated`.
        """
        return lambda tree: function(self.upload(tree))

    def prefetch(self, make_tree: Callable[[int], Any], worker_count: int) -> Callable[[int], Any]:
        """Return a function from a step index to `make_tree(step)`, the input of a compiled step.

        A GPU backend builds the inputs of later steps in up to `worker_count` processes.
        """
        return make_tree

    def try_fused_softmax_cost(
        self, W_yd: Parameter, b_y: Parameter, d: Array, targets: Any, prior: Any, excluded: Any
    ) -> tuple[Array, Array] | None:
        """Return `softmax_cost` computed without storing logits, or None if unsupported."""
        return None

    @abstractmethod
    def apply(self, formula: Formula, *inputs: Array, out: tuple[Array, ...]) -> None:
        """Evaluate `formula` elementwise, into `out`. An output may alias an input.

        A 0-d array is broadcast. A 3-d array is a stack of matrices, which the formula receives, or
        returns, as a tuple.
        """

    def loop(self, step: StepFunction, steps: TimeSteps, backwards: bool = False) -> None:
        """Scan: call `step` with the slices of each time step, in reverse order if `backwards`.

        To be compilable, `step` may only index the arrays that it closes over, and pass them to
        `apply`, `add_product` and `matmul` with an `out`. Right operands must come from `prepare`.
        """
        for slices in steps.get_slices()[:: -1 if backwards else 1]:
            step(*slices)

    def prepare(self, b: Array) -> Any:
        """Return `b` packed as a right operand of `matmul`, for reuse in many calls."""
        return b

    def rounded(self, a: Array) -> Any:
        """Return `a` cast to the matmul operand type, for reuse as a left operand or its `.T`."""
        return a

    @abstractmethod
    def matmul(
        self, a: Array, b: Any, plus: Array | None = None, out: Array | None = None
    ) -> Array:
        """Return a (m, k) @ b (k, n) + plus. `plus` is a bias (n,), or `out` itself."""

    def add_product(self, out: Array, a: Array, b: Any) -> None:
        """out += a @ b"""
        self.matmul(a, b, plus=out, out=out)

    def add_gradients(self, dW: Array, db: Array, delta: Array, x: Array) -> None:
        """The backward pass of W x + b: dW += delta.T @ x, and db += delta.sum(axis=0)."""
        self.add_product(dW, delta.T, x)
        self.add_rows(db, delta)

    @abstractmethod
    def add_rows(self, out: Array, a: Array) -> None:
        """out += a.sum(axis=0)"""

    @abstractmethod
    def dot(self, a: Array, b: Array, out: Array) -> None:
        """Write the dot product of the vectors `a` and `b` to the 0-d array `out`."""

    @abstractmethod
    def softmax(self, z: Array, weights: Array) -> Array:
        """Replace each row by its softmax times its weight. Return each row's log Σ exp z."""

    @abstractmethod
    def segment_max(self, offsets: Array, x: Array) -> Array:
        """Return max(0, column maxima) of each segment x[offsets[p] : offsets[p + 1]]."""

    @abstractmethod
    def segment_max_backward(
        self, dx: Array, offsets: Array, x: Array, y: Array, dy: Array
    ) -> None:
        """Write each dy to the zeroed dx, at its segment's first row equal to y, where y > 0."""

    @abstractmethod
    def add_gathered(self, out: Array, sparse: SparseRows, table: Array) -> None:
        """out += sparse @ table"""

    def gather(self, sparse: SparseRows, table: Array) -> Array:
        """sparse @ table"""
        out = self.zeros(sparse.row_count, table.shape[1])
        self.add_gathered(out, sparse, table)
        return out

    @abstractmethod
    def add_scattered(self, table: Array, sparse: SparseRows, a: Array) -> None:
        """table += sparse.T @ a"""

    @abstractmethod
    def add_sparse(self, out: Array, sparse: SparseRows, factor: float) -> None:
        """out += factor * sparse"""

    @abstractmethod
    def sparse_dots(self, sparse: SparseRows, a: Array) -> Array:
        """Return the row-wise dot products (rows,) of `sparse` and `a`, which have equal shapes."""

    @abstractmethod
    def select_top_k(self, scores: Array, min_score: float, excluded: Array, out: Array) -> None:
        """Write `find_top_k` of the columns not in `excluded` to `out`, overwriting `scores`.

        `excluded` (rows, any) and `out` (rows, k) are int32, and padded with NO_INDEX.
        """

    @abstractmethod
    def take_rows(self, table: Array, indices: Array, out: Array) -> None:
        """out = table[indices], for int32 `indices`. NO_INDEX takes the last row."""
