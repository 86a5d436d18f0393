"""Every value that the real layers compute for one case, forward and backward, step by step."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from askdx.engine.backends.numpy import NumpyBackend
from askdx.engine.formulas import ACTIVATIONS
from askdx.engine.layers.embedding import embedding
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array, Formula
from askdx.errata.example import Specimen


class Recorder(NumpyBackend):
    """Keeps what went into each formula and what came out, which the layers keep to themselves."""

    def __init__(self) -> None:
        super().__init__("float64")
        self.calls: dict[Formula, list[list[Array]]] = defaultdict(list)

    def apply(self, formula: Formula, *inputs: Array, out: tuple[Array, ...]) -> None:
        before = [np.array(array) for array in inputs]
        super().apply(formula, *inputs, out=out)
        self.calls[formula].append(before + [np.array(array) for array in out])

    def over_time(self, formula: Formula, direction: int = 1) -> Iterator[Array]:
        """A cell formula's inputs, then its outputs, each with a row for every step."""
        for steps in zip(*self.calls[formula][::direction], strict=True):
            yield np.concatenate(steps, axis=-2)


def _output_layer(ops: Recorder, w: dict[str, Array], d: Array, g: Array) -> dict[str, Array]:
    """It never holds y whole. But for one row of weight 1, the gradient of b_y is y - g."""
    errors, costs = np.zeros_like(g), []
    for d_t, g_t, error in zip(d[:, None], g, errors, strict=True):
        target = Targets(SparseRows.one_hot(np.flatnonzero(g_t), len(g_t)), np.ones(1))
        W_yd, b_y = Parameter(w["W_yd"], np.zeros_like(w["W_yd"])), Parameter(w["b_y"], error)
        costs.append(softmax_cost(ops, W_yd, b_y, d_t, target)[0])
    return {"y": errors + g, "target": g, "C": np.array(costs), "delta_y": errors / len(d)}


def trace(specimen: Specimen) -> dict[str, Array]:
    """For a specimen of one case. Each array has a row for every step, and the code's name."""
    ops, batch, w = Recorder(), specimen.batch(), specimen.weights
    specimen.gradients(ops)
    activation = ACTIVATIONS[specimen.network.settings.activation]
    (dd, d, delta_d), (da, a, delta_a) = ops.calls[activation.backward]
    dh_output, d_next_state, gates, before, after, deltas, _, d_previous_state = ops.over_time(
        LSTM.backward, -1
    )
    x, E_S = (embedding(ops, Parameter(w["v"]), ids)[0] for ids in (batch.inputs, batch.stimulus))
    g, i, f, o = gates
    (h_prev, s_prev), (h, s), (dh_next, ds_next) = before, after, d_next_state
    dg, di, df, do = deltas
    target = np.eye(len(w["b_y"]))[batch.targets.g.indices]
    return {
        "x": x, "E_S": np.repeat(E_S, len(x), axis=0), "h_prev": h_prev, "s_prev": s_prev,
        "g": g, "i": i, "f": f, "o": o, "s": s, "h": h, "a": a, "d": d,
        **_output_layer(ops, w, d, target),
        "dd": dd, "delta_d": delta_d, "da": da, "delta_a": delta_a,
        "dh_output": dh_output, "dh_next": dh_next, "dh": dh_output + dh_next,
        "ds_next": ds_next, "ds": d_previous_state[1] / f,  # the cell hands on only ds ⊙ f
        "dg": dg, "di": di, "df": df, "do": do,
    }  # fmt: skip
