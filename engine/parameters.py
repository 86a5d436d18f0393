"""Named parameters as views of one flat buffer, so that an update is a single kernel."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from askdx.engine.types import Array


class Parameter(NamedTuple):
    """A `value` and its accumulated gradient `grad`, which is None if no gradient is required."""

    value: Array
    grad: Any = None


Weights: TypeAlias = Mapping[str, Parameter]


class FlatParameterLayout:
    """The order and shapes of named `arrays` within a flat vector of `size` elements."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.shapes = {name: array.shape for name, array in arrays.items()}
        self.size = sum(map(prod, self.shapes.values()))

    def flatten(self, arrays: Mapping[str, Array]) -> Array:
        """Return the host `arrays` concatenated into one vector of shape (size,)."""
        return np.concatenate([arrays[name].ravel() for name in self.shapes])

    def unflatten(self, flat: Array) -> dict[str, Array]:
        """Return a view of `flat` (size,) for each name, in its original shape."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            views[name] = flat[start : start + prod(shape)].reshape(shape)
            start += prod(shape)
        return views


def bind_gradients(
    values: Mapping[str, Array], grads: Mapping[str, Array] | None = None
) -> Weights:
    """Return a Parameter for each of `values`, with the same-named array of `grads`, if any."""
    return {name: Parameter(value, (grads or {}).get(name)) for name, value in values.items()}


def glorot(rng: np.random.Generator, row_count: int, column_count: int) -> Array:
    """Return a (row_count, column_count) matrix with Glorot uniform initialization."""
    limit = np.sqrt(6 / (row_count + column_count))
    return rng.uniform(-limit, limit, (row_count, column_count))
