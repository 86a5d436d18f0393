"""The LSTM cell. W_x, W_h and b stack the gates' rows in the order g, i, f, o.

g_t = tanh(W_gx x_t + W_gh h_t-1 + b_g)       s_t = g_t ⊙ i_t + s_t-1 ⊙ f_t
i_t = σ(W_ix x_t + W_ih h_t-1 + b_i)          h_t = o_t ⊙ tanh(s_t)
f_t and o_t have the same form as i_t.
"""

from numpy import tanh

from askdx.engine.formulas import sigmoid
from askdx.engine.layers.recurrent import Cell
from askdx.engine.types import Value, Values


def forward(from_x: Values, from_h: Values, previous_state: Values) -> Values:
    gx, ix, fx, ox = from_x
    gh, ih, fh, oh = from_h
    _, s_prev = previous_state
    g = tanh(gx + gh)
    i = sigmoid(ix + ih)
    f = sigmoid(fx + fh)
    o = sigmoid(ox + oh)
    s = g * i + s_prev * f
    h = o * tanh(s)
    return (h, s), (g, i, f, o)


def backward(
    dh_output: Value,
    d_next_state: Values,
    gates: Values,
    previous_state: Values,
    next_state: Values,
) -> Values:
    """One step of BPTT. `d_gates` holds the gradients of the gates' pre-activations."""
    dh_next, ds_next = d_next_state
    g, i, f, o = gates
    _, s_prev = previous_state
    _, s = next_state
    tanh_s = tanh(s)
    dh = dh_output + dh_next  # eq. 9
    ds = ds_next + dh * o * (1 - tanh_s * tanh_s)  # eq. 11, corrected: all of dh
    dg = ds * i * (1 - g * g)
    di = ds * g * i * (1 - i)
    df = ds * s_prev * f * (1 - f)
    do = dh * tanh_s * o * (1 - o)
    d_gates = dg, di, df, do
    return d_gates, d_gates, (0, ds * f)  # h_t-1 acts only through W_h


LSTM = Cell(forward, backward, gates=4, states=2, saved=4)
