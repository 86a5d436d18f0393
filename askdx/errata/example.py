"""The paper's network in miniature, with fixed weights and cases, run through the real layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.parameters import bind_gradients
from askdx.engine.types import Array
from askdx.models.common.cases import YES, Cases, Mentions
from askdx.models.gradient_cases import PAPER_SETTINGS
from askdx.models.inquiry.batches import Batch
from askdx.models.inquiry.network import AugmentedNetwork

# With one width for every layer, the misprints that name a wrong matrix or bias can be computed.
WIDTH = 6
VECTOR_SIZE = 3
RESPONSE_LENGTHS = 6, 2


@dataclass(frozen=True)
class Specimen:
    network: AugmentedNetwork
    weights: dict[str, Array]
    cases: Cases

    def batch(self) -> Batch:
        return self.network.objective(self.cases).collate(np.arange(len(self.cases)))

    def alone(self, case: int) -> "Specimen":
        return replace(self, cases=self.cases.take(np.array([case])))

    def gradients(self, ops: Backend) -> dict[str, Array]:
        """Of eq. 4, by the backward passes that train."""
        values = {name: ops.array(w) for name, w in self.weights.items()}
        sums = {name: ops.zeros(*w.shape) for name, w in self.weights.items()}
        self.network.cost(ops, bind_gradients(values, sums), ops.upload(self.batch()))
        return {name: ops.to_host(total) / len(self.cases) for name, total in sums.items()}

    def cost(self, ops: Backend, batch: Batch, **changed: Array) -> float:
        """Eq. 4, with these weights in place of its own. `batch` is its own, uploaded."""
        values = {name: ops.array(w) for name, w in (self.weights | changed).items()}
        costs = self.network.cost(ops, bind_gradients(values), batch)
        return float(ops.to_host(costs).sum()) / len(self.cases)

    def differences(self, ops: Backend, name: str, step: float) -> Array:
        """One weight's gradient by central differences, which need no backward pass."""
        batch, w = ops.upload(self.batch()), self.weights[name]
        nudges = step * np.eye(w.size).reshape(-1, *w.shape)
        up, down = (
            np.array([self.cost(ops, batch, **{name: w + sign * nudge}) for nudge in nudges])
            for sign in (1, -1)
        )
        return (up - down).reshape(w.shape) / (2 * step)


def paper_network(entities: int, vector_size: int, width: int) -> AugmentedNetwork:
    """Entity 0 is its one disease."""
    settings = replace(
        PAPER_SETTINGS,
        vector_size=vector_size,
        recurrent_size=width,
        augmented_size=width,
        decoding_size=width,
    )
    return AugmentedNetwork(settings, 1, entities)


def cases_of(given: Sequence[Sequence[int]], asked: Sequence[Sequence[int]]) -> Cases:
    """Cases of disease 0 in which every symptom is confirmed."""

    def confirmed(lists: Sequence[Sequence[int]]) -> Mentions:
        starts, ids = np.cumsum([0, *map(len, lists)]), np.concatenate(lists)
        return Mentions(starts, ids, np.full(len(ids), YES, np.int8))

    return Cases.of(np.zeros(len(given), int), confirmed(given), confirmed(asked))


def random_specimen(seed: int) -> Specimen:
    """No bias is zero, since that would hide a mistake."""
    rng, network = np.random.default_rng(seed), paper_network(WIDTH - 1, VECTOR_SIZE, WIDTH)
    weights = {name: rng.normal(0, 0.7, shape) for name, shape in network.shapes().items()}
    given = [rng.integers(1, network.entities, 2).tolist() for _ in RESPONSE_LENGTHS]
    asked = [rng.integers(1, network.entities, T).tolist() for T in RESPONSE_LENGTHS]
    return Specimen(network, weights, cases_of(given, asked))
