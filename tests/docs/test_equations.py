"""The equations on the derivations' pages hold for the numbers that the layers compute."""

import re
from dataclasses import replace
from operator import truediv

import numpy as np
import pytest

from askdx.engine.layers import convolution, crf
from askdx.engine.layers.dropout import dropout
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.rnn import RNN
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.errata.example import Specimen, cases_of, paper_network
from askdx.errata.trace import Recorder, trace
from docs.refresh import DERIVATIONS
from tests.docs.latex import Expression, equations, name_of, shape_of

STEPS = 5
# No two are equal, so that a wrong shape cannot pass.
SIZES = {"N": 2, "L_h": 3, "L_a": 4, "L_d": 5, "L_y": 8, "M": 7, "K": 9, "L": 10, "k": 11}
SIZES |= {"L_s": SIZES["N"], "G": 4, "4": 4, "1": 1}
# By element, at a boundary, in words, or in numbers.
NOT_MATRIX_ALGEBRA = re.compile(
    r"_\{[tT],[jk]\}|_j|\(j\)|\\log|_\{-1\}|= 0$|\\mathrm|\\text\{cell b|\d\.\d|^[^=]*$"
)
RENAMED = {
    "dd": r"\bar d", "da": r"\bar a", "dh": r"\bar h", "ds": r"\bar s",
    "dh_output": r"\bar h^above", "dh_next": r"\bar h^later", "ds_next": r"\bar s^later",
    **{f"delta_{layer}": rf"\delta^{layer}" for layer in "yda"},
    **{f"d{gate}": rf"\delta^{gate}" for gate in "gifo"},
}  # fmt: skip


def columns(arrays):
    return {name: array[..., None] for name, array in arrays.items()}


def parameters(values, gradients):
    both = values | {rf"\bar {name}": gradient for name, gradient in gradients.items()}
    return {name: array.reshape(len(array), -1) for name, array in both.items()}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def trained(*shape):
    return Parameter(normal(*shape), np.zeros(shape))


def one_case(model):
    network = paper_network(SIZES["M"], SIZES["N"], SIZES["L_h"])
    sizes = {"augmented_size": SIZES["L_a"], "decoding_size": SIZES["L_d"]}
    network = replace(network, settings=replace(network.settings, model=model, **sizes))
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(size=shape) for name, shape in network.shapes().items()}
    return Specimen(network, weights, cases_of([[1, 2]], [[3, 4, 5, 6]]))


def lstm_network():
    specimen, ops = one_case("lstm"), Recorder()
    steps, gradients = trace(specimen), specimen.gradients(ops)
    from_x, from_h, *_ = ops.over_time(LSTM.forward)
    steps |= {"p": np.hstack(from_x), "q": np.hstack(from_h)}
    values = columns({RENAMED.get(name, name): rows for name, rows in steps.items()})
    values |= parameters(specimen.weights, gradients)
    for bar in ("", r"\bar "):
        for stacked, name in {"W_x": "W_{}x", "W_h": "W_{}h", "b": "b_{}"}.items():
            for gate, block in zip("gifo", np.split(values[bar + stacked], 4), strict=True):
                values[bar + name.format(gate)] = block
    delta = np.concatenate([values[rf"\delta^{gate}"] for gate in "gifo"], axis=1)
    values |= dict.fromkeys([r"\delta", r"\bar p", r"\bar q"], delta)
    inputs = specimen.batch().inputs.indices
    return values | {
        "E_S": values["E_S"][0],
        r"\bar E_S": 2 * gradients["v"][1, :, None],  # symptom 1 is half of E_S, and no input
        r"\bar h^direct": 0 * values["h"],
        "u": np.eye(SIZES["M"])[inputs, :, None],
        r"\bar x": gradients["v"][inputs, :, None],
        r"\bar V": gradients["v"] * np.isin(range(SIZES["M"]), inputs)[:, None],
    }


def softmax_values():
    values = lstm_network()
    return values | {"g": values["target"], "w": 1 / STEPS}


def embedding_values():
    values = lstm_network()
    for page in ("augmented", "recurrent"):  # they define the two parts of x's gradient
        check(text_of(page), values)
    return values


def rnn_values():
    specimen, ops = one_case("rnn"), Recorder()
    specimen.gradients(ops)
    above, (later,), _, _, (h,), (delta,), *_ = ops.over_time(RNN.backward, -1)
    x = specimen.weights["v"][specimen.batch().inputs.indices]
    steps = {"x": x, "h": h, r"\bar h^above": above, r"\bar h^later": later, r"\delta": delta}
    return columns(steps) | parameters(specimen.weights, {})


