"""`cupy.cuda.nccl`, with CuPy 14's signatures. Several ranks exchange their buffers by MPI."""

import ctypes
import os

import numpy as np

from cupy import cuda

available = True
NCCL_SUM, NCCL_FLOAT32, NCCL_FLOAT64 = 0, 7, 8
_C_TYPES = {NCCL_FLOAT32: ctypes.c_float, NCCL_FLOAT64: ctypes.c_double}


class NcclError(RuntimeError):
    pass


def get_unique_id():
    return os.urandom(128)


class NcclCommunicator:
    def __init__(self, ndev, commId, rank):
        assert type(commId) is bytes and 0 <= rank < ndev
        self._world, self._is_destroyed = None, False
        if ndev == 1:
            return
        from mpi4py import MPI

        self._world = MPI.COMM_WORLD.Dup()
        assert (self._world.size, self._world.rank) == (ndev, rank)
        assert set(self._world.allgather(commId)) == {commId}
        if len(set(self._world.allgather(cuda.runtime.getDevice()))) < ndev:
            raise NcclError("NCCL_ERROR_INVALID_USAGE: duplicate GPU")

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        assert op == NCCL_SUM and not self._is_destroyed
        buffer_type = _C_TYPES[datatype] * count
        source, target = (np.asarray(buffer_type.from_address(p)) for p in (sendbuf, recvbuf))
        stream = cuda.Stream.by_ptr[stream]
        if self._world is None:
            stream.enqueue(lambda: np.copyto(target, source))
            return
        stream.enqueue(lambda: np.copyto(target, sum(self._world.allgather(source))))
        # A real GPU progresses while its host blocks in MPI. Deferred work would deadlock here.
        stream.run_until(lambda: False)

    def destroy(self):
        self._is_destroyed = True
