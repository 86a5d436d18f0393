"""Vectorized exp and tanh, accurate to a few ULPs. The C library's versions are scalar."""

import math
from typing import Any

import numpy as np

from askdx.engine.backends.numba.compiler import inline_function
from askdx.engine.backends.numba.simd import get_lane_bits, maximum, minimum, power_of_two, rint

LN2 = math.log(2)
# ln 2 in two parts. LN2_HIGH has few significant bits, so n * LN2_HIGH is exact.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058277e-4
TAYLOR_COEFFICIENTS = np.array([1 / math.factorial(k) for k in range(14)])


@inline_function
def _split_exp(x: Any) -> Any:
    """Return 2ⁿ and exp(r) - 1, where x = n ln 2 + r and r is small enough for a Taylor series."""
    max_exponent, degree = (127, 6) if get_lane_bits(x) == 32 else (1023, 13)
    x = minimum(maximum(x, -max_exponent * LN2), max_exponent * LN2)
    n = rint(x * (1 / LN2))
    r = x - n * LN2_HIGH - n * LN2_LOW
    series = r * TAYLOR_COEFFICIENTS[degree] + TAYLOR_COEFFICIENTS[degree - 1]
    for k in range(degree - 2, 0, -1):
        series = series * r + TAYLOR_COEFFICIENTS[k]
    return power_of_two(n), series * r


@inline_function
def exp(x: Any) -> Any:
    scale, expm1_r = _split_exp(x)
    return scale * expm1_r + scale


@inline_function
def tanh(x: Any) -> Any:
    scale, expm1_r = _split_exp(x + x)
    expm1 = scale * expm1_r + (scale - 1)  # avoids cancellation near zero
    return expm1 / (expm1 + 2)
