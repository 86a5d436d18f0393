"""The time loop, and back-propagation through time (eq. 8-12), for any cell."""

from collections.abc import Callable
from typing import NamedTuple

from askdx.engine.backends import Backend
from askdx.engine.packing import Packing
from askdx.engine.parameters import Parameter
from askdx.engine.types import Array, Formula


class Cell(NamedTuple):
    """The elementwise part of one step, as two formulas. All but `dh_output` are tuples.

    forward(from_x, from_h, previous_state) -> next_state, saved
    backward(dh_output, d_next_state, saved, previous_state, next_state)
        -> d_from_x, d_from_h, d_previous_state
    """

    forward: Formula
    backward: Formula
    gates: int  # row blocks in W_x and W_h: the length of `from_x` and `from_h`
    states: int  # the length of a state tuple, whose first element is h
    saved: int  # the number of values saved for the backward formula


def recurrent(
    ops: Backend,
    cell: Cell,
    W_x: Parameter,
    W_h: Parameter,
    b: Parameter,
    x: Array,
    packing: Packing,
    initial: Array | None = None,
) -> tuple[Array, Array, Callable[..., tuple[Array | None, Array]]]:
    """Return h (rows, L_h), the final state and the backward pass, for packed x (rows, N).

    W_x (gates L_h, N), W_h (gates L_h, L_h), b (gates L_h). The initial state, zero by default, and
    the final state are (states, sequences, L_h).
    """
    row_count, sequence_count, L_h = len(x), packing.steps.sequence_count, W_h.value.shape[1]

    def split_gates(z: Array) -> Array:
        return z.reshape(len(z), cell.gates, L_h).transpose(1, 0, 2)

    states = ops.empty(cell.states, sequence_count + row_count, L_h)
    states[:, :sequence_count] = 0 if initial is None else initial
    h = states[0]
    saved = ops.empty(cell.saved, row_count, L_h)
    from_x = split_gates(ops.matmul(x, W_x.value.T, plus=b.value))  # all steps in one matmul
    W_h_T, matmul_out = ops.prepare(W_h.value.T), ops.empty(sequence_count, len(b.value))
    from_h = split_gates(matmul_out)

    def step(active: slice, step_rows: slice, previous: slice, current: slice) -> None:
        ops.matmul(h[previous], W_h_T, out=matmul_out[active])
        inputs = from_x[:, step_rows], from_h[:, active], states[:, previous]
        ops.apply(cell.forward, *inputs, out=(states[:, current], saved[:, step_rows]))

    ops.loop(step, packing.steps)
    final = ops.zeros(cell.states, sequence_count, L_h)
    for state in range(cell.states):
        ops.add_gathered(final[state], packing.final_states, states[state])

    def backward(
        dh_output: Array, d_final: Array | None = None, need_dx: bool = True
    ) -> tuple[Array | None, Array]:
        """Map ∂C_t/∂h_t to the gradients of x (None unless `need_dx`) and the initial state."""
        d_next_state = ops.empty(cell.states, sequence_count, L_h)  # from later steps
        d_next_state[...] = 0 if d_final is None else d_final
        d_from_x, d_from_h = ops.empty(row_count, len(b.value)), ops.empty(row_count, len(b.value))
        d_gates_x, d_gates_h = split_gates(d_from_x), split_gates(d_from_h)
        W_h_packed = ops.prepare(W_h.value)

        def backward_step(active: slice, step_rows: slice, previous: slice, current: slice) -> None:
            d_state = d_next_state[:, active]
            inputs = saved[:, step_rows], states[:, previous], states[:, current]
            outputs = d_gates_x[:, step_rows], d_gates_h[:, step_rows], d_state
            ops.apply(cell.backward, dh_output[step_rows], d_state, *inputs, out=outputs)
            ops.add_product(d_state[0], d_from_h[step_rows], W_h_packed)  # eq. 10

        ops.loop(backward_step, packing.steps, backwards=True)

        # Eq. 12: the sums over t, from t = 0, are matmuls over all rows.
        ops.add_gradients(W_x.grad, b.grad, d_from_x, x)
        ops.add_product(W_h.grad, d_from_h.T, ops.gather(packing.previous_states, h))
        return ops.matmul(d_from_x, W_x.value) if need_dx else None, d_next_state

    return h[sequence_count:], final, backward
