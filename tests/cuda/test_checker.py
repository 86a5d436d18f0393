"""The gradient checker over CuPy's arrays, and the tutorial's GPU part."""

import numpy as np
import pytest

from askdx import GradientWarning, check_gradients
from askdx.engine.backends import get_backend
from tests.cuda import EMULATED, EMULATOR
from tests.transcripts import run_page

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(2, 3)), RNG.normal(size=(3, 3))


def product(ops, turn=lambda W: W.T):
    """The emulator's arrays have no operators, and the back end takes no others."""

    def backward(upstream, x, W):
        return {"x": ops.matmul(upstream, turn(W)), "W": ops.matmul(x.T, upstream)}

    return lambda x, W: ops.matmul(x, W), backward, {"x": ops.array(X), "W": ops.array(W)}


def test_cupy_arrays_stay_on_the_gpu_and_a_mistake_is_diagnosed():
    ops = get_backend("cuda", "float64")
    assert [result.name for result in check_gradients(*product(ops))] == ["x", "W"]
    with pytest.raises(AssertionError, match=r"of x\[.*transpose: backward multiplies by W"):
        check_gradients(*product(ops, turn=lambda W: W))


def test_kernels_that_take_only_float32():
    with pytest.warns(GradientWarning, match="float32"):
        check_gradients(*product(get_backend("cuda", "float32")), dtype=np.float32)


@pytest.mark.skipif(EMULATED, reason="it needs all of CuPy")
def test_ordinary_cupy_code_with_ids_and_a_scalar_loss():
    import cupy

    def forward(table, ids):
        return cupy.tanh(table[ids]).sum()

    def backward(upstream, table, ids, sign=1):
        counts = cupy.bincount(ids, minlength=len(table))[:, None]
        return {"table": sign * upstream * counts * (1 - cupy.tanh(table) ** 2)}

    inputs = {"table": cupy.asarray(W), "ids": cupy.array([0, 2, 0])}
    assert check_gradients(forward, backward, inputs)[0].passed
    with pytest.raises(AssertionError, match="Likely the sign"):
        check_gradients(forward, lambda *a, **k: backward(*a, **k, sign=-1), inputs)


def test_the_tutorial(tmp_path):
    path = [EMULATOR] if EMULATED else []
    commands = run_page("tutorial.md", tmp_path, lambda command: "cuda" in command, path)
    assert "python train_gru.py cuda" in commands
