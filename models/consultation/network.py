"""The inquiry and diagnosis networks as one model to train, on rehearsed consultations."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.parameters import Weights
from askdx.engine.random import fold_in
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.consultation.augmentation import Rehearsal
from askdx.models.diagnosis import network as diagnosis
from askdx.models.inquiry import batches
from askdx.models.inquiry.network import AugmentedNetwork


class Batch(NamedTuple):
    inquiry: batches.Batch | None
    diagnosis: diagnosis.Batch | None
    weight: Array


@dataclass(frozen=True)
class Consultation:
    """Either network may be left out."""

    inquiry: AugmentedNetwork | None
    diagnosis: diagnosis.DiagnosisNetwork | None
    rehearsal: Rehearsal

    def _inquiry_batch(self, cases: Cases, so_far: Cases, *rest: Any) -> batches.Batch | None:
        if not (network := self.inquiry):
            return None
        if network.settings.stimulus == "all":  # it hears every answer, and learns what is left
            cases = Cases.of(cases.diseases, so_far.heard, cases.response.without(so_far.asked))
        cases, everyone = cases.within(network.entities), np.arange(len(cases))
        return batches.make_batch(network.settings, network.sizes, cases, everyone, *rest)

    def cost(self, ops: Backend, w: Weights, batch: Batch) -> Array:
        parts: Any = (self.inquiry, batch.inquiry), (self.diagnosis, batch.diagnosis)
        return ops.concatenate([network.cost(ops, w, part) for network, part in parts if network])

    def objective(self, cases: Cases) -> Objective:
        def batch(examples: Array, keys: Array | None = None, envelope: Any = None) -> Batch:
            some = cases.take(examples)
            so_far = self.rehearsal(some, fold_in(0, examples) if keys is None else keys)
            return Batch(
                self._inquiry_batch(some, so_far, keys, envelope),
                self.diagnosis.batch(so_far, keys, bool(envelope)) if self.diagnosis else None,
                np.array(float(len(examples))),
            )

        return Objective(cases.response.lengths + 1, batch, self.cost)
