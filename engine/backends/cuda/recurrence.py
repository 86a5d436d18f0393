"""Generates and launches recurrence.cu, for a time loop whose step is a matmul and a formula."""

from functools import cache
from string import Template
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends.cuda.launcher import WARP, get_array_arguments, get_element_strides
from askdx.engine.backends.cuda.source import (
    build_tensor_core_source,
    declare_operand,
    format_assignments,
    format_constant,
    format_element,
)
from askdx.engine.backends.cuda.steps import Call, FormulaCall, MatmulCall, View
from askdx.engine.backends.tracer import Operand, OperandRef, Trace, describe_operands
from askdx.engine.packing import TimeSteps
from askdx.engine.types import Array, Formula

if TYPE_CHECKING:
    from askdx.engine.backends.cuda import CudaBackend

UNITS, PITCH, CHUNK_WORDS = 16, 20, 16  # as in recurrence.cu
WARPS = 8
MAX_PARTS = 8
# A thread's registers for weights and received messages, by the blocks on a multiprocessor.
REGISTER_BUDGETS = {2: 80, 1: 240}
NOT_SENT = 0xFFFFFFFF


class Dataflow(NamedTuple):
    """How a step's formula and matmul feed each other."""

    formula: Formula
    operands: tuple[tuple[int, int], ...]  # of the inputs, then the outputs
    input_count: int
    spans: tuple[str | None, ...]
    backwards: bool
    senders: tuple[OperandRef, ...]  # the outputs that are the matmul's left operand, part by part
    receivers: tuple[
        tuple[OperandRef, ...], ...
    ]  # for each part of its result, the inputs that read it


class Tiling(NamedTuple):
    WIDTH: int
    MESSAGE_PARTS: int
    PRODUCT_PARTS: int
    VALUES_PER_WORD: int
    COMPENSATED: bool
    WARPS: int
    CHUNKS: int  # of the matmul's depth, for each warp
    SEQUENCE_TILES: int
    MIN_BLOCKS: int


def _find_parts(call: FormulaCall, matrix: View, span: str) -> list[tuple[OperandRef, ...]]:
    """For each block of columns of `matrix`, return the formula's operands that are that block."""
    width, itemsize = call.outputs[0].array.shape[-1], matrix.array.itemsize
    by_address: dict[int, list[OperandRef]] = {}
    for index, view in enumerate(call.views):
        if view.span == span and view.array.strides[-2] == matrix.array.strides[0]:
            for part, block in enumerate(view.array if view.array.ndim == 3 else [view.array]):
                by_address.setdefault(block.data.ptr, []).append(OperandRef(index, part))
    columns = range(0, matrix.array.shape[1], width)
    return [tuple(by_address.get(matrix.array.data.ptr + n * itemsize, ())) for n in columns]


def _find_dataflow(call: FormulaCall, matmul: MatmulCall, backwards: bool) -> Dataflow | None:
    """Return None unless the calls are connected as those of `recurrent` are."""
    width, input_count = call.outputs[0].array.shape[-1], len(call.inputs)
    expected = ("now" if backwards else "before", "active", backwards, width)
    state_width = matmul.weights.shape[1 if backwards else 0]
    if (matmul.a.span, matmul.out.span, matmul.accumulates, state_width) != expected:
        return None
    sent = _find_parts(call, matmul.a, "now" if backwards else "after")
    received = _find_parts(call, matmul.out, "active")
    if not all(sent + received) or any(parts[-1].argument < input_count for parts in sent):
        return None
    # Backwards, the formula replaces the sum that the matmul adds to. Forwards, it only reads it.
    if any((parts[-1].argument >= input_count) != backwards for parts in received):
        return None
    return Dataflow(
        call.formula,
        describe_operands(tuple(view.array for view in call.views)),
        input_count,
        tuple(view.span for view in call.views),
        backwards,
        tuple(parts[-1] for parts in sent),
        tuple(tuple(p for p in parts if p.argument < input_count) for parts in received),
    )


def _choose_tiling(
    ops: "CudaBackend", dataflow: Dataflow, width: int, sequences: int
) -> Tiling | None:
    """Return None if the weights do not fit in the registers of one grid."""
    message_parts, product_parts = len(dataflow.senders), len(dataflow.receivers)
    values_per_word, unit_blocks = 1 + (ops.precision == "bfloat16"), ceil_div(width, UNITS)
    chunks = ceil_div(message_parts * unit_blocks * UNITS, values_per_word * CHUNK_WORDS * WARPS)
    multiprocessors = ops.device.multiprocessor_count
    if max(message_parts, product_parts) > MAX_PARTS or unit_blocks > multiprocessors:
        return None
    # A grid with a block for every 8 sequences has the least latency, if it fits.
    is_large = unit_blocks * ceil_div(sequences, 8) > multiprocessors
    for min_blocks, tiles in [(2, 2), (2, 1), (1, 2), (1, 1)] if is_large else [(1, 1)]:
        register_count = chunks * (8 * product_parts + 4 * tiles)
        if register_count <= REGISTER_BUDGETS[min_blocks] and tiles * product_parts <= MAX_PARTS:
            arithmetic = values_per_word, ops.precision == "float32"
            sizes = WARPS, chunks, tiles, min_blocks
            return Tiling(width, message_parts, product_parts, *arithmetic, *sizes)
    return None


