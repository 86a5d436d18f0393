import errno
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest

from askdx.engine.backends.numba.compiler import compile_kernel, load_generated_function

SOURCE = "def kernel(x):\n    x[0] = {constant} - x[0]\n"


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKDX_CACHE", str(tmp_path))


def run_kernel(constant=1, precision="float64"):
    """Compile or load a kernel, check its result, and return whether it came from the cache."""
    function = load_generated_function(SOURCE.format(constant=constant), "test")
    kernel, x = compile_kernel(function, "void(real[::1])", precision), np.array([3], precision)
    kernel(x)
    assert x[0] == constant - 3
    return bool(kernel.stats.cache_hits)


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_entries_are_keyed_by_source_and_precision():
    variants = [(1, "float64"), (2, "float64"), (1, "float32")]
    assert not any(run_kernel(*variant) for variant in variants)
    assert all(run_kernel(*variant) for variant in variants)


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[: len(content) // 2], id="truncated"),
        pytest.param(lambda content: content[:999] + bytes(512) + content[1511:], id="zeroed"),
    ],
)
def test_corrupt_entry_is_recompiled_and_repaired(tmp_path, corrupt):
    run_kernel()
    for path in list_files(tmp_path):
        path.write_bytes(corrupt(path.read_bytes()))
    assert not run_kernel()
    assert run_kernel()


def test_partial_write_leaves_no_file(tmp_path):
    run_kernel(constant=2)  # so that no import runs under the limit
    expected, limits = list_files(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        run_kernel()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list_files(tmp_path) == expected


def test_full_disk_only_disables_the_cache(monkeypatch):
    def raise_no_space(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "mkdir", raise_no_space)
    assert not run_kernel() and not run_kernel()
