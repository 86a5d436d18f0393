"""Gradient averaging (§IV.B) over micro-batches, on threads and across ranks.

Each micro-batch yields sums, which are divided once by the batch's total sample weight. The result
is the gradient of the whole batch, so the number and sizes of micro-batches affect only speed.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.formulas import add_all
from askdx.engine.parameters import FlatParameterLayout, Weights, bind_gradients
from askdx.engine.types import Array


class Objective(NamedTuple):
    """A dataset with its collate function and loss function.

    `collate(examples, keys, envelope)` returns a batch of host arrays, whose `weight` is the total
    sample weight. `keys` has one random key per example, and is None outside training. `envelope`,
    if given, maps the sequence lengths to padded lengths; padding rows must have zero weight.

    `compute_loss(ops, weights, batch)` returns weighted losses, and adds the gradient of their sum
    to each parameter that has a `grad`.

    A nonzero `recurrent_state_size` selects truncated BPTT: the examples are equal-length windows,
    and example e continues stream e % batch size. `weights["carried"]` has shape (streams,
    recurrent_state_size). `compute_loss` reads the initial states from its `value`, and adds the
    final states to its `grad`, so they are reduced across micro-batches and ranks with the
    gradient.
    """

    lengths: Array  # each example's number of steps
    collate: Callable[..., Any]
    compute_loss: Callable[[Backend, Weights, Any], Array]
    recurrent_state_size: int = 0
    weight_reuse_count: int = 1  # approximate uses of each weight per example
    collate_in_parallel: bool = False  # only if collation is slow: threads contend for the GIL

    def estimate_weight_uses(self, batch_size: int) -> int:
        """Return the approximate number of times that one batch uses each weight."""
        return min(batch_size, len(self.lengths)) * self.weight_reuse_count


class GradientBuffer:
    """One flat buffer: `size` gradient elements, recurrent state, loss and total sample weight."""

    def __init__(self, ops: Backend, size: int, state_shape: tuple[int, ...]) -> None:
        self.flat = ops.zeros(size + prod(state_shape) + 2)
        self.gradient, self.totals = self.flat[:size], self.flat[-2:]
        self.recurrent_state = self.flat[size:-2].reshape(state_shape)
        self.loss, self.total_weight = self.totals[:1], self.totals[1:].reshape(())


def split_by_length(lengths: Array, examples: Array, micro_batch_count: int) -> list[Array]:
    """Split the indices `examples` into micro-batches of similar total length, longest first."""
    sorted_examples = examples[np.argsort(-lengths[examples], kind="stable")]
    return [sorted_examples[index::micro_batch_count] for index in range(micro_batch_count)]


class GradientAccumulator:
    """Computes one gradient per micro-batch, and sums them into `total`."""

    def __init__(
        self,
        ops: Backend,
        objective: Objective,
        layout: FlatParameterLayout,
        values: dict[str, Array],
        micro_batch_count: int,
        parallel_map: Any = map,
    ) -> None:
        """`parallel_map` is a thread pool's `map`. `values` outside `layout` get no gradient."""
        self.ops, self.objective, self.parallel_map = ops, objective, parallel_map
        state_shape = values["carried"].shape if objective.recurrent_state_size else (0,)
        self.buffers = [
            GradientBuffer(ops, layout.size, state_shape) for _ in range(micro_batch_count)
        ]
        self.weights = [
            bind_gradients(
                values, layout.unflatten(buffer.gradient) | {"carried": buffer.recurrent_state}
            )
            for buffer in self.buffers
        ]
        self.total = self.buffers[0]

    def _compute_gradient(self, buffer: GradientBuffer, weights: Weights, batch: Any) -> None:
        buffer.flat[...] = 0
        self.ops.add_rows(
            buffer.loss, self.objective.compute_loss(self.ops, weights, batch)[:, None]
        )
        buffer.total_weight[...] = batch.weight

    def _sum_buffers(self, destination: Array, *sources: Array) -> None:
        self.ops.apply(add_all, destination, *sources, out=(destination,))

    def __call__(self, batches: list[Any]) -> None:
        """Overwrite `total` with the sum over `batches`, one uploaded batch per buffer."""
        list(self.parallel_map(self._compute_gradient, self.buffers, self.weights, batches))
        if len(self.buffers) > 1:  # in a fixed order, whichever thread finished first
            list(
                self.parallel_map(
                    self._sum_buffers,
                    *self.ops.split_into_chunks(*(buffer.flat for buffer in self.buffers)),
                )
            )
