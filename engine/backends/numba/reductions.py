"""Reduction kernels."""

import numpy as np

from askdx.engine.backends.numba.simd import (
    full,
    lanes,
    load,
    maximum,
    prefetch,
    reduce_max,
    reduce_sum,
    store,
)
from askdx.engine.backends.numba.vector_math import exp
from askdx.engine.types import Array


def softmax(z: Array, weights: Array, logsumexp: Array) -> None:
    """Three passes over each row while it is in cache: maximum, sum of exponentials, scaling."""
    zero, width = full(z, 0, 4), z.shape[1]
    minus_infinity, line_elements = zero - np.inf, 64 // z.itemsize
    for i in range(len(z)):
        maxima, sums = minus_infinity, zero
        for j in range(0, width, lanes(zero)):
            maxima = maximum(maxima, load(z, (i, j), width - j, minus_infinity))
        row_max = reduce_max(maxima)
        for j in range(0, width, lanes(zero)):
            for column in range(j, j + lanes(zero), line_elements):
                prefetch(z, (i + 1, column))
            exponentials = exp(load(z, (i, j), width - j, minus_infinity) - row_max)
            sums = sums + exponentials
            store(z, (i, j), width - j, exponentials)
        row_sum = reduce_sum(sums)
        for j in range(0, width, lanes(zero)):
            store(z, (i, j), width - j, load(z, (i, j), width - j, zero) * (weights[i] / row_sum))
        logsumexp[i] = row_max + np.log(row_sum)


def add_rows(out: Array, a: Array) -> None:
    zero = full(a, 0, 4)
    for i in range(len(a)):
        for j in range(0, len(out), lanes(zero)):
            remaining = len(out) - j
            store(
                out,
                (j,),
                remaining,
                load(out, (j,), remaining, zero) + load(a, (i, j), remaining, zero),
            )


def dot(a: Array, b: Array, out: Array) -> None:
    sums = zero = full(a, 0, 4)
    for j in range(0, len(a), lanes(zero)):
        sums = sums + load(a, (j,), len(a) - j, zero) * load(b, (j,), len(a) - j, zero)
    out[()] = reduce_sum(sums)
