"""The character language model (§3.2): vectors, stacked LSTMs, and a softmax over the alphabet."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.layers.dropout import create_masks, dropout
from askdx.engine.layers.embedding import embedding
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import recurrent
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.packing import Packing
from askdx.engine.parameters import Weights, glorot
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array
from askdx.models.char_lm.settings import LanguageSettings


class Batch(NamedTuple):
    """One window of each of some streams."""

    packing: Packing
    inputs: SparseRows
    targets: Targets
    streams: SparseRows  # picks each window's stream
    continued: SparseRows  # the same, but zero for a stream's first window
    dropouts: list[SparseRows | None]  # for each layer
    weight: Array


@dataclass(frozen=True)
class LanguageNetwork:
    settings: LanguageSettings
    symbols: int

    @property
    def state_size(self) -> int:
        """A sequence's state is one row: each layer's h and s."""
        return self.settings.layers * LSTM.states * self.settings.recurrent_size

    def features(
        self,
        ops: Backend,
        w: Weights,
        inputs: SparseRows,
        packing: Packing,
        state: Array,
        dropouts: list[SparseRows | None] | None = None,
    ) -> tuple[Array, Array, Callable[[Array], None]]:
        """From characters to the top layer's h. Also returns the final state."""
        final, masks = ops.empty(*state.shape), w["masks"].value if "masks" in w else None

        def of_layer(states: Array, n: int) -> Array:
            shape = len(states), self.settings.layers * LSTM.states, self.settings.recurrent_size
            return states.reshape(shape).transpose(1, 0, 2)[n * LSTM.states :][: LSTM.states]

        x, x_back = embedding(ops, w["v"], inputs)
        layers = []
        for n, picks in enumerate(dropouts or [None] * self.settings.layers):
            W_x, W_h, b = (w[f"{n}.{name}"] for name in ("W_x", "W_h", "b"))
            h, last, back = recurrent(ops, LSTM, W_x, W_h, b, x, packing, of_layer(state, n))
            of_layer(final, n)[...] = last
            x, undrop = dropout(ops, masks, picks, h)
            layers.append((back, undrop))

        def backward(dx: Array) -> None:
            for back, undrop in reversed(layers):
                dx, _ = back(undrop(dx))  # truncated: the initial state's gradient goes no further
            x_back(dx)

        return x, final, backward

    def cost(self, ops: Backend, w: Weights, batch: Batch) -> Array:
        """Each character's -log P, eq. 1. The streams' states move on through `w["carried"]`."""
        state = ops.gather(batch.continued, w["carried"].value)
        h, state, back = self.features(ops, w, batch.inputs, batch.packing, state, batch.dropouts)
        ops.add_scattered(w["carried"].grad, batch.streams, state)
        costs, dh = softmax_cost(ops, w["W_yh"], w["b_y"], h, batch.targets)
        if w["W_yh"].grad is not None:
            back(dh)
        return costs

    def shapes(self) -> dict[str, tuple[int, ...]]:
        N, L_h = self.settings.vector_size, self.settings.recurrent_size
        shapes: dict[str, tuple[int, ...]] = {"v": (self.symbols, N)}
        for n in range(self.settings.layers):
            rows = LSTM.gates * L_h
            shapes |= {
                f"{n}.W_x": (rows, L_h if n else N),
                f"{n}.W_h": (rows, L_h),
                f"{n}.b": (rows,),
            }
        return shapes | {"W_yh": (self.symbols, L_h), "b_y": (self.symbols,)}

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes().values()))

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        weights = {
            name: glorot(rng, *shape) if len(shape) == 2 else np.zeros(shape)
            for name, shape in self.shapes().items()
        }
        return weights | {"v": rng.normal(size=weights["v"].shape)}

    def constants(self, rng: np.random.Generator) -> dict[str, Array]:
        s = self.settings
        return {"masks": create_masks(rng, s.dropout, s.recurrent_size)} if s.dropout else {}
