"""The result of a gradient check for one input."""

import math
from typing import NamedTuple


class GradientWarning(UserWarning):
    """The check passed, but a kink or roundoff made it less strict than requested."""


class Comparison(NamedTuple):
    """The gradients of the input `name`, at the checked `element` with the largest error ratio."""

    name: str
    element: tuple[int, ...]
    claimed: float  # the analytic gradient
    measured: float  # the numerical gradient
    allowed: float  # the tolerance on abs(claimed - measured)
    largest: float  # the maximum absolute numerical gradient
    floor: float  # the roundoff error. If `largest` is near it, the check is inconclusive
    notes: tuple[str, ...] = ()  # the likely causes of a failure, or the caveats of a pass
    company: str = ""  # describes the element group, if several were perturbed together

    @property
    def passed(self) -> bool:
        """False if any value is not finite: an infinite tolerance would accept any gradient."""
        return abs(self.claimed - self.measured) <= self.allowed < math.inf

    def __str__(self) -> str:
        summary = (
            f"{self.name}{list(self.element)}{self.company}: backward gives {self.claimed:.9g}, "
            f"central differences give {self.measured:.9g}"
        )
        return ". ".join([summary, *self.notes])
