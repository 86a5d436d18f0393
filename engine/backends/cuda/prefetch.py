"""Builds the packets of later steps in other processes, so that the GPU does not wait for them."""

import gc
import mmap
import multiprocessing
import signal
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends.cuda.staging import ArrayFormat, Packet, pack_tree
from askdx.engine.types import Array

SERIAL_STEP_COUNT = 8  # built in this process, which shows their time and size
MIN_STEP_SECONDS = 1e-4  # no GPU step is shorter, so workers need not supply packets faster
SLOTS_PER_WORKER = 3
SLOT_MARGIN = 16  # times the largest payload so far. Pages that stay untouched take no memory


class Slot(NamedTuple):
    connection: Connection  # to the worker that fills it
    number: int  # among that worker's slots
    memory: Array  # shared with that worker


def _serve_requests(
    connection: Connection,
    slots: Array,
    build: Callable[[int], Packet],
    inherited: list[Connection],
) -> None:
    """Reply to each (step, slot index) with the packet's signature and bounds, or with None."""
    gc.freeze()  # collecting the parent's objects would call CUDA, which a forked process cannot
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent finishes its step, and checkpoints
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for parent_end in inherited:  # so that this worker reads EOF when the parent dies
        parent_end.close()
    with suppress(EOFError, OSError):
        while True:
            step, index = connection.recv()
            try:
                signature, bounds, payload, _ = build(step)
                slots[index, : len(payload)] = payload
                connection.send((signature, bounds))
            except Exception:  # the parent then builds the packet, and raises any error itself
                connection.send(None)


def _stop_workers(processes: list[Any]) -> None:
    for process in processes:
        process.kill()
    for process in processes:
        process.join()


class Prefetcher:
    """Returns the packet of `make_tree(step)`, valid until the next call.

    `make_tree` must depend only on `step`. Workers are forked, so they share the dataset's memory,
    and never use CUDA. Without `fork`, or if a worker fails, this process builds the packet.
    """

    def __init__(
        self, make_tree: Callable[[int], Any], array_format: ArrayFormat, max_worker_count: int
    ) -> None:
        self.make_tree, self.array_format = make_tree, array_format
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        can_fork &= not multiprocessing.current_process().daemon
        self.max_worker_count = max_worker_count if can_fork else 0
        self.samples: list[tuple[float, int]] = []  # each serial build's seconds and bytes
        self.free_slots: deque[Slot] = deque()
        self.pending: deque[tuple[int, Slot]] = deque()
        self.processes: list[Any] = []
        self.close = weakref.finalize(self, _stop_workers, self.processes)

    def _build_packet(self, step: int) -> Packet:
        return pack_tree(self.make_tree(step), self.array_format)

    def _start_workers(self) -> None:
        durations, byte_counts = zip(*self.samples, strict=True)
        seconds, byte_count = float(np.median(durations)), max(byte_counts)
        context, slots, connections = multiprocessing.get_context("fork"), list[Slot](), []
        for _ in range(min(ceil(seconds / MIN_STEP_SECONDS), self.max_worker_count)):
            shared = mmap.mmap(-1, SLOTS_PER_WORKER * SLOT_MARGIN * byte_count)
            memory = np.frombuffer(shared, np.uint8).reshape(SLOTS_PER_WORKER, -1)
            parent_end, worker_end = context.Pipe()
            connections.append(parent_end)
            arguments = worker_end, memory, self._build_packet, connections
            process = context.Process(target=_serve_requests, args=arguments, daemon=True)
            # Python warns of forking beside threads, whose locks the workers do not use.
            with worker_end, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                process.start()
            self.processes.append(process)
            slots += [Slot(parent_end, index, row) for index, row in enumerate(memory)]
        self.free_slots.extend(sorted(slots, key=lambda slot: slot.number))

    def _receive_reply(self) -> tuple[Slot, Any]:
        _, slot = self.pending.popleft()
        self.free_slots.append(slot)
        try:
            return slot, slot.connection.recv()
        except (EOFError, OSError):
            return slot, None

    def __call__(self, step: int) -> Packet:
        if not self.max_worker_count:
            return self._build_packet(step)
        if len(self.samples) < SERIAL_STEP_COUNT:
            start = time.perf_counter()
            packet = self._build_packet(step)
            self.samples.append((time.perf_counter() - start, len(packet.payload)))
            return packet
        if not self.processes:
            self._start_workers()
        while self.pending and self.pending[0][0] != step:
            self._receive_reply()
        while self.free_slots:
            slot, later_step = self.free_slots.popleft(), step + len(self.pending)
            with suppress(OSError):  # a dead worker shows when its reply is read
                slot.connection.send((later_step, slot.number))
            self.pending.append((later_step, slot))
        slot, reply = self._receive_reply()
        if reply is None:
            return self._build_packet(step)
        signature, bounds = reply
        return Packet(signature, bounds, slot.memory[: bounds[-1]], partial(self.make_tree, step))
