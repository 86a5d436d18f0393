"""The output layer with its loss: y_t = softmax(W_yd d_t + b_y), eq. 3, and eq. 5 corrected.

A loss is the last layer, so there is no backward closure. The gradients are computed with the loss,
one chunk of rows at a time, and the full logit matrix is never stored.
"""

from typing import NamedTuple, Self

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Value

# A logit whose probability is exactly 0. It is finite so that 0 times it is not NaN.
MASKED_LOGIT = -1e30


class _TargetFields(NamedTuple):
    g: SparseRows
    weights: Array  # the sum of each row of g


class Targets(_TargetFields):
    """Row t has the loss -Σ g log y, where g is weighted: 1/(T+1) at r_t+1 gives eq. 3.

    Host arrays are validated on construction, because the layer may not read their values.
    """

    __slots__ = ()

    def __new__(cls, g: SparseRows, weights: Array) -> Self:
        if isinstance(g.values, np.ndarray) and isinstance(weights, np.ndarray):
            _check_targets(g, weights)
        return super().__new__(cls, g, weights)


def _check_targets(g: SparseRows, weights: Array) -> None:
    rows, _, values = g.to_coo()
    row_sums = np.bincount(rows, values, g.row_count)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("Targets: g.values must be finite and >= 0")
    if weights.shape != row_sums.shape or not (abs(weights - row_sums) <= 1e-4 * row_sums).all():
        raise ValueError(
            f"Targets: weights must be the {g.row_count} row sums of g. To weight classes, use "
            "Targets(one_hot._replace(values=class_weights[labels]), class_weights[labels])"
        )


class Prior(NamedTuple):
    """Constant logits to add: `selection` (rows, n) @ `table` (n, L_y)."""

    selection: SparseRows
    table: Array


def cross_entropy(weight: Value, logsumexp: Value, target_logits: Value) -> Value:
    return weight * logsumexp - target_logits


def softmax_cost(
    ops: Backend,
    W_yd: Parameter,
    b_y: Parameter,
    d: Array,
    targets: Targets,
    prior: Prior | None = None,
    excluded: SparseRows | None = None,
) -> tuple[Array, Array]:
    """Return each row's loss (rows,), and the gradient dd (rows, L_d) of their sum.

    W_yd (L_y, L_d), b_y (L_y), d (rows, L_d). Entries of `excluded` (rows, L_y) get probability 0.
    If `W_yd.grad` is None, no gradient is computed and dd is uninitialized.
    """
    if fused := ops.try_fused_softmax_cost(W_yd, b_y, d, targets, prior, excluded):
        return fused  # one GPU operation, equivalent to the code below
    losses, dd = ops.empty(len(d)), ops.empty(*d.shape)
    chunk_size, needs_gradients = ops.get_chunk_row_count(len(b_y.value)), W_yd.grad is not None
    W_T, W = ops.prepare(W_yd.value.T), ops.prepare(W_yd.value) if needs_gradients else None
    logits = ops.empty_logits(min(chunk_size, len(d)), len(b_y.value))
    for start in range(0, len(d), chunk_size):
        rows = slice(start, start + chunk_size)
        g, weights = targets.g.slice_rows(rows), targets.weights[rows]
        z = ops.matmul(d[rows], W_T, plus=b_y.value, out=logits[: g.row_count])
        if prior is not None:
            ops.add_gathered(z, prior.selection.slice_rows(rows), prior.table)
        if excluded is not None:
            ops.add_sparse(z, excluded.slice_rows(rows), MASKED_LOGIT)
        target_logits = ops.sparse_dots(g, z)
        logsumexp = ops.softmax(z, weights)
        ops.apply(cross_entropy, weights, logsumexp, target_logits, out=(losses[rows],))
        if not needs_gradients:
            continue
        delta = z  # now the weighted y
        ops.add_sparse(delta, g, -1)  # δ = y - g: softmax's derivative is already in it
        delta = ops.rounded(delta)
        ops.add_gradients(W_yd.grad, b_y.grad, delta, d[rows])
        ops.matmul(delta, W, out=dd[rows])
    return losses, dd
