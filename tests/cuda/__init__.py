"""The CUDA back end's tests. They use the emulator, or a real GPU if ASKDX_TEST_GPU is set."""

import os
import sys

import pytest

from tests.helpers import ROOT

EMULATOR = str(ROOT / "tests" / "emulator")
EMULATED = not os.environ.get("ASKDX_TEST_GPU")
if EMULATED:
    sys.path.insert(0, EMULATOR)

PRECISIONS = ["float64", "float32", "tf32", "bfloat16"]
both_kernel_sets = pytest.mark.parametrize("cuda_kernels", ["unfused", "fused"], indirect=True)
emulator_only = pytest.mark.skipif(not EMULATED, reason="it looks inside the emulator")


def count_launches(function, *arguments):
    """Return the emulator's count of each kernel's launches during a call."""
    from cupy.cuda import calls

    calls.clear()
    function(*arguments)
    return calls.copy()
