"""A linear-chain CRF as the output layer, with its loss and the forward-backward algorithm.

A sequence of tags y scores Σ z_t[y_t] + A[y_t-1, y_t], where z_t = W_yd d_t + b_y, and tag 0 is the
start tag. Its loss is log Z minus its score. With e_t = softmax(z_t) and P = exp(A):

    α_t = e_t ⊙ (α_t-1 P) / c_t            c_t makes α_t sum to 1, so nothing overflows
    log Z = Σ log c_t + Σ log Σ exp z_t
    r_t = e_t ⊙ β_t / c_t                  β_t-1 = r_t Pᵀ, from β_T = 1
    ∂C/∂z_t = α_t ⊙ β_t - g_t              each tag's probability, minus the one-hot target
    ∂C/∂A = P ⊙ Σ α_t-1ᵀ r_t - Σ g_t-1ᵀ g_t

β starts from the sequence's weight at its true last row, so it is 0 in any padding after that.
Like the softmax, this layer computes its gradients in the forward pass.
"""

from operator import mul, truediv
from typing import NamedTuple

import numpy as np
from numpy import exp, log

from askdx.engine.backends import Backend
from askdx.engine.layers.softmax import Targets
from askdx.engine.packing import Packing, pack
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Value


class TransitionTargets(NamedTuple):
    """The CRF's targets besides `Targets`, whose weights are constant within a sequence."""

    previous_tags: SparseRows  # g_t-1, unweighted
    end_weights: Array  # (rows, 1): a sequence's weight at its last row, and 0 elsewhere


def build_crf_targets(
    packing: Packing, tags: Array, tag_count: int, weights: Array
) -> tuple[Targets, TransitionTargets]:
    """Return the host targets for the packed `tags` (rows,) and sample `weights` (rows,)."""
    sequence_count, previous = packing.steps.sequence_count, packing.previous_states.indices
    g = SparseRows.from_lengths(np.ones(len(tags), int), tags, weights, tag_count)
    previous_tags = np.pad(tags, (sequence_count, 0))[previous]
    next_weights = np.bincount(previous, weights, sequence_count + len(tags))[sequence_count:]
    end_weights = (weights - next_weights)[:, None]
    return Targets(g, weights), TransitionTargets(
        SparseRows.one_hot(previous_tags, tag_count), end_weights
    )


def negative_log_likelihood(c: Value, z: Value, transition: Value) -> Value:
    return log(c) - z - transition


def add_scaled(a: Value, weight: Value, b: Value) -> Value:
    return a + weight * b


def compute_message(e: Value, beta: Value, c: Value) -> Value:
    return e * beta / c


def crf_loss(
    ops: Backend,
    W_yd: Parameter,
    b_y: Parameter,
    A: Parameter,
    d: Array,
    targets: Targets,
    transition_targets: TransitionTargets,
    packing: Packing,
) -> tuple[Array, Array]:
    """Return each row's loss (rows,), and the gradient dd (rows, L_d) of their sum.

    W_yd (K, L_d), b_y (K), flattened A (K K), d (rows, L_d). If `W_yd.grad` is None, no gradient is
    computed and dd is uninitialized.
    """
    row_count, K, sequence_count = len(d), len(b_y.value), packing.steps.sequence_count
    transitions = A.value.reshape(K, K)
    z, logits = ops.matmul(d, W_yd.value.T, plus=b_y.value), ops.empty_logits(row_count, K)
    logits[...] = z
    logsumexp = ops.softmax(logits, ops.ones(row_count))
    e, c, P = ops.empty(row_count, K), ops.empty(row_count, K), ops.empty(K, K)
    e[...] = logits
    ops.apply(exp, transitions, out=(P,))

    alpha = ops.zeros(sequence_count + row_count, K)
    alpha[:sequence_count, :1] = 1
    P_packed, all_ones = ops.prepare(P), ops.prepare(ops.ones(K, K))

    def step(_: slice, step_rows: slice, previous: slice, current: slice) -> None:
        u = alpha[current]
        ops.matmul(alpha[previous], P_packed, out=u)
        ops.apply(mul, u, e[step_rows], out=(u,))
        ops.matmul(u, all_ones, out=c[step_rows])  # c_t, in every column
        ops.apply(truediv, u, c[step_rows], out=(u,))

    ops.loop(step, packing.steps)
    ops.apply(
        negative_log_likelihood,
        c,
        z,
        ops.gather(transition_targets.previous_tags, transitions),
        out=(z,),
    )
    losses, dd = ops.sparse_dots(targets.g, z), ops.empty(*d.shape)
    ops.apply(add_scaled, losses, targets.weights, logsumexp, out=(losses,))
    if W_yd.grad is None:
        return losses, dd

    beta, r, P_T = (
        ops.zeros(sequence_count + row_count, K),
        ops.empty(row_count, K),
        ops.prepare(P.T),
    )
    beta[sequence_count:] = transition_targets.end_weights

    def backward_step(_: slice, step_rows: slice, previous: slice, current: slice) -> None:
        ops.apply(compute_message, e[step_rows], beta[current], c[step_rows], out=(r[step_rows],))
        ops.add_product(beta[previous], r[step_rows], P_T)

    ops.loop(backward_step, packing.steps, backwards=True)
    dA, dP = A.grad.reshape(K, K), ops.matmul(ops.gather(packing.previous_states, alpha).T, r)
    ops.apply(add_scaled, dA, P, dP, out=(dA,))
    delta = ops.zeros(row_count, K)
    ops.add_sparse(delta, targets.g, -1)
    ops.add_scattered(dA, transition_targets.previous_tags, delta)  # while δ is only -g
    ops.apply(add_scaled, delta, alpha[sequence_count:], beta[sequence_count:], out=(delta,))
    ops.add_gradients(W_yd.grad, b_y.grad, delta, d)
    return losses, ops.matmul(delta, W_yd.value, out=dd)


def viterbi(z: Array, transitions: Array, lengths: Array) -> Array:
    """Return the highest-scoring tags (rows,), for host z (rows, K) and transitions (K, K)."""
    steps = pack(lengths)[0].steps.get_slices()
    best_scores = np.full(
        (len(lengths), z.shape[1]), -np.inf
    )  # the best score of a path ending in each tag
    best_scores[:, 0] = 0
    backpointers = np.empty(z.shape, int)
    for active, step_rows, _, _ in steps:
        scores = best_scores[active, None, :] + transitions.T
        backpointers[step_rows], best_scores[active] = (
            scores.argmax(axis=2),
            scores.max(axis=2) + z[step_rows],
        )
    tags, current_tags = np.empty(len(z), int), best_scores.argmax(axis=1)
    for active, step_rows, _, _ in reversed(steps):
        tags[step_rows] = current_tags[active]
        current_tags[active] = backpointers[
            np.arange(step_rows.start, step_rows.stop), tags[step_rows]
        ]
    return tags
