"""Measures a function's roundoff noise, since its output dtype may hide float32 intermediates."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from askdx.engine.gradcheck.function import FLOAT64_ROUNDOFF, FunctionUnderTest, compute_norm
from askdx.engine.types import Array

POINT_COUNT, WINDOW_SIZE = 12, 4
SPACING = 1e-5  # relative: about 100 float32 ULPs
MAX_RELATIVE_NOISE = 1e-4  # larger residuals come from the function itself, not from roundoff


def _measure_noise(function: FunctionUnderTest, spacing: float) -> float:
    """Estimate noise from third differences along a line. Their median is robust to a kink."""
    perturbations = {name: spacing * function.sample_perturbation(name) for name in function.point}
    # Non-uniform spacing, so that the samples do not alias with the floating-point grid.
    offsets = np.cumsum(function.rng.uniform(0.5, 1.5, POINT_COUNT))
    outputs = [
        function.forward({name: x + t * perturbations[name] for name, x in function.point.items()})
        - function.output
        for t in offsets
    ]
    differences = []
    for start, window in enumerate(sliding_window_view(offsets, WINDOW_SIZE)):
        weights = 1 / (window[:, None] - window + np.eye(WINDOW_SIZE)).prod(axis=1)
        weights /= compute_norm(weights)
        differences.append(abs(sum(w * y for w, y in zip(weights, outputs[start:], strict=False))))
    return compute_norm(function.upstream * np.median(differences, axis=0))


@np.errstate(all="ignore")
def estimate_extra_noise(function: FunctionUnderTest) -> float:
    """Return the typical error of (upstream * output).sum(), or 0 if it is float64 roundoff."""
    magnitude = function.magnitude
    epsilon = max(float(np.finfo(dtype).eps) for dtype in (function.dtype, function.output_dtype))
    dtype_noise = magnitude * epsilon / 2 if epsilon > FLOAT64_ROUNDOFF else 0.0
    measured_noise = _measure_noise(function, SPACING)
    if measured_noise > max(dtype_noise, function.roundoff):
        # Roundoff is independent of the spacing, unlike the effects of curvature and kinks.
        finer_noise = _measure_noise(function, SPACING / 10)
        if measured_noise < min(8 * finer_noise, MAX_RELATIVE_NOISE * magnitude):
            return measured_noise
    return dtype_noise


@np.errstate(over="ignore")
def is_float32_representable(gradient: Array) -> bool:
    """Return whether a nonzero `gradient` is exact in float32, so was likely computed in it."""
    return bool(gradient.any() and (gradient.astype(np.float32) == gradient).all())
