"""How much of a gradient at the last step is left after going back through the earlier ones."""

import numpy as np
from threadpoolctl import threadpool_limits

from askdx.engine.backends import get_backend
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import Cell, recurrent
from askdx.engine.layers.rnn import RNN
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter, glorot
from askdx.engine.types import Array

STEPS = 50
SEQUENCES = 32
WIDTH = 64
RNN_SCALES = 0.5, 1, 3
FORGET_BIASES = 0, 1, 2
FORGET_GATE = 2  # of g, i, f, o


def norms_back(cell: Cell, weights: list[Array], x: Array, dh: Array) -> Array:
    """(steps + 1, sequences): the norm of the whole state's gradient, 0, 1, 2... steps back.

    `weights` are W_x, W_h and b, x is (steps, sequences, N), and `dh` enters at the last h.
    """
    ops, one_step = get_backend("numpy", "float64"), pack(np.ones(len(dh), int))[0]
    W_x, W_h, b = (Parameter(w, np.zeros_like(w)) for w in weights)
    state, backwards = None, []
    for x_t in x:  # a call for each step, since only the gradient that leaves a call can be seen
        _, state, backward = recurrent(ops, cell, W_x, W_h, b, x_t, one_step, state)
        backwards.append(backward)
    d_states = [np.zeros((cell.states, *dh.shape))]
    d_states[0][0] = dh
    for backward in reversed(backwards):
        d_states.append(backward(np.zeros_like(dh), d_states[-1])[1])
    return np.sqrt(np.square(d_states).sum(axis=(1, 3)))


def _median_share(cell: Cell, seed: int, scale: float = 1, forget_bias: float = 0) -> Array:
    rng = np.random.default_rng(seed)
    x, dh = rng.normal(0, 0.3, (STEPS, SEQUENCES, WIDTH)), rng.normal(size=(SEQUENCES, WIDTH))
    W_x, W_h = (glorot(rng, cell.gates * WIDTH, WIDTH) for _ in range(2))
    b = np.repeat(forget_bias * (np.arange(cell.gates) == FORGET_GATE), WIDTH).astype(float)
    with threadpool_limits(1):  # on a busy machine, BLAS's threads stall such small products
        norms = norms_back(cell, [W_x, scale * W_h, b], x, dh)
    return np.median(norms / norms[0], axis=1)


def shares_left(seed: int) -> dict[str, dict[str, Array]]:
    """For each untrained cell and setting, the median norm as a share of the one that entered."""
    return {
        "RNN": {f"W_h × {s:g}": _median_share(RNN, seed, scale=s) for s in RNN_SCALES},
        "LSTM": {f"b_f = {b:g}": _median_share(LSTM, seed, forget_bias=b) for b in FORGET_BIASES},
    }
