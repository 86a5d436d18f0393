"""Allocates device arrays and launches kernels, directly or into a graph that is being captured."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.cuda.dependencies import CapturingStream, DependencyTracker
from askdx.engine.backends.cuda.device import Device
from askdx.engine.backends.cuda.source import build_small_kernels_source
from askdx.engine.types import Array

WARP, BLOCK, MAX_BLOCK_SIZE = 32, 256, 1024
MAX_GRID_THREADS = 1 << 18  # to fill an H100; past it, looping is quicker than more blocks
MAX_CONSTANTS = 1024


def choose_block_size(work: int, maximum: int = BLOCK) -> int:
    """Return a power of two, as `block_reduce` needs."""
    return min(max(1 << (work - 1).bit_length(), WARP), maximum)


def get_grid(rows: int, width: int) -> tuple[tuple[int, int], int]:
    """Return the grid and block size for a kernel that loops with EACH_ROW and EACH_ELEMENT."""
    threads = choose_block_size(width)
    blocks = MAX_GRID_THREADS // threads
    column_blocks = min(ceil_div(width, threads), blocks)
    return (column_blocks, min(rows, blocks // max(column_blocks, 1))), threads


def has_contiguous_rows(array: Array) -> bool:
    return (
        array.ndim == 0
        or array.size == 0
        or array.shape[-1] == 1
        or array.strides[-1] == array.itemsize
    )


def get_element_strides(array: Array) -> list[int]:
    return [stride // array.itemsize for stride in array.strides]


def get_array_arguments(array: Array) -> list[Any]:
    """Return an array as a kernel's arguments: itself, and the strides of all but its last axis."""
    if not has_contiguous_rows(array):
        raise ValueError(
            "a kernel's arrays must have contiguous rows, "
            f"got shape {array.shape} with strides {array.strides}"
        )
    return [array, *get_element_strides(array)[:-1]]


class Kernel(NamedTuple):
    function: Any
    shared_bytes: int
    read_indices: list[int]  # of its `const` pointer parameters
    write_indices: list[int]  # of its other pointer parameters


class CapturedGraph(NamedTuple):
    graph: Any
    arrays: list[Array]  # a graph holds only addresses, so these must not return to CuPy's pool


class Launcher:
    """If `overlaps_kernels`, its graphs have only the edges that their data needs."""

    def __init__(self, device: Device, overlaps_kernels: bool) -> None:
        self.device, self.overlaps_kernels, launcher = device, overlaps_kernels, self
        self._tracker: DependencyTracker | None = None
        self._captured_arrays: list[Array] | None = None
        self.get_kernel = cache(self._compile_kernel)
        self._upload_bytes = lru_cache(MAX_CONSTANTS)(self._upload_constant)

        class DeviceArray(device.cupy.ndarray):  # type: ignore[name-defined,misc]
            """Its assignments declare their accesses, so they are not barriers in a graph."""

            def __setitem__(self, index: Any, value: Any) -> None:
                if not launcher._try_assign(self, index, value):
                    super().__setitem__(index, value)

        self.array_type = DeviceArray if overlaps_kernels else device.cupy.ndarray

    def _retain(self, array: Array) -> Array:
        if self._captured_arrays is not None:
            self._captured_arrays.append(array)
        return array

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self._retain(self.array_type(shape, dtype))

    def upload(self, array: Array) -> Array:
        return self.device.cupy.asarray(array).view(type=self.array_type)

    def _upload_constant(self, data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        return self.upload(np.frombuffer(data, dtype).reshape(shape))

    def get_constant(self, array: Array) -> Array:
        """Return a read-only device copy. A capture finds it cached by the plain run before it."""
        return self._retain(self._upload_bytes(array.tobytes(), array.dtype, array.shape))

    def _compile_kernel(
        self, source: str, name: str, shared_bytes: int = 0, is_cooperative: bool = False
    ) -> Kernel:
        function = self.device.cupy.RawKernel(
            source, name, enable_cooperative_groups=is_cooperative
        )
        if shared_bytes:
            function.max_dynamic_shared_size_bytes = shared_bytes
        (signature,) = re.findall(rf"__global__ void [^;{{]*?\b{name}\(([^)]*)\)", source)
        pointers = {n: text for n, text in enumerate(signature.split(",")) if "*" in text}
        reads = [index for index, text in pointers.items() if "const " in text]
        return Kernel(function, shared_bytes, reads, [n for n in pointers if n not in reads])

    def declare(
        self, reads: Sequence[Array], writes: Sequence[Array]
    ) -> AbstractContextManager[None]:
        """Return a context for work that accesses only these arrays."""
        return self._tracker.declare(reads, writes) if self._tracker else nullcontext()

    def launch(self, kernel: Kernel, grid: tuple[int, ...], threads: int, *arguments: Any) -> None:
        """Kernels take every Python integer as 64 bits."""
        if not all(grid):
            return
        values = tuple(np.int64(value) if type(value) is int else value for value in arguments)
        reads, writes = ([arguments[n] for n in indices] for indices in kernel[2:])
        with self.declare(reads, writes):
            kernel.function(grid, (threads,), values, shared_mem=kernel.shared_bytes)

    def _try_assign(self, array: Array, index: Any, value: Any) -> bool:
        """Do `array[index] = value` and return True, for basic indices and 32-bit elements."""
        indices = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(i, int | slice) or i is ... for i in indices) or array.itemsize != 4:
            return False
        target, cupy = array[index], self.device.cupy
        is_number = isinstance(value, int | float)
        is_array = isinstance(value, cupy.ndarray) and value.dtype == array.dtype
        if target.ndim > 3 or not (is_number or (is_array and value.ndim <= target.ndim)):
            return False
        if is_array and value.data.mem is target.data.mem:  # CuPy copies overlapping arrays safely
            return False

        def get_word_arguments(array: Array) -> list[Any]:
            return [array.view(np.uint32), *[0, 0, 0, *get_element_strides(array)][-3:]]

        shape, source = (1, 1, 1, *target.shape)[-3:], build_small_kernels_source("float32")
        if is_number:
            name, operand = "fill_words", [np.array(value, array.dtype).view(np.uint32)[()]]
        else:
            name, operand = "copy_words", get_word_arguments(cupy.broadcast_to(value, target.shape))
        grid = get_grid(*shape[1:])
        self.launch(
            self.get_kernel(source, name), *grid, *shape, *get_word_arguments(target), *operand
        )
        return True

    def capture(self, function: Callable[[], None]) -> CapturedGraph:
        """Record the launches of `function` without running them."""
        stream, arrays = self.device.stream, list[Array]()
        if self.overlaps_kernels:
            self._tracker = DependencyTracker(CapturingStream(stream.ptr))
        self._captured_arrays = arrays
        stream.begin_capture()
        try:
            function()
        finally:
            self._tracker = self._captured_arrays = None
            graph = stream.end_capture()
        return CapturedGraph(graph, arrays)


get_launcher = cache(Launcher)  # so that the backends of a device share compiled kernels
