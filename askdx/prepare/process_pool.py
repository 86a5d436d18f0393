"""Spreads rows over processes, and keeps their order and a bound on memory."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from threading import Thread
from typing import Any, TypeVar

from askdx.errors import InputError

BATCHES_ALONE = 8  # a small file is done before workers could start
BATCHES_AHEAD = 3  # for each worker

Batch = TypeVar("Batch")
_work: Callable[[Any], Any]


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(batch: Any) -> Any:
    return _work(batch)


def in_order(
    work: Callable[[Batch], Any], batches: Iterable[Batch], workers: int
) -> Iterator[tuple[Batch, Any]]:
    """Each batch with its result."""
    batches = iter(batches)
    first = [*islice(batches, BATCHES_ALONE)]
    if workers == 1 or len(first) < BATCHES_ALONE:
        yield from ((batch, work(batch)) for batch in chain(first, batches))
        return
    # A fork would copy the locks of the progress bar's thread.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (work,))
    pending: deque[tuple[Batch, Future[Any]]] = deque()
    try:
        for batch in chain(first, batches):
            pending.append((batch, pool.submit(_run, batch)))
            if len(pending) > BATCHES_AHEAD * workers:
                batch, future = pending.popleft()
                yield batch, future.result()
        yield from ((batch, future.result()) for batch, future in pending)
    except BrokenProcessPool as error:
        raise InputError("a worker process was killed. Try fewer --workers") from error
    finally:
        pool.shutdown(cancel_futures=True)
