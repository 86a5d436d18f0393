"""Activations and other elementwise functions that several layers share."""

from typing import NamedTuple

from numpy import tanh

from askdx.engine.types import Formula, Value, Values


def sigmoid(z: Value) -> Value:
    """Return 1 / (1 + exp(-z)), in a form that cannot overflow."""
    return 0.5 + 0.5 * tanh(0.5 * z)


class Activation(NamedTuple):
    """An activation's formulas: `forward(z)` returns y, and `backward(dy, y)` returns dz."""

    forward: Formula
    backward: Formula  # dy ⊙ f′, with f′ written in terms of the output y


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, lambda dy, y: dy * y * (1 - y)),
    "tanh": Activation(tanh, lambda dy, y: dy * (1 - y * y)),
}


def add_all(*terms: Value) -> Value:
    """Return the elementwise sum of `terms`."""
    return sum(terms[1:], start=terms[0])


def flatten(results: Value | Values) -> list[Value]:
    """Return a formula's `results`, a value or nested tuples of values, as a flat list."""
    if isinstance(results, tuple):
        return [value for result in results for value in flatten(result)]
    return [results]
