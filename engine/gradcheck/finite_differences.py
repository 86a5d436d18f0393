"""Estimates a directional derivative by finite differences, and compares a gradient with it.

Large steps have truncation error and small steps have roundoff error. Each estimate therefore has
an error bound, and a mismatch counts only if it persists across step sizes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from askdx.engine.gradcheck.function import FunctionUnderTest, compute_norm
from askdx.engine.types import Array

# Stencil coefficients for the outputs at ±1, ±2 and ±3 steps.
FIRST_DERIVATIVE = 45 / 60, -9 / 60, 1 / 60
FIFTH_DIFFERENCE = 5, -4, 1
SIXTH_DIFFERENCE = 15, -6, 1

STEP_SIZES = 10.0 ** -np.array([6, 4, 7, 3, 8, 2, 9, 1, 5])
MAX_ROUNDOFF_RATIO = 1e-3  # roundoff above this fraction of the gradient requires a larger step


class Estimate(NamedTuple):
    """A numerical directional derivative at one `step` size, with bounds on its two errors."""

    step: float
    derivative: float
    roundoff_error: float
    truncation_error: float  # a bound on the effect of curvature or a kink

    @property
    def error_bound(self) -> float:
        return self.roundoff_error + self.truncation_error


class CheckResult(NamedTuple):
    """The comparison of an `analytic` directional derivative with a numerical `estimate`."""

    analytic: float
    estimate: Estimate
    max_error: float
    agrees: bool  # within the error bound plus the smallest perturbed element's tolerance
    is_precise: bool  # the error bound is small enough that no other step size is needed
    is_nonsmooth: bool = False  # the function is not smooth at any step size

    @property
    def is_conclusive(self) -> bool:
        return self.agrees and self.is_precise

    @property
    def error_ratio(self) -> float:
        """The error divided by `max_error`, or -1 if there is no finite estimate."""
        if not np.isfinite(self.analytic):
            return np.inf
        if not np.isfinite(self.estimate.error_bound):
            return -1
        return abs(self.analytic - self.estimate.derivative) / self.max_error

    @property
    def is_wrong(self) -> bool:
        return self.error_ratio > 1


class Tolerances(NamedTuple):
    """The step size and error allowances of one input's check."""

    step: float  # the initial step size
    tolerance: float
    noise: float  # of (upstream * output).sum(), beyond float64 roundoff
    gradient_error: float  # the analytic gradient's roundoff, relative to its scale