@cache
def _generate_source(dataflow: Dataflow, tiling: Tiling) -> str:
    operands, loads = [Operand(*pair) for pair in dataflow.operands], list[str]()
    products = {
        reference: f"product[{part}]"
        for part, references in enumerate(dataflow.receivers)
        for reference in references
    }

    def format_operand(reference: OperandRef) -> str:
        index, part = reference
        row = "i" if dataflow.spans[index] == "active" else f"(step.{dataflow.spans[index]} + i)"
        return format_element(f"a{index}", operands[index].ndim, part, row)

    def read_input(reference: OperandRef) -> str:
        """Loads are issued before the wait for messages, which hides their latency."""
        if reference in products and not dataflow.backwards:
            return products[reference]
        name = f"input{len(loads)}"
        loads.append(f"real {name} = applies_formula ? {format_operand(reference)} : 0;\n")
        return f"{name} + {products[reference]}" if reference in products else name

    inputs, outputs = operands[: dataflow.input_count], operands[dataflow.input_count :]
    trace = Trace(dataflow.formula, inputs, outputs, read_input, format_constant)
    values = dict(trace.writes)
    messages = (f"message[{n}] = {values[sender]};\n" for n, sender in enumerate(dataflow.senders))
    stores = [f"{format_operand(reference)} = {value};\n" for reference, value in trace.writes]
    if dataflow.backwards:
        boundary = "out[i * out_row + j] += product[0];"
    else:
        boundary = "message[0] = state[i * state_row + j];"
        stores.append(
            "UNROLLED_FOR(n, PRODUCT_PARTS) out[i * out_row + n * WIDTH + j] = product[n];"
        )
    parameters = [declare_operand("state", 2, False), declare_operand("out", 2, True)] + [
        declare_operand(f"a{index}", operand.ndim, is_output=index >= dataflow.input_count)
        for index, operand in enumerate(operands)
    ]
    return Template(build_tensor_core_source("recurrence.cu", tiling._asdict())).substitute(
        parameters=", ".join(parameters),
        load_inputs="".join(loads),
        apply_formula=format_assignments(trace) + "".join(messages),
        finish_boundary=boundary,
        store_outputs="".join(stores),
    )


def _build_iterations(steps: TimeSteps, backwards: bool) -> Array:
    """Return a row of recurrence.cu's `Iteration` for each step, and one for the boundary."""
    spans = steps.table[:: -1 if backwards else 1, 1:]
    messages = spans[:, [0, 3]]

    def pad_rows(rows: Array, at_end: bool) -> Array:
        return np.pad(rows, ((0, 1) if at_end else (1, 0), (0, 0)))

    columns = pad_rows(spans, backwards), pad_rows(messages, False), pad_rows(messages, True)
    return np.hstack(columns, dtype=np.int32)


def try_recurrence(
    ops: "CudaBackend", calls: list[Call], steps: TimeSteps, backwards: bool
) -> bool:
    """Run the loop and return True, if it is a recurrent layer's and its weights fit."""
    match calls[:: -1 if backwards else 1]:
        case [MatmulCall() as matmul, FormulaCall() as call]:
            dataflow, width = (
                _find_dataflow(call, matmul, backwards),
                call.outputs[0].array.shape[-1],
            )
        case _:
            return False
    if not dataflow or not (tiling := _choose_tiling(ops, dataflow, width, steps.batch_sizes[0])):
        return False
    launcher, unit_blocks, sequences = (
        ops.launcher,
        ceil_div(width, UNITS),
        8 * tiling.SEQUENCE_TILES,
    )
    message_words = tiling.MESSAGE_PARTS * unit_blocks * UNITS // tiling.VALUES_PER_WORD
    messages = launcher.allocate((sum(steps.batch_sizes), message_words), np.uint32)
    messages[...] = NOT_SENT
    iterations = launcher.get_constant(_build_iterations(steps, backwards))
    shared_bytes = 4 * tiling.WARPS * tiling.PRODUCT_PARTS * sequences * PITCH
    source = _generate_source(dataflow, tiling)
    kernel = launcher.get_kernel(source, "run_recurrence", shared_bytes, is_cooperative=True)
    resident_blocks = ops.device.multiprocessor_count * tiling.MIN_BLOCKS
    grid = (
        unit_blocks,
        min(ceil_div(steps.batch_sizes[0], sequences), resident_blocks // unit_blocks),
    )
    launcher.launch(
        *(kernel, grid, WARP * tiling.WARPS, iterations, len(iterations), messages),
        *(matmul.weights, *get_element_strides(matmul.weights)),
        *(
            argument
            for view in matmul.views + call.views
            for argument in get_array_arguments(view.array)
        ),
    )
    return True
