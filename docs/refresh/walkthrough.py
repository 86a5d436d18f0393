"""The walkthrough's one case, and its numbers, which all come from the real layers."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from askdx.engine.backends import get_backend
from askdx.engine.gradcheck import STEP
from askdx.engine.types import Array
from askdx.errata.example import Specimen, cases_of, paper_network
from askdx.errata.printed_equations import Misprint, printed_gradients
from askdx.errata.trace import trace
from askdx.experiments.markdown import table
from docs.refresh.markdown import aligned, fixed, inline, signed

NAMES = "cold", "fever", "sneezing", "cough", "headache", "END"
GIVEN, ASKED = [1, 2], [3, 4]
TIMES = range(len(ASKED) + 1)
WIDTH, PLACES = 2, 4
SEED = 6309  # one at which no gate saturates, and no gradient is too small to read
OPS = get_backend("numpy", "float64")

ROWS = {
    "x": r"x_t",
    "E_S": r"E_S",
    "h_prev": r"h_{t-1}",
    "s_prev": r"s_{t-1}",
    "g": r"g_t = \tanh(W_{gx} x_t + W_{gh} h_{t-1} + b_g)",
    "i": r"i_t = \sigma(W_{ix} x_t + W_{ih} h_{t-1} + b_i)",
    "f": r"f_t = \sigma(W_{fx} x_t + W_{fh} h_{t-1} + b_f)",
    "o": r"o_t = \sigma(W_{ox} x_t + W_{oh} h_{t-1} + b_o)",
    "s": r"s_t = g_t \odot i_t + s_{t-1} \odot f_t",
    "h": r"h_t = o_t \odot \tanh s_t",
    "a": r"a_t = \sigma(W_{ah} h_t + W_{ax} x_t + W_{as} E_S + b_a)",
    "d": r"d_t = \sigma(W_{da} a_t + b_d)",
    "dd": r"\bar d_t = W_{yd}^\top \delta^y_t",
    "delta_d": r"\delta^d_t = \bar d_t \odot d_t \odot (1 - d_t)",
    "da": r"\bar a_t = W_{da}^\top \delta^d_t",
    "delta_a": r"\delta^a_t = \bar a_t \odot a_t \odot (1 - a_t)",
    "dh_output": r"\bar h_t^{\text{above}} = W_{ah}^\top \delta^a_t",
    "dh_next": r"\bar h_t^{\text{later}} = W_h^\top \delta_{t+1}",
    "ds_next": r"\bar s_t^{\text{later}} = \bar s_{t+1} \odot f_{t+1}",
    "dh": r"\bar h_t = \bar h_t^{\text{above}} + \bar h_t^{\text{later}}",
    "ds": r"\bar s_t = \bar s_t^{\text{later}} + \bar h_t \odot o_t \odot (1 - \tanh^2 s_t)",
    "dg": r"\delta^g_t = \bar s_t \odot i_t \odot (1 - g_t^2)",
    "di": r"\delta^i_t = \bar s_t \odot g_t \odot i_t \odot (1 - i_t)",
    "df": r"\delta^f_t = \bar s_t \odot s_{t-1} \odot f_t \odot (1 - f_t)",
    "do": r"\delta^o_t = \bar h_t \odot \tanh s_t \odot o_t \odot (1 - o_t)",
}


@cache
def specimen() -> Specimen:
    """Its weights have one decimal place, so that the page shows them exactly."""
    rng, network = np.random.default_rng(SEED), paper_network(len(NAMES) - 1, WIDTH, WIDTH)
    weights = {}
    for name, shape in network.shapes().items():
        tenths = 20 if name.startswith("W") else 9
        weights[name] = rng.integers(1, tenths + 1, shape) * rng.choice([-1, 1], shape) / 10
    return Specimen(network, weights, cases_of([GIVEN], [ASKED]))


@cache
def traced() -> dict[str, Array]:
    return trace(specimen())


def _cell(values: Array, places: int = PLACES) -> str:
    return signed("<br>".join(fixed(value, places) for value in np.atleast_1d(values)))


def _term(value: float) -> str:
    return f"({fixed(value, PLACES)})" if value < 0 else fixed(value, PLACES)


def _steps(names: Iterable[str], times: Iterable[int]) -> str:
    rows = [[inline(ROWS[name]), *(_cell(traced()[name][t]) for t in times)] for name in names]
    return table(["", *(f"t = {t}" for t in times)], rows)


def steps(*names: str) -> str:
    return _steps(names, TIMES)


def steps_back(*names: str) -> str:
    return _steps(names, TIMES[::-1])


def outputs(name: str) -> str:
    """With each step's target in bold."""
    rows = [
        [
            entity,
            *(f"**{_cell(v)}**" if hit else _cell(v) for v, hit in zip(values, hits, strict=True)),
        ]
        for entity, values, hits in zip(NAMES, traced()[name].T, traced()["target"].T, strict=True)
    ]
    return table(["Output", *(f"t = {t}" for t in TIMES)], rows)


