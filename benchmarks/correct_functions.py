"""Ordinary NumPy functions with right gradients, at the points that trouble finite differences."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from askdx.engine.layer_checks import GradientTestCase
from askdx.engine.types import Array

Pointwise = Callable[[Array], Array]


def pointwise(f: Pointwise, slope: Pointwise, x: Array) -> GradientTestCase:
    return GradientTestCase(
        lambda x: f(x), lambda upstream, x: {"x": upstream * slope(x)}, {"x": x}
    )


relu = partial(pointwise, lambda x: np.maximum(x, 0), lambda x: x > 0)


def near(rng: Generator, kink: float, size: int = 24) -> Array:
    """From 1e-12 to 1 away, on either side."""
    return kink + rng.choice([-1, 1], size) * 10 ** rng.uniform(-12, 0, size)


def row_maxima(x: Array) -> GradientTestCase:
    def backward(upstream: Array, x: Array) -> dict[str, Array]:
        return {"x": np.eye(x.shape[1])[x.argmax(axis=1)] * upstream[:, None]}

    return GradientTestCase(lambda x: x.max(axis=1), backward, {"x": x})


def network(rng: Generator, rows: int, width: int, sparse: bool = False) -> GradientTestCase:
    """Two rectified layers and a scalar loss. If sparse, many units sit exactly on their kinks."""

    def forward(x: Array, W: Array, b: Array, V: Array) -> Array:
        return np.mean((np.maximum(np.maximum(x @ W + b, 0) @ V, 0) - 1) ** 2)

    def backward(upstream: Array, x: Array, W: Array, b: Array, V: Array) -> dict[str, Array]:
        h = np.maximum(x @ W + b, 0)
        y = np.maximum(h @ V, 0)
        dy = upstream * 2 * (y - 1) * (y > 0) / y.size
        dh = dy @ V.T * (h > 0)
        return {"x": dh @ W.T, "W": x.T @ dh, "b": dh.sum(axis=0), "V": h.T @ dy}

    x, b = rng.normal(size=(rows, width)), rng.normal(size=width)
    W, V = rng.normal(0, width**-0.5, (2, width, width))
    if sparse:
        x[::2], b[:] = 0, 0
    return GradientTestCase(forward, backward, {"x": x, "W": W, "b": b, "V": V})


def dense(rng: Generator, rows: int, width: int, scale: float = 1) -> GradientTestCase:
    """The inputs are `scale` times the usual, and the weights make up for it."""

    def backward(upstream: Array, x: Array, W: Array) -> dict[str, Array]:
        delta = upstream * (1 - np.tanh(x @ W) ** 2)
        return {"x": delta @ W.T, "W": x.T @ delta}

    x, W = rng.normal(0, scale, (rows, width)), rng.normal(0, width**-0.5 / scale, (width, width))
    return GradientTestCase(lambda x, W: np.tanh(x @ W), backward, {"x": x, "W": W})


def cross_entropy(rng: Generator, spread: float) -> GradientTestCase:
    labels = np.eye(7, dtype=bool)[rng.integers(7, size=5)]

    def log_softmax(z: Array) -> Array:
        z = z - z.max(axis=1, keepdims=True)
        return z - np.log(np.exp(z).sum(axis=1, keepdims=True))

    def backward(upstream: Array, z: Array) -> dict[str, Array]:
        return {"z": upstream * (np.exp(log_softmax(z)) - labels) / len(z)}

    z = rng.normal(0, spread, labels.shape)
    return GradientTestCase(lambda z: -log_softmax(z)[labels].mean(), backward, {"z": z})


def masked_softmax(rng: Generator, mask_value: float) -> GradientTestCase:
    """Causal attention weights, with the mask value already in the input."""

    def forward(z: Array) -> Array:
        exponentials = np.exp(z - z.max(axis=1, keepdims=True))
        return exponentials / exponentials.sum(axis=1, keepdims=True)

    def backward(upstream: Array, z: Array) -> dict[str, Array]:
        p = forward(z)
        return {"z": p * (upstream - (upstream * p).sum(axis=1, keepdims=True))}

    z = np.where(np.tri(4, 9, 1, dtype=bool), rng.normal(size=(4, 9)), mask_value)
    return GradientTestCase(forward, backward, {"z": z})


def masked_fill(rng: Generator, mask_value: float) -> GradientTestCase:
    keep = np.arange(12) % 3 == 0
    return pointwise(
        lambda x: np.where(keep, np.sin(x), mask_value),
        lambda x: keep * np.cos(x),
        rng.normal(size=12),
    )


def layer_norm(x: Array) -> GradientTestCase:
    def spread(x: Array) -> Array:
        return np.sqrt(x.var(axis=1, keepdims=True) + 1e-12)

    def forward(x: Array) -> Array:
        return (x - x.mean(axis=1, keepdims=True)) / spread(x)

    def backward(upstream: Array, x: Array) -> dict[str, Array]:
        y, mean = forward(x), partial(np.mean, axis=1, keepdims=True)
        return {"x": (upstream - mean(upstream) - y * mean(upstream * y)) / spread(x)}

    return GradientTestCase(forward, backward, {"x": x})


def in_float32(problem: GradientTestCase, hidden: bool = False) -> GradientTestCase:
    """If hidden, the results come back as float64, and are no longer float32's numbers."""
    unit = np.float64(1 / 3) if hidden else np.float32(1)

    def single(arrays: dict[str, Array]) -> dict[str, Array]:
        return {name: array.astype(np.float32) for name, array in arrays.items()}

    def backward(upstream: Array, **inputs: Array) -> dict[str, Array]:
        gradients = problem.backward(upstream.astype(np.float32), **single(inputs))
        return {name: unit * gradient for name, gradient in gradients.items()}

    return GradientTestCase(
        lambda **inputs: unit * problem.forward(**single(inputs)), backward, problem.inputs
    )


