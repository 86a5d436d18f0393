"""Compiles a time loop (a scan), which removes the Python overhead of each step.

The step function is traced once, with symbols in place of `ops` and the arrays that it closes over.
The generated loop calls the ordinary kernels by address.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from askdx.engine.backends.numba.compiler import compile_kernel, load_generated_function
from askdx.engine.backends.numba.elementwise_codegen import get_elementwise_kernel
from askdx.engine.backends.tracer import (
    describe_operands,
    get_closure_values,
    replace_closure_values,
)
from askdx.engine.types import Array, Formula

SLICE_NAMES = "active", "step_rows", "previous", "current"
TEMPLATE = """\
from askdx.engine.backends.numba.scan_codegen import call_by_address


def kernel(kernels, table, empty_array, use_bfloat16, {arguments}):
    for t in range(len(table)):
        count = table[t, -1]
        {body}
"""


class PackedMatrix(NamedTuple):
    """A right matmul operand of `shape`, packed into the panels of `array`."""

    array: Array
    shape: tuple[int, ...]


@intrinsic
def call_by_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call a compiled kernel, which Numba would otherwise recompile into its caller."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention, argument_types = context.call_conv, list(arguments)
        pointer = convention.get_function_type(types.void, argument_types).as_pointer()
        unpacked = [builder.extract_value(values[1], n) for n in range(len(argument_types))]
        kernel = builder.inttoptr(values[0], pointer)
        status, _ = convention.call_function(builder, kernel, types.void, argument_types, unpacked)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.void(address, arguments), generate


@dataclass(frozen=True)
class SymbolicView:
    """The source `text` of an array or slice, and a `sample` value with the same axes."""

    text: str
    sample: Any

    def __getitem__(self, index: Any) -> "SymbolicView":
        parts = index if isinstance(index, tuple) else (index,)
        views = [
            part if isinstance(part, SymbolicView) else SymbolicView(repr(part), part)
            for part in parts
        ]
        text = ", ".join(view.text for view in views)
        return SymbolicView(
            f"{self.text}[{text}]", self.sample[tuple(view.sample for view in views)]
        )


class RecordingBackend:
    """Replaces `ops` during tracing, and records each call as a line of source."""

    def __init__(self, gemm_kernel: Any, dtype: str) -> None:
        self.gemm_kernel, self.dtype = gemm_kernel, dtype
        self.kernels: list[Any] = []
        self.lines = [
            f"{name} = slice(table[t, {n}], table[t, {n}] + count)"
            for n, name in enumerate(SLICE_NAMES)
        ]

    def _record_call(self, kernel: Any, *arguments: str) -> None:
        self.lines.append(
            f"call_by_address(kernels[{len(self.kernels)}], ({', '.join(arguments)},))"
        )
        self.kernels.append(kernel)

    def _record_matmul(
        self, a: SymbolicView, b: SymbolicView, plus: str, out: SymbolicView
    ) -> None:
        # A call by address checks no types.
        if not isinstance(b.sample, PackedMatrix) or (a.sample.ndim, out.sample.ndim) != (2, 2):
            raise TypeError("matmul needs 2-d `a` and `out`, and a `b` from `ops.prepare`")
        self._record_call(
            self.gemm_kernel, a.text, b.text, plus, out.text, "empty_array", "use_bfloat16"
        )

    def matmul(self, a: SymbolicView, b: SymbolicView, *, out: SymbolicView) -> None:
        self._record_matmul(a, b, "empty_array", out)

    def add_product(self, out: SymbolicView, a: SymbolicView, b: SymbolicView) -> None:
        self._record_matmul(a, b, out.text, out)

    def apply(self, formula: Formula, *inputs: SymbolicView, out: tuple[SymbolicView, ...]) -> None:
        operands = (
            describe_operands(tuple(view.sample for view in views)) for views in (inputs, out)
        )
        self._record_call(
            get_elementwise_kernel(formula, *operands, self.dtype), *(v.text for v in inputs + out)
        )


def _get_address(kernel: Any) -> int:
    (result,) = kernel.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _get_argument_types(name: str, value: Any) -> dict[str, str]:
    """Return the kernel's parameter names and types for one closure variable of the step."""
    if isinstance(value, PackedMatrix):
        return {f"{name}_": "real[:, :, ::1]", f"{name}_rows": "intp", f"{name}_width": "intp"}
    return {f"{name}_": f"Array(real, {value.ndim}, 'A')"} if isinstance(value, np.ndarray) else {}


def _compile(ops: Any, gemm_kernel: Any, step: Any, values: list[Any]) -> tuple[Any, Array]:
    recorder, symbols, argument_types = (
        RecordingBackend(gemm_kernel, ops.dtype.name),
        [],
        dict[str, str](),
    )
    for name, value in zip(step.__code__.co_freevars, values, strict=True):
        argument_types |= (value_types := _get_argument_types(name, value))
        symbols.append(
            SymbolicView(", ".join(value_types), value)
            if value_types
            else recorder
            if value is ops
            else value
        )
    traced = replace_closure_values(step, symbols)
    try:
        traced(*(SymbolicView(name, slice(None)) for name in SLICE_NAMES))
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"{step.__qualname__} cannot be compiled: {error}. A step may only index arrays, "
            "and pass them to ops.apply, ops.add_product, and ops.matmul with an `out`"
        ) from error
    source = TEMPLATE.format(
        arguments=", ".join(argument_types), body="\n        ".join(recorder.lines)
    )
    closure_types = ", ".join(argument_types.values())
    signature = f"void(int64[::1], int64[:, :], real[:, :], bfloat16_flag, {closure_types})"
    kernel = compile_kernel(load_generated_function(source, "loop"), signature, ops.precision)
    return kernel, np.array([*map(_get_address, recorder.kernels)])


_compiled_loops: dict[Any, tuple[Any, Array]] = {}


def run_loop(ops: Any, gemm_kernel: Any, step: Any, table: Array, *constants: Any) -> None:
    """Run `step` for each row of `table`, compiling it on first use.

    `constants` are `gemm_kernel`'s empty array and its `use_bfloat16` flag.
    """
    values = get_closure_values(step)
    key_parts = [ops.precision, step.__code__, *map(step.__globals__.get, step.__code__.co_names)]
    arguments: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            key_parts.append(value.shape[:-2] or value.ndim)
            arguments.append(value)
        elif isinstance(value, PackedMatrix):
            key_parts.append(PackedMatrix)
            arguments += [value.array, *value.shape]
        elif value is not ops:
            key_parts.append(value)
    if (key := tuple(key_parts)) not in _compiled_loops:
        _compiled_loops[key] = _compile(ops, gemm_kernel, step, values)
    kernel, addresses = _compiled_loops[key]
    kernel(addresses, table, *constants, *arguments)