def dropout_values():
    masks, x, dy = normal(3, STEPS, SIZES["N"])
    y, backward = dropout(Recorder(), masks, SparseRows.one_hot(np.arange(STEPS), STEPS), x)
    return columns({"m": masks, "x": x, "y": y, r"\bar y": dy, r"\bar x": backward(dy)})


def convolution_values():
    (N, L, k), ops = (SIZES[name] for name in "NLk"), Recorder()
    W, b, x, dz = trained(L, k * N), trained(L), normal(STEPS, N), normal(STEPS, L)
    places = convolution.build_window_indices(np.array([STEPS]), k, STEPS)
    z, backward = convolution.convolution(ops, W, b, places, x)
    backward(dz)
    u = np.array([np.pad(x, [((k - 1) // 2, k), (0, 0)])[t : t + k].ravel() for t in range(STEPS)])
    V = Parameter(W.value.T, np.zeros(W.value.T.shape))
    windows = SparseRows.from_lengths(
        np.full(STEPS, k * N), np.indices(u.shape)[1].ravel(), u.ravel(), k * N
    )
    convolution.multi_hot_convolution(ops, V, trained(L), windows)[1](dz)
    return columns({"u": u, "z": z, r"\bar z": dz}) | bound(W=W, V=V, b=b)


def bound(**named):
    return parameters({n: p.value for n, p in named.items()}, {n: p.grad for n, p in named.items()})


def crf_values():
    K, L_d, w, ops = SIZES["K"], SIZES["L_d"], 0.7, Recorder()
    W_yd, b_y, A, d = trained(K, L_d), trained(K), trained(K, K), normal(STEPS, L_d)
    packing, tags = pack(np.array([STEPS]))[0], np.array([3, 1, 1, 0, 2])
    targets, chain = crf.build_crf_targets(packing, tags, K, np.full(STEPS, w))
    _, dd = crf.crf_loss(ops, W_yd, b_y, A, d, targets, chain, packing)
    (e, beta, c, r), (*_, alpha) = ops.over_time(crf.compute_message, -1), ops.over_time(truediv)
    steps = {"d": d, r"\bar d": dd, "g": np.eye(K)[tags], "e": e, "c": c, "r": r}
    steps |= {r"\alpha": alpha, r"\beta": beta, r"\ell": ops.calls[crf.add_scaled][0][2][:, None]}
    starts = dict.fromkeys([r"\alpha before", "g before"], np.eye(K)[0])
    return columns(steps | starts) | bound(W_yd=W_yd, b_y=b_y, A=A) | {"w": w}


# For each page: the layers' values, and how many of its equations they test.
PAGES = {
    "softmax": (softmax_values, 5),
    "decoding": (lstm_network, 6),
    "augmented": (lstm_network, 11),
    "rnn": (rnn_values, 6),
    "recurrent": (lstm_network, 8),
    "lstm": (lstm_network, 17),
    "walkthrough": (lstm_network, 22),
    "embedding": (embedding_values, 2),
    "dropout": (dropout_values, 2),
    "convolution": (convolution_values, 7),
    "crf": (crf_values, 11),
}


def text_of(page):
    return (DERIVATIONS / f"{page}.md").read_text(encoding="utf-8")


def check(text, values):
    """Returns how many equations it read. A symbol that no layer shows is defined by its first."""
    compared = 0
    for equation, shapes in equations(text):
        if NOT_MATRIX_ALGEBRA.search(equation):
            continue
        *lefts, right = equation.split(" = ")
        value = Expression(right, values).evaluate()
        assert not shapes or shape_of(shapes, SIZES) == value.shape[-2:], equation
        named = [name_of(left) if "+" not in left else None for left in lefts]
        for left, name in zip(lefts, named, strict=True):
            if name and name[0] not in values:
                values[name[0]] = value
                continue
            first = 1 if name and name[1] else 0  # nothing is recorded before step 0
            shown = Expression(left, values).evaluate()
            np.testing.assert_allclose(shown[first:], value[first:], atol=1e-12, err_msg=equation)
        compared += 1
    return compared


@pytest.mark.parametrize("page", PAGES)
def test_the_equations_hold(page):
    values, least = PAGES[page]
    assert check(text_of(page), values()) >= least


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"+ \bar h_t \odot o_t", r"+ \bar h_t^{\text{above}} \odot o_t"),
        (r"\delta^g_t \, h_{t-1}^\top", r"\delta^g_t \, h_t^\top"),
        (r"W_{ih}^\top", "W_{ih}"),
        (r"(1 \times N)", r"(1 \times L_h)"),
    ],
)
def test_a_slip_on_a_page_is_caught(right, wrong):
    with pytest.raises(AssertionError):
        check(text_of("lstm").replace(right, wrong), lstm_network())
