"""Device arrays, with only the methods that the back end may use and none that read a value."""

import ctypes
import os
from collections import defaultdict
from math import prod
from types import SimpleNamespace

import numpy as np

from cupy import cuda

GUARD = 512
NAN = b"\xff"
_free = defaultdict(list)


class Memory:
    """From a pool like CuPy's: once freed, an address goes to the next array of that size."""

    def __init__(self, size):
        if size > int(os.environ.get("EMULATED_GPU_BYTES", 1 << 40)):
            raise cuda.OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self.size, self.pool = size, _free[size]
        self.bytes = self.pool.pop() if self.pool else np.full(size + 3 * GUARD, 255, np.uint8)
        self.first = GUARD + -self.bytes.ctypes.data % GUARD
        self.ptr = ptr = self.bytes.ctypes.data + self.first
        # NaN throughout, so that reading what was never written shows.
        cuda.get_current_stream().poison(lambda: ctypes.memset(ptr, 255, size))

    def __del__(self):
        if hasattr(self, "bytes"):
            outside = self.bytes[: self.first], self.bytes[self.first + self.size :]
            if any(part.tobytes().strip(NAN) for part in outside):
                cuda.faults.append("a kernel wrote outside its array")
            self.pool.append(self.bytes)


class ndarray:
    """Views keep their subclass, as CuPy's do."""

    def __init__(self, shape, dtype):
        shape = (shape,) if isinstance(shape, int) else shape
        memory = Memory(prod(shape) * np.dtype(dtype).itemsize)
        self._wrap(np.ndarray(shape, dtype, memory.bytes, memory.first), memory)

    def _wrap(self, view, memory):
        self._view, self._memory, self.nbytes = view, memory, view.nbytes
        self.shape, self.strides, self.ndim = view.shape, view.strides, view.ndim
        self.size, self.dtype, self.itemsize = view.size, view.dtype, view.itemsize
        return self

    def _make_view(self, view, array_type=None):
        return object.__new__(array_type or type(self))._wrap(view, self._memory)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._view.ctypes.data, mem=self._memory)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self._view)

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(i, str) for i in index):
            raise ValueError(f"invalid literal for int(): {index}")
        assert all(isinstance(i, int | slice | None) or i is ... for i in index), index
        return self._make_view(self._view[index if ... in index else (*index, ...)])

    def __setitem__(self, index, value):
        assert isinstance(value, ndarray | int | float), "CuPy refuses assignment from the host"
        target, source = self[index]._view, getattr(value, "_view", value)
        cuda.get_current_stream().enqueue(lambda: np.copyto(target, source))

    @property
    def T(self):
        return self.transpose()

    def transpose(self, *axes):
        return self._make_view(self._view.transpose(*axes))

    def reshape(self, *shape):
        view = self._view.reshape(*shape)
        assert not view.size or np.may_share_memory(view, self._view), "a reshape made a copy"
        return self._make_view(view)

    def view(self, dtype=None, type=None):
        return self._make_view(self._view.view(dtype or self.dtype), type)

    def copy(self):
        copy = empty(self.shape, self.dtype)
        copy[...] = self
        return copy

    def get(self):
        cuda.get_current_stream().synchronize()
        return self._view.copy()

    def set(self, array, stream):
        """Asynchronous: the host's array is read only when the stream gets there."""
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        assert stream.captured is None, "transfers from the host cannot be captured"
        target = self._view
        stream.enqueue(lambda: np.copyto(target, array))


empty = ndarray


def asarray(host):
    array = empty(host.shape, host.dtype)
    array.set(host.copy(), cuda.get_current_stream())
    return array


def broadcast_to(array, shape):
    return array._make_view(np.broadcast_to(array._view, shape))
