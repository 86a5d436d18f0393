"""What users are told when the GPU cannot be used. Each needs a fresh process."""

import os
import subprocess

import pytest

from tests.cuda import EMULATOR, emulator_only
from tests.helpers import COMMAND, ROOT

pytestmark = emulator_only
MISSING = "raise ModuleNotFoundError('no cupy', name='cupy')"
BROKEN = "raise ImportError('libcudart.so.12')"
FOR_VOLTA = "pip install cupy-cuda12x, since CUDA 13 cannot target compute capability 7.0"
# The arguments of `run`, and the expected advice.
NO_GPU = {
    "no CuPy": ({"cupy": MISSING}, "pip install cupy-cuda12x"),
    "no library": ({"cupy": BROKEN}, "built for another CUDA"),
    "no driver": ({"EMULATED_DRIVER": "0"}, "no NVIDIA driver"),
    "no device": ({"EMULATED_STATUS": "cudaErrorNoDevice"}, "Check nvidia-smi"),
    "hidden": ({"CUDA_VISIBLE_DEVICES": "", "EMULATED_DRIVER": "12040"}, "CUDA_VISIBLE_DEVICES"),
}
FAILING_GPU = {
    "no library": ({"cupy": BROKEN, "nvidia_smi": "9.0"}, "whichever CUDA version"),
    "no library for Volta": ({"cupy": BROKEN, "nvidia_smi": "9.0 7.0"}, FOR_VOLTA),
    "old driver": ({"EMULATED_DRIVER": "12040"}, "pip install cupy-cuda12x"),
    "driver mismatch": ({"EMULATED_STATUS": "cudaErrorSystemDriverMismatch"}, "Check nvidia-smi"),
    "no memory": ({"EMULATED_GPU_BYTES": "1000"}, "no free memory"),
    "CUDA 13 on Volta": ({"EMULATED_CAPABILITY": "70"}, FOR_VOLTA),
}


def run(tmp_path, *arguments, cupy=None, nvidia_smi="", **variables):
    """`nvidia_smi` is the compute capabilities that a fake nvidia-smi lists."""
    if cupy:
        (tmp_path / "cupy.py").write_text(cupy)
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '%s\\n' {nvidia_smi}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    env = os.environ | variables | {"PYTHONPATH": str(tmp_path) if cupy else EMULATOR}
    env["PATH"] = f"{tmp_path}{os.pathsep}{env['PATH']}"
    options = "--backend=numpy", "--max-steps=1", "--out", tmp_path / "model"
    command = [*COMMAND, *arguments, *options]
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result


@pytest.mark.parametrize("cause", NO_GPU)
def test_without_a_gpu_cuda_fails_with_advice_and_auto_prints_one_line(tmp_path, train, cause):
    environment, advice = NO_GPU[cause]
    result = run(tmp_path, *train, "--device=cuda", **environment)
    assert result.returncode and advice in result.stderr
    assert not (tmp_path / "model").exists()
    result = run(tmp_path, *train, "--device=auto", **environment)
    assert not result.returncode
    assert "Using the CPU, because no GPU was found." in result.stderr.splitlines()


@pytest.mark.parametrize("cause", FAILING_GPU)
def test_a_failing_gpu_is_an_error_under_auto(tmp_path, train, cause):
    environment, advice = FAILING_GPU[cause]
    result = run(tmp_path, *train, "--device=auto", **environment)
    assert result.returncode and advice in result.stderr and "--device cpu" in result.stderr
    assert not (tmp_path / "model").exists()


def test_a_gpu_without_cupy_gets_install_advice_for_its_capability(tmp_path, train):
    result = run(tmp_path, *train, "--device=auto", cupy=MISSING, nvidia_smi="7.0")
    assert not result.returncode and FOR_VOLTA in " ".join(result.stderr.split())


def test_bfloat16_is_rejected_below_compute_capability_8(tmp_path, train):
    volta = {"EMULATED_CAPABILITY": "70", "EMULATED_RUNTIME": "12090"}
    result = run(tmp_path, *train, "--device=cuda", "--precision=bfloat16", **volta)
    assert result.returncode and "bfloat16 needs compute capability 8.0" in result.stderr
    assert not run(tmp_path, *train, "--device=cuda", **volta).returncode


def test_auto_takes_a_gpu_and_names_it(tmp_path, train):
    assert "emulated GPU 0" in run(tmp_path, *train, "--device=auto").stderr


def test_a_model_too_large_for_the_gpu_says_what_to_shrink(tmp_path, train):
    large = "--device=cuda", "--recurrent-size=2000"
    result = run(tmp_path, *train, *large, EMULATED_GPU_BYTES=str(40 << 20))
    assert result.returncode and "out of memory" in result.stderr
    assert "--batch-size" in result.stderr
