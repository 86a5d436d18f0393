"""The CPU's matrix product. Small whole numbers make every precision exact."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from askdx import load
from askdx.engine.backends import get_backend, get_backend_class
from askdx.engine.layer_checks import Draw
from tests.engine.problems import every_problem, results
from tests.helpers import askdx

PRECISIONS = get_backend_class("numba").precisions
with_bfloat16 = pytest.mark.skipif("bfloat16" not in PRECISIONS, reason="needs AVX-512 BF16")
heights = st.sampled_from([0, 1, 2, 4, 5, 7, 47, 48, 49, 101])
depths = st.sampled_from([0, 1, 7, 100, 256, 257, 512, 513, 1100])
widths = st.sampled_from([0, 1, 15, 17, 33, 48, 49, 64, 100, 450, 1100])


def whole(ops, *shape, order="C"):
    return np.random.default_rng(shape).integers(-9, 9, shape).astype(ops.dtype, order=order)


def check_product(ops, rows, depth, columns, a_order, b_order, plus):
    a, b = whole(ops, rows, depth, order=a_order), whole(ops, depth, columns, order=b_order)
    guarded = whole(ops, rows + 2, columns + 2)
    expected, out = guarded.copy(), guarded[1:-1, 1:-1]
    addend = {"nothing": None, "bias": guarded[0, 1:-1], "out": out}[plus]
    expected[1:-1, 1:-1] = a @ b + (0 if addend is None else addend)
    ops.matmul(a, b, plus=addend, out=out)
    np.testing.assert_array_equal(guarded, expected)


@pytest.mark.parametrize("precision", PRECISIONS)
@settings(max_examples=150)
@given(heights, depths, widths, *map(st.sampled_from, ["CF", "CF", ["nothing", "bias", "out"]]))
def test_any_shape_and_layout(precision, rows, depth, columns, a_order, b_order, plus):
    check_product(get_backend("numba", precision), rows, depth, columns, a_order, b_order, plus)


@pytest.mark.parametrize("precision", PRECISIONS)
@settings(max_examples=40)
@given(depths, heights, widths)
@example(1100, 101, 1100)
def test_a_bias_gradient_is_added_once(precision, rows, outputs, inputs):
    ops = get_backend("numba", precision)
    delta, x, dW = whole(ops, rows, outputs), whole(ops, rows, inputs), whole(ops, outputs, inputs)
    db, expected = ops.zeros(outputs) + 1, dW + delta.T @ x
    ops.add_gradients(dW, db, delta, x)
    np.testing.assert_array_equal(dW, expected)
    np.testing.assert_array_equal(db, 1 + delta.sum(axis=0))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("order", "CF")
def test_what_lies_beside_a_factor_is_not_read(precision, order):
    ops = get_backend("numba", precision)
    a, b = (np.full((70, 70), np.nan, ops.dtype, order=order)[:7, :7] for _ in range(2))
    a[...] = b[...] = 1
    np.testing.assert_array_equal(ops.matmul(a, b), np.full((7, 7), 7))


@with_bfloat16
def test_bfloat16_rounds_factors_to_the_nearest_and_to_even_on_a_tie():
    ops, step = get_backend("numba", "bfloat16"), 2.0**-7
    factors, one = ops.array(1 + step * np.array([[0.4, 0.5, 0.6, 1.5, np.nan]])), ops.array([[1]])
    for product in (ops.matmul(one, factors), ops.matmul(factors.T, one)):
        np.testing.assert_array_equal((product.ravel() - 1) / step, [0, 0, 1, 2, np.nan])


@with_bfloat16
@every_problem
def test_bfloat16_is_near_the_checked_float64(name):
    draw = Draw(lengths=(9, 6, 6, 1, 0), sizes=(5, 4, 7))
    rough = results(get_backend("numba", "bfloat16"), name, draw)
    exact = results(get_backend("numpy", "float64"), name, draw)
    for ours, reference in zip(rough, exact, strict=True):
        assert np.linalg.norm(ours - reference) < 0.1 * np.linalg.norm(reference)


@with_bfloat16
def test_a_bfloat16_run_learns_as_float32_does_and_saves_float32(tmp_path, cases_file):
    perplexities = []
    for name in ("float32", "bfloat16"):
        askdx(
            "train",
            "--data",
            cases_file,
            "--out",
            tmp_path / name,
            "--precision",
            name,
            "--epochs=3",
        )
        model = load(tmp_path / name)
        assert model.weights["W_h"].dtype == np.float32
        perplexities.append(model.evaluate(cases_file)["perplexity"])
    assert 0 < abs(perplexities[1] / perplexities[0] - 1) < 0.01
