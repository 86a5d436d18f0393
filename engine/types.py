"""Type aliases for arrays and elementwise formulas."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A formula's operand: an array, or a tracer symbol during code generation.
Value: TypeAlias = Any
Values: TypeAlias = tuple[Value, ...]

# An elementwise function: branch-free, using only operators and NumPy ufuncs.
Formula: TypeAlias = Callable[..., Any]
