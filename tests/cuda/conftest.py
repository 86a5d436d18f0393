import shutil

import pytest

from tests.cuda import EMULATED
from tests.helpers import require, simulate


@pytest.fixture(autouse=True, scope="package")
def compiler():
    require(not EMULATED or shutil.which("g++"), "g++")


@pytest.fixture(autouse=True)
def cuda_kernels(request, monkeypatch):
    """Tests use the fused kernels, and with the mark `both_kernel_sets` the unfused ones too."""
    monkeypatch.setenv("ASKDX_CUDA_KERNELS", getattr(request, "param", "fused"))


@pytest.fixture(scope="package")
def train(tmp_path_factory):
    """The start of a command that trains a small network, which the emulator runs quickly."""
    data = simulate(tmp_path_factory.mktemp("data") / "cases.jsonl", 110, "--entities", 30)
    sizes = [f"--{name}-size=9" for name in ("vector", "recurrent", "augmented", "decoding")]
    return "train", "--data", data, "--encoding=utf-8", "--no-word2vec", "--batch-size=16", *sizes
