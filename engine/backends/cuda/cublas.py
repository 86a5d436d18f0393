"""cublasGemmEx on a handle and workspaces of our own.

CuPy refuses its own cuBLAS calls while a graph is being captured, and has no bfloat16 product.
"""

import ctypes
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from itertools import cycle
from typing import Any, NamedTuple

from askdx.engine.errors import DeviceError

# Matmuls take the workspaces in turn, so that those of a graph can run at once.
WORKSPACE_COUNT, WORKSPACE_BYTES = 8, 16 << 20
# From library_types.h and cublas_api.h. An array of uint16 holds bfloat16.
DATA_TYPES = {"float32": 0, "float64": 1, "uint16": 14}
COMPUTE_TYPES = {"float32": (68, c_float), "float64": (70, c_double)}
COMPUTE_TF32 = 77
DEFAULT_ALGORITHM, ALLOCATION_FAILED = -1, 3

_MATRIX = c_void_p, c_int, c_int  # address, type, leading dimension
PROTOTYPES: dict[str, list[Any]] = {
    "cublasCreate_v2": [c_void_p],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetWorkspace_v2": [c_void_p, c_void_p, c_size_t],
    "cublasGemmEx": [
        *(c_void_p, c_int, c_int, c_int, c_int, c_int),  # handle, two transposes, m, n, k
        *(c_void_p, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX),  # alpha, A, B, beta, C
        *(c_int, c_int),  # type of the sums, algorithm
    ],
}


class Factor(NamedTuple):
    """A matrix with contiguous rows, or the transpose of one."""

    stored: Any
    transposed: bool
    exact: Any  # what it was made from

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape[::-1] if self.transposed else self.stored.shape

    @property
    def T(self) -> "Factor":
        return Factor(self.stored, not self.transposed, self.exact.T)


def _matrix(array: Any) -> tuple[int, int, int]:
    # A single row's stride is arbitrary, but cuBLAS wants it to span the row.
    stride = array.strides[0] // array.itemsize if len(array) > 1 else array.shape[1]
    return array.data.ptr, DATA_TYPES[array.dtype.name], stride


class Cublas:
    def __init__(self, path: str, stream: int, workspaces: Any) -> None:
        self.library, self.handle = ctypes.CDLL(path), c_void_p()
        self.workspaces = cycle(workspaces)
        for name, arguments in PROTOTYPES.items():
            getattr(self.library, name).argtypes = arguments
        self._call("cublasCreate_v2", byref(self.handle))
        self._call("cublasSetStream_v2", self.handle, stream)

    def _call(self, name: str, *arguments: Any) -> None:
        status = getattr(self.library, name)(*arguments)
        if status == ALLOCATION_FAILED:
            raise MemoryError("cuBLAS could not allocate memory on the GPU")
        if status:
            raise DeviceError(f"{name} failed with cuBLAS status {status}")

    def multiply(
        self, a: Factor, b: Factor, out: Any, adding: bool, use_tf32: bool, workspace: Any
    ) -> None:
        """out = a @ b, or out += a @ b. cuBLAS reads by columns, so it is asked for bᵀ aᵀ."""
        (rows, depth), columns = a.shape, b.shape[1]
        compute_type, number = COMPUTE_TYPES[out.dtype.name]
        compute_type = COMPUTE_TF32 if use_tf32 else compute_type
        self._call("cublasSetWorkspace_v2", self.handle, workspace.data.ptr, WORKSPACE_BYTES)
        self._call(
            "cublasGemmEx",
            *(self.handle, b.transposed, a.transposed, columns, rows, depth),
            *(byref(number(1)), *_matrix(b.stored), *_matrix(a.stored)),
            *(byref(number(adding)), *_matrix(out), compute_type, DEFAULT_ALGORITHM),
        )
