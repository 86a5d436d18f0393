"""`askdx gradcheck`, its errata and its plots."""

import re
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread

from askdx.engine import layer_checks
from askdx.engine.backends import get_backend
from askdx.engine.layers import lstm
from askdx.engine.layers.rnn import RNN
from askdx.errata import step_sizes, through_time
from askdx.errata.example import random_specimen
from askdx.errata.printed_equations import printed_gradients
from askdx.models.inquiry import network as augmented
from tests.helpers import askdx, refusal

CELL = {"W_x", "W_h", "b"}
OUTPUT = {"W_yd", "b_y"}
EVERY = CELL | {"W_ah", "W_ax", "W_as", "b_a", "W_da", "b_d"} | OUTPUT


def forgetful_backward(dh_output, d_next_state, *kept):
    return lstm.backward(dh_output, (d_next_state[0], 0 * d_next_state[1]), *kept)


BROKEN_LSTM = lstm.LSTM._replace(backward=forgetful_backward)


@pytest.fixture(scope="module")
def plots(tmp_path_factory):
    return tmp_path_factory.mktemp("errata") / "plots"


@pytest.fixture(scope="module")
def report(plots):
    return askdx("gradcheck", "--errata", "--plots", plots).stdout


@pytest.mark.parametrize("seed", range(3))
def test_the_paper_without_its_misprints_is_what_the_layers_compute(seed):
    specimen = random_specimen(seed)
    paper = printed_gradients(specimen, None)
    layers = specimen.gradients(get_backend("numpy", "float64"))
    assert set(paper) == EVERY
    for name in EVERY:
        np.testing.assert_allclose(paper[name], layers[name], atol=1e-14, err_msg=name)


@pytest.mark.parametrize(
    ("label", "harmed"),
    [
        ("eq. 5", EVERY),
        ("eq. 6", EVERY - OUTPUT),
        ("eq. 10", CELL),
        ("eq. 11", CELL),
        ("eq. 5-12 Σ", EVERY - {"W_h"}),  # its term for t = 0 is zero anyway, as h_-1 is
        ("eq. 5-12 ∝", EVERY),
    ],
)
def test_each_misprint_harms_what_lies_below_it(report, label, harmed):
    rows = re.findall(rf"^{label} +(\w+)\[\S+ +(.+)$", report, re.MULTILINE)
    assert {name for name, _ in rows} == harmed
    for _, figures in rows:
        printed, corrected, measured, printed_error, corrected_error = map(float, figures.split())
        assert corrected == pytest.approx(measured, abs=2e-6) != printed
        assert corrected_error < 1e-7 < 1e-2 < printed_error


def test_the_misprinted_values_are_shown_beside_the_right_ones(report):
    assert re.search(rf"perplexity .* {np.log(6):.3f} +6.000 +6.000", report)
    assert re.search(rf"paper 2, eq. 5 .* {np.tanh(1) ** 10:.3f} +1.000 +1.000", report)


@pytest.mark.usefixtures("report")
def test_both_plots_are_drawn(plots):
    for stem in ("error_against_step", "gradient_through_time"):
        assert imread(plots / f"{stem}.png")[..., :3].std() > 0.05


def test_only_a_right_gradient_gets_nearer_as_the_step_shrinks(monkeypatch):
    monkeypatch.setattr(step_sizes, "STEPS", [1e-12, 1e-5, 1e-2, 1e-1])
    errors = step_sizes.errors_by_step(random_specimen(0), "float64")
    rounded, best, large, larger = errors.pop("corrected")
    assert best < 1e-7 < 1e-4 < rounded
    assert larger / large == pytest.approx(100, rel=0.05)
    assert np.min([*errors.values()]) > 0.1


def test_a_resting_rnn_scales_the_gradient_by_its_weight_at_each_step():
    weights = [np.eye(2), 0.7 * np.eye(2), np.zeros(2)]
    norms = through_time.norms_back(RNN, weights, np.zeros((4, 1, 2)), np.array([[3.0, 4.0]]))
    np.testing.assert_allclose(norms[:, 0], 5 * 0.7 ** np.arange(5))


def test_the_errata_fail_if_the_corrected_form_is_wrong(monkeypatch):
    right = augmented.decoding

    def doubled(*arguments):
        d, backward = right(*arguments)
        return d, lambda dd: 2 * backward(dd)

    monkeypatch.setattr(augmented, "decoding", doubled)
    message = refusal("gradcheck", "--errata")
    assert "the corrected W_ah" in message
    assert "W_da" not in message


def test_the_command_prints_a_table():
    table = askdx("gradcheck").stdout
    assert all(word in table for word in ("numba", "lstm", "W_yd", "E_S", "ok"))
    assert "WRONG" not in table


def test_the_command_names_the_layer_and_the_parameter(monkeypatch):
    broken = partial(layer_checks.recurrent_problem, BROKEN_LSTM)
    monkeypatch.setitem(layer_checks.LAYER_TEST_CASES, "lstm", broken)
    message = refusal("gradcheck")
    assert "lstm on numba, W_h[" in message
    assert "rnn" not in message
