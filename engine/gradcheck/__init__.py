"""Checks hand-written gradients against central differences. It depends only on NumPy."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from askdx.engine.gradcheck.comparison import Comparison, GradientWarning
from askdx.engine.gradcheck.error_search import ErrorSearch
from askdx.engine.gradcheck.function import FunctionUnderTest, unravel_element_index
from askdx.engine.gradcheck.roundoff import estimate_extra_noise

__all__ = [
    "STEP",
    "TOLERANCE",
    "Comparison",
    "GradientWarning",
    "check_gradients",
    "compare_gradients",
    "diagnose_gradients",
]

STEP = 1e-5
TOLERANCE = 1e-6


def _check_options(step: float, tolerance: float) -> None:
    if not (0 < step < np.inf and 0 <= tolerance < np.inf):
        raise ValueError(f"step must be above 0 and tolerance at least 0, not {step}, {tolerance}")


def compare_gradients(
    forward: Callable[..., Any],
    backward: Callable[..., Mapping[str, Any]],
    inputs: Mapping[str, Any],
    *,
    step: float = STEP,
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> list[Comparison]:
    """Return a Comparison per input, from plain central differences at every element.

    The arguments are those of `check_gradients`. `step` is not adapted, and kinks get no allowance.
    """
    _check_options(step, tolerance)
    function = FunctionUnderTest(forward, backward, inputs, seed)
    if function.output_dtype != np.float64:
        raise TypeError(f"forward returned {function.output_dtype}; this check needs float64")
    roundoff_error = function.roundoff / step

    def estimate_derivative(name: str, index: int) -> float:
        plus, minus = function.point[name].copy(), function.point[name].copy()
        plus.flat[index] += step
        minus.flat[index] -= step
        difference = function.forward({name: plus}) - function.forward({name: minus})
        return float(np.sum(function.upstream * difference)) / (2 * step)

    comparisons = []
    for name, gradient in function.gradients.items():
        if gradient.size:
            analytic = gradient.ravel()
            numerical = np.array(
                [estimate_derivative(name, index) for index in range(gradient.size)]
            )
            max_error = tolerance * abs(numerical) + roundoff_error
            worst_index = int(
                np.argmax(abs(analytic - numerical) / max_error)
            )  # argmax selects a NaN first
            values = (
                analytic.item(worst_index),
                numerical.item(worst_index),
                max_error.item(worst_index),
            )
            element = unravel_element_index(worst_index, gradient.shape)
            comparisons.append(
                Comparison(name, element, *values, abs(numerical).max(), roundoff_error)
            )
    return comparisons


def diagnose_gradients(
    forward: Callable[..., Any],
    backward: Callable[..., Mapping[str, Any]],
    inputs: Mapping[str, Any],
    *,
    step: float = STEP,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    every_element: bool = False,
    dtype: DTypeLike = np.float64,
) -> Iterator[Comparison]:
    """Like `check_gradients`, but yield each input's Comparison instead of raising."""
    _check_options(step, tolerance)
    function = FunctionUnderTest(forward, backward, inputs, seed, dtype)
    noise = estimate_extra_noise(function)
    reduced = function.exclude_dominant_outputs()
    reduced_noise = estimate_extra_noise(reduced) if reduced else 0.0
    for name, array in function.point.items():
        if array.size:
            result = ErrorSearch(function, name, step, tolerance, noise).run(every_element)
            if result.passed and reduced:
                retry = ErrorSearch(reduced, name, step, tolerance, reduced_noise).run(
                    every_element
                )
                result = result if retry.passed else retry
            yield result


def check_gradients(
    forward: Callable[..., Any],
    backward: Callable[..., Mapping[str, Any]],
    inputs: Mapping[str, Any],
    *,
    step: float = STEP,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    every_element: bool = False,
    dtype: DTypeLike = np.float64,
) -> list[Comparison]:
    """Raise an AssertionError that names each input whose gradient is wrong, and the likely cause.

    `forward(**inputs)` returns a NumPy or CuPy array. `backward(upstream, **inputs)` returns a dict
    with the gradient of `(upstream * output).sum()` for every input that holds floats. Those are
    passed as copies in `dtype`; other inputs, such as ids, are passed as they are. An input may
    nest dicts, lists, tuples and dataclasses, and its gradient then has the same keys. A gradient
    that is missing, extra, of the wrong shape or not finite fails.

    Each element must agree to the relative `tolerance`, plus the roundoff error. Random
    directions test them all at once, unless `every_element` is set. `step` is the first to be
    tried. A pass that is less conclusive because of a kink (a nondifferentiable point) or roundoff
    issues a GradientWarning. Returns one Comparison per input.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    options: dict[str, Any] = {"step": step, "tolerance": tolerance, "seed": seed, "dtype": dtype}
    results = [
        *diagnose_gradients(forward, backward, inputs, every_element=every_element, **options)
    ]
    if failures := [f"wrong gradient of {result}" for result in results if not result.passed]:
        raise AssertionError("\n".join(failures))
    if caveats := [f"{result.name} {note}" for result in results for note in result.notes]:
        warnings.warn("; ".join(caveats), GradientWarning, stacklevel=2)
    return results
