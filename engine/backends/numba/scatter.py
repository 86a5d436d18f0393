"""CSR kernels. They run serially, so duplicate indices accumulate correctly."""

from askdx.engine.backends.numba.compiler import inline_function
from askdx.engine.backends.numba.simd import full, lanes, load, store
from askdx.engine.types import Array


@inline_function
def _add_scaled_row(out: Array, i: int, factor: float, a: Array, k: int) -> None:
    """out[i] += factor * a[k]"""
    zero = full(out, 0, 2)
    for j in range(0, out.shape[1], lanes(zero)):
        remaining = out.shape[1] - j
        result = load(out, (i, j), remaining, zero) + factor * load(a, (k, j), remaining, zero)
        store(out, (i, j), remaining, result)


def add_gathered(indptr: Array, indices: Array, values: Array, out: Array, table: Array) -> None:
    for i in range(len(out)):
        for e in range(indptr[i], indptr[i + 1]):
            _add_scaled_row(out, i, values[e], table, indices[e])


def add_scattered(indptr: Array, indices: Array, values: Array, table: Array, a: Array) -> None:
    for i in range(len(a)):
        for e in range(indptr[i], indptr[i + 1]):
            _add_scaled_row(table, indices[e], values[e], a, i)


def add_sparse(indptr: Array, indices: Array, values: Array, out: Array, factor: float) -> None:
    for i in range(len(out)):
        for e in range(indptr[i], indptr[i + 1]):
            out[i, indices[e]] += factor * values[e]


def sparse_dots(indptr: Array, indices: Array, values: Array, a: Array, out: Array) -> None:
    for i in range(len(a)):
        for e in range(indptr[i], indptr[i + 1]):
            out[i] += values[e] * a[i, indices[e]]
