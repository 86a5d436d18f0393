"""NCCL with a world size of 1, which needs no MPI. tests/askdx/test_ranks.py has several ranks."""

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.backends.cuda.nccl import NcclAllReduce, get_unavailable_reason
from askdx.engine.communicator import Communicator
from askdx.engine.errors import DeviceError
from tests.cuda import emulator_only
from tests.helpers import askdx, contents, refusal


@pytest.fixture(autouse=True)
def require_nccl():
    if reason := get_unavailable_reason(get_backend("cuda", "float32"), Communicator()):
        pytest.skip(reason)


class DoublingCommunicator(Communicator):
    """Its host sum is that of two equal ranks, so it differs from NCCL's sum over one."""

    def all_reduce(self, ops, array):
        array *= 2


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_sum_over_one_rank_is_the_input(precision):
    ops = get_backend("cuda", precision)
    all_reduce = NcclAllReduce(ops, Communicator())
    for seed in range(3):
        values = np.random.default_rng(seed).standard_normal(1001).astype(precision)
        values[:2] = np.nan, np.inf  # divergence is not a mismatch
        array = ops.array(values)
        all_reduce(array)
        np.testing.assert_array_equal(ops.to_host(array), values)
    all_reduce.close()


def test_mismatch_with_the_host_sum_raises():
    ops = get_backend("cuda", "float32")
    all_reduce = NcclAllReduce(ops, DoublingCommunicator())
    with pytest.raises(DeviceError, match="differs from MPI's in 2 of 3 elements"):
        all_reduce(ops.array([0.0, 1e-6, 1e6]))
    all_reduce.close()


def test_training_with_nccl_equals_training_without(tmp_path, train):
    train = *train, "--device=cuda", "--max-steps=12", "--out"
    assert "with NCCL" in askdx(*train, tmp_path / "nccl", "--all-reduce=nccl").stderr
    assert "NCCL" not in askdx(*train, tmp_path / "default").stderr
    assert contents(tmp_path / "nccl") == contents(tmp_path / "default")


def test_cpu_run_falls_back_to_mpi(tmp_path, train):
    options = "--device=cpu", "--backend=numpy", "--max-steps=1", "--all-reduce=nccl"
    assert "Not using NCCL" in askdx(*train, *options, "--out", tmp_path).stderr


@emulator_only
def test_host_waits_only_on_the_first_call():
    from cupy.cuda import calls

    ops = get_backend("cuda", "float32")
    all_reduce, array = NcclAllReduce(ops, Communicator()), ops.array([1.0, 2.0])
    calls.clear()
    all_reduce(array)
    assert calls.pop("synchronize")
    all_reduce(array)
    assert not calls["synchronize"]
    all_reduce.close()


@emulator_only
def test_initialization_error_names_the_option(tmp_path, train, monkeypatch):
    from cupy.cuda import nccl

    def raise_error(*_):
        raise nccl.NcclError("NCCL_ERROR_SYSTEM_ERROR")

    monkeypatch.setattr(nccl, "NcclCommunicator", raise_error)
    message = refusal(*train, "--device=cuda", "--all-reduce=nccl", "--out", tmp_path)
    assert "NCCL_ERROR_SYSTEM_ERROR" in message and "--all-reduce mpi" in message
