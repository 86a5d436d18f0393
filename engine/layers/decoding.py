"""The decoding layer: d_t = f_d(W_da a_t + b_d), and eq. 6."""

from collections.abc import Callable

from askdx.engine.backends import Backend
from askdx.engine.formulas import Activation
from askdx.engine.parameters import Parameter
from askdx.engine.types import Array


def decoding(
    ops: Backend, f_d: Activation, W_da: Parameter, b_d: Parameter, a: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """Return d (rows, L_d) and the backward pass, for W_da (L_d, L_a) and a (rows, L_a)."""
    d = ops.matmul(a, W_da.value.T, plus=b_d.value)
    ops.apply(f_d.forward, d, out=(d,))

    def backward(dd: Array) -> Array:
        delta = ops.empty(*d.shape)
        ops.apply(f_d.backward, dd, d, out=(delta,))
        ops.add_gradients(W_da.grad, b_d.grad, delta, a)
        return ops.matmul(delta, W_da.value)

    return d, backward
