"""The plain recurrent cell: h_t = tanh(W_x x_t + W_h h_t-1 + b)."""

from numpy import tanh

from askdx.engine.layers.recurrent import Cell
from askdx.engine.types import Value, Values


def forward(from_x: Values, from_h: Values, previous_state: Values) -> Values:
    h = tanh(from_x[0] + from_h[0])
    return (h,), ()


def backward(
    dh_output: Value,
    d_next_state: Values,
    saved: Values,
    previous_state: Values,
    next_state: Values,
) -> Values:
    (dh_next,), (h,) = d_next_state, next_state
    delta = (dh_output + dh_next) * (1 - h * h)
    return (delta,), (delta,), (0,)  # h_t-1 acts only through W_h


RNN = Cell(forward, backward, gates=1, states=1, saved=0)
