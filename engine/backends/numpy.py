"""The reference backend: each operation is a line or two of NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from askdx.engine.backends.base import Backend
from askdx.engine.formulas import flatten
from askdx.engine.sparse import SparseRows
from askdx.engine.top_k import NO_INDEX, find_top_k
from askdx.engine.types import Array, Formula

GATHER_CHUNK_SIZE = 500  # rows, so that the gathered copy stays in cache


def _group_by_length(offsets: Array) -> Iterator[tuple[Array, Array]]:
    """Yield chunks of equal-length segments, and their row indices. `reduceat` is 10x slower."""
    lengths = offsets[1:] - offsets[:-1]
    for length in set(lengths.tolist()):
        segments, chunk_size = (
            (lengths == length).nonzero()[0],
            GATHER_CHUNK_SIZE // (length + 1) + 1,
        )
        for start in range(0, len(segments), chunk_size):
            chunk = segments[start : start + chunk_size]
            yield chunk, offsets[chunk, None] + np.arange(length)


class NumpyBackend(Backend):
    name = "numpy"

    def apply(self, formula: Formula, *inputs: Array, out: tuple[Array, ...]) -> None:
        # Copied first, since a result may be an input that another result overwrites.
        results = [np.array(result) for result in flatten(formula(*inputs))]
        destinations = [part for array in out for part in (array if array.ndim == 3 else [array])]
        for destination, result in zip(destinations, results, strict=True):
            destination[...] = result

    def matmul(
        self, a: Array, b: Any, plus: Array | None = None, out: Array | None = None
    ) -> Array:
        result = a @ b if plus is out else np.matmul(a, b, out=out)
        if plus is not None:
            result = np.add(result, plus, out=result if out is None else out)
        return result

    def add_rows(self, out: Array, a: Array) -> None:
        out += a.sum(axis=0)

    def dot(self, a: Array, b: Array, out: Array) -> None:
        out[...] = a @ b

    def softmax(self, z: Array, weights: Array) -> Array:
        row_max = z.max(axis=1)
        z -= row_max[:, None]
        row_sum = np.exp(z, out=z).sum(axis=1)
        z *= (weights / row_sum)[:, None]
        return row_max + np.log(row_sum)

    def segment_max(self, offsets: Array, x: Array) -> Array:
        y = self.empty(len(offsets) - 1, x.shape[1])
        for segments, row_indices in _group_by_length(offsets):
            y[segments] = x[row_indices].max(axis=1, initial=0)
        return y

    def segment_max_backward(
        self, dx: Array, offsets: Array, x: Array, y: Array, dy: Array
    ) -> None:
        for p in np.flatnonzero(np.diff(offsets)):
            argmax_rows = offsets[p] + x[offsets[p] : offsets[p + 1]].argmax(axis=0)
            dx[argmax_rows, np.arange(x.shape[1])] = dy[p] * (y[p] > 0)

    def add_gathered(self, out: Array, sparse: SparseRows, table: Array) -> None:
        for rows, entries in _group_by_length(sparse.indptr):
            out[rows] += (sparse.values[entries][:, None] @ table[sparse.indices[entries]])[:, 0]

    def add_scattered(self, table: Array, sparse: SparseRows, a: Array) -> None:
        rows, columns, values = sparse.to_coo()
        np.add.at(table, columns, values[:, None] * a[rows])

    def add_sparse(self, out: Array, sparse: SparseRows, factor: float) -> None:
        rows, columns, values = sparse.to_coo()
        np.add.at(out, (rows, columns), factor * values)

    def sparse_dots(self, sparse: SparseRows, a: Array) -> Array:
        rows, columns, values = sparse.to_coo()
        return self.array(np.bincount(rows, values * a[rows, columns], sparse.row_count))

    def select_top_k(self, scores: Array, min_score: float, excluded: Array, out: Array) -> None:
        is_column = excluded != NO_INDEX
        scores[is_column.nonzero()[0], excluded[is_column]] = -np.inf
        out[...] = find_top_k(scores, out.shape[1], min_score)

    def take_rows(self, table: Array, indices: Array, out: Array) -> None:
        table.take(indices, axis=0, out=out, mode="wrap")  # the default mode buffers `out`
