"""Paper 1's backward pass as its pages give it, with one misprint at a time left in.

With none left in it equals the layers' own, so any difference is that one misprint's doing.
"""

from enum import Enum

import numpy as np
from numpy import outer, tanh

from askdx.engine.formulas import sigmoid
from askdx.engine.types import Array
from askdx.errata.example import Specimen
from askdx.errata.trace import trace


class Misprint(Enum):
    SOFTMAX_TWICE = "eq. 5", "δʸ has a factor f′_y, though y - g already holds it"
    WRONG_MATRIX = "eq. 6", "δʸ goes back through W_da, in place of W_yd"
    WRONG_BIAS = "eq. 10", "the output gate's slope is taken with b_y, in place of b_o"
    SHORT_STATE = "eq. 11", "∂C/∂s_t takes only this step's part of ∂C/∂h_t"
    SUMS_FROM_ONE = "eq. 5-12 Σ", "the sums start at t = 1, but the cost starts at t = 0"
    ONE_FACTOR = "eq. 5-12 ∝", "one factor for the batch, in place of each case's 1/(T+1)"

    def __init__(self, label: str, fault: str) -> None:
        self.label, self.fault = label, fault


def _sums(
    w: dict[str, Array], steps: list[dict[str, Array]], misprint: Misprint | None
) -> dict[str, Array]:
    """Eq. 5 to 12 for one case, without the factor that they hide behind ∝."""
    sums = {name: np.zeros_like(value) for name, value in w.items() if name != "v"}
    dh_next = ds_next = np.zeros_like(steps[0]["h"])
    first = 1 if misprint is Misprint.SUMS_FROM_ONE else 0
    for step in reversed(steps[first:]):
        x, E_S, h_prev, s_prev = step["x"], step["E_S"], step["h_prev"], step["s_prev"]
        g, i, f, o, s, h, a, d, y = (step[symbol] for symbol in "gifoshady")

        delta_y = y - step["target"]
        if misprint is Misprint.SOFTMAX_TWICE:
            delta_y = delta_y * y * (1 - y)
        W = w["W_da"] if misprint is Misprint.WRONG_MATRIX else w["W_yd"]
        delta_d = W.T @ delta_y * d * (1 - d)
        delta_a = w["W_da"].T @ delta_d * a * (1 - a)

        dh_output = w["W_ah"].T @ delta_a
        dh = dh_output + dh_next
        into_s = dh_output if misprint is Misprint.SHORT_STATE else dh
        ds = ds_next + into_s * o * (1 - tanh(s) ** 2)
        dg, di, df = ds * i * (1 - g * g), ds * g * i * (1 - i), ds * s_prev * f * (1 - f)
        delta = np.r_[dg, di, df, dh * tanh(s) * o * (1 - o)]
        if misprint is Misprint.WRONG_BIAS:  # it stands only in ∂o_t/∂h_t-1
            o = sigmoid((w["W_x"] @ x + w["W_h"] @ h_prev)[-len(o) :] + w["b_y"])
        dh_next = w["W_h"].T @ np.r_[dg, di, df, dh * tanh(s) * o * (1 - o)]
        ds_next = ds * f

        for error, bias, inputs in (
            (delta_y, "b_y", {"W_yd": d}),
            (delta_d, "b_d", {"W_da": a}),
            (delta_a, "b_a", {"W_ah": h, "W_ax": x, "W_as": E_S}),
            (delta, "b", {"W_x": x, "W_h": h_prev}),
        ):
            sums[bias] += error
            for name, value in inputs.items():
                sums[name] += outer(error, value)
    return sums


def printed_gradients(specimen: Specimen, misprint: Misprint | None) -> dict[str, Array]:
    """Of eq. 4, for every weight but the vectors, which the paper leaves frozen."""
    lengths, each = specimen.cases.response.lengths + 1, []
    for case, length in enumerate(lengths):
        values = trace(specimen.alone(case))
        steps = [{symbol: rows[t] for symbol, rows in values.items()} for t in range(length)]
        each.append(_sums(specimen.weights, steps, misprint))
    factors = 1 / lengths
    if misprint is Misprint.ONE_FACTOR:
        factors[:] = 1 / lengths.mean()
    return {
        name: np.mean([factor * sums[name] for factor, sums in zip(factors, each, strict=True)], 0)
        for name in each[0]
    }
