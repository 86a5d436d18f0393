"""Runs function calls in new Python processes.

`multiprocessing` does not suit a library that reads data: "fork" is unsafe once CUDA or MPI is
initialized, and "spawn" runs the user's script again unless it has an `if __name__` guard.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")


def _start_worker(call: Callable[[], Any], stack: ExitStack) -> "subprocess.Popen[bytes]":
    # Workers do no linear algebra, and OpenBLAS would start a thread for each core in each one.
    variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        start_new_session=True,  # Ctrl-C reaches only the parent, which kills the workers
    )
    stack.enter_context(worker)
    stack.callback(worker.kill)
    assert worker.stdin
    with worker.stdin:
        pickle.dump(call, worker.stdin)
    return worker


def _receive_result(worker: "subprocess.Popen[bytes]") -> Any:
    assert worker.stdout
    try:
        return pickle.load(worker.stdout)
    except (EOFError, pickle.UnpicklingError) as error:
        raise ChildProcessError(f"worker process {worker.pid} returned no result") from error


@contextmanager
def run_in_processes(calls: Sequence[Callable[[], T]]) -> Iterator[Iterator[T]]:
    """Start one process for each picklable call, and yield an iterator over the results, in order.

    Leaving the context kills the workers that still run. Raises OSError if a worker cannot
    start, or exits without a result.
    """
    with ExitStack() as stack:
        workers = [_start_worker(call, stack) for call in calls]
        yield map(_receive_result, workers)


def _run_worker() -> None:
    result = pickle.load(sys.stdin.buffer)()
    # The pipe is broken if the parent was killed.
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        pickle.dump(result, pipe, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _run_worker()
