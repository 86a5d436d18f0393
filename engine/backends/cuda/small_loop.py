"""Generates one kernel for any time loop with small weights, such as a CRF's.

Sequences are independent, so each gets a block, which runs the step's calls one after another.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from askdx.engine.backends.cuda.launcher import (
    choose_block_size,
    get_array_arguments,
    get_element_strides,
)
from askdx.engine.backends.cuda.source import (
    build_prelude,
    declare_operand,
    format_element,
    format_formula,
)
from askdx.engine.backends.cuda.steps import SPANS, Call, FormulaCall, MatmulCall
from askdx.engine.backends.tracer import Operand, describe_operands
from askdx.engine.packing import TimeSteps

if TYPE_CHECKING:
    from askdx.engine.backends.cuda import CudaBackend

MAX_WEIGHTS = 2**14  # every block reads them all at every step, so they must stay in the L1 cache
KERNEL = """
extern "C" __global__ void run_small_loop(const int* table, integer step_count, {parameters}) {{
    for (const int* step = table; step < table + 5 * step_count; step += 5) {{
        if (blockIdx.x >= step[4]) continue;
        {body}
    }}
}}
"""
CALL = (
    "for (int j = threadIdx.x; j < {prefix}width; j += blockDim.x) {{ {body} }}\n__syncthreads();\n"
)
MATMUL = """
real sum = 0;
for (int k = 0; k < {prefix}depth; k++)
    sum += {a} * {prefix}weights[k * {prefix}depth_stride + j * {prefix}column_stride];
{out} {operator} sum;
"""


def _generate_call(call: Call, prefix: str) -> tuple[list[str], list[Any], str]:
    """Return the kernel's parameters for `call`, their arguments, and its statements."""
    names = [f"{prefix}{index}" for index in range(len(call.views))]
    rows = [f"(step[{SPANS.index(view.span or 'active')}] + blockIdx.x)" for view in call.views]
    input_count = len(call.views) - len(call.outputs)
    parameters, arguments = [f"integer {prefix}width"], [call.views[-1].array.shape[-1]]
    for index, view in enumerate(call.views):
        parameters.append(declare_operand(names[index], view.array.ndim, index >= input_count))
        arguments += get_array_arguments(view.array)
    if isinstance(call, FormulaCall):
        operands = [
            Operand(*pair) for pair in describe_operands(tuple(v.array for v in call.views))
        ]
        inputs, outputs = operands[:input_count], operands[input_count:]
        body = format_formula(call.formula, inputs, outputs, names, rows)
    else:
        sizes = (f"integer {prefix}{name}" for name in ("depth", "depth_stride", "column_stride"))
        parameters += [f"const real* {prefix}weights", *sizes]
        arguments += [call.weights, len(call.weights), *get_element_strides(call.weights)]
        a, out = (
            format_element(names[0], 2, 0, rows[0], "k"),
            format_element(names[1], 2, 0, rows[1]),
        )
        body = MATMUL.format(
            prefix=prefix, a=a, out=out, operator="+=" if call.accumulates else "="
        )
    return parameters, arguments, CALL.format(prefix=prefix, body=body)


def try_small_loop(
    ops: "CudaBackend", calls: list[Call], steps: TimeSteps, backwards: bool
) -> bool:
    """Run the loop and return True, unless its weights exceed `MAX_WEIGHTS`."""
    if sum(call.weights.size for call in calls if isinstance(call, MatmulCall)) > MAX_WEIGHTS:
        return False
    generated = [_generate_call(call, f"call{index}_") for index, call in enumerate(calls)]
    parameters = ", ".join(text for parameters, _, _ in generated for text in parameters)
    source = KERNEL.format(parameters=parameters, body="".join(body for *_, body in generated))
    kernel = ops.launcher.get_kernel(build_prelude(ops.dtype.name) + source, "run_small_loop")
    table = ops.launcher.get_constant(steps.table[:: -1 if backwards else 1].astype(np.int32))
    block_size = choose_block_size(max(call.views[-1].array.shape[-1] for call in calls))
    arguments = (argument for _, arguments, _ in generated for argument in arguments)
    ops.launcher.launch(
        kernel, (steps.batch_sizes[0],), block_size, table, len(steps.batch_sizes), *arguments
    )
    return True
