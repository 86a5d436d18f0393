"""Makes a captured graph's edges the true data dependencies of its kernels.

Capturing a stream gives a chain. With only the edges that memory accesses require, independent work
runs at once: both directions of a bidirectional layer, or weight gradients beside the time loop.
"""

import ctypes
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

from askdx.engine.errors import DeviceError

DRIVER_LIBRARY = "nvcuda" if os.name == "nt" else "libcuda.so.1"
SET_CAPTURE_DEPENDENCIES = 1  # from cuda.h


class CapturingStream:
    """The driver's two calls for the nodes that the next captured work depends on."""

    def __init__(self, stream: int) -> None:
        self.driver, self.stream = ctypes.CDLL(DRIVER_LIBRARY), c_void_p(stream)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.driver, name)(self.stream, *arguments):
            raise DeviceError(f"{name} failed with CUDA status {status}")

    def get_dependencies(self) -> frozenset[int]:
        nodes, count = POINTER(c_void_p)(), c_size_t()
        outputs = c_int(), c_uint64(), c_void_p(), nodes, count
        self._call("cuStreamGetCaptureInfo_v2", *map(byref, outputs))
        return frozenset(nodes[: count.value])

    def set_dependencies(self, nodes: frozenset[int]) -> None:
        array, count = (c_void_p * len(nodes))(*nodes), c_size_t(len(nodes))
        self._call("cuStreamUpdateCaptureDependencies", array, count, SET_CAPTURE_DEPENDENCIES)


class Operation(NamedTuple):
    last_nodes: frozenset[int]
    bit: int  # identifies it in a bit set
    ancestors: int  # a bit set, which includes itself


class Access(NamedTuple):
    start: int
    end: int
    is_write: bool
    operation: Operation


def get_address_range(array: Any) -> tuple[int, int]:
    if not array.size:
        return 0, 0
    offsets = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.data.ptr + sum(offset for offset in offsets if offset < 0)
    return start, start + sum(map(abs, offsets)) + array.itemsize


class DependencyTracker:
    """Work that is captured outside `declare`, such as CuPy's own kernels, is a barrier."""

    def __init__(self, stream: CapturingStream) -> None:
        self.stream, self.operation_count = stream, 0
        self.barrier = self.leaves = frozenset[int]()
        self.accesses: dict[int, list[Access]] = defaultdict(list)  # by allocation

    @contextmanager
    def declare(self, reads: Sequence[Any], writes: Sequence[Any]) -> Iterator[None]:
        """Capture work that reads and writes only these arrays."""
        if (current := self.stream.get_dependencies()) != self.leaves:
            self.barrier = self.leaves = current
            self.accesses.clear()
        ranges = [
            (self.accesses[array.data.mem.ptr], *get_address_range(array), is_write)
            for arrays, is_write in ((reads, False), (writes, True))
            for array in arrays
            if array.size
        ]
        conflicts = {
            access.operation.bit: access.operation
            for history, start, end, is_write in ranges
            for access in history
            if access.start < end and start < access.end and (is_write or access.is_write)
        }
        parents, ancestors = frozenset[int](), 0
        for bit in sorted(conflicts, reverse=True):
            if not ancestors & bit:
                parents |= conflicts[bit].last_nodes
                ancestors |= conflicts[bit].ancestors
        parents = parents or self.barrier
        self.stream.set_dependencies(parents)
        yield
        last_nodes, bit = self.stream.get_dependencies(), 1 << self.operation_count
        operation = Operation(last_nodes, bit, ancestors | bit)
        for history, start, end, is_write in ranges:
            if (
                is_write
            ):  # whatever conflicts with an access inside this range conflicts with it too
                history[:] = [other for other in history if other.start < start or other.end > end]
            history.append(Access(start, end, is_write, operation))
        self.leaves = self.leaves - parents | last_nodes
        self.operation_count += 1
        self.stream.set_dependencies(self.leaves)
