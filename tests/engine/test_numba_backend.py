"""What the CPU back end does only for speed: compiled loops, lent memory, and shared updates."""

import weakref

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.backends.numba.compiler import compile_kernel
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import recurrent
from askdx.engine.optimizers import Optimizer
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter
from askdx.engine.threads import create_thread_pool


def test_a_time_loop_calls_no_kernel_from_python(monkeypatch):
    ops = get_backend("numba", "float64")
    monkeypatch.setattr(ops, "apply", None)
    weights = [Parameter(ops.zeros(*shape) + 1) for shape in [(8, 3), (8, 2), (8,)]]
    h, _, _ = recurrent(ops, LSTM, *weights, ops.zeros(50, 3), ops.upload(pack(np.array([50]))[0]))
    assert (h > 0).all()


def test_shape_mismatch_inside_a_loop_raises(ops):
    a, b = ops.zeros(3, 2), ops.zeros(3, 4)

    def step(active, now, before, after):
        ops.apply(np.tanh, a[now], out=(b[now],))

    with pytest.raises(ValueError):
        ops.loop(step, pack(np.array([3]))[0].steps)


def test_a_step_that_cannot_be_compiled_says_why():
    ops = get_backend("numba", "float64")
    a, W = ops.zeros(3, 2), ops.zeros(2, 2)

    def unprepared(active, now, before, after):
        ops.matmul(a[now], W, out=a[now])

    def assigning(active, now, before, after):
        a[now] = 0

    for step, message in (unprepared, "ops.prepare"), (assigning, "may only index arrays"):
        with pytest.raises(TypeError, match=message):
            ops.loop(step, pack(np.array([3]))[0].steps)


def test_memory_pool_reuses_a_block_only_after_all_views_are_freed():
    ops = get_backend("numba")
    array = ops.empty(300, 300)
    address, view = array.ctypes.data, array.T[1:]
    del array
    other = ops.empty(300, 300)
    assert not np.shares_memory(other, view)
    del view
    assert ops.empty(290, 300).ctypes.data == address


def test_a_back_end_is_quick_to_make_and_takes_its_memory_with_it():
    def used():
        ops = get_backend("numba", "float64")
        weights = [Parameter(ops.zeros(*shape)) for shape in [(8, 3), (8, 2), (8,)]]
        recurrent(ops, LSTM, *weights, ops.zeros(5, 3), ops.upload(pack(np.array([5]))[0]))
        return weakref.ref(ops), compile_kernel.cache_info().currsize

    (first, kernels), (second, later_kernels) = used(), used()
    assert first() is second() is None and kernels == later_kernels


def test_memory_pool_evicts_smaller_blocks():
    ops = get_backend("numba")
    for rows in range(100, 1000, 10):
        ops.empty(rows, 1000)
    assert len(ops._pool.free) + len(ops._pool.returned) == 1


def test_chunked_parallel_update_equals_serial_update(monkeypatch):
    ops, results = get_backend("numba", "float64"), []
    gradient = np.random.default_rng(0).normal(size=1003)
    with create_thread_pool(2) as run:
        for stretch in (10_000, 100):
            monkeypatch.setattr(ops, "parallel_chunk_elements", stretch)
            optimizer = Optimizer(ops, "sgd", ops.zeros(1003), 1.0, True, run)
            optimizer.update(gradient, *map(ops.array, (2.0, 0.1, 1.0, 0.5)))
            results.append([optimizer.weights, optimizer.ema_weights])
    np.testing.assert_allclose(*results)
    assert np.linalg.norm(results[1][0]) == pytest.approx(0.1)
