"""Streams, events and graphs. Work runs as late as CUDA would allow: when the host waits for it."""

import os
from collections import Counter, defaultdict, deque
from functools import partial
from types import SimpleNamespace

from cupy import nccl  # noqa: F401

calls = Counter()  # for tests: how often the host waited, and graphs were captured and launched
used = set()  # the devices' numbers
faults = []


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


def _device_count():
    if status := os.environ.get("EMULATED_STATUS"):
        raise CUDARuntimeError(status)
    return 2


def _get_device_properties(number):
    major, minor = divmod(int(os.environ.get("EMULATED_CAPABILITY", 90)), 10)
    sizes = {"multiProcessorCount": 4, "totalGlobalMem": 1 << 32}
    return {"name": b"emulated GPU %d" % number, "major": major, "minor": minor, **sizes}


runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    driverGetVersion=lambda: int(os.environ.get("EMULATED_DRIVER", 13000)),
    runtimeGetVersion=lambda: int(os.environ.get("EMULATED_RUNTIME", 13000)),
    getDeviceCount=_device_count,
    getDevice=lambda: max(used),
    deviceGetPCIBusId=lambda device: f"0000:{device:02X}:00.0",
    getDeviceProperties=_get_device_properties,
)


def Device(number):
    assert 0 <= number < _device_count()
    return SimpleNamespace(use=lambda: used.add(number))


def alloc_pinned_memory(size):
    return bytearray(size)


class Capture:
    """A graph under construction. Nodes are numbered from 1."""

    def __init__(self):
        self.nodes, self.initializers = {}, []  # each node's work and parents
        self.dependencies = []  # of the next node

    def add_node(self, work):
        self.nodes[len(self.nodes) + 1] = work, self.dependencies
        self.dependencies = [len(self.nodes)]

    def list_work(self):
        """Always take the latest node that is ready, so that a missing edge changes the result."""
        children, waiting = defaultdict(list), Counter()
        for node, (_, parents) in self.nodes.items():
            waiting[node] = len(parents)
            for parent in parents:
                children[parent].append(node)
        ready, order = [node for node in self.nodes if not waiting[node]], [*self.initializers]
        while ready:
            order.append(self.nodes[node := ready.pop()][0])
            waiting.subtract(children[node])
            ready = sorted(ready + [child for child in children[node] if not waiting[child]])
        return order


class Stream:
    by_ptr = {}  # noqa: RUF012
    current = None

    def __init__(self, non_blocking=False):
        self.ptr, self.queue, self.captured = id(self), deque(), None
        self.by_ptr[self.ptr] = self

    def __enter__(self):
        Stream.current = self

    def enqueue(self, work):
        (self.queue.append if self.captured is None else self.captured.add_node)(work)

    def poison(self, work):
        """Fill new memory, which in a graph is not a node."""
        (self.queue if self.captured is None else self.captured.initializers).append(work)

    def run_until(self, done):
        assert self.captured is None, "the host cannot wait during a capture"
        while self.queue and not done():
            self.queue.popleft()()
        assert not faults, faults

    def synchronize(self):
        calls["synchronize"] += 1
        self.run_until(lambda: False)

    def wait_event(self, event):
        self.enqueue(event.wait_for_last_record)

    def begin_capture(self):
        calls["capture"] += 1
        self.captured = Capture()

    def end_capture(self):
        capture, self.captured = self.captured, None
        return SimpleNamespace(launch=partial(_launch_graph, capture.list_work()), capture=capture)


def _launch_graph(nodes):
    calls["graph"] += 1
    for node in nodes:
        Stream.current.enqueue(node)


def get_current_stream():
    return Stream.current


class Event:
    def __init__(self, disable_timing):
        self.wait_for_last_record = lambda: None

    def record(self, stream):
        reached = []
        stream.enqueue(lambda: reached.append(True))
        self.wait_for_last_record = partial(stream.run_until, lambda: reached)

    def synchronize(self):
        self.wait_for_last_record()
