from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.sparse import SparseRows
from tests.toy.model.settings import LinearSettings


class Batch(NamedTuple):
    x: np.ndarray
    targets: Targets
    weight: np.ndarray


@dataclass(frozen=True)
class LinearNetwork:
    settings: LinearSettings
    class_count: int

    def initial_weights(self, rng):
        return {"W": np.zeros((self.class_count, 2)), "b": np.zeros(self.class_count)}

    def predict_labels(self, weights, points):
        return (self.settings.input_scale * points @ weights["W"].T + weights["b"]).argmax(axis=1)

    def build_objective(self, points, labels):
        def build_batch(indices, keys=None, envelope=None):
            g = SparseRows.one_hot(labels[indices], self.class_count)
            x = self.settings.input_scale * points[indices]
            return Batch(x, Targets(g, g.values), np.array(float(len(indices))))

        def compute_loss(ops, weights, batch):
            return softmax_cost(ops, weights["W"], weights["b"], batch.x, batch.targets)[0]

        return Objective(np.ones(len(labels), int), build_batch, compute_loss)
