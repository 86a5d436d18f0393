"""Wraps the functions under test, so that the checker sees float64 host arrays on any device."""

import inspect
import sys
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from askdx.engine.gradcheck.trees import InputNode, copy_to_host, is_on_gpu
from askdx.engine.types import Array

FLOAT64_ROUNDOFF = 100 * float(np.finfo(np.float64).eps)
DETERMINISM_TOLERANCE = (
    1e-4  # above the effect of summation order, below that of new random numbers
)
MAX_ABSOLUTE_STEP_VALUE = 1e10  # larger elements, such as mask values, get relative steps
DOMINANT_OUTPUT_RATIO = 1e8  # such an output's roundoff hides the errors in a smaller one


def _copy_to_device(on_gpu: bool, array: Array, dtype: DTypeLike) -> Any:
    """Always a copy, since the functions under test may write to their arguments."""
    array = np.array(array, dtype, order="C")
    return sys.modules["cupy"].asarray(array) if on_gpu else array


def _get_bound_names(function: Callable[..., Any]) -> set[str]:
    """Return the parameters that functools.partial has bound, which is how to skip an input."""
    if not isinstance(function, partial):
        return set()
    positional = inspect.signature(function.func).bind_partial(*function.args).arguments
    return {*positional, *function.keywords} | _get_bound_names(function.func)


def compute_norm(array: Array) -> float:
    """Return the Euclidean norm of `array`, scaled so that squaring cannot overflow."""
    max_abs = float(abs(array).max(initial=0))
    return max_abs * float(np.linalg.norm(array / max_abs)) if 0 < max_abs < np.inf else max_abs


