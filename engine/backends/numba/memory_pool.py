"""A memory pool for large arrays.

The C allocator returns large blocks to the OS, and the page faults cost up to a quarter of a step.
"""

from bisect import bisect_left, insort
from collections import deque
from math import prod
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.types import Array

CACHE_LINE_BYTES = 64
HEADROOM_DIVISOR = 16  # blocks are 1/16 larger than requested, since batch sizes vary


class Block(NamedTuple):
    """`size` bytes at an aligned `address`, owned by the array `memory`."""

    size: int
    address: int
    memory: Any = None

    @classmethod
    def allocate(cls, size: int) -> "Block":
        memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
        return cls(size, memory.ctypes.data + -memory.ctypes.data % CACHE_LINE_BYTES, memory)


class PooledBuffer:
    """The base of a pooled array. It returns `block` to the pool when the last view is freed."""

    def __init__(self, block: Block, returned: deque[Block], **interface: Any) -> None:
        self.block, self.returned = block, returned
        self.__array_interface__ = {"data": (block.address, False), **interface}

    def __del__(self) -> None:
        self.returned.append(self.block)  # without the lock, which this thread may already hold


class MemoryPool:
    """A thread-safe allocator of `dtype` arrays, aligned to cache lines for vector loads."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.itemsize, self.typestr, self.lock = dtype.itemsize, dtype.str, Lock()
        self.free: list[Block] = []  # smallest first
        self.returned: deque[Block] = deque()

    def _acquire_block(self, size: int) -> Block:
        while self.returned:
            insort(self.free, self.returned.pop())
        index = bisect_left(self.free, (size,))
        if index < len(self.free) and self.free[index].size <= 2 * size:
            return self.free.pop(index)
        if index and 2 * self.free[index - 1].size > size:  # the new block supersedes it
            del self.free[index - 1]
        return Block.allocate(size + size // HEADROOM_DIVISOR)

    def __call__(self, *shape: int) -> Array:
        with self.lock:
            block = self._acquire_block(int(prod(shape)) * self.itemsize)
        return np.asarray(PooledBuffer(block, self.returned, shape=shape, typestr=self.typestr))