def _matrices(arrays: dict[str, Array], places: int, mark: str) -> str:
    def equation(name: str, array: Array) -> str:
        rows = (" & ".join(fixed(v, places) for v in np.atleast_1d(row)) for row in array)
        matrix, (letter, below) = r" \\ ".join(rows), name.split("_")
        return rf"{mark}{letter}_{{{below}}} &= \begin{{bmatrix}} {matrix} \end{{bmatrix}}"

    lines = [
        {f"W_{gate}x": W_x, f"W_{gate}h": W_h, f"b_{gate}": b}
        for gate, W_x, W_h, b in zip(
            "gifo", *(np.split(arrays[name], 4) for name in ("W_x", "W_h", "b")), strict=True
        )
    ]
    for names in ("W_ax W_ah b_a", "W_as W_da b_d", "W_yd b_y"):
        lines.append({name: arrays[name] for name in names.split()})
    return aligned(" & ".join(equation(*each) for each in line.items()) for line in lines)


def _vectors(v: Array, places: int, heading: str) -> str:
    return table(["", *NAMES[:-1]], [[inline(heading), *(_cell(row, places) for row in v)]])


def weights() -> str:
    w = specimen().weights
    return f"{_matrices(w, 1, '')}\n\n{_vectors(w['v'], 1, 'v')}"


def gradients() -> str:
    return _matrices(specimen().gradients(OPS), PLACES, r"\bar ")


def vector_gradients() -> str:
    return _vectors(specimen().gradients(OPS)["v"], PLACES, r"\bar v")


def cost() -> str:
    chances = (traced()["y"] * traced()["target"]).sum(axis=1)
    logs = " + ".join(rf"\log {_term(chance)}" for chance in chances)
    total = specimen().cost(OPS, specimen().batch())
    return aligned([rf"C &= -\tfrac{{1}}{{{len(TIMES)}}} ({logs}) = {_term(total)}"])


def state_by_hand() -> str:
    names = "dh_output", "dh_next", "dh", "ds_next", "o", "s", "ds"
    above, later, dh, ds_next, o, s, ds = (_term(traced()[name][1, 0]) for name in names)
    return aligned([
        rf"\bar h_1 &= {above} + {later} = {dh.strip('()')}",
        rf"\bar s_1 &= {ds_next} + {dh} \times {o} \times (1 - \tanh^2 {s}) = {ds.strip('()')}",
    ])  # fmt: skip


def weight_by_hand() -> str:
    pairs = zip(traced()["dg"][:, 0], traced()["h_prev"][:, 0], strict=True)
    terms = " + ".join(rf"{_term(delta)} \times {_term(h)}" for delta, h in pairs)
    total = fixed(specimen().gradients(OPS)["W_h"][0, 0], PLACES)
    return aligned([rf"\bar W_{{gh}}[0, 0] &= {terms} = {total}"])


def check() -> str:
    ours = specimen().gradients(OPS)
    printed = printed_gradients(specimen(), Misprint.SHORT_STATE)
    rows = []
    for name in printed:
        forms = ours[name], specimen().differences(OPS, name, STEP), printed[name]
        rows.append([f"`{name}`", *(_cell(form.flat[0], 6) for form in forms)])
    return table(["First element of", "Backward pass", "Differences", "Eq. 11 as printed"], rows)


_BLOCKS: list[Callable[..., str]] = [
    steps, steps_back, outputs, weights, gradients, vector_gradients,
    cost, state_by_hand, weight_by_hand, check,
]  # fmt: skip
BLOCKS = {block.__name__: block for block in _BLOCKS}
