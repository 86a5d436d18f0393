"""Sums a device array over the ranks with NCCL, on the backend's stream."""

import socket
import warnings
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from askdx.engine.communicator import Communicator
from askdx.engine.errors import DeviceError
from askdx.engine.types import Array

if TYPE_CHECKING:
    from askdx.engine.backends.cuda import CudaBackend

ADVICE = "Use --all-reduce mpi, or set NCCL_DEBUG=INFO for details"


def _import_nccl() -> Any:
    with warnings.catch_warnings(action="ignore"):  # CuPy warns if the library is missing
        from cupy.cuda import nccl
    return nccl


def get_unavailable_reason(ops: "CudaBackend", communicator: Communicator) -> str | None:
    """Return why the ranks cannot use NCCL, or None. Collective: all ranks get the same answer."""
    runtime = ops.device.cupy.cuda.runtime
    gpu = socket.gethostname(), runtime.deviceGetPCIBusId(runtime.getDevice())
    rank_by_gpu: dict[tuple[str, str], int] = {}
    for rank, (is_available, rank_gpu) in enumerate(
        communicator.all_gather((_import_nccl().available, gpu))
    ):
        if not is_available:
            package = f"nvidia-nccl-cu{runtime.runtimeGetVersion() // 1000}"
            return f"NCCL does not load on rank {rank} (pip install {package})"
        if (first_rank := rank_by_gpu.setdefault(rank_gpu, rank)) != rank:
            return f"ranks {first_rank} and {rank} share a GPU"
    return None


class NcclAllReduce:
    """An in-place sum over all ranks, which must each have their own GPU. Methods are collective.

    The first call is compared with the sum from `ranks.all_reduce`. Later calls only enqueue work.
    """

    def __init__(self, ops: "CudaBackend", communicator: Communicator) -> None:
        self._ops, self._ranks, self._is_verified = ops, communicator, False
        nccl = self._nccl = _import_nccl()
        self._data_types = {"float32": nccl.NCCL_FLOAT32, "float64": nccl.NCCL_FLOAT64}
        try:
            unique_id = communicator.broadcast_from_root(nccl.get_unique_id)
            self._communicator = nccl.NcclCommunicator(
                communicator.world_size, unique_id, communicator.rank
            )
        except nccl.NcclError as error:
            # No fallback: the other ranks may be blocked in their own initialization.
            raise DeviceError(f"NCCL failed to initialize ({error}). {ADVICE}") from error

    def __call__(self, array: Any) -> None:
        """`array` is a contiguous vector on the GPU."""
        if self._is_verified:
            self._enqueue(array)
            return
        local_values = self._ops.to_host(array)
        self._enqueue(array)
        self._verify(local_values, self._ops.to_host(array))
        self._is_verified = True

    def close(self) -> None:
        self._ops.device.stream.synchronize()
        self._communicator.destroy()

    def _enqueue(self, array: Any) -> None:
        pointer, data_type = array.data.ptr, self._data_types[array.dtype.name]
        stream = self._ops.device.stream.ptr
        try:
            self._communicator.allReduce(
                pointer, pointer, array.size, data_type, self._nccl.NCCL_SUM, stream
            )
        except self._nccl.NcclError as error:
            raise DeviceError(f"NCCL's all-reduce failed ({error}). {ADVICE}") from error

    def _verify(self, local_values: Array, actual: Array) -> None:
        communicator, limits = self._ranks, np.finfo(actual.dtype)
        expected, magnitudes = local_values, np.abs(local_values)
        communicator.all_reduce(self._ops, expected)
        communicator.all_reduce(self._ops, magnitudes)
        # Two orders of summation differ by at most this roundoff error.
        tolerance = communicator.world_size * (limits.eps * magnitudes + limits.tiny)
        with np.errstate(invalid="ignore"):  # the training loop reports a non-finite gradient
            is_mismatch = np.isfinite(magnitudes) & ~(np.abs(actual - expected) <= tolerance)
        results = communicator.all_gather((np.count_nonzero(is_mismatch), zlib.crc32(actual.data)))
        for rank, (mismatch_count, _) in enumerate(results):
            if mismatch_count:
                raise DeviceError(
                    f"NCCL's sum on rank {rank} differs from MPI's in {mismatch_count:,} of "
                    f"{actual.size:,} elements on the first step. {ADVICE}"
                )
        if len({checksum for _, checksum in results}) > 1:  # the ranks' weights would diverge
            raise DeviceError(f"NCCL's sum is not bit-identical on all ranks. {ADVICE}")
