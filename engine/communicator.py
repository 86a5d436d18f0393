"""Collective operations for data-parallel training. Every rank holds a replica of the weights."""

import time
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from askdx.engine.launcher import get_launcher_world_size, is_pmix_launcher
from askdx.engine.threads import count_usable_cores, get_cpu_affinity
from askdx.engine.types import Array

if TYPE_CHECKING:  # the CUDA backend imports this module
    from askdx.engine.backends import Backend

T = TypeVar("T")


class LauncherError(RuntimeError):
    """The MPI library cannot connect the processes that the launcher started."""


class Communicator:
    """The single-process communicator. All ranks must make the same calls in the same order."""

    rank, world_size = 0, 1
    local_rank, local_world_size = 0, 1  # within this node
    device_all_reduce: Callable[[Array], None] | None = None  # replaces MPI for device arrays

    def with_device_all_reduce(self, all_reduce: Callable[[Array], None]) -> "Communicator":
        """Return a copy that sums device arrays with `all_reduce` instead of MPI."""
        communicator = copy(self)
        communicator.device_all_reduce = all_reduce
        return communicator

    def count_local_cores(self) -> int:
        """Return how many cores this machine's ranks may use together."""
        return count_usable_cores(get_cpu_affinity())

    def all_reduce(self, ops: "Backend", array: Array) -> None:
        """Replace `array` in place by its sum over all ranks."""
        if self.device_all_reduce and not isinstance(array, np.ndarray):
            self.device_all_reduce(array)
        else:
            self._all_reduce_on_host(ops, array)

    def _all_reduce_on_host(self, ops: "Backend", array: Array) -> None:
        """With one rank, `array` is already the sum."""

    def all_gather(self, value: T) -> list[T]:
        """Return every rank's `value`, in rank order."""
        return [value]

    def all_reduce_any(self, flag: bool) -> bool:
        """Return whether `flag` is true on any rank."""
        return flag

    def broadcast_from_root(self, compute_value: Callable[[], T]) -> T:
        """Call `compute_value` on rank 0 only, and return its result on every rank."""
        return compute_value()


def _initialize_mpi() -> Any:
    """Return the `mpi4py.MPI` module, with a world of the size that the launcher started."""
    import mpi4py

    # A failed MPI_Init aborts the process, so the library is inspected before it runs.
    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    if not MPI.Is_initialized():
        build = MPI.Get_library_version().lower()
        if is_pmix_launcher() and "pypi.org/p/mpich" in build and "pmix" not in build:
            raise LauncherError(
                "the launcher uses PMIx, which the mpich wheel does not support. "
                "Use srun --mpi=pmi2, or the wheel's own mpiexec"
            )
        MPI.Init_thread()
    expected, actual = get_launcher_world_size(), MPI.COMM_WORLD.size
    if expected not in (None, actual):
        raise LauncherError(
            f"the launcher started {expected} tasks, but the world size of {MPI.get_vendor()[0]} "
            f"is {actual}. Use that library's own mpiexec, srun --mpi=pmi2 for MPICH, "
            "srun --mpi=pmix for Open MPI, or srun --ntasks=1 for a single process"
        )
    return MPI


class MpiCommunicator(Communicator):
    """The communicator over MPI_COMM_WORLD. Construction initializes MPI."""

    def __init__(self) -> None:
        self.MPI = MPI = _initialize_mpi()
        from mpi4py.util import pkl5

        # Before MPI 4 a plain pickled message is limited to 2 GiB. pkl5 also copies no arrays.
        self.world: Any = pkl5.Intracomm(MPI.COMM_WORLD)
        self.rank, self.world_size = self.world.rank, self.world.size
        node = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank, self.local_world_size = node.rank, node.size
        self._local_affinity: set[int] = set().union(*node.allgather(get_cpu_affinity()))

    def count_local_cores(self) -> int:
        return count_usable_cores(self._local_affinity)

    def _all_reduce_on_host(self, ops: "Backend", array: Array) -> None:
        if isinstance(array, np.ndarray):
            self.world.Allreduce(self.MPI.IN_PLACE, array)
        else:  # through the host, which works with any build of MPI
            host = ops.to_host(array)
            self.world.Allreduce(self.MPI.IN_PLACE, host)
            array[...] = ops.array(host)

    def all_gather(self, value: T) -> list[T]:
        return self.world.allgather(value)

    def all_reduce_any(self, flag: bool) -> bool:
        flags = np.array([flag], np.int32)
        self.world.Allreduce(self.MPI.IN_PLACE, flags)
        return bool(flags[0])

    def broadcast_from_root(self, compute_value: Callable[[], T]) -> T:
        value = None if self.rank else compute_value()
        # A blocking MPI call busy-waits, which would take CPU time from rank 0.
        barrier = self.world.Ibarrier()
        while not barrier.Test():
            time.sleep(0.01)
        return self.world.bcast(value)

    def abort(self, exit_code: int) -> None:
        """Terminate all ranks with `exit_code`, since they would otherwise block on this one."""
        self.world.Abort(exit_code)
