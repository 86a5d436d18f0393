"""The backends, which execute formulas and matmuls. Each is imported only when selected."""

import os
from importlib import import_module

from askdx.engine.backends.base import Backend
from askdx.engine.errors import DeviceError

__all__ = ["Backend", "get_backend", "get_backend_class"]

BACKENDS = {"numpy": "NumpyBackend", "numba": "NumbaBackend", "cuda": "CudaBackend"}
CUDA_KERNELS = "unfused", "fused"
CUDA_KERNELS_VARIABLE = "ASKDX_CUDA_KERNELS"


def get_cuda_kernels() -> str:
    """Return which of `CUDA_KERNELS` the environment selects. The first is the default."""
    if (kernels := os.environ.get(CUDA_KERNELS_VARIABLE) or CUDA_KERNELS[0]) not in CUDA_KERNELS:
        raise DeviceError(f"{CUDA_KERNELS_VARIABLE} must be fused or unfused, got {kernels!r}")
    return kernels


def get_backend_class(name: str) -> type[Backend]:
    """Import and return the class of the backend `name`, a key of BACKENDS."""
    if name == "cuda" and get_cuda_kernels() == "fused":
        from askdx.engine.backends.cuda.fused import FusedCudaBackend

        return FusedCudaBackend
    return getattr(import_module(f"{__name__}.{name}"), BACKENDS[name])


def get_backend(name: str, precision: str = "float32", device_index: int = 0) -> Backend:
    """Return a new "numpy", "numba" or "cuda" backend. `device_index` selects the GPU."""
    return get_backend_class(name)(precision, device_index)
