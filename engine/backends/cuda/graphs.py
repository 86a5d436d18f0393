"""Replays a function's launches as a CUDA graph, one graph for each signature of its input."""

import math
import warnings
from collections.abc import Callable
from itertools import cycle
from operator import sub
from typing import TYPE_CHECKING, Any

from askdx.engine.backends.cuda.launcher import CapturedGraph
from askdx.engine.backends.cuda.staging import Packet, Stage, TransferBuffer, pack_tree
from askdx.engine.types import Array

if TYPE_CHECKING:
    from askdx.engine.backends.cuda import CudaBackend

# Each graph keeps a step's worth of memory. Past either limit, the least recently used goes.
MAX_GRAPHS, MAX_MEMORY_FRACTION = 128, 0.25
# The second check has new input, and so shows a value that the capture froze.
CHECKED_REPLAYS = 2
AGREEMENT = 1e-5
STEPS_AHEAD = 4  # how far the host may run ahead of the GPU


class Graph:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.replays = stage, 0
        self.captured: CapturedGraph | None = None

    @property
    def byte_count(self) -> int:
        arrays = self.captured.arrays if self.captured else []
        return sum(array.nbytes for array in [self.stage.memory, *arrays])


class Replayer:
    """Calls `function` on the GPU's copy of a host tree. It may change only `changes`."""

    def __init__(
        self, ops: "CudaBackend", function: Callable[[Any], None], changes: list[Array]
    ) -> None:
        self.ops, self.function, self.changes = ops, function, changes
        self.graphs: dict[Any, Graph] = {}
        self.buffers = cycle([TransferBuffer(ops.launcher) for _ in range(STEPS_AHEAD)])
        self.trusted = True

    def _create_graph(self, packet: Packet) -> Graph:
        self.ops.device.stream.synchronize()  # before a graph and its memory go
        max_bytes = MAX_MEMORY_FRACTION * self.ops.device.memory_bytes
        while (
            len(self.graphs) >= MAX_GRAPHS
            or sum(g.byte_count for g in self.graphs.values()) > max_bytes
        ):
            del self.graphs[next(iter(self.graphs))]
        return Graph(Stage(self.ops.launcher, self.ops.array_format, packet.get_tree()))

    def __call__(self, tree: Any) -> None:
        """`tree` may be packed already, by `CudaBackend.prefetch`."""
        packet = tree if isinstance(tree, Packet) else pack_tree(tree, self.ops.array_format)
        graph = self.graphs.pop(packet.signature, None)
        if graph is None or not graph.stage.can_hold(packet):
            graph = self._create_graph(packet)
        self.graphs[packet.signature] = graph
        next(self.buffers).send(packet, graph.stage)
        if not self.trusted:
            self.function(graph.stage.tree)
        elif graph.captured is None or graph.replays < CHECKED_REPLAYS:
            self._check(graph)
        else:
            graph.captured.graph.launch()
        graph.replays += 1

    def _check(self, graph: Graph) -> None:
        """Run both ways from the same state, and keep the plain way's result."""
        before = [array.copy() for array in self.changes]
        self.function(graph.stage.tree)  # first, so that nothing is compiled during the capture
        plain = [array.copy() for array in self.changes]
        self._restore(before)
        try:
            if graph.captured is None:
                graph.captured = self.ops.launcher.capture(lambda: self.function(graph.stage.tree))
            graph.captured.graph.launch()
            if not all(map(self._agree, self.changes, plain, before)):
                raise RuntimeError("its result differs from that of the plain launches")
        except RuntimeError as error:  # CUDA's errors are of this kind too
            self.trusted = False
            warnings.warn(f"Going on more slowly, without a CUDA graph: {error}", stacklevel=1)
        self._restore(plain)

    def _restore(self, values: list[Array]) -> None:
        for array, value in zip(self.changes, values, strict=True):
            array[...] = value

    def _distance(self, a: Array, b: Array) -> float:
        ops, difference, square = self.ops, self.ops.empty(a.size), self.ops.empty()
        ops.apply(sub, a.reshape(-1), b.reshape(-1), out=(difference,))
        ops.dot(difference, difference, square)
        return math.sqrt(ops.to_host(square))

    def _agree(self, replayed: Array, plain: Array, before: Array) -> bool:
        """Measured against the change, which for weights is far smaller than they are."""
        change = self._distance(plain, before)
        diverged = not math.isfinite(change)  # the training loop will report it
        return diverged or self._distance(replayed, plain) <= AGREEMENT * change
