"""Describes the likely cause of a wrong gradient, and the caveats of a passed check."""

from collections.abc import Iterator

import numpy as np

from askdx.engine.gradcheck.finite_differences import CheckResult
from askdx.engine.gradcheck.function import FunctionUnderTest
from askdx.engine.types import Array

TIE_NOTE = "They tie at a kink, and their gradients do not add up: is a tie counted twice?"
NEAR_KINK_NOTE = "The given point is on a kink, so these figures are from just beside it"
FLOAT32_RELATIVE_ERROR = 1e-5  # relative to the largest element
MAX_TOLERANCE_RATIO = 0.01  # relative to the largest element; above it a pass is inconclusive


def _iterate_transposes(function: FunctionUnderTest, name: str) -> Iterator[tuple[str, Array]]:
    """Yield a message and the corrected gradient for each possible transposition error."""
    gradient = function.gradients[name]
    if gradient.ndim < 2:
        return
    *stack, row_count, column_count = gradient.shape
    transposed = gradient.reshape(*stack, column_count, row_count).swapaxes(-1, -2)
    yield "the gradient is right once transposed", transposed
    yield (
        "the gradient is right once transposed",
        gradient.swapaxes(-1, -2).reshape(transposed.shape),
    )


def _iterate_transposed_operands(
    function: FunctionUnderTest, name: str
) -> Iterator[tuple[str, Array]]:
    """Likewise, for a matmul with a square input that is wrongly transposed."""
    gradient = function.gradients[name]
    for other, M in function.point.items():
        if M.ndim == 2 and len(M) == M.shape[1] > 1 and gradient.ndim and np.isfinite(M).all():
            for operand in (M, M.T):
                message, inverse = (
                    f"backward multiplies by {other} the wrong way round",
                    np.linalg.pinv(operand),
                )
                if gradient.shape[-1] == len(M):
                    yield message, gradient @ inverse @ operand.T
                if gradient.ndim == 2 and len(gradient) == len(M):
                    yield message, operand.T @ inverse @ gradient


def _find_error_pattern(
    function: FunctionUnderTest, name: str, checks: dict[int, CheckResult]
) -> str | None:
    """Describe one simple correction that would fix every checked element, if any."""
    indices, gradient = list(checks), function.gradients[name]
    analytic = gradient.ravel()[indices]
    numerical = np.array([check.estimate.derivative for check in checks.values()])
    error_bound = np.array([check.estimate.error_bound for check in checks.values()])
    margin = error_bound + FLOAT32_RELATIVE_ERROR * abs(numerical)

    def matches(values: Array) -> bool:
        return bool((abs(values - numerical) <= margin).all())

    if not gradient.any():
        return "The gradient is all zeros: is a path missing?"
    if matches(-analytic):
        return "Likely the sign: the gradient is right once negated"
    if np.array_equal(function.backward({}, upstream_scale=2)[name], gradient):
        return "The gradient does not change with upstream: multiply by it"
    if matches(analytic):
        return None
    factor = np.sum(analytic * numerical / margin**2) / np.sum((numerical / margin) ** 2)
    # Any single element matches some factor, so a second one must confirm it.
    if (abs(numerical) > 10 * margin).sum() >= 2 and matches(analytic / factor):
        inverse = f", or 1/{1 / factor:.6g} of it" if abs(factor) < 0.6 else ""
        return f"Likely a constant factor: backward gives {factor:.6g} times the gradient{inverse}"
    for candidates in (_iterate_transposes, _iterate_transposed_operands):
        for message, candidate in candidates(function, name):
            if matches(candidate.ravel()[indices]):
                return f"Likely a transpose: {message}"
    return None


def _describe_error_extent(shape: tuple[int, ...], checks: dict[int, CheckResult]) -> str:
    wrong_indices = [index for index, check in checks.items() if check.is_wrong]
    message = f"{len(wrong_indices)} of the {len(checks)} elements measured differ"
    if 1 < len(wrong_indices) < len(checks) == np.prod(shape):
        ranges = [
            f"{axis.min()}:{axis.max() + 1}" for axis in np.unravel_index(wrong_indices, shape)
        ]
        if ranges != [f"0:{size}" for size in shape]:
            message += f", all within [{', '.join(ranges)}]"
    return message


def diagnose_failure(
    function: FunctionUnderTest,
    name: str,
    worst: CheckResult,
    checks: dict[int, CheckResult],
    is_low_precision: bool,
) -> list[str]:
    """Return notes on the likely causes. `checks` maps flat indices of `name` to results."""
    notes = []
    checks = {index: check for index, check in checks.items() if check.error_ratio >= 0}
    if np.isfinite(worst.analytic) and any(check.is_wrong for check in checks.values()):
        notes += [
            _find_error_pattern(function, name, checks)
            or _describe_error_extent(function.point[name].shape, checks)
        ]
    if worst.is_nonsmooth:
        notes += ["This is on a kink, and the gradient is far from the slope on either side"]
    errors = [abs(check.analytic - check.estimate.derivative) for check in checks.values()]
    if not np.isfinite(worst.analytic):
        return notes  # roundoff cannot explain a non-finite gradient
    if is_low_precision:
        notes += ["The functions round as float32 does, but that explains less than this"]
    elif (
        errors
        and max(errors) < FLOAT32_RELATIVE_ERROR * abs(function.gradients[name]).max() < np.inf
    ):
        notes += ["The error is as small as float32's rounding: does backward use float32?"]
    return notes


def list_pass_caveats(
    checks: dict[int, CheckResult], is_nonsmooth: bool, is_low_precision: bool
) -> list[str]:
    """Return the reasons why a passed check is less strict than requested."""
    notes = []
    measured_checks = [check for check in checks.values() if check.error_ratio >= 0]
    max_abs = max(max(abs(v.analytic), abs(v.estimate.derivative)) for v in measured_checks)
    max_error = min(check.max_error for check in measured_checks)
    if is_nonsmooth:
        notes += ["lies on a kink, where no gradient is the only right one"]
    if len(measured_checks) < len(checks):
        notes += ["has elements at the edge of forward's domain, which were not measured"]
    if max_abs and not is_nonsmooth and max_error > MAX_TOLERANCE_RATIO * max_abs:
        notes += ["has a gradient too near the rounding error for the check to say much"]
    elif is_low_precision:
        notes += ["was checked more loosely, since the functions round as float32 does"]
    return notes
