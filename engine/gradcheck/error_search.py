"""Checks one input along two random directions and, on a mismatch, finds the worst element."""

from typing import NamedTuple

import numpy as np

from askdx.engine.gradcheck import diagnostics
from askdx.engine.gradcheck.comparison import Comparison
from askdx.engine.gradcheck.finite_differences import CheckResult, DirectionalCheck, Tolerances
from askdx.engine.gradcheck.function import (
    MAX_ABSOLUTE_STEP_VALUE,
    FunctionUnderTest,
    compute_norm,
    unravel_element_index,
)
from askdx.engine.gradcheck.roundoff import is_float32_representable
from askdx.engine.types import Array

SAMPLE_SIZE = 32  # elements checked when a direction is inconclusive
MAX_EXHAUSTIVE_SIZE = 512  # inputs up to this size are checked in full when a direction fails
LOW_PRECISION_STEP = 1e-2  # the initial step for functions with float32 roundoff
FLOAT32_ERROR, FLOAT64_ERROR = 1e-5, 1e-10  # roundoff, relative to the largest element
KINK_SAMPLE_COUNT = 16  # points around a kink at which the gradient is sampled
MAX_ERROR_RATIO = 1e-5  # an error bound, relative to the largest element


class DirectionTrial(NamedTuple):
    """The check of one random `direction`."""

    direction: Array
    labels: Array  # equal for elements that must be perturbed together
    check: CheckResult


