"""The part of CuPy 14's interface that the CUDA back end uses, on the CPU."""

from cupy import cuda
from cupy.arrays import asarray, broadcast_to, empty, ndarray
from cupy.native import RawKernel

__version__ = "14 (emulated)"
__all__ = ["RawKernel", "asarray", "broadcast_to", "cuda", "empty", "ndarray"]