def unravel_element_index(index: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the flat `index` as a tuple of Python ints, for an array of `shape`."""
    return tuple(map(int, np.unravel_index(index, shape)))


class FunctionUnderTest:
    """A forward and a backward function at one point, with one random upstream gradient."""

    def __init__(
        self,
        forward: Callable[..., Any],
        backward: Callable[..., Mapping[str, Any]],
        inputs: Mapping[str, Any],
        seed: int,
        dtype: DTypeLike = np.float64,
    ) -> None:
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict of arrays by name, not {type(inputs).__name__}")
        self._inputs = InputNode.from_value("", dict(inputs))
        leaves = [*self._inputs.iterate_leaves()]
        self.point = {leaf.path: array.astype(np.float64) for leaf, array in leaves}
        self._gpu_paths = {leaf.path for leaf, _ in leaves if is_on_gpu(leaf.value)}
        if not leaves:
            raise ValueError("no input holds floats, so there is no gradient to check")
        if len(self.point) < len(leaves):
            raise ValueError(f"inputs have equal paths: {[leaf.path for leaf, _ in leaves]}")
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        if self.dtype.kind != "f":
            raise ValueError(f"dtype must be a type of float, not {self.dtype}")
        self._forward, self._backward = forward, backward
        self._skipped_names = _get_bound_names(backward) - inputs.keys()
        # Not default_rng(seed): inputs drawn from that would equal the upstream gradient.
        self.rng = np.random.default_rng([seed, *b"upstream"])

        returned = forward(**self._build_arguments({}))
        try:
            self._output_on_gpu, output = is_on_gpu(returned), copy_to_host(returned)
        except ValueError:  # a ragged tuple, such as an output and its cache
            output = np.array(None)
        if output.dtype.kind != "f":
            actual = type(returned).__name__ if output.dtype == object else output.dtype
            raise TypeError(f"forward must return one array of floats, not {actual}")
        self.output, self.output_dtype = output.astype(np.float64), output.dtype
        self._check_finite_and_deterministic()
        self.upstream = self.rng.standard_normal(output.shape)
        self.gradients = self.backward({})

    def _check_finite_and_deterministic(self) -> None:
        if len(nonfinite_indices := np.flatnonzero(~np.isfinite(self.output))):
            element = list(unravel_element_index(nonfinite_indices[0], self.output.shape))
            raise AssertionError(
                f"forward returned {self.output.flat[nonfinite_indices[0]]} at {element}, "
                f"so the gradient of {', '.join(self.point)} cannot be measured"
            )
        difference = compute_norm(self.forward({}) - self.output)
        if difference > DETERMINISM_TOLERANCE * compute_norm(self.output):
            raise ValueError(
                "forward returned different values for the same inputs: "
                "seed its random numbers inside it, and reset any state that it keeps"
            )

    def _build_arguments(self, overrides: Mapping[str, Array]) -> dict[str, Any]:
        floats = {**self.point, **overrides}.items()
        copies = {
            name: _copy_to_device(name in self._gpu_paths, a, self.dtype) for name, a in floats
        }
        return self._inputs.substitute_arrays(copies)

    @property
    def magnitude(self) -> float:
        """The output's scale. At least 1, since a small output may result from cancellation."""
        with np.errstate(over="ignore"):
            return min(max(1.0, compute_norm(self.upstream * self.output)), sys.float_info.max)

    @property
    def roundoff(self) -> float:
        """A bound on the float64 roundoff error of (upstream * output).sum()."""
        return FLOAT64_ROUNDOFF * self.magnitude

    def forward(self, overrides: Mapping[str, Array]) -> Array:
        """Return the output with the inputs in `overrides` replaced, or NaN outside the domain."""
        try:
            output = copy_to_host(self._forward(**self._build_arguments(overrides)))
        except (ArithmeticError, AssertionError, ValueError):
            if not overrides:
                raise
            return np.full(self.output.shape, np.nan)
        return output.astype(np.float64, copy=False)

    def backward(
        self, overrides: Mapping[str, Array], upstream_scale: float = 1
    ) -> dict[str, Array]:
        """Return the gradients by path, with `overrides` applied and the upstream scaled."""
        upstream = _copy_to_device(self._output_on_gpu, upstream_scale * self.upstream, self.dtype)
        returned = self._backward(upstream, **self._build_arguments(overrides))
        if not isinstance(returned, Mapping):
            actual = type(returned).__name__
            raise TypeError(f"backward must return a dict of gradients by name, not {actual}")
        gradients = {name: g for name, g in returned.items() if name not in self._skipped_names}
        return self._inputs.flatten_gradients(gradients)

    def with_inputs(self, overrides: Mapping[str, Array]) -> "FunctionUnderTest":
        """Return a copy evaluated with `overrides` applied, and the same upstream gradient."""
        other = copy(self)
        other.point = {**self.point, **overrides}
        other.output, other.gradients = self.forward(overrides), self.backward(overrides)
        return other

    def exclude_dominant_outputs(self) -> "FunctionUnderTest | None":
        """Return a copy whose upstream gradient is zero at outputs such as mask values, if any."""
        sizes = abs(self.output)
        is_dominant = sizes / DOMINANT_OUTPUT_RATIO > max(1.0, sizes.min(initial=np.inf))
        if not is_dominant.any():
            return None
        other = copy(self)
        other.upstream = np.where(is_dominant, 0, self.upstream)
        other.gradients = other.backward({})
        return other

    def get_scalable_values(self, name: str) -> Array:
        """Return an input with 0 where a relative step overflows: at inf, NaN and `finfo.min`."""
        x = self.point[name]
        return np.where(abs(x) < float(np.finfo(self.dtype).max) / 16, x, 0)

    def sample_perturbation(self, name: str) -> Array:
        """Return a random perturbation of input `name`, relative to each nonzero element."""
        sizes = abs(self.get_scalable_values(name))
        ordinary_sizes = sizes[(sizes > 0) & (sizes <= MAX_ABSOLUTE_STEP_VALUE)]
        typical_size = np.median(ordinary_sizes) if ordinary_sizes.size else 1
        return np.where(sizes > 0, sizes, typical_size) * self.sample_signed_factors(sizes.shape)

    def sample_signed_factors(self, shape: tuple[int, ...]) -> Array:
        """Return values in ±[1, 2): nonzero to perturb every element, distinct not to cancel."""
        return self.rng.choice([-1, 1], shape) * self.rng.uniform(1, 2, shape)
