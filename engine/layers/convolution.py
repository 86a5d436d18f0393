"""1-D convolutions over concatenated sequences: z_t = W [x_t-k; ...; x_t+k] + b.

A sparse matrix selects each window's rows. Positions outside a sequence have no entry, which
zero-pads the sequence and keeps adjacent sequences independent.
"""

from collections.abc import Callable

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows, concatenate_ranges
from askdx.engine.types import Array


def _compute_window_rows(lengths: Array, window_size: int) -> tuple[Array, Array]:
    """Return each window's row indices and in-sequence flags, both (rows, window_size)."""
    # Built transposed, since NumPy is slow when the innermost axis is short.
    offsets, times = (
        np.arange(window_size)[:, None] - (window_size - 1) // 2,
        concatenate_ranges(0 * lengths, lengths),
    )
    is_in_sequence = (times >= -offsets) & (np.repeat(lengths, lengths) - times > offsets)
    return (np.arange(len(times)) + offsets).T, is_in_sequence.T


def build_multi_hot_windows(
    lengths: Array, window_size: int, row_count: int, ids: Array, symbol_count: int
) -> SparseRows:
    """Return `windows` (row_count, window_size symbol_count) for `multi_hot_convolution`.

    `ids` holds the concatenated sequences. Rows beyond len(ids) are empty padding.
    """
    window_rows, is_in_sequence = _compute_window_rows(lengths, window_size)
    column_indices = (
        ids.take(window_rows.T, mode="clip").T + symbol_count * np.arange(window_size)
    ).ravel()[is_in_sequence.ravel()]
    return SparseRows.from_lengths(
        np.pad(is_in_sequence.sum(axis=1), (0, row_count - len(ids))),
        column_indices,
        1.0,
        window_size * symbol_count,
    )


def build_window_indices(lengths: Array, window_size: int, row_count: int) -> SparseRows:
    """Return `window_indices` (row_count window_size, row_count) for `convolution`.

    Rows beyond sum(lengths) are empty padding.
    """
    window_rows, is_in_sequence = _compute_window_rows(lengths, window_size)
    has_entry = np.pad(is_in_sequence.ravel(), (0, row_count * window_size - is_in_sequence.size))
    return SparseRows.from_lengths(has_entry, window_rows[is_in_sequence], 1.0, row_count)


def multi_hot_convolution(
    ops: Backend, W: Parameter, b: Parameter, windows: SparseRows
) -> tuple[Array, Callable[[Array], None]]:
    """Return z (rows, L) and the backward pass, for one-hot x: z sums one row of W per position.

    W (window_size symbols, L), b (L), windows (rows, window_size symbols).
    """
    z = ops.empty(windows.row_count, len(b.value))
    z[...] = b.value
    ops.add_gathered(z, windows, W.value)

    def backward(dz: Array) -> None:
        ops.add_scattered(W.grad, windows, dz)
        ops.add_rows(b.grad, dz)

    return z, backward


def convolution(
    ops: Backend, W: Parameter, b: Parameter, window_indices: SparseRows, x: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """Return z (rows, L) and the backward pass, which maps dz to dx.

    W (L, window_size N), b (L), window_indices (rows window_size, rows), x (rows, N).
    """
    windows = ops.gather(window_indices, x).reshape(len(x), W.value.shape[1])
    z = ops.matmul(windows, W.value.T, plus=b.value)

    def backward(dz: Array) -> Array:
        ops.add_gradients(W.grad, b.grad, dz, windows)
        dx = ops.zeros(*x.shape)  # summed over all windows that contain the row
        ops.add_scattered(
            dx,
            window_indices,
            ops.matmul(dz, W.value).reshape(window_indices.row_count, x.shape[1]),
        )
        return dx

    return z, backward
