"""The augmented layer: a_t = f_a(W_ah h_t + W_ax x_t + W_as E_S + b_a), and eq. 7."""

from collections.abc import Callable

from askdx.engine.backends import Backend
from askdx.engine.formulas import Activation
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array


def augmented(
    ops: Backend,
    f_a: Activation,
    W_ah: Parameter,
    W_ax: Parameter,
    W_as: Parameter,
    b_a: Parameter,
    h: Array,
    x: Array,
    E_S: Array,
    sequence_indices: SparseRows,
) -> tuple[Array, Callable[..., tuple[Array, ...]]]:
    """Return a (rows, L_a) and the backward pass.

    h (rows, L_h), x (rows, N), E_S (sequences, L_s), one-hot sequence_indices (rows, sequences).
    """
    # E_S is constant over time, so its matmul runs once per sequence.
    a = ops.gather(sequence_indices, ops.matmul(E_S, W_as.value.T, plus=b_a.value))
    ops.add_product(a, h, W_ah.value.T)
    ops.add_product(a, x, W_ax.value.T)
    ops.apply(f_a.forward, a, out=(a,))

    def backward(da: Array, need_dx: bool = True) -> tuple[Array, ...]:
        """Return dh and, if `need_dx`, also dx and dE_S."""
        delta = ops.empty(*a.shape)
        ops.apply(f_a.backward, da, a, out=(delta,))
        delta_by_sequence = ops.zeros(len(E_S), a.shape[1])
        ops.add_scattered(delta_by_sequence, sequence_indices, delta)
        ops.add_product(W_ah.grad, delta.T, h)
        ops.add_product(W_ax.grad, delta.T, x)
        ops.add_gradients(W_as.grad, b_a.grad, delta_by_sequence, E_S)
        dh = ops.matmul(delta, W_ah.value)
        if not need_dx:
            return (dh,)
        return dh, ops.matmul(delta, W_ax.value), ops.matmul(delta_by_sequence, W_as.value)

    return a, backward
