"""Truncated BPTT: a text is cut into parallel streams, and each is read a window at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.layers.dropout import select_masks
from askdx.engine.layers.softmax import Targets
from askdx.engine.packing import pack_equal_lengths
from askdx.engine.parameters import Parameter, Weights
from askdx.engine.random import fold_in
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array
from askdx.models.char_lm.network import Batch, LanguageNetwork

MOST_STREAMS, STREAMS_A_THREAD = 128, 32  # in measuring


class Text(NamedTuple):
    """A stretch of a text that need not be in memory, and whose end leads to its start."""

    ids_at: Callable[[Array], Array]
    first: int
    length: int


@dataclass(frozen=True)
class Streams:
    network: LanguageNetwork
    text: Text
    count: int

    @property
    def length(self) -> int:
        return ceil_div(self.text.length, self.count)

    @property
    def windows(self) -> int:
        return ceil_div(self.length, self.network.settings.unroll)

    def batch(self, examples: Array, keys: Array | None = None, envelope: Any = None) -> Batch:
        s, symbols = self.network.settings, self.network.symbols
        packing, sequence, time = pack_equal_lengths(len(examples), s.unroll)
        window, stream = np.divmod(examples, self.count)
        along = window[sequence] * s.unroll + time
        places = stream[sequence] * self.length + along
        weights = ((along < self.length) & (places < self.text.length)).astype(float)
        inputs, targets = self.text.ids_at(self.text.first + places + np.array([[-1], [0]]))
        streams = SparseRows.one_hot(stream, self.count)
        return Batch(
            packing,
            SparseRows.one_hot(inputs, symbols),
            Targets(SparseRows.one_hot(targets, symbols)._replace(values=weights), weights),
            streams,
            streams._replace(values=(window > 0).astype(float)),
            [
                None if keys is None else select_masks(fold_in(keys[sequence], time * s.layers + n))
                for n in range(s.layers)
            ],
            np.array(weights.sum()),
        )

    def objective(self) -> Objective:
        network, unroll = self.network, self.network.settings.unroll
        lengths = np.broadcast_to(unroll, self.windows * self.count)  # which takes no memory
        return Objective(
            lengths, self.batch, network.cost, network.state_size, weight_reuse_count=unroll
        )


def mean_cost(
    ops: Backend, w: Weights, network: LanguageNetwork, text: Text, run: Any, stretch: int = 2000
) -> float:
    """In nats a character. `run` is a parallel `map`.

    A stream starts with no context, so each is about a `stretch` long at least.
    """
    streams = Streams(network, text, min(ceil_div(text.length, stretch), MOST_STREAMS))

    def summed(some: Array) -> float:
        total, states = 0.0, ops.zeros(streams.count, network.state_size)
        for window in range(streams.windows):
            carried = Parameter(states, states := ops.zeros(*states.shape))
            batch = ops.upload(streams.batch(some + window * streams.count))
            costs = network.cost(ops, {**w, "carried": carried}, batch)
            total += ops.to_host(costs).sum(dtype=float)
        return total

    part_count = ceil_div(streams.count, STREAMS_A_THREAD * ops.batch_multiplier)
    parts = np.array_split(np.arange(streams.count), part_count)
    return float(sum(run(summed, parts)) / text.length)