def any_scale(rng: Generator, size: int | None = None) -> Array:
    return 10 ** rng.uniform(-8, 8, size)


MASK_VALUES = -1e9, -1e30, float(np.finfo(np.float32).min), float(np.finfo(np.float64).min)

FAMILIES: dict[str, dict[str, Callable[[Generator], GradientTestCase]]] = {
    "Kinks": {
        "ReLU near 0": lambda rng: relu(near(rng, 0)),
        "ReLU at 0": lambda rng: relu(rng.integers(-1, 2, 12) * rng.uniform(size=12)),
        "clip near 1": lambda rng: pointwise(
            lambda x: np.clip(x, -1, 1), lambda x: abs(x) < 1, near(rng, 1)
        ),
        "max near ties": lambda rng: row_maxima(near(rng, 1).reshape(6, 4)),
        "max at ties": lambda rng: row_maxima(rng.integers(3, size=(4, 4)).astype(float)),
        "ReLU network": lambda rng: network(rng, 6, 5),
        "ReLU network on its kinks": lambda rng: network(rng, 6, 3, sparse=True),
    },
    "Bad scaling": {
        "log of 1e-8 to 1e8": lambda rng: pointwise(np.log, np.reciprocal, any_scale(rng, 12)),
        "cube at any scale": lambda rng: pointwise(
            lambda x: x**3, lambda x: 3 * x**2, any_scale(rng) * rng.normal(size=12)
        ),
        "sine at any scale": lambda rng: pointwise(
            np.sin, np.cos, any_scale(rng) * rng.normal(size=12)
        ),
        "exp of ±500": lambda rng: pointwise(np.exp, np.exp, rng.uniform(-500, 500, 12)),
        "dense layer at any scale": lambda rng: dense(rng, 3, 4, any_scale(rng)),
        "saturated cross-entropy": lambda rng: cross_entropy(rng, 100),
        "layer norm of nearly equal values": lambda rng: layer_norm(
            100 + rng.normal(0, 10 ** rng.uniform(-5, 0), (3, 5))
        ),
    },
    "Masks": {
        "softmax of -inf": partial(masked_softmax, mask_value=-np.inf),
        **{f"softmax of {v:.0e}": partial(masked_softmax, mask_value=v) for v in MASK_VALUES},
        **{f"outputs of {v:.0e}": partial(masked_fill, mask_value=v) for v in MASK_VALUES},
    },
    "Float32": {
        "dense layer": lambda rng: in_float32(dense(rng, 3, 4)),
        "dense layer, hidden": lambda rng: in_float32(dense(rng, 3, 4), hidden=True),
        "cross-entropy": lambda rng: in_float32(cross_entropy(rng, 3)),
        "cross-entropy, hidden": lambda rng: in_float32(cross_entropy(rng, 3), hidden=True),
        "saturated cross-entropy": lambda rng: in_float32(cross_entropy(rng, 30)),
        "saturated tanh": lambda rng: in_float32(
            pointwise(lambda x: 1 + np.tanh(x), lambda x: np.cosh(x) ** -2, rng.uniform(-12, -5, 6))
        ),
        "layer norm": lambda rng: in_float32(layer_norm(rng.normal(3, 1, (3, 5)))),
        "ReLU network": lambda rng: in_float32(network(rng, 6, 5)),
        "ReLU network on its kinks": lambda rng: in_float32(network(rng, 6, 3, sparse=True)),
    },
    "Large inputs": {
        "ReLU of 100,000": lambda rng: relu(rng.normal(size=100_000)),
        "dense layer, 300 × 300": lambda rng: dense(rng, 16, 300),
        "ReLU network, 100 × 100": lambda rng: network(rng, 64, 100),
        "ReLU network in float32": lambda rng: in_float32(network(rng, 64, 100)),
    },
}
