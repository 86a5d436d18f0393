"""Records the calls that the step of a time loop makes, by running it once on symbolic spans."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from askdx.engine.backends.base import StepFunction
from askdx.engine.backends.cuda.cublas import Factor
from askdx.engine.backends.cuda.dependencies import get_address_range
from askdx.engine.backends.tracer import get_closure_values, replace_closure_values
from askdx.engine.types import Array, Formula

SPANS = "active", "now", "before", "after"


@dataclass(frozen=True)
class View:
    """An array of which a step uses the rows in `span`, or all of it if that is None."""

    array: Any
    span: str | None = None

    def __getitem__(self, index: Any) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        array = self.array[tuple(slice(None) if isinstance(i, str) else i for i in indices)]
        if self.span is None and indices[-1] in SPANS and len(indices) == self.array.ndim - 1:
            return View(array, indices[-1])
        if len(indices) > self.array.ndim - 2 or any(isinstance(i, str) for i in indices):
            raise TypeError("only a stack's parts, and rows by one span, can be indexed")
        return View(array, self.span)


class MatmulCall(NamedTuple):
    a: View
    weights: Array
    out: View
    accumulates: bool

    @property
    def outputs(self) -> tuple[View, ...]:
        return (self.out,)

    @property
    def views(self) -> tuple[View, ...]:
        return self.a, self.out


class FormulaCall(NamedTuple):
    formula: Formula
    inputs: tuple[View, ...]
    outputs: tuple[View, ...]

    @property
    def views(self) -> tuple[View, ...]:
        return self.inputs + self.outputs


Call = MatmulCall | FormulaCall


class _Recorder:
    """Replaces `ops` in the step's closure."""

    def __init__(self) -> None:
        self.calls: list[Call] = []

    def matmul(self, a: View, b: Factor, *, out: View) -> None:
        self.calls.append(MatmulCall(a, b.exact, out, False))

    def add_product(self, out: View, a: View, b: Factor) -> None:
        self.calls.append(MatmulCall(a, b.exact, out, True))

    def apply(self, formula: Formula, *inputs: View, out: tuple[View, ...]) -> None:
        self.calls.append(FormulaCall(formula, inputs, out))


def _has_consistent_shapes(call: Call, row_counts: dict[str | None, int]) -> bool:
    """Whether a kernel may run `call` with no bounds checks."""
    for view in call.views:
        if view.array.ndim > 1 and view.array.shape[-2] < row_counts.get(view.span, 1 << 62):
            return False
    if isinstance(call, MatmulCall):
        return (*call.a.array.shape[1:], *call.out.array.shape[1:]) == call.weights.shape
    widths = {view.array.shape[-1] for view in call.views if view.array.ndim}
    return len(widths) == 1 and all(view.span for view in call.outputs)


def _are_sequences_independent(calls: list[Call]) -> bool:
    """Whether a row that one sequence writes is the same sequence's in every other access."""
    written = [view for call in calls for view in call.outputs]
    for output, view in product(written, [view for call in calls for view in call.views]):
        (start, end), (other_start, other_end) = (
            get_address_range(v.array) for v in (output, view)
        )
        has_same_rows = output.span == view.span or {output.span, view.span} == {"before", "after"}
        if start < other_end and other_start < end and not has_same_rows:
            return False
    return True


def record_step(ops: Any, step: StepFunction, table: Array) -> list[Call]:
    """Return the calls of `step`, or none if it does more than `Backend.loop` allows.

    `table` is the `TimeSteps.table` of the spans that it will get.
    """
    recorder = _Recorder()

    def make_symbolic(value: Any) -> Any:
        if isinstance(value, ops.device.cupy.ndarray):
            return View(value)
        return recorder if value is ops else value

    span_ends = (table[:, :-1] + table[:, -1:]).max(axis=0).tolist()
    row_counts: dict[str | None, int] = dict(zip(SPANS, span_ends, strict=True))
    try:
        replace_closure_values(step, map(make_symbolic, get_closure_values(step)))(*SPANS)
        is_valid = all(_has_consistent_shapes(call, row_counts) for call in recorder.calls)
    except (TypeError, AttributeError, IndexError, ValueError):
        return []
    return recorder.calls if is_valid and _are_sequences_independent(recorder.calls) else []
