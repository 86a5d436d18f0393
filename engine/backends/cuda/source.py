"""The text of CUDA kernels: those written by hand, and the code generated from formulas."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from askdx.engine.backends.tracer import Operand, OperandRef, Trace
from askdx.engine.types import Formula

C_TYPES = {"float32": "float", "float64": "double"}
FORMULA_KERNEL = """
extern "C" __global__ void formula(integer rows, integer width, {parameters}) {{
    EACH_ROW(i, rows) EACH_ELEMENT(j, width) {{ {body} }}
}}
"""


@cache
def _read_file(name: str) -> str:
    return files("askdx.engine.backends.cuda").joinpath(name).read_text(encoding="utf-8")


def build_prelude(dtype: str) -> str:
    return f"typedef {C_TYPES[dtype]} real;\n{_read_file('common.cuh')}"


@cache
def written_source(dtype: str, index_type: str = "integer") -> str:
    """`index_type` is the C type of a sparse matrix's indices."""
    kernels = _read_file("kernels.cu") + _read_file("selection.cu")
    return f"{build_prelude(dtype)}typedef {index_type} sparse_index;\n{kernels}"


@cache
def build_small_kernels_source(dtype: str) -> str:
    return build_prelude(dtype) + _read_file("small_kernels.cu")


def build_tensor_core_source(file_name: str, constants: Mapping[str, int]) -> str:
    definitions = "".join(f"constexpr int {name} = {int(n)};\n" for name, n in constants.items())
    header = build_prelude("float32") + _read_file("intrinsics.cuh")
    return header + definitions + _read_file(file_name)


def declare_operand(name: str, ndim: int, is_output: bool) -> str:
    """Return an array's kernel parameters: a pointer, then the strides of all but its last axis."""
    strides = {2: ["row"], 3: ["part", "row"]}.get(ndim, [])
    pointer = f"real* {name}" if is_output else f"const real* {name}"
    return ", ".join([pointer, *(f"integer {name}_{stride}" for stride in strides)])


def format_element(name: str, ndim: int, part: int = 0, row: str = "i", column: str = "j") -> str:
    """Return the C expression for one element of an operand from `declare_operand`."""
    in_matrix = f"{row} * {name}_row + {column}"
    return f"{name}[{['0', column, in_matrix, f'{part} * {name}_part + {in_matrix}'][ndim]}]"


def format_constant(value: float) -> str:
    return f"real({value!r})"


def format_assignments(trace: Trace) -> str:
    return "".join(f"real {name} = {expression};\n" for name, expression in trace.assignments)


def format_formula(
    formula: Formula,
    inputs: list[Operand],
    outputs: list[Operand],
    names: list[str],
    rows: list[str],
) -> str:
    """Return statements that apply `formula` at column j of each operand's row in `rows`."""
    operands = inputs + outputs

    def format_operand(reference: OperandRef) -> str:
        index, part = reference
        return format_element(names[index], operands[index].ndim, part, rows[index])

    trace = Trace(formula, inputs, outputs, format_operand, format_constant)
    stores = (f"{format_operand(reference)} = {value};\n" for reference, value in trace.writes)
    return format_assignments(trace) + "".join(stores)


def formula_source(
    formula: Formula, inputs: list[Operand], outputs: list[Operand], dtype: str
) -> str:
    operands = inputs + outputs
    names = [f"a{index}" for index in range(len(operands))]
    parameters = ", ".join(
        declare_operand(names[index], operand.ndim, is_output=index >= len(inputs))
        for index, operand in enumerate(operands)
    )
    body = format_formula(formula, inputs, outputs, names, ["i"] * len(names))
    return build_prelude(dtype) + FORMULA_KERNEL.format(parameters=parameters, body=body)
