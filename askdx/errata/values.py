"""The misprints that are not gradients, each on an input whose right answer is plain."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from askdx.engine.backends import get_backend
from askdx.engine.layers.lstm import LSTM
from askdx.errata.example import Specimen
from askdx.errata.trace import trace

HELD_STEPS = 10
FAR = 50.0  # a gate with this input is open to the last bit


class Value(NamedTuple):
    label: str
    what: str
    printed: float
    corrected: float
    expected: float

    @property
    def mended(self) -> bool:
        return bool(np.isclose(self.corrected, self.expected))


def perplexity_of_guessing(specimen: Specimen) -> Value:
    """A network that gives every output the same probability has their number as perplexity."""
    flat = {name: np.zeros_like(specimen.weights[name]) for name in ("W_yd", "b_y")}
    guesser = replace(specimen, weights=specimen.weights | flat).alone(0)
    printed = trace(guesser)["C"][:-1].mean()
    corrected = np.exp(guesser.cost(get_backend("numpy", "float64"), guesser.batch()))
    outputs = len(flat["b_y"])
    return Value("perplexity", f"guessing among {outputs} outputs", printed, corrected, outputs)


def held_memory() -> Value:
    """A cell whose input gate is shut and whose forget gate is open must keep its state."""
    start = printed = corrected = 1.0
    for _ in range(HELD_STEPS):
        (_, corrected), (g, i, f, _) = LSTM.forward((1, -FAR, FAR, 0), (0, 0, 0, 0), (0, corrected))
        printed = f * (printed + i) * g
    what = f"memory after {HELD_STEPS} idle steps"
    return Value("paper 2, eq. 5", what, printed, corrected, start)


def misprinted_values(specimen: Specimen) -> list[Value]:
    return [perplexity_of_guessing(specimen), held_memory()]
