"""Integer arithmetic."""

from typing import Any, TypeVar

Integers = TypeVar("Integers", bound=Any)  # an int or an integer array


def ceil_div(dividend: Integers, divisor: int) -> Integers:
    """Return `dividend / divisor` rounded up, without converting to floating point."""
    return -(-dividend // divisor)
