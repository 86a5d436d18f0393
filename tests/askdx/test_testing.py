from functools import partial

import numpy as np
import pytest
from hypothesis import find, given

from askdx.engine.layer_checks import recurrent_problem
from askdx.engine.layers.rnn import RNN
from askdx.testing import Floats, Ids, gradient_test, inputs, layer_test

LOOK_UP = inputs({"table": "words n", "ids": Ids("rows", below="words")})


@given(inputs({"x": "rows n", "W": Floats("3 n", 1, 2), "ids": Ids("rows", "n"), "scale": ""}))
def test_axes_of_one_name_have_one_size(drawn):
    rows, n = drawn["x"].shape
    assert [a.shape for a in drawn.values()] == [(rows, n), (3, n), (rows,), ()]
    assert ((drawn["W"] >= 1) & (drawn["W"] <= 2)).all()
    assert drawn["ids"].max() < n


def test_ties_and_zeros_are_drawn_on_request():
    x = find(inputs({"x": Floats("40", ties=True)}), lambda _: True)["x"]
    assert set(x) == {-2, 0, 2}


@pytest.mark.parametrize(("axes", "error"), [((3, 4), TypeError), ("rows, n", ValueError)])
def test_unclear_axes_are_refused(axes, error):
    with pytest.raises(error, match="axes"):
        inputs({"x": axes})


def test_a_gradient_test_finds_a_repeated_id_that_counts_once():
    def backward(upstream, table, ids):
        gradient = np.zeros_like(table)
        gradient[ids] += upstream
        return {"table": gradient}

    with pytest.raises(AssertionError, match="wrong gradient of table"):
        gradient_test(lambda table, ids: table[ids], backward, LOOK_UP)()


@pytest.mark.filterwarnings("ignore::askdx.GradientWarning")
def test_a_layer_test_fails_for_a_wrong_cell():
    def backward(dh_output, *rest):
        return RNN.backward(-dh_output, *rest)

    test = layer_test(partial(recurrent_problem, RNN._replace(backward=backward)))
    with pytest.raises(AssertionError, match="wrong gradient of W_x"):
        test("numpy")
