"""Every kernel that the emulator is given also compiles for a real GPU."""

import ctypes
from importlib.metadata import distributions
from itertools import product

import pytest

from askdx.engine.backends import get_backend
from askdx.engine.backends.cuda.launcher import get_launcher
from askdx.engine.layer_checks import Draw
from tests.cuda import PRECISIONS, emulator_only
from tests.engine.problems import PROBLEMS, results
from tests.helpers import askdx, require

pytestmark = emulator_only


@pytest.fixture(scope="module")
def nvrtc():
    files = [file for found in distributions(name="nvidia-cuda-nvrtc") for file in found.files]
    require(files, "pip install nvidia-cuda-nvrtc")

    def library(prefix):
        return ctypes.CDLL(str(next(f for f in files if f.name.startswith(prefix)).locate()))

    library("libnvrtc-builtins.so")
    return library("libnvrtc.so")


def get_diagnostics(nvrtc, source, architecture):
    """Return the compiler's errors and warnings on the way to machine code."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k", 0, None, None)
    unused_variables = b"--diag-suppress=177"  # a formula need not read all its inputs
    options = (ctypes.c_char_p * 3)(b"-arch=sm_%d" % architecture, b"--std=c++17", unused_variables)
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode() or status


def test_every_kernel_compiles_in_every_precision(nvrtc, tmp_path, train, monkeypatch):
    """For sm_80 and sm_90 and, unless it needs their tensor cores, for sm_75."""
    from cupy import RawKernel

    RawKernel.sources.clear()
    get_launcher.cache_clear()
    # The unfused kernels' text depends only on the storage type.
    for kernels, precision in [
        ("unfused", "float64"),
        ("unfused", "bfloat16"),
        *product(["fused"], PRECISIONS),
    ]:
        monkeypatch.setenv("ASKDX_CUDA_KERNELS", kernels)
        for name in PROBLEMS:
            results(get_backend("cuda", precision), name, Draw())
        options = "--precision", precision, "--out", tmp_path / kernels / precision
        askdx(*train, "--device=cuda", "--max-steps=1", *options)
    assert len(RawKernel.sources) > 30
    assert any("run_recurrence" in source for source in RawKernel.sources)
    assert any("sum_softmax_weighted" in source for source in RawKernel.sources)
    assert get_diagnostics(nvrtc, "__global__ void wrong() { missing(); }", 90)
    for source in RawKernel.sources:
        for architecture in (80, 90) if "mma.sync" in source else (75, 80, 90):
            assert not get_diagnostics(nvrtc, source, architecture), source
