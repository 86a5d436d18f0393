"""Generates and compiles the elementwise Numba kernel of a formula."""

from functools import cache
from typing import Any

from askdx.engine.backends.numba.compiler import compile_kernel, load_generated_function
from askdx.engine.backends.tracer import Operand, OperandRef, Trace
from askdx.engine.types import Formula

TEMPLATE = """\
from askdx.engine.backends.numba.vector_math import exp, tanh
from askdx.engine.backends.numba.simd import (
    full, lanes, load, log, maximum, minimum, negative, sqrt, store,
)


def kernel({arguments}):
    zero = full({first_output}, 0, 1)
    rows, columns = {rows}, {columns}
    if {shape_mismatch}:
        raise ValueError("a formula's arrays must have one shape, and contiguous rows")
    for i in range(rows):
        for j in range(0, columns, lanes(zero)):
            {body}
"""


def _format_index(operand: Operand, reference: OperandRef) -> str:
    return ["()", "(j,)", "(i, j)", f"({reference.part}, i, j)"][operand.ndim]


def _format_shape(name: str, operand: Operand) -> tuple[str, str]:
    rows = f"{name}.shape[-2]" if operand.ndim > 1 else "1"
    return rows, f"{name}.shape[-1]" if operand.ndim else "1"


def _format_mismatch_test(name: str, operand: Operand) -> str:
    rows, columns = _format_shape(name, operand)
    is_strided = f"{name}.size and columns > 1 and {name}.strides[-1] != {name}.itemsize"
    return f"{rows} != rows or {columns} != columns" + (f" or {is_strided}" if operand.ndim else "")


def generate_kernel_source(formula: Formula, inputs: list[Operand], outputs: list[Operand]) -> str:
    """Return a module whose `kernel(*inputs, *outputs)` evaluates `formula`."""
    operands = inputs + outputs
    names = [f"a{argument}" for argument in range(len(operands))]

    def format_read(reference: OperandRef) -> str:
        name, operand = names[reference.argument], operands[reference.argument]
        if not operand.ndim:
            return f"full({name}, {name}[()], 1)"
        return f"load({name}, {_format_index(operand, reference)}, columns - j, zero)"

    first_output = names[len(inputs)]
    trace = Trace(
        formula, inputs, outputs, format_read, lambda c: f"full({first_output}, {c!r}, 1)"
    )
    body = [f"{name} = {expression}" for name, expression in trace.assignments]
    for reference, value in trace.writes:
        index = _format_index(operands[reference.argument], reference)
        body.append(f"store({names[reference.argument]}, {index}, columns - j, {value})")
    rows, columns = _format_shape(first_output, outputs[0])
    return TEMPLATE.format(
        arguments=", ".join(names),
        first_output=first_output,
        rows=rows,
        columns=columns,
        shape_mismatch=" or ".join(
            _format_mismatch_test(names[argument], operand)
            for argument, operand in enumerate(operands)
            if operand.ndim or argument >= len(inputs)
        ),
        body="\n            ".join(body),
    )


@cache
def get_elementwise_kernel(formula: Formula, inputs: Any, outputs: Any, dtype: str) -> Any:
    """Return the compiled kernel. `inputs` and `outputs` come from `describe_operands`."""
    inputs, outputs = ([Operand(*pair) for pair in operands] for operands in (inputs, outputs))
    kernel = load_generated_function(generate_kernel_source(formula, inputs, outputs), "formula")
    argument_types = [f"Array(real, {operand.ndim}, 'A')" for operand in inputs + outputs]
    return compile_kernel(kernel, f"void({', '.join(argument_types)})", dtype)
