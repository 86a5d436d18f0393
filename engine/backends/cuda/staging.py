"""Moves a batch to fixed addresses on the GPU in one copy, for which the host does not wait."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends.base import map_tree
from askdx.engine.backends.cuda.launcher import Launcher
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array

ALIGNMENT = 256  # bytes
MAX_INDEX = 2**31 - 1


class ArrayFormat(NamedTuple):
    dtype: np.dtype[Any]  # of floats
    has_int32_indices: bool  # in sparse matrices; otherwise int64


class DeviceRows(SparseRows):
    """Sparse rows on the device. A slice of the rows lacks the two attributes."""

    # The entries in column order, so that a scatter needs no atomics. With int32 indices, their
    # indices and their rows. Otherwise one array of (column << 32 | index).
    by_column: list[Array]
    has_one_entry_per_row: bool

    @classmethod
    def from_arrays(cls, arrays: list[Array], width: int, one_per_row: bool) -> "DeviceRows":
        """`arrays` are in the order of `list_sparse_arrays`."""
        starts, columns, values, *by_column = arrays
        rows = cls(starts, columns, values, width)
        rows.by_column, rows.has_one_entry_per_row = by_column, one_per_row
        return rows

    def with_values(self, values: Array) -> "DeviceRows":
        arrays = [self.indptr, self.indices, values, *self.by_column]
        return self.from_arrays(arrays, self.column_count, self.has_one_entry_per_row)


def has_one_entry_per_row(sparse: SparseRows) -> bool:
    return len(sparse.indices) == sparse.row_count and bool(np.diff(sparse.indptr).all())


def _sort_by_column(columns: Array, index_bits: int, key_type: Any) -> Array:
    """Return the sorted (column << index_bits | index), which is faster than a stable argsort."""
    keys = np.left_shift(columns, index_bits, dtype=key_type)
    keys |= np.arange(len(columns), dtype=key_type)
    keys.sort()
    return keys


def list_sparse_arrays(sparse: SparseRows, array_format: ArrayFormat) -> list[Array]:
    """Return the host arrays of the `DeviceRows` for `sparse`."""
    used = slice(sparse.indptr[0], sparse.indptr[-1])
    starts, columns = sparse.indptr - used.start, sparse.indices[used]
    values = sparse.values[used].astype(array_format.dtype)
    if max(len(columns), *sparse.shape) > MAX_INDEX:
        raise ValueError(f"a sparse matrix on a GPU has at most {MAX_INDEX:,} entries or columns")
    if not array_format.has_int32_indices:
        return [starts, columns, values, _sort_by_column(columns, 32, np.int64)]
    starts, columns, bits = (
        starts.astype(np.int32),
        columns.astype(np.int32),
        len(columns).bit_length(),
    )
    keys = _sort_by_column(
        columns, bits, np.int32 if sparse.column_count << bits <= MAX_INDEX else np.int64
    )
    rows = order = (keys & (1 << bits) - 1).astype(np.int32, copy=False)
    if not has_one_entry_per_row(sparse):
        rows = np.arange(sparse.row_count, dtype=np.int32).repeat(np.diff(starts)).take(order)
    return [starts, columns, values, order, rows]


class FlatTree:
    """The arrays of a tree of host arrays, in the order of its leaves."""

    def __init__(self, tree: Any, array_format: ArrayFormat) -> None:
        self.array_format = array_format
        self.signature: list[Any] = []  # everything that a graph freezes
        self.arrays: list[Array] = []
        self.is_variable: list[bool] = []  # whether an array's length varies within a signature
        self.array_counts: list[int] = []  # of each sparse leaf
        map_tree(self._add_leaf, tree)

    def _add_leaf(self, leaf: Any) -> None:
        if isinstance(leaf, SparseRows):
            arrays = list_sparse_arrays(leaf, self.array_format)
            self.signature.append((leaf.shape, one_per_row := has_one_entry_per_row(leaf)))
            self.arrays += arrays
            self.is_variable += [False, *(not one_per_row for _ in arrays[1:])]
            self.array_counts.append(len(arrays))
        elif isinstance(leaf, np.ndarray):
            dtype = self.array_format.dtype if leaf.dtype.kind == "f" else leaf.dtype
            self.signature.append((leaf.shape, dtype.char))
            self.arrays.append(np.ascontiguousarray(leaf, dtype))
            self.is_variable.append(False)
        else:
            self.signature.append(leaf)

    def compute_layout(self, byte_counts: list[int]) -> tuple[list[int], list[int]]:
        """Return each array's offset, and the bounds of the segments that hold them.

        The first segment has all arrays of fixed length. Each other array is a segment.
        """
        offsets, bounds, end = [0] * len(byte_counts), [0], 0
        for index in sorted(range(len(offsets)), key=self.is_variable.__getitem__):
            if self.is_variable[index]:
                bounds.append(end)
            offsets[index] = end
            end += byte_counts[index] + -byte_counts[index] % ALIGNMENT
        return offsets, [*bounds, end]


class Packet(NamedTuple):
    """A tree of host arrays as bytes."""

    signature: tuple[Any, ...]
    bounds: list[int]  # of the payload's segments
    payload: Array
    get_tree: Callable[[], Any]  # needed only for a new signature


def pack_tree(tree: Any, array_format: ArrayFormat) -> Packet:
    flat = FlatTree(tree, array_format)
    offsets, bounds = flat.compute_layout([array.nbytes for array in flat.arrays])
    payload = np.zeros(bounds[-1], np.uint8)
    for offset, array in zip(offsets, flat.arrays, strict=True):
        payload[offset : offset + array.nbytes] = array.reshape(-1).view(np.uint8)
    return Packet(tuple(flat.signature), bounds, payload, lambda: tree)


class Stage:
    """Device memory for trees of one signature. `tree` always shows the last packet sent."""

    def __init__(self, launcher: Launcher, array_format: ArrayFormat, tree: Any) -> None:
        flat = FlatTree(tree, array_format)
        # Whole multiples of the alignment, so that a variable array's view fills its segment.
        byte_counts = [
            (3 * array.nbytes // 2 // ALIGNMENT + 2) * ALIGNMENT if is_variable else array.nbytes
            for array, is_variable in zip(flat.arrays, flat.is_variable, strict=True)
        ]
        offsets, self.bounds = flat.compute_layout(byte_counts)
        self.memory = launcher.allocate((self.bounds[-1],), np.uint8)
        spans = zip(offsets, byte_counts, flat.arrays, strict=True)
        views = (self.memory[start : start + count].view(a.dtype) for start, count, a in spans)
        self.tree = _replace_leaves(tree, views, iter(flat.array_counts))

    def can_hold(self, packet: Packet) -> bool:
        segments = zip(pairwise(packet.bounds), pairwise(self.bounds), strict=True)
        return all(end - start <= limit - offset for (start, end), (offset, limit) in segments)

    def arrange_payload(self, packet: Packet, out: Array) -> None:
        """Copy the segments of `packet` to their offsets in `memory`, but in `out` on the host."""
        for offset, (start, end) in zip(self.bounds[:-1], pairwise(packet.bounds), strict=True):
            out[offset : offset + end - start] = packet.payload[start:end]


def _replace_leaves(tree: Any, views: Iterator[Any], array_counts: Iterator[int]) -> Any:
    def replace_leaf(leaf: Any) -> Any:
        if isinstance(leaf, SparseRows):
            arrays = [next(views) for _ in range(next(array_counts))]
            return DeviceRows.from_arrays(arrays, leaf.column_count, has_one_entry_per_row(leaf))
        return next(views).reshape(leaf.shape) if isinstance(leaf, np.ndarray) else leaf

    return map_tree(replace_leaf, tree)


class TransferBuffer:
    """Carries a packet on the copy stream, while earlier steps still run on the main one."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.cuda = launcher, launcher.device.cupy.cuda
        self.arrived, self.consumed = (self.cuda.Event(disable_timing=True) for _ in range(2))
        self.on_host = self.on_device = np.empty(0, np.uint8)

    def _allocate(self, capacity: int) -> None:
        self.on_host = np.ndarray(capacity, np.uint8, self.cuda.alloc_pinned_memory(capacity))
        self.on_device = self.launcher.allocate((capacity,), np.uint8)
        self.launcher.device.stream.synchronize()  # queued work may be the memory's last owner

    def send(self, packet: Packet, stage: Stage) -> None:
        device, size = self.launcher.device, len(stage.memory)
        if not size:
            return
        self.consumed.synchronize()  # its last use, some steps ago
        if size > len(self.on_host):
            self._allocate(2 * size)
        stage.arrange_payload(packet, self.on_host)
        on_device: Any = self.on_device[:size]
        on_device.set(self.on_host[:size], device.copy_stream)
        self.arrived.record(device.copy_stream)
        device.stream.wait_event(self.arrived)
        stage.memory[...] = on_device
        self.consumed.record(device.stream)
