"""Learning-rate schedules. Each maps the past epochs' `improved_flags` to a factor."""

from collections.abc import Callable
from itertools import groupby


def compute_plateau_factor(improved_flags: list[bool]) -> float:
    """Paper 2, §3.3: multiply by 0.85 after every two consecutive epochs without improvement."""
    return 0.85 ** sum(
        len(list(epochs)) // 2 for improved, epochs in groupby(improved_flags) if not improved
    )


SCHEDULES: dict[str, Callable[[list[bool]], float]] = {
    "none": lambda improved_flags: 1.0,
    "1/t": lambda improved_flags: (
        1 / (1 + 0.05 * len(improved_flags))
    ),  # paper 1, §V.D, as is the next
    "step": lambda improved_flags: 0.8 ** (len(improved_flags) // 3),
    "plateau": compute_plateau_factor,
}
