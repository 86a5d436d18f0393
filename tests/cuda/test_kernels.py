import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from askdx import check_gradients
from askdx.engine.backends import get_backend
from askdx.engine.backends.cuda import WORTH_FOLDING
from askdx.engine.layer_checks import LAYER_TEST_CASES, Draw
from askdx.engine.sparse import SparseRows
from tests.cuda import PRECISIONS, both_kernel_sets
from tests.engine.problems import PROBLEMS, any_draws, every_problem, results

pytestmark = both_kernel_sets
# With rounded operands, a near tie in a pooling can go either way and move a whole gradient.
TOLERANCES = {"float64": 1e-11, "float32": 1e-4, "tf32": 0.1, "bfloat16": 0.1}


@pytest.mark.parametrize("name", LAYER_TEST_CASES)
def test_gradients_match_central_differences(name):
    check_gradients(
        *LAYER_TEST_CASES[name](get_backend("cuda", "float64"), Draw(1, saturated=True))
    )


@every_problem
@settings(max_examples=8)
@given(any_draws)
@example(Draw(lengths=(0,)))
def test_any_draw_agrees_with_the_cpu(name, draw):
    gpu, cpu = (results(get_backend(b, "float64"), name, draw) for b in ("cuda", "numpy"))
    for ours, reference in zip(gpu, cpu, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_precision_agrees_with_the_cpu_at_sizes_past_a_warp(name, precision):
    gpu, cpu = (
        results(ops, name, Draw(lengths=(3, 2, 1, 0) * 7, sizes=(5, 34, 7)))
        for ops in (get_backend("cuda", precision), get_backend("numpy", "float64"))
    )
    for ours, reference in zip(gpu, cpu, strict=True):
        assert np.linalg.norm(ours - reference) <= TOLERANCES[precision] * np.linalg.norm(reference)


@pytest.mark.parametrize("shape", [(1, 1), (3, 4501), (2500, 3), (9000, 1)])
def test_reductions_and_scatter_at_sizes_past_a_block_and_a_grid(shape):
    rng = np.random.default_rng(0)
    values, ids = rng.normal(size=shape), rng.integers(2, size=shape[0])

    def compute(ops):
        a, z = ops.array(values), ops.empty_logits(min(shape[0], 3), shape[1])
        sums, square, table = ops.zeros(shape[1]), ops.empty(), ops.zeros(2, shape[1])
        picks = ops.upload(SparseRows.one_hot(ids, 2))
        ops.add_rows(sums, a)
        ops.dot(a.reshape(-1), a.reshape(-1), out=square)
        ops.add_scattered(table, picks, a)
        z[...] = a[:3]
        totals = ops.softmax(z, ops.array(np.ones(len(z))))
        return map(ops.to_host, (sums, square, table, ops.gather(picks, table), z, totals))

    gpu, cpu = (compute(get_backend(name, "float64")) for name in ("cuda", "numpy"))
    for ours, reference in zip(gpu, cpu, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-9)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(0, 9), st.booleans(), st.booleans())
def test_products_of_any_shape_and_layout(rows, depth, columns, turn_a, turn_b):
    ops, rng = get_backend("cuda", "bfloat16"), np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (rows, depth)), rng.integers(-9, 9, (depth, columns))
    pairs = (a, turn_a), (b, turn_b)
    factors = [ops.array(x.T).T if turned else ops.array(x) for x, turned in pairs]
    product = ops.matmul(*factors, plus=ops.array(np.arange(columns)))
    np.testing.assert_array_equal(ops.to_host(product), a @ b + np.arange(columns))


@pytest.mark.parametrize("depth", [7, 8])
def test_a_large_product_takes_its_bias_as_a_column(depth):
    ops, rng = get_backend("cuda"), np.random.default_rng(0)
    width = WORTH_FOLDING // 1000 + 1
    x, W, b = (rng.integers(-9, 9, shape) for shape in ((1000, depth), (width, depth), width))
    product = ops.matmul(ops.array(x), ops.array(W).T, plus=ops.array(b))
    np.testing.assert_array_equal(ops.to_host(product), x @ W.T + b)


def test_bfloat16_rounds_factors_to_the_nearest_and_to_even_on_a_tie():
    ops, step = get_backend("cuda", "bfloat16"), 2.0**-7
    factors = 1 + step * np.array([[0.4], [0.5], [0.6], [1.5], [np.nan]])
    product = ops.to_host(ops.matmul(ops.rounded(ops.array(factors)), ops.array([[1]])))
    np.testing.assert_array_equal((product[:, 0] - 1) / step, [0, 0, 1, 2, np.nan])
