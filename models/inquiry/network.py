"""The augmented LSTM of §III, and the augmented RNN: eq. 1 forwards, and eq. 5-12 backwards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.formulas import ACTIVATIONS, add_all
from askdx.engine.layers.augmented import augmented
from askdx.engine.layers.decoding import decoding
from askdx.engine.layers.dropout import create_masks, dropout
from askdx.engine.layers.embedding import embedding
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import recurrent
from askdx.engine.layers.rnn import RNN
from askdx.engine.layers.softmax import Prior, softmax_cost
from askdx.engine.packing import Packing
from askdx.engine.parameters import Weights, glorot
from askdx.engine.types import Array
from askdx.models.common.cases import VOLUNTEERED, Cases
from askdx.models.common.counts import Counts
from askdx.models.inquiry.batches import Batch, Sizes, make_batch
from askdx.models.inquiry.settings import InquirySettings

CELLS = {"lstm": LSTM, "rnn": RNN}
PRIOR_SMOOTHING = 10.0
VECTOR_SCALE = 0.3
MASK_NAMES = "vector_masks", "d_masks"


@dataclass(frozen=True)
class AugmentedNetwork:
    settings: InquirySettings
    diseases: int
    entities: int

    def features(
        self,
        ops: Backend,
        w: Weights,
        x: Array,
        E_S: Array,
        packing: Packing,
        state: Array | None = None,
    ) -> tuple[Array, Array, Callable[[Array, bool], tuple[Array, Array] | None]]:
        """Eq. 1 from x_t and E_S to d_t. Also returns the cell's final state."""
        cell, f = CELLS[self.settings.model], ACTIVATIONS[self.settings.activation]
        h, state, cell_back = recurrent(ops, cell, w["W_x"], w["W_h"], w["b"], x, packing, state)
        if not self.settings.augment:
            x, E_S = ops.zeros(*x.shape), ops.zeros(*E_S.shape)
        a, augmented_back = augmented(
            ops, f, w["W_ah"], w["W_ax"], w["W_as"], w["b_a"], h, x, E_S, packing.sequence_indices
        )
        d, decoding_back = decoding(ops, f, w["W_da"], w["b_d"], a)

        def backward(dd: Array, need_dx: bool) -> tuple[Array, Array] | None:
            da = decoding_back(dd)
            dh, *to_inputs = augmented_back(da, need_dx)
            dx_through_cell, _ = cell_back(dh, need_dx=need_dx)
            if dx_through_cell is None:
                return None
            if not self.settings.augment:
                return dx_through_cell, ops.zeros(*E_S.shape)
            dx, dE_S = to_inputs
            ops.apply(add_all, dx, dx_through_cell, out=(dx,))
            return dx, dE_S

        return d, state, backward

    def cost(self, ops: Backend, w: Weights, batch: Batch) -> Array:
        """Each row's part of eq. 3. Their sum's gradient is added to the weights' `grad`."""
        vector_masks, d_masks = (w[name].value if name in w else None for name in MASK_NAMES)
        x, x_back = embedding(ops, w["v"], batch.inputs)
        E_S, E_S_back = embedding(ops, w["v"], batch.stimulus)
        x, x_undrop = dropout(ops, vector_masks, batch.dropouts.x, x)
        E_S, E_S_undrop = dropout(ops, vector_masks, batch.dropouts.E_S, E_S)
        d, _, features_back = self.features(ops, w, x, E_S, batch.packing)
        d, d_undrop = dropout(ops, d_masks, batch.dropouts.d, d)
        prior = batch.hypotheses and Prior(batch.hypotheses, w["prior"].value)
        costs, dd = softmax_cost(ops, w["W_yd"], w["b_y"], d, batch.targets, prior, batch.named)
        if w["W_yd"].grad is None:
            return costs

        if to_vectors := features_back(d_undrop(dd), w["v"].grad is not None):
            dx, dE_S = to_vectors
            x_back(x_undrop(dx))
            E_S_back(E_S_undrop(dE_S))
        return costs

    @property
    def sizes(self) -> Sizes:
        per_entity = 1 if self.settings.stimulus == "mean" else VOLUNTEERED + 1
        return Sizes(self.diseases, self.entities, per_entity * self.entities)

    def objective(self, cases: Cases) -> Objective:
        cases = (cases.with_echoes() if self.settings.echo else cases).within(self.entities)
        batch = partial(make_batch, self.settings, self.sizes, cases)
        return Objective(cases.response.lengths + 1, batch, self.cost)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        s, L_y = self.settings, self.entities + 1
        N, L_h, L_a, L_d = s.vector_size, s.recurrent_size, s.augmented_size, s.decoding_size
        gates = CELLS[s.model].gates * L_h
        return {
            "v": (self.sizes.vectors, N),
            "W_x": (gates, N), "W_h": (gates, L_h), "b": (gates,),
            "W_ah": (L_a, L_h), "W_ax": (L_a, N), "W_as": (L_a, N), "b_a": (L_a,),
            "W_da": (L_d, L_a), "b_d": (L_d,),
            "W_yd": (L_y, L_d), "b_y": (L_y,),
        }  # fmt: skip

    def row_labels(self, names: list[str]) -> dict[str, list[Any]]:
        known = names[: self.entities]
        vectors = [*product(range(self.sizes.vectors // self.entities), known)]
        return {"v": vectors, "W_yd": [*known, None], "b_y": [*known, None]}

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        weights = {
            name: glorot(rng, *shape) if name.startswith("W") else np.zeros(shape)
            for name, shape in self.shapes().items()
        }
        v = weights["v"][: self.entities]
        v[...] = rng.normal(0, VECTOR_SCALE, v.shape)
        if self.settings.fair:  # so that the untrained network asks just as the counts do
            weights["W_yd"][...] = 0
        return weights

    def prior(self, counts: Counts, diseases: Array) -> Array:
        """These diseases' log rates, and 0 for END: it is as likely as one certain symptom."""
        logits = np.zeros((len(diseases), self.entities + 1), np.float32)
        np.log(counts.rates(diseases, PRIOR_SMOOTHING)[:, : self.entities], out=logits[:, :-1])
        return logits

    def constants(self, counts: Counts, rng: np.random.Generator) -> dict[str, Array]:
        """The arrays that `cost` needs in training besides the weights."""
        s, constants = self.settings, {}
        if s.fair:
            constants["prior"] = self.prior(counts, np.arange(self.diseases))
        if s.dropout:
            for name, width in zip(MASK_NAMES, (s.vector_size, s.decoding_size), strict=True):
                constants[name] = create_masks(rng, s.dropout, width)
        return constants
