"""The CSR matrix used for embedding lookups, bags of symptoms, targets and masks."""

from typing import NamedTuple

import numpy as np

from askdx.engine.types import Array


def lengths_to_offsets(lengths: Array) -> Array:
    """Return the n + 1 int64 offsets of n consecutive segments with these `lengths`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `arange(start, start + length)` for each pair."""
    offsets = lengths_to_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


class SparseRows(NamedTuple):
    """A CSR matrix: `values[e]` is at (r, `indices[e]`), for indptr[r] <= e < indptr[r+1].

    Duplicate entries are summed.
    """

    indptr: Array
    indices: Array
    values: Array
    column_count: int

    @classmethod
    def from_lengths(
        cls, lengths: Array, indices: Array, values: Array | float, column_count: int
    ) -> "SparseRows":
        """Build a matrix with `lengths[r]` entries in row r. A scalar `values` is broadcast."""
        # Checked here, on the host, because kernels do not check their indices.
        if len(indices) and not 0 <= indices.min() <= indices.max() < column_count:
            raise IndexError(
                f"indices must be in [0, {column_count}), got {indices.min()} to {indices.max()}"
            )
        indptr = lengths_to_offsets(lengths)
        if indptr[-1] != len(indices):
            raise ValueError(f"lengths sum to {indptr[-1]}, but len(indices) is {len(indices)}")
        return cls(
            indptr, indices.astype(np.int64), np.full(len(indices), values, float), column_count
        )

    @classmethod
    def one_hot(cls, ids: Array, column_count: int) -> "SparseRows":
        """Return a (len(ids), column_count) matrix with a 1 in column `ids[r]` of row r."""
        return cls.from_lengths(np.ones(len(ids), np.int64), ids, 1.0, column_count)

    @classmethod
    def from_mean_pooling(cls, lengths: Array, ids: Array, column_count: int) -> "SparseRows":
        """Return a matrix whose row r averages the next `lengths[r]` ids. An empty row is zero."""
        return cls.from_lengths(lengths, ids, 1 / np.repeat(lengths, lengths), column_count)

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, self.column_count

    def slice_rows(self, row_range: slice) -> "SparseRows":
        """Return a view of the rows in `row_range`, which needs an explicit start and stop."""
        return self._replace(indptr=self.indptr[row_range.start : row_range.stop + 1])

    def to_coo(self) -> tuple[Array, Array, Array]:
        """Return three vectors: the row, column and value of each entry."""
        entry_range = slice(self.indptr[0], self.indptr[-1])
        rows = np.repeat(np.arange(self.row_count), np.diff(self.indptr))
        return rows, self.indices[entry_range], self.values[entry_range]
