"""Kernels for `Backend.segment_max` and its backward pass."""

from askdx.engine.backends.numba.simd import equal, full, lanes, load, maximum, store
from askdx.engine.types import Array


def segment_max(offsets: Array, x: Array, y: Array) -> None:
    zero = full(x, 0, 4)
    for p in range(len(y)):
        for j in range(0, y.shape[1], lanes(zero)):
            maxima, remaining = zero, y.shape[1] - j
            for i in range(offsets[p], offsets[p + 1]):
                maxima = maximum(maxima, load(x, (i, j), remaining, zero))
            store(y, (p, j), remaining, maxima)


def segment_max_backward(offsets: Array, x: Array, y: Array, dy: Array, dx: Array) -> None:
    zero = full(x, 0, 4)
    for p in range(len(y)):
        for j in range(0, y.shape[1], lanes(zero)):
            remaining = y.shape[1] - j
            maxima = load(y, (p, j), remaining, zero)
            unassigned = load(dy, (p, j), remaining, zero) * (1 - equal(maxima, zero))
            for i in range(offsets[p], offsets[p + 1]):
                assigned = unassigned * equal(load(x, (i, j), remaining, zero), maxima)
                store(dx, (i, j), remaining, assigned)
                unassigned = unassigned - assigned
