"""Every gradient of every layer and network, against central differences."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from askdx import check_gradients
from askdx.engine.backends import get_backend
from askdx.engine.gradcheck import compare_gradients
from askdx.engine.layer_checks import LAYER_TEST_CASES, Draw
from askdx.testing import draws
from tests.engine.problems import PROBLEMS, any_draws, every_problem


@every_problem
@given(any_draws)
@example(Draw(lengths=(0,)))
@example(Draw(lengths=(1,), sizes=(1, 1, 1)))
@example(Draw(lengths=(0, 3, 0, 1), saturated=True))
def test_gradients_match_central_differences(ops, name, draw):
    for result in compare_gradients(*PROBLEMS[name](ops, draw)):
        assert result.passed, str(result)


@pytest.mark.parametrize("name", LAYER_TEST_CASES)
def test_gradients_match_at_widths_that_span_vector_registers(ops, name):
    check_gradients(*LAYER_TEST_CASES[name](ops, Draw(lengths=(5, 3), sizes=(17, 9, 35))))


@every_problem
@settings(max_examples=6)
@given(
    draws(st.lists(st.integers(2, 4), min_size=3, max_size=4), st.integers(2, 3), st.just(False))
)
def test_ordinary_draws_lie_far_above_the_rounding_floor(name, draw):
    """Otherwise the floor could be what lets a wrong gradient pass."""
    for result in compare_gradients(*PROBLEMS[name](get_backend("numpy", "float64"), draw)):
        assert result.passed, result
        assert result.largest > 1000 * result.floor, result.name


def test_the_softmax_gradient_does_not_depend_on_its_chunks(ops, monkeypatch):
    problem = LAYER_TEST_CASES["softmax"](ops, Draw(lengths=(40, 25), sizes=(3, 70, 1)))
    whole = problem.backward(np.array(1.0), **problem.inputs)
    monkeypatch.setattr(ops, "get_chunk_row_count", lambda width: 32)
    for name, gradient in problem.backward(np.array(1.0), **problem.inputs).items():
        np.testing.assert_allclose(gradient, whole[name], rtol=1e-12, atol=1e-14)
    check_gradients(*problem)