class DirectionalCheck:
    """Checks the input `name` along `direction`. `scale` is a typical element's derivative."""

    def __init__(
        self,
        function: FunctionUnderTest,
        name: str,
        direction: Array,
        tolerances: Tolerances,
        scale: float,
    ) -> None:
        self.function, self.name, self.direction = function, name, direction
        self.tolerances, self.scale = tolerances, scale
        self._results_by_step: dict[float, CheckResult] = {}
        is_perturbed = direction != 0
        self.terms = function.gradients[name][is_perturbed] * direction[is_perturbed]
        self.analytic = float(self.terms.sum())
        self.analytic_error = tolerances.gradient_error * scale * len(self.terms) ** 0.5
        # Each element's magnitude in units of `direction`. Adding a step to it also rounds.
        self.magnitudes = abs(
            function.get_scalable_values(name)[is_perturbed] / direction[is_perturbed]
        )
        step_errors = float(np.finfo(function.dtype).eps) * self.magnitudes
        step_roundoff = compute_norm(np.nan_to_num(self.terms, posinf=0, neginf=0) * step_errors)
        self.roundoff = function.roundoff + 8 * tolerances.noise + step_roundoff

    def estimate_derivative(self, step: float) -> Estimate:
        """Use sixth-order central differences. Higher differences bound the truncation error."""
        function, x = self.function, self.function.point[self.name]
        plus, minus = (
            np.array([function.forward({self.name: x + k * perturbation}) for k in (1, 2, 3)])
            - function.output
            for perturbation in (step * self.direction, -step * self.direction)
        )
        odd, even = plus - minus, plus + minus
        derivative = (
            float(np.sum(function.upstream * np.tensordot(FIRST_DERIVATIVE, odd, 1))) / step
        )
        residual = abs(np.tensordot(FIFTH_DIFFERENCE, odd, 1))
        residual += abs(np.tensordot(SIXTH_DIFFERENCE, even, 1))
        # A kink's residual is at least 12 times the error that it causes.
        truncation_error = compute_norm(function.upstream * residual) / (4 * step)
        return Estimate(
            step,
            derivative,
            self.roundoff / step,
            truncation_error if truncation_error >= 0 else np.inf,
        )

    def _iterate_step_sizes(self) -> Iterator[float]:
        """Yield step sizes for an input of magnitude 1, and for this input's magnitude."""
        size = (
            float(np.median(self.magnitudes[self.magnitudes > 0])) if self.magnitudes.any() else 1
        )
        units = (1, size) if not 0.1 < size < 10 else (1,)
        for step in dict.fromkeys([self.tolerances.step, *map(float, STEP_SIZES)]):
            yield from (step * u for u in units if step * u > 1e-12 * self.magnitudes.max())
        if size * STEP_SIZES.max() <= 1e-12 * self.magnitudes.max():
            yield self.tolerances.step * self.magnitudes.max()

    def _compare(self, estimate: Estimate) -> CheckResult:
        tolerance, error_bound = (
            self.tolerances.tolerance,
            estimate.error_bound + self.analytic_error,
        )
        max_error = error_bound + tolerance * max(abs(estimate.derivative), abs(self.terms).sum())
        agrees = (
            abs(self.analytic - estimate.derivative)
            <= error_bound + tolerance * abs(self.terms).min()
        )
        roundoff_error = min(self.roundoff / self.tolerances.step, MAX_ROUNDOFF_RATIO * self.scale)
        is_precise = estimate.error_bound <= max(2 * roundoff_error, tolerance * self.scale)
        return CheckResult(
            self.analytic, estimate, float(max_error), bool(agrees), bool(is_precise)
        )

    def check_at_step(self, step: float | None = None) -> CheckResult:
        """Return the result for one `step` size, by default the first. It may be inconclusive."""
        step = step or next(self._iterate_step_sizes())
        if step not in self._results_by_step:
            self._results_by_step[step] = self._compare(self.estimate_derivative(step))
        return self._results_by_step[step]

    def check_adaptively(self) -> CheckResult:
        """Return the first conclusive result over all step sizes, or else the most precise one."""
        best = self.check_at_step()
        for step in self._iterate_step_sizes():
            if best.is_conclusive:
                return best
            if _may_improve(best.estimate, step):
                best = min(
                    best, self.check_at_step(step), key=lambda check: check.estimate.error_bound
                )
        best_estimate = best.estimate
        # For a smooth function, a tenth of the step would have had a smaller error bound.
        is_nonsmooth = 20 * best_estimate.roundoff_error < best_estimate.truncation_error < np.inf
        if best.is_wrong:
            candidates = [self.check_at_step(step) for step in self._iterate_step_sizes()]
            counterexamples = [
                other for other in candidates if _contradicts(other.estimate, best_estimate)
            ]
            counterexamples += [
                self.check_at_step(factor * best_estimate.step) for factor in (0.6, 0.8)
            ]
            best = next((other for other in counterexamples if 0 <= other.error_ratio <= 1), best)
        return best._replace(is_nonsmooth=is_nonsmooth)


def _may_improve(best: Estimate, step: float) -> bool:
    """A larger step reduces only the roundoff error, and a smaller step increases it."""
    if step > best.step:
        return best.truncation_error < 2 * best.roundoff_error or not np.isfinite(
            best.truncation_error
        )
    return best.roundoff_error * best.step / step < best.error_bound


def _contradicts(other: Estimate, best_estimate: Estimate) -> bool:
    """A larger step counts only if it is precise, since it may skip a narrow feature."""
    is_credible = other.step < best_estimate.step or 4 * other.error_bound < abs(other.derivative)
    return (
        is_credible
        and abs(other.derivative - best_estimate.derivative)
        > other.error_bound + best_estimate.error_bound
    )
