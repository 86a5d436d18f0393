"""The CPU thread pool. Kernels are single-threaded, so all CPU parallelism comes from it."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")  # "QUOTA PERIOD", or "max PERIOD"


def get_cpu_affinity() -> set[int]:
    """Return the indices of the CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def count_usable_cores(affinity: set[int]) -> int:
    """Cap `affinity` by a Slurm allocation and a container's quota, which need not restrict it."""
    limits = [len(affinity)]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_ON_NODE"]))
    with suppress(OSError, ValueError):
        quota, period = map(int, CGROUP_CPU_LIMIT.read_text().split())
        limits.append(math.ceil(quota / period))
    return max(min(limits), 1)


def count_available_cores() -> int:
    """Return the number of cores that this process may use."""
    return count_usable_cores(get_cpu_affinity())


@contextmanager
def create_thread_pool(thread_count: int) -> Iterator[Callable[..., list[Any]]]:
    """Yield a parallel `map` that returns a list. BLAS gets one thread, to avoid contention."""
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(thread_count) as pool:

        def parallel_map(function: Callable[..., Any], *iterables: Any) -> list[Any]:
            jobs = list(zip(*iterables, strict=True))
            if thread_count == 1 or len(jobs) == 1:
                return [function(*job) for job in jobs]
            # Copying the context propagates NumPy's error state.
            futures = [pool.submit(copy_context().run, function, *job) for job in jobs]
            try:
                return [future.result() for future in futures]
            finally:
                for future in futures:  # so that Ctrl-C does not wait for the queue
                    future.cancel()

        yield parallel_map
