"""Gradient test cases: each layer as the functions and inputs that the gradient checker takes.

Both `askdx gradcheck` and the property tests use them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.formulas import ACTIVATIONS
from askdx.engine.layers import lstm, rnn
from askdx.engine.layers.augmented import augmented
from askdx.engine.layers.convolution import build_window_indices, convolution, multi_hot_convolution
from askdx.engine.layers.crf import build_crf_targets, crf_loss
from askdx.engine.layers.decoding import decoding
from askdx.engine.layers.dropout import create_masks, dropout, select_masks
from askdx.engine.layers.embedding import embedding
from askdx.engine.layers.pooling import max_pooling
from askdx.engine.layers.recurrent import Cell, recurrent
from askdx.engine.layers.softmax import Prior, Targets, softmax_cost
from askdx.engine.packing import Packing, pack
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows, lengths_to_offsets
from askdx.engine.types import Array

SATURATING_BIAS = 25.0


@dataclass
class Draw:
    """The parameters of a test case: sequence lengths, layer sizes and the random seed."""

    seed: int = 0
    lengths: tuple[int, ...] = (4, 2, 1, 0)
    sizes: tuple[int, int, int] = (3, 4, 5)
    saturated: bool = False
    activation: str = "sigmoid"
    padded: bool = False  # as a GPU pads a network's batch

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def row_count(self) -> int:
        return sum(self.lengths)

    @property
    def packing(self) -> Packing:
        return pack(np.sort(np.array(self.lengths, int))[::-1])[0]

    def normal(self, *shape: int) -> Array:
        return self.rng.normal(0, 0.7, shape)

    def bias(self, size: int) -> Array:
        """Return a nonzero bias (size,), as zero hides errors. `saturated` makes half extreme."""
        return self.normal(size) + self.saturated * SATURATING_BIAS * self.rng.choice(
            [-1, 0, 0, 1], size
        )

    def sparse(self, lengths: Any, width: int) -> SparseRows:
        """Return a random (len(lengths), width) matrix, with ids repeated in and across rows."""
        lengths = np.array(lengths, int)
        ids = self.rng.integers(width, size=lengths.sum())
        return SparseRows.from_lengths(lengths, ids, self.rng.uniform(0.2, 1, len(ids)), width)


class GradientTestCase(NamedTuple):
    """The positional arguments of `check_gradients`."""

    forward: Callable[..., Array]
    backward: Callable[..., dict[str, Array]]
    inputs: dict[str, Array]


def make_test_case(
    ops: Backend, run_layer: Callable[..., Any], **inputs: Array
) -> GradientTestCase:
    """Wrap `run_layer`, which takes `inputs` as Parameters and returns (*outputs, backward).

    Its `backward` takes one gradient per output, and returns those not added to a `grad`, by name.
    """

    def run_forward(values: dict[str, Array]) -> tuple[dict[str, Parameter], list[Array], Any]:
        parameters = {
            name: Parameter(ops.array(a), ops.zeros(*a.shape)) for name, a in values.items()
        }
        *outputs, backward = run_layer(**parameters)
        return parameters, outputs, backward

    def forward(**values: Array) -> Array:
        return np.concatenate([ops.to_host(output).ravel() for output in run_forward(values)[1]])

    def backward(upstream: Array, **values: Array) -> dict[str, Array]:
        parameters, outputs, layer_backward = run_forward(values)
        parts = np.split(upstream, np.cumsum([output.size for output in outputs])[:-1])
        returned = layer_backward(
            *(ops.array(part.reshape(o.shape)) for part, o in zip(parts, outputs, strict=True))
        )
        gradients = {name: parameter.grad for name, parameter in parameters.items()} | (
            returned or {}
        )
        return {name: ops.to_host(gradient) for name, gradient in gradients.items()}

    return GradientTestCase(forward, backward, inputs)


def make_loss_test_case(
    ops: Backend, compute_loss: Callable[..., Any], **inputs: Array
) -> GradientTestCase:
    """Like `make_test_case`, for a layer that computes the gradients of its summed losses."""
    per_row = make_test_case(ops, compute_loss, **inputs)
    row_count = len(per_row.forward(**inputs))

    def backward(upstream: Array, **values: Array) -> dict[str, Array]:
        gradients = per_row.backward(np.ones(row_count), **values)
        return {name: upstream * gradient for name, gradient in gradients.items()}

    return GradientTestCase(lambda **values: per_row.forward(**values).sum(), backward, inputs)


def make_embedding_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    ids = ops.upload(draw.sparse(draw.lengths, draw.sizes[0]))
    return make_test_case(ops, lambda v: embedding(ops, v, ids), v=draw.normal(*draw.sizes[:2]))


def recurrent_problem(cell: Cell, ops: Backend, draw: Draw) -> GradientTestCase:
    """Return the test case of `cell`, over sequences with the lengths `draw.lengths`."""
    (N, L_h, _), packing = draw.sizes, ops.upload(draw.packing)

    def run_layer(x: Parameter, initial: Parameter, **weights: Parameter) -> Any:
        h, final, backward = recurrent(
            ops, cell, **weights, x=x.value, packing=packing, initial=initial.value
        )
        return h, final, lambda *d: dict(zip(("x", "initial"), backward(*d), strict=True))

    return make_test_case(
        ops,
        run_layer,
        W_x=draw.normal(cell.gates * L_h, N),
        W_h=draw.normal(cell.gates * L_h, L_h),
        b=draw.bias(cell.gates * L_h),
        x=draw.normal(draw.row_count, N),
        initial=draw.normal(cell.states, len(draw.lengths), L_h),
    )


def make_augmented_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    (N, L_h, L_a), sequence_indices = draw.sizes, ops.upload(draw.packing.sequence_indices)

    def run_layer(h: Parameter, x: Parameter, E_S: Parameter, **weights: Parameter) -> Any:
        f_a = ACTIVATIONS[draw.activation]
        a, backward = augmented(
            ops,
            f_a,
            **weights,
            h=h.value,
            x=x.value,
            E_S=E_S.value,
            sequence_indices=sequence_indices,
        )
        return a, lambda da: dict(zip(("h", "x", "E_S"), backward(da), strict=True))

    return make_test_case(
        ops,
        run_layer,
        W_ah=draw.normal(L_a, L_h),
        W_ax=draw.normal(L_a, N),
        W_as=draw.normal(L_a, N + 1),
        b_a=draw.bias(L_a),
        h=draw.normal(draw.row_count, L_h),
        x=draw.normal(draw.row_count, N),
        E_S=draw.normal(len(draw.lengths), N + 1),
    )


def make_decoding_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    L_a, L_d, _ = draw.sizes

    def run_layer(W_da: Parameter, b_d: Parameter, a: Parameter) -> Any:
        d, backward = decoding(ops, ACTIVATIONS[draw.activation], W_da, b_d, a.value)
        return d, lambda dd: {"a": backward(dd)}

    W_da, b_d, a = draw.normal(L_d, L_a), draw.bias(L_d), draw.normal(draw.row_count, L_a)
    return make_test_case(ops, run_layer, W_da=W_da, b_d=b_d, a=a)


def make_dropout_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    masks = ops.array(create_masks(draw.rng, 0.3, draw.sizes[0]))
    mask_indices = ops.upload(
        select_masks(draw.rng.integers(2**32, size=draw.row_count, dtype=np.uint64))
    )

    def run_layer(x: Parameter) -> Any:
        y, backward = dropout(ops, masks, mask_indices, x.value)
        return y, lambda dy: {"x": backward(dy)}

    return make_test_case(ops, run_layer, x=draw.normal(draw.row_count, draw.sizes[0]))


def make_multi_hot_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    symbol_count, L, _ = draw.sizes
    windows = ops.upload(draw.sparse(draw.lengths, symbol_count))
    run_layer = partial(multi_hot_convolution, ops, windows=windows)
    return make_test_case(ops, run_layer, W=draw.normal(symbol_count, L), b=draw.bias(L))


def make_convolution_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    (N, L, _), size = draw.sizes, 3
    window_indices = ops.upload(build_window_indices(np.array(draw.lengths), size, draw.row_count))

    def run_layer(W: Parameter, b: Parameter, x: Parameter) -> Any:
        z, backward = convolution(ops, W, b, window_indices, x.value)
        return z, lambda dz: {"x": backward(dz)}

    return make_test_case(
        ops, run_layer, W=draw.normal(L, size * N), b=draw.bias(L), x=draw.normal(draw.row_count, N)
    )


def make_pooling_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    """Rows take only three values, so maxima tie. The last two rows are padding."""
    ids = ops.upload(SparseRows.one_hot(draw.rng.integers(3, size=draw.row_count + 2), 3))
    offsets = ops.upload(lengths_to_offsets(np.array(draw.lengths)))

    def run_layer(x: Parameter) -> Any:
        x_rows, embedding_backward = embedding(ops, x, ids)
        y, backward = max_pooling(ops, offsets, x_rows)
        return y, lambda dy: embedding_backward(backward(dy))

    return make_test_case(ops, run_layer, x=draw.normal(3, draw.sizes[0]) + 0.7)


def make_softmax_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    """With weighted targets, a prior, and the last column excluded in some rows."""
    L_d, L_y, row_count = draw.sizes[0], draw.sizes[1] + 2, draw.row_count
    g = draw.sparse(draw.rng.integers(1, 3, row_count), L_y - 1)._replace(column_count=L_y)
    row_indices, _, weights = g.to_coo()
    targets = ops.upload(Targets(g, np.bincount(row_indices, weights, row_count).astype(float)))
    prior = ops.upload(Prior(draw.sparse([1] * row_count, 2), draw.normal(2, L_y)))
    excluded_counts = draw.rng.integers(2, size=row_count)
    excluded = ops.upload(
        SparseRows.from_lengths(excluded_counts, np.full(excluded_counts.sum(), L_y - 1), 1.0, L_y)
    )

    def run_layer(W_yd: Parameter, b_y: Parameter, d: Parameter) -> Any:
        losses, dd = softmax_cost(ops, W_yd, b_y, d.value, targets, prior, excluded)
        return losses, lambda _: {"d": dd}

    W_yd, b_y, d = draw.normal(L_y, L_d), draw.bias(L_y), draw.normal(row_count, L_d)
    return make_loss_test_case(ops, run_layer, W_yd=W_yd, b_y=b_y, d=d)


def make_crf_test_case(ops: Backend, draw: Draw) -> GradientTestCase:
    """Each sequence has its own weight. `draw.padded` appends a zero-weight row to each."""
    L_d, K = draw.sizes[0], draw.sizes[1] + 1
    lengths = np.sort(np.array(draw.lengths, int))[::-1]
    packing, sequence, time = pack(lengths + draw.padded)
    weights = draw.rng.uniform(0.2, 1, len(lengths))[sequence] * (time < lengths[sequence])
    targets, transition_targets = build_crf_targets(
        packing, draw.rng.integers(K, size=len(time)), K, weights
    )
    batch = ops.upload([targets, transition_targets, packing])

    def run_layer(W_yd: Parameter, b_y: Parameter, A: Parameter, d: Parameter) -> Any:
        losses, dd = crf_loss(ops, W_yd, b_y, A, d.value, *batch)  # type: ignore[arg-type]
        return losses, lambda _: {"d": dd}

    W_yd, b_y, d = draw.normal(K, L_d), draw.bias(K), draw.normal(len(time), L_d)
    return make_loss_test_case(ops, run_layer, W_yd=W_yd, b_y=b_y, A=draw.bias(K * K), d=d)


LAYER_TEST_CASES: dict[str, Callable[[Backend, Draw], GradientTestCase]] = {
    "embedding": make_embedding_test_case,
    "lstm": partial(recurrent_problem, lstm.LSTM),
    "rnn": partial(recurrent_problem, rnn.RNN),
    "augmented": make_augmented_test_case,
    "decoding": make_decoding_test_case,
    "multi-hot convolution": make_multi_hot_test_case,
    "convolution": make_convolution_test_case,
    "max-pooling": make_pooling_test_case,
    "dropout": make_dropout_test_case,
    "softmax": make_softmax_test_case,
    "crf": make_crf_test_case,
}
