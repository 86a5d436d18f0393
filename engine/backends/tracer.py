"""Generates kernel source from a formula, by tracing it with symbolic operands."""

from collections.abc import Callable, Iterable
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from askdx.engine.formulas import flatten
from askdx.engine.types import Array, Formula

OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
FUNCTIONS = {"negative", "tanh", "exp", "log", "sqrt", "minimum", "maximum"}


def get_closure_values(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__]


def replace_closure_values(function: Any, values: Iterable[Any]) -> Callable[..., Any]:
    """Return a copy of `function` that closes over `values`, such as symbols for its arrays."""
    return FunctionType(
        function.__code__, function.__globals__, closure=tuple(map(CellType, values))
    )


class Operand(NamedTuple):
    """The properties of an array that determine kernel source: `ndim`, and a stack's length."""

    ndim: int
    parts: int


def describe_operands(arrays: tuple[Array, ...]) -> tuple[tuple[int, int], ...]:
    """Return each array's Operand fields as a plain tuple, which is a cheap cache key."""
    return tuple([(3, len(array)) if array.ndim == 3 else (array.ndim, 1) for array in arrays])


class OperandRef(NamedTuple):
    """One value that a kernel reads or writes: the argument index and the index in its stack."""

    argument: int
    part: int


class Trace:
    """A formula as single assignments, whose expressions are valid in both Python and C."""

    def __init__(
        self,
        formula: Formula,
        inputs: list[Operand],
        outputs: list[Operand],
        format_read: Callable[[OperandRef], str],
        format_constant: Callable[[float], str],
    ) -> None:
        self.format_constant = format_constant
        self.assignments: list[tuple[str, str]] = []
        arguments = []
        for argument, operand in enumerate(inputs):
            parts = tuple(
                self.assign(format_read(OperandRef(argument, p))) for p in range(operand.parts)
            )
            arguments.append(parts if operand.ndim == 3 else parts[0])
        results = [self.format_value(result) for result in flatten(formula(*arguments))]
        output_refs = [
            OperandRef(argument, part)
            for argument, operand in enumerate(outputs, start=len(inputs))
            for part in range(operand.parts)
        ]
        self.writes = list(zip(output_refs, results, strict=True))

    def assign(self, expression: str) -> "Symbol":
        name = f"v{len(self.assignments)}"
        self.assignments.append((name, expression))
        return Symbol(name, self)

    def format_value(self, value: "Symbol | float") -> str:
        return value.name if isinstance(value, Symbol) else self.format_constant(float(value))


class Symbol(NDArrayOperatorsMixin):
    """A symbolic array element, which records the operations applied to it in `trace`."""

    def __init__(self, name: str, trace: Trace) -> None:
        self.name, self.trace = name, trace

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "Symbol":
        name, expressions = (
            ufunc.__name__,
            [self.trace.format_value(operand) for operand in operands],
        )
        if method == "__call__" and name in OPERATORS:
            return self.trace.assign(f" {OPERATORS[name]} ".join(expressions))
        if method == "__call__" and name in FUNCTIONS:
            return self.trace.assign(f"{name}({', '.join(expressions)})")
        raise TypeError(f"a formula can use + - * / and {', '.join(sorted(FUNCTIONS))}, not {name}")

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its values")