class ErrorSearch:
    """Checks the input `name`. `noise` is the function's roundoff if above float64's, else 0."""

    def __init__(
        self, function: FunctionUnderTest, name: str, step: float, tolerance: float, noise: float
    ) -> None:
        self.function, self.name = function, name
        self.x, self.gradient = function.point[name], function.gradients[name]
        self.finite_gradient = np.nan_to_num(self.gradient, posinf=0, neginf=0)
        self.is_low_precision = noise > 0 or is_float32_representable(self.finite_gradient)
        gradient_error = FLOAT32_ERROR if self.is_low_precision else FLOAT64_ERROR
        self.tolerances = Tolerances(
            max(step, LOW_PRECISION_STEP * (noise > 0)), tolerance, noise, gradient_error
        )
        self.checks: dict[int, CheckResult] = {}  # by flat index
        self.worst_index = 0

    def _check_direction(self, direction: Array) -> DirectionalCheck:
        scale = compute_norm(self.finite_gradient * direction) / np.count_nonzero(direction) ** 0.5
        return DirectionalCheck(self.function, self.name, direction, self.tolerances, float(scale))

    def _check_elements(self, indices: int | Array) -> DirectionalCheck:
        direction = np.zeros(self.x.shape)
        direction.flat[indices] = 1
        scale = float(abs(self.finite_gradient).max())
        return DirectionalCheck(self.function, self.name, direction, self.tolerances, scale)

    def _sample_directions(self) -> list[tuple[Array, Array]]:
        """Return two directions, each with its labels.

        The first perturbs all elements by a similar amount, except those that would absorb the
        step. The second is relative to each element, so it is scale-invariant and preserves signs
        and ties.
        """
        sample_signed_factors, x = (
            self.function.sample_signed_factors,
            self.function.get_scalable_values(self.name),
        )
        values, labels = np.unique(x, return_inverse=True)
        units = np.where(abs(x) > MAX_ABSOLUTE_STEP_VALUE, abs(x), 1)
        absolute = units * sample_signed_factors(x.shape), np.arange(x.size).reshape(x.shape)
        relative = (
            (values * sample_signed_factors(values.shape))[labels].reshape(x.shape),
            labels.reshape(x.shape),
        )
        return [(np.asarray(d), labels) for d, labels in (absolute, relative) if d.any()]

    def _bisect(self, trial: DirectionTrial) -> Array:
        """Return the flat indices of one label's elements, by recursing into the worse half."""
        direction, labels, check = trial

        def compute_error(half: Array) -> float:
            partial_direction = direction * ((half[0] <= labels) & (labels <= half[-1]))
            result = self._check_direction(partial_direction).check_at_step(check.estimate.step)
            return abs(result.analytic - result.estimate.derivative) - result.estimate.error_bound

        candidates = np.unique(labels[direction != 0])
        while len(candidates) > 1:
            candidates = max(np.array_split(candidates, 2), key=compute_error)
        return np.flatnonzero(labels == candidates[0])

    def _measure_elements(self, indices: list[int]) -> None:
        """Check each element at one step size, then the inconclusive ones adaptively."""
        initial_checks = {
            index: self._check_elements(index).check_at_step() for index in dict.fromkeys(indices)
        }
        self.checks |= initial_checks
        for index in sorted(initial_checks, key=lambda index: -initial_checks[index].error_ratio):
            if not initial_checks[index].is_conclusive:
                self.checks[index] = self._allow_for_kink(
                    index, self._check_elements(index).check_adaptively()
                )
                if self.checks[index].is_wrong:
                    self.worst_index = index
                    return
        self.worst_index = max(self.checks, key=lambda index: self.checks[index].error_ratio)

    def _sample_nearby_point(self, distance: float) -> dict[str, Array]:
        return {self.name: self.x + distance * self.function.sample_perturbation(self.name)}

    def _allow_for_kink(self, index: int, check: CheckResult) -> CheckResult:
        """At a kink, widen the tolerance by the range of the analytic gradient nearby."""
        if not (check.is_nonsmooth and check.is_wrong and np.isfinite(check.analytic)):
            return check
        nearby_gradients = [
            self.function.backward(self._sample_nearby_point(self.tolerances.step / 100))[
                self.name
            ].flat[index]
            for _ in range(KINK_SAMPLE_COUNT)
        ]
        spread = 2 * float(np.ptp(nearby_gradients))
        return check._replace(max_error=check.max_error + spread) if spread < np.inf else check

    @np.errstate(all="ignore")  # a large step may overflow, or leave the domain
    def run(self, every_element: bool, check_near_kinks: bool = True) -> Comparison:
        """Return the input's Comparison. With `check_near_kinks`, also check beside any kink."""
        size, rng = self.x.size, self.function.rng
        if len(nonfinite_indices := np.flatnonzero(~np.isfinite(self.gradient))):
            self._measure_elements([int(nonfinite_indices[0])])
            return self._report_failure(self.checks[self.worst_index])

        trials = [
            DirectionTrial(d, labels, self._check_direction(d).check_adaptively())
            for d, labels in self._sample_directions()
        ]
        # A tolerance for the whole direction may hide one element's error, so these are searched.
        mismatches = [
            trial for trial in trials if not (trial.check.agrees or trial.check.is_nonsmooth)
        ]
        groups = [self._bisect(trial) for trial in mismatches if trial.check.error_ratio >= 0]
        failures = [trial.check for trial in mismatches if trial.check.is_wrong]
        is_nonsmooth = any(trial.check.is_nonsmooth for trial in trials)
        indices = [int(abs(self.gradient).argmax()), *(int(group[0]) for group in groups)]
        if every_element or (failures and size <= MAX_EXHAUSTIVE_SIZE):
            indices += range(size)
        elif mismatches or is_nonsmooth:
            indices += rng.choice(size, min(size, SAMPLE_SIZE), replace=False).tolist()
        self._measure_elements(indices)
        if self.checks[self.worst_index].is_wrong:
            return self._report_failure(self.checks[self.worst_index])

        # No single element is wrong, but a group of tied elements may be.
        for group in groups:
            if (
                check := self._check_elements(group).check_adaptively()
            ).is_wrong and not check.is_nonsmooth:
                self.worst_index = int(group[0])
                element_group = f" with the {len(group) - 1} equal to it"
                return self._report_failure(check)._replace(
                    company=element_group, notes=(diagnostics.TIE_NOTE,)
                )
        if failures:
            element_group = " with the rest, in a random direction"
            return self._report_failure(failures[0])._replace(company=element_group)

        is_nonsmooth |= any(check.is_nonsmooth for check in self.checks.values())
        if is_nonsmooth and check_near_kinks and (failure := self._find_failure_near_kink()):
            return failure
        return self._report_success(is_nonsmooth)

    def _find_failure_near_kink(self) -> Comparison | None:
        step, tolerance, noise, _ = self.tolerances
        nearby = self.function.with_inputs(
            self._sample_nearby_point(min(100 * step, 3 * LOW_PRECISION_STEP))
        )
        if not np.isfinite(nearby.output).all():
            return None
        result = ErrorSearch(nearby, self.name, step, tolerance, noise).run(
            False, check_near_kinks=False
        )
        return (
            None
            if result.passed
            else result._replace(notes=(*result.notes, diagnostics.NEAR_KINK_NOTE))
        )

    def _build_comparison(self, check: CheckResult, notes: list[str]) -> Comparison:
        derivatives = [
            abs(v.estimate.derivative) for v in self.checks.values() if v.error_ratio >= 0
        ]
        values = check.analytic, check.estimate.derivative, check.max_error, max(derivatives)
        element = unravel_element_index(self.worst_index, self.x.shape)
        return Comparison(self.name, element, *values, check.estimate.roundoff_error, tuple(notes))

    def _report_failure(self, check: CheckResult) -> Comparison:
        """Remeasure imprecise elements first, since diagnosis needs comparable error bounds."""
        max_abs = abs(self.finite_gradient).max()
        for index, other in self.checks.items():
            if other.estimate.error_bound > max(
                3 * check.estimate.error_bound, MAX_ERROR_RATIO * max_abs
            ):
                repeated = self._check_elements(index).check_at_step(check.estimate.step)
                self.checks[index] = min(other, repeated, key=lambda v: v.estimate.error_bound)
        notes = diagnostics.diagnose_failure(
            self.function, self.name, check, self.checks, self.is_low_precision
        )
        return self._build_comparison(check, notes)

    def _report_success(self, is_nonsmooth: bool) -> Comparison:
        if self.checks[self.worst_index].error_ratio < 0:
            raise ValueError(
                f"{self.name}: forward fails or is not finite on one side of this input, however "
                "short the step. Check it at a point inside its domain"
            )
        notes = diagnostics.list_pass_caveats(self.checks, is_nonsmooth, self.is_low_precision)
        return self._build_comparison(self.checks[self.worst_index], notes)
