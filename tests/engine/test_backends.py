import os
import subprocess
import sys

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.layer_checks import Draw
from askdx.engine.sparse import SparseRows
from tests.engine.problems import every_problem, results
from tests.helpers import BACKENDS, COMMAND, ROOT

both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


@both_precisions
@pytest.mark.parametrize("function", [np.tanh, np.exp])
def test_approximations_are_accurate(dtype, function):
    ops, small = get_backend("numba", dtype), np.logspace(-30, 0, 999)
    x = ops.array(np.concatenate([np.linspace(-80, 80, 200_001), small, -small]))
    y = np.empty_like(x)
    ops.apply(function, x, out=(y,))
    np.testing.assert_allclose(y, function(x.astype(float)), rtol=5 * np.finfo(dtype).eps)


@both_precisions
def test_tanh_saturates_and_keeps_nan(dtype):
    ops = get_backend("numba", dtype)
    x = ops.array([np.inf, -np.inf, 1e30, -1e30, np.nan, 0])
    ops.apply(np.tanh, x, out=(x,))
    np.testing.assert_array_equal(x, [1, -1, 1, -1, np.nan, 0])


@pytest.mark.parametrize("backend", BACKENDS)
@every_problem
def test_float32_agrees_with_the_checked_float64(backend, name):
    draw = Draw(lengths=(9, 6, 6, 1, 0), sizes=(19, 21, 70))
    rough = results(get_backend(backend), name, draw)
    exact = results(get_backend("numpy", "float64"), name, draw)
    assert rough[0].dtype == np.float32
    for ours, reference in zip(rough, exact, strict=True):
        assert np.linalg.norm(ours - reference) < 1e-4 * np.linalg.norm(reference)


def test_softmax_survives_huge_logits(ops):
    z = ops.empty_logits(2, 3)
    z[...] = ops.array([[1000.0, 1000.0, -1e30], [-1000.0, -2000.0, -2000.0]])
    log_totals = ops.to_host(ops.softmax(z, ops.array([1.0, 2.0])))
    np.testing.assert_allclose(log_totals, [1000 + np.log(2), -1000])
    np.testing.assert_array_equal(ops.to_host(z), [[0.5, 0.5, 0], [2, 0, 0]])


@pytest.mark.parametrize("wrong", [-1, 3])
def test_an_id_out_of_range_is_refused(wrong):
    with pytest.raises(IndexError):
        SparseRows.one_hot(np.array([0, wrong]), 3)


def test_sizes_that_do_not_fit_are_refused(ops):
    with pytest.raises(ValueError):
        ops.matmul(ops.zeros(2, 3), ops.zeros(4, 5))
    with pytest.raises(ValueError):
        ops.apply(np.tanh, ops.zeros(2, 3), out=(ops.zeros(2, 4),))


@pytest.mark.parametrize("formula", [lambda x: x if x else -x, lambda x: np.sin(x)])
def test_a_formula_that_cannot_be_traced_says_why(formula):
    ops = get_backend("numba")
    with pytest.raises(TypeError, match="a formula can"):
        ops.apply(formula, ops.zeros(2), out=(ops.zeros(2),))


def run_formula(expression, **environment):
    script = (
        "from askdx.engine.backends import get_backend; ops = get_backend('numba');"
        f"x = ops.array([3.0]); ops.apply(lambda x: {expression}, x, out=(x,)); print(x[0])"
    )
    env = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env, text=True)


def test_kernels_are_cached_and_an_edited_formula_is_noticed(tmp_path):
    assert run_formula("1 - x", ASKDX_CACHE=tmp_path) == "-2.0\n"
    inodes = {path: path.stat().st_ino for path in tmp_path.rglob("*.kernel")}
    assert run_formula("1 - x", ASKDX_CACHE=tmp_path) == "-2.0\n"
    assert inodes and inodes == {path: path.stat().st_ino for path in tmp_path.rglob("*.kernel")}
    assert run_formula("2 - x", ASKDX_CACHE=tmp_path) == "-1.0\n"


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert run_formula("x * x", ASKDX_CACHE=tmp_path / "file") == "9.0\n"


def test_a_processor_without_wide_registers_computes_rightly_and_refuses_bfloat16(tmp_path):
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    script = (
        "from askdx.engine.backends.numba import cpu_features;"
        "assert not cpu_features.HAS_AVX512;"
        "from tests.engine.test_gemm import check_product, get_backend;"
        "check_product(get_backend('numba'), 101, 600, 450, 'F', 'F', 'bias');"
        "check_product(get_backend('numba'), 4, 257, 17, 'C', 'C', 'out');"
        "from askdx.cli import main; main(['gradcheck'])"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=generic)
    assert b"Every element is within" in output
    train = [*COMMAND, "train", "--precision=bfloat16", "--out", tmp_path]
    refused = subprocess.run(train, cwd=ROOT, env=generic, capture_output=True, text=True)
    assert refused.returncode and "a processor with AVX-512 BF16" in refused.stderr
